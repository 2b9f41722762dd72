// What differs between a page and Node, and what the runtime's module imports from either.
import { IngotError } from "./error.mjs";

export const isNode =
  typeof (/** @type {any} */ (globalThis).process?.versions?.node) === "string" && !("window" in globalThis);

/**
 * By a name that bundlers leave alone.
 * @param {string} name
 */
export const nodeModule = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);

/**
 * @param {URL} place
 * @returns {AsyncGenerator<Uint8Array>}
 */
export async function* piecesOf(place) {
  try {
    if (place.protocol === "file:" && isNode) {
      yield* (await nodeModule("fs")).createReadStream(place, { highWaterMark: 1 << 20 });
      return;
    }
    const response = await fetch(place);
    if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
    const reader = response.body.getReader();
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) yield piece.value;
  } catch (error) {
    throw new IngotError("BAD_PACKAGE", `${place}: ${/** @type {Error} */ (error).message}`);
  }
}

/** @param {number} [wanted] */
export async function usableThreads(wanted) {
  const mostByDefault = 8;
  if (wanted !== undefined && !(Number.isInteger(wanted) && wanted >= 0 && wanted <= 1024))
    throw new IngotError("INVALID_ARGUMENT", `threads must be from 0 to 1024, not ${wanted}`);
  if (!isNode && !(globalThis.crossOriginIsolated && "Worker" in globalThis)) return 1;
  const processors = isNode ? (await nodeModule("os")).availableParallelism() : navigator.hardwareConcurrency;
  return wanted || Math.min(processors, mostByDefault);
}

/**
 * Resolves once the worker has what it needs. It never keeps Node from ending.
 * @param {{module: WebAssembly.Module, memory: WebAssembly.Memory, stackTop: number}} job
 * @param {(() => unknown)[]} endings gets a function that ends it
 */
export async function startWorker(job, endings) {
  const worker = isNode
    ? new (await nodeModule("worker_threads")).Worker(new URL("./worker.mjs", import.meta.url), { execArgv: [] })
    : new Worker(new URL("./worker.mjs", import.meta.url), { type: "module" });
  endings.push(() => worker.terminate());
  await new Promise((resolve, reject) => {
    const fail = (/** @type {{message?: string}} */ error) =>
      reject(
        new IngotError("OUT_OF_RESOURCES", `cannot start a worker: ${error.message ?? "worker.mjs did not load"}`),
      );
    if (isNode) worker.once("message", resolve).once("error", fail);
    else Object.assign(worker, { onmessage: resolve, onerror: fail });
    worker.postMessage(job);
  });
  worker.unref?.();
}

/**
 * The C library's other system calls write only before it aborts, so they do nothing.
 * @param {WebAssembly.Module} module
 * @param {WebAssembly.Memory} memory
 * @returns {Record<string, Record<string, any>>}
 */
export function importsFor(module, memory) {
  /** @type {Record<string, Record<string, any>>} */
  const imports = { env: {}, host: {}, wasi_snapshot_preview1: {} };
  for (const entry of WebAssembly.Module.imports(module)) {
    imports[entry.module] ??= {};
    imports[entry.module][entry.name] = () => 52;
  }
  imports.env.memory = memory;
  imports.host.processors = () => 1;
  imports.host.randomBits = () => BigInt(Math.floor(Math.random() * 2 ** 53));
  imports.host.milliseconds = () => performance.now();
  return imports;
}
