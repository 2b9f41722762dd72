import { Engine } from "./engine.mjs";
import { IngotError, wholeNumber } from "./error.mjs";
import { Arguments } from "./heap.mjs";
import { DEVICE, PORT, TENSOR } from "./structs.mjs";
import { copyOut, lend, typeNumbered } from "./tensor.mjs";

/** @import { Description } from "./engine.mjs" */
/** @import { Feed, Port, Session as Declared, SessionOptions } from "./types.mjs" */

/**
 * @param {Description} description
 * @param {Record<string, URL>} places
 * @param {SessionOptions} options
 * @returns {Promise<Declared>}
 */
export function createSession(description, places, options = {}) {
  return Engine.start(description, description.session, places, options, async (engine, given, source, settings) => {
    const model = await engine.create(given, "model_load", source);
    return new Session(engine, model, await engine.create(given, "session_create", model, settings));
  });
}

/**
 * @param {Engine} engine
 * @param {number} model
 * @param {"input" | "output"} side
 */
function portsOf(engine, model, side) {
  const { heap } = engine;
  /** @type {Port[]} */
  const ports = [];
  while (true) {
    const address = engine.ask(`model_${side}`, model, ports.length);
    if (address === 0) return ports;
    const { name, type, rank, shape, dimensionNames, fallback, labels, labelCount } = heap.read(PORT, address);
    const sizeOf = (/** @type {number} */ axis) =>
      shape[axis] >= 0 ? shape[axis] : dimensionNames[axis] === 0 ? "" : heap.text(dimensionNames[axis]);
    ports.push({
      name: heap.text(name),
      type: typeNumbered(type),
      shape: Array.from({ length: rank }, (_, axis) => sizeOf(axis)),
      isOptional: fallback !== 0,
      labels: Array.from({ length: labelCount }, (_, k) => heap.text(heap.get("u32", labels + 4 * k))),
    });
  }
}

/**
 * @param {readonly string[]} given
 * @param {readonly string[]} known
 * @param {string} side
 */
function requireKnown(given, known, side) {
  const stranger = given.find((name) => !known.includes(name));
  if (stranger === undefined) return;
  const names = known.map((name) => `"${name}"`).join(", ");
  throw new IngotError("BAD_INPUT", `the model has no ${side} "${stranger}"; it has ${names || "none"}`);
}

class Session {
  #engine;
  #handle;

  /**
   * @param {Engine} engine
   * @param {number} model
   * @param {number} handle
   */
  constructor(engine, model, handle) {
    this.#engine = engine;
    this.#handle = handle;
    this.inputMetadata = portsOf(engine, model, "input");
    this.outputMetadata = portsOf(engine, model, "output");
    this.inputNames = this.inputMetadata.map(({ name }) => name);
    this.outputNames = this.outputMetadata.map(({ name }) => name);
    this.threads = engine.ask("session_threads", handle);
    this.deviceName = engine.heap.text(engine.heap.read(DEVICE, engine.ask("model_device", model)).name);
    this.length = 0;
  }

  /**
   * @param {Record<string, Feed>} feeds
   * @param {readonly string[]} fetches
   * @returns {Promise<any>}
   */
  async run(feeds, fetches = this.outputNames) {
    // The inputs are copied before the call's turn, so that the caller may fill them again at once.
    const given = new Arguments(this.#engine.heap);
    try {
      requireKnown(Object.keys(feeds), this.inputNames, "input");
      if (!Array.isArray(fetches))
        throw new IngotError("INVALID_ARGUMENT", "the outputs to fetch must be an array of names");
      requireKnown(fetches, this.outputNames, "output");
      const tensors = this.inputMetadata.map(({ name, type, isOptional }) => {
        if (Object.hasOwn(feeds, name) && feeds[name]) return lend(feeds[name], type, `input "${name}"`, given);
        if (isOptional) return {};
        throw new IngotError("BAD_INPUT", `input "${name}" is missing`);
      });
      const inputs = given.structs(TENSOR, ...tensors);
      const outputs = given.structs(TENSOR, ...this.outputNames.map(() => ({})));
      const { heap } = given;
      const fetched = (/** @type {string} */ name) =>
        copyOut(heap.read(TENSOR, outputs, this.outputNames.indexOf(name)), heap);
      return await this.#engine.turn(async () => {
        await this.#call("run", inputs, tensors.length, outputs, this.outputNames.length);
        return Object.fromEntries(fetches.map((name) => [name, fetched(name)]));
      });
    } finally {
      given.free();
    }
  }

  /** @param {number} length */
  rewind(length) {
    return this.#engine.turn(() => this.#call("rewind", wholeNumber(length, "the length")));
  }

  reset() {
    return this.rewind(0);
  }

  /** @param {number | bigint} seed */
  setSeed(seed) {
    return this.#engine.turn(() => this.#call("set_seed", wholeNumber(seed, "the seed")));
  }

  release() {
    return this.#engine.release();
  }

  /**
   * @param {string} name
   * @param {(number | bigint)[]} values
   */
  async #call(name, ...values) {
    try {
      await this.#engine.call(`session_${name}`, this.#handle, ...values);
    } finally {
      this.length = Number(this.#engine.ask("session_length", this.#handle));
    }
  }
}
