import { openDigits } from "./digits.mjs";
import { openSearch } from "./search.mjs";

const element = (/** @type {string} */ id) => /** @type {any} */ (document.getElementById(id));

const target = new URLSearchParams(location.search).get("target") === "webgpu" ? "webgpu" : "wasm";
element("target").value = target;
element("target").onchange = () => location.assign(`?target=${element("target").value}`);

/**
 * Loads a package, and hands its session to a part of the page, with a function that times a call.
 * @param {string} name
 * @param {HTMLElement} status
 * @param {(run: (feeds: object) => Promise<any>) => unknown} open
 */
async function start(name, status, open) {
  const say = (/** @type {string} */ words) => status.replaceChildren(words);
  try {
    const { createSession } = await import(`./packages/${name}-${target}/index.mjs`);
    const onProgress = (/** @type {{loaded: number, total: number}} */ { loaded, total }) =>
      say(`Loading: ${Math.floor((100 * loaded) / total)}% of ${(total / 1e6).toFixed(1)} MB`);
    const session = await createSession({ onProgress });
    const place = target === "wasm" ? `${session.threads} thread${session.threads > 1 ? "s" : ""}` : session.deviceName;
    say(`Ready, on ${place}`);
    await open(async (feeds) => {
      const before = performance.now();
      const outputs = await session.run(feeds);
      say(`${(performance.now() - before).toFixed(1)} ms, on ${place}`);
      return outputs[session.outputNames[0]];
    });
  } catch (error) {
    say(/** @type {Error} */ (error).message);
  }
}

start("digits", element("digit-status"), (run) => openDigits(run, element("pad"), element("digit"), element("clear")));
start("minilm", element("search-status"), (run) => openSearch(run, element("query"), element("matches")));
