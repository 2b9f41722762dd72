// One instance of the runtime, with a package's files in its memory and workers for its threads.
import { IngotError, STATUSES } from "./error.mjs";
import { Arguments, Heap } from "./heap.mjs";
import { FILE, MODEL_OPTIONS, SESSION_OPTIONS } from "./structs.mjs";
import { importsFor, piecesOf, startWorker, usableThreads } from "./system.mjs";

/** @import { SessionOptions } from "./types.mjs" */
/**
 * A session's or a generator's part of a package. A device takes the first of the shaders whose features it has.
 * @typedef {{schedule: string, table: string | null, shaders: {file: string, features: string[]}[]}} Part
 */
/**
 * @typedef {object} Description
 * @property {boolean} isForGpu
 * @property {string} module
 * @property {string | null} relaxedModule
 * @property {string} weights
 * @property {Part} session
 * @property {Part | null} generator
 * @property {Record<string, number>} bytes
 */

const WORKER_STACK_BYTES = 1 << 20;

/** A module whose function takes a vector through f32x4.relaxed_madd, or without that through nothing. */
function hasSimd(/** @type {boolean} */ isRelaxed) {
  const body = [0, 0x20, 0, ...(isRelaxed ? [0x20, 0, 0x20, 0, 0xfd, 0x85, 2] : []), 0x0b];
  const head = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, 1, 6, 1, 0x60, 1, 0x7b, 1, 0x7b, 3, 2, 1, 0];
  return WebAssembly.validate(new Uint8Array([...head, 10, body.length + 2, 1, body.length, ...body]));
}

/** Counts the bytes of several files as they arrive. */
class Download {
  #loaded = 0;

  /**
   * @param {Record<string, URL>} places
   * @param {Record<string, number>} sizes
   * @param {string[]} paths
   * @param {SessionOptions["onProgress"]} onProgress
   */
  constructor(places, sizes, paths, onProgress) {
    this.places = places;
    this.sizes = sizes;
    this.total = paths.reduce((sum, path) => sum + sizes[path], 0);
    this.onProgress = onProgress;
  }

  /**
   * @param {string} path
   * @param {() => Uint8Array} destination
   */
  async take(path, destination) {
    let arrived = 0;
    for await (const piece of piecesOf(this.places[path])) {
      arrived += piece.length;
      if (arrived > this.sizes[path]) break;
      destination().set(piece, arrived - piece.length);
      this.#loaded += piece.length;
      this.onProgress?.({ loaded: this.#loaded, total: this.total });
    }
    if (arrived !== this.sizes[path])
      throw new IngotError("BAD_PACKAGE", `${this.places[path]} is cut off or comes from another compile`);
  }
}

/** Ends the workers of an engine that was dropped without being released. */
const dropped = new FinalizationRegistry((/** @type {(() => unknown)[]} */ endings) => {
  for (const end of endings.splice(0)) end();
});

export class Engine {
  /** @type {{heap: Heap, exports: any} | null} */
  #instance = null;
  /** @type {(() => unknown)[]} */
  #endings = [];
  /** @type {Promise<unknown>} */
  #latestTurn = Promise.resolve();
  #suspends = false;

  /**
   * `open` makes the session or the generator from the addresses of the C API's two structs of options.
   * @template Result
   * @param {Description} description
   * @param {Part} part
   * @param {Record<string, URL>} places
   * @param {SessionOptions} options
   * @param {(engine: Engine, given: Arguments, model: number, session: number) => Promise<Result>} open
   */
  static async start(description, part, places, options, open) {
    const engine = new Engine();
    dropped.register(engine, engine.#endings);
    try {
      const threads = description.isForGpu ? 1 : await usableThreads(options.threads);
      const files = await engine.#load(description, part, places, options, threads);
      return await engine.turn((given) => {
        const kernels = part.table === null ? 0 : engine.#live.exports[part.table].value;
        const list = given.structs(FILE, ...files);
        const model = given.structs(MODEL_OPTIONS, { kernels, files: list, fileCount: files.length });
        return open(engine, given, model, given.structs(SESSION_OPTIONS, { threads }));
      });
    } catch (error) {
      await engine.release();
      throw error;
    }
  }

  /**
   * @param {Description} description
   * @param {Part} part
   * @param {Record<string, URL>} places
   * @param {SessionOptions} options
   * @param {number} threads
   */
  async #load(description, part, places, options, threads) {
    if (!hasSimd(false)) throw new IngotError("UNSUPPORTED_MACHINE", "this host's WebAssembly has no SIMD");
    const heap = new Heap();
    const gpu = description.isForGpu ? await (await import("./webgpu.mjs")).openGpu(heap, options.device) : null;
    if (gpu) this.#endings.push(gpu.close);
    this.#suspends = gpu !== null;
    const shaders = part.shaders.filter(({ features }) => features.every((feature) => gpu?.features.has(feature)));
    const paths = [part.schedule, description.weights, ...shaders.slice(0, 1).map(({ file }) => file)];
    const code = (hasSimd(true) && description.relaxedModule) || description.module;
    const download = new Download(places, description.bytes, [code, ...paths], options.onProgress);

    const binary = new Uint8Array(description.bytes[code]);
    await download.take(code, () => binary);
    const module = await WebAssembly.compile(binary).catch((error) => {
      throw new IngotError("BAD_PACKAGE", `${places[code]} is damaged, or too new for this host: ${error.message}`);
    });
    /** @type {any} */
    const { exports } = await WebAssembly.instantiate(module, { ...importsFor(module, heap.memory), ...gpu?.imports });
    exports.__wasm_call_ctors();
    Object.assign(heap, { malloc: exports.webAllocate, free: exports.webFree });
    this.#instance = { heap, exports };

    const files = paths.map((name) => {
      const [path, bytes] = [heap.allocate(4 * name.length + 1, "a name"), description.bytes[name]];
      heap.writeText(name, path, 4 * name.length + 1);
      return { path, contents: heap.allocate(bytes, name), bytes };
    });
    const stacks = Array.from({ length: threads - 1 }, () => heap.allocate(WORKER_STACK_BYTES, "a thread's stack"));
    const outcomes = await Promise.allSettled([
      ...files.map(({ contents }, k) => download.take(paths[k], () => heap.bytes(contents))),
      ...stacks.map((stack) =>
        startWorker({ module, memory: heap.memory, stackTop: stack + WORKER_STACK_BYTES }, this.#endings),
      ),
    ]);
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    return files;
  }

  get #live() {
    if (this.#instance === null) throw new IngotError("INVALID_ARGUMENT", "it has been released");
    return this.#instance;
  }

  get heap() {
    return this.#live.heap;
  }

  /**
   * Calls a function of the C API that gives a value, and never waits for a GPU.
   * @param {string} name
   * @param {(number | bigint)[]} values
   */
  ask(name, ...values) {
    return this.#live.exports[`ingot_v1_${name}`](...values);
  }

  /**
   * Calls one that gives a status, within a turn.
   * @param {string} name
   * @param {(number | bigint)[]} values
   */
  async call(name, ...values) {
    const plain = this.#live.exports[`ingot_v1_${name}`];
    const status = await (this.#suspends ? /** @type {any} */ (WebAssembly).promising(plain) : plain)(...values);
    if (status !== 0) throw new IngotError(STATUSES[status], this.heap.text(this.ask("last_error")));
  }

  /**
   * Calls one whose last parameter is where to put a handle, and gives that.
   * @param {Arguments} given
   * @param {string} name
   * @param {number[]} values
   */
  async create(given, name, ...values) {
    const place = given.room(4);
    await this.call(name, ...values, place);
    return this.heap.get("u32", place);
  }

  /**
   * Runs `action` once earlier ones have ended: the runtime has one stack.
   * @template Result
   * @param {(given: Arguments) => Result | Promise<Result>} action
   * @returns {Promise<Result>}
   */
  turn(action) {
    const result = this.#latestTurn.then(async () => {
      const given = new Arguments(this.heap);
      try {
        return await action(given);
      } finally {
        given.free();
      }
    });
    this.#latestTurn = result.then(
      () => {},
      () => {},
    );
    return result;
  }

  async release() {
    this.#latestTurn = this.#latestTurn.then(() => {
      this.#instance = null;
      for (const end of this.#endings.splice(0)) end();
    });
    await this.#latestTurn;
  }
}
