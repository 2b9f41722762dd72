import { Engine } from "./engine.mjs";
import { IngotError, realNumber, wholeNumber } from "./error.mjs";
import { EVENT, GENERATOR_INFO, GENERATOR_OPTIONS, PORT, REQUEST, TENSOR } from "./structs.mjs";
import { lend, typeNumbered } from "./tensor.mjs";

/** @import { Description } from "./engine.mjs" */
/** @import { Arguments } from "./heap.mjs" */
/** @import { Generator as Declared, GeneratorOptions, Settings, Tokens } from "./types.mjs" */
/**
 * The prompts of one call: the requests that have not ended, the tokens that wait for the caller, and any failure.
 * @typedef {{requests: Set<number>, unread: [number, number][], failure?: IngotError}} Job
 */

/** @type {Record<string, (value: unknown, subject: string) => number | bigint>} */
const NUMBERS = {
  maxNewTokens: wholeNumber,
  temperature: realNumber,
  topK: wholeNumber,
  topP: realNumber,
  repetitionPenalty: realNumber,
};
/** After this long a page gets its turn to paint. */
const MOST_BUSY_MILLISECONDS = 30;

/**
 * @param {Description} description
 * @param {Record<string, URL>} places
 * @param {GeneratorOptions} options
 * @returns {Promise<Declared>}
 */
export async function createGenerator(description, places, options = {}) {
  if (description.generator === null)
    throw new IngotError("BAD_PACKAGE", "the package cannot generate; compile a decoder with --kv-cache");
  const slots = Number(wholeNumber(options.slots ?? 0, "slots"));
  const chunk = Number(wholeNumber(options.chunk ?? 0, "chunk"));
  return Engine.start(description, description.generator, places, options, async (engine, given, model, session) => {
    const settings = given.structs(GENERATOR_OPTIONS, { model, session, slots, chunk });
    return new Generator(engine, await engine.create(given, "generator_create", settings));
  });
}

/**
 * @param {Tokens} tokens
 * @param {Arguments} given
 * @param {string} subject
 */
function lendTokens(tokens, given, subject) {
  if (!Array.isArray(tokens) && !ArrayBuffer.isView(tokens))
    throw new IngotError("BAD_INPUT", `${subject} must be an array of tokens`);
  return lend({ data: Array.from(tokens), dims: [tokens.length] }, "int64", subject, given).data;
}

class Generator {
  #engine;
  #handle;
  #info;
  #isReleased = false;
  /**
   * By request: its job, and the number of its prompt there.
   * @type {Map<number, [Job, number]>}
   */
  #requests = new Map();

  /**
   * @param {Engine} engine
   * @param {number} handle
   */
  constructor(engine, handle) {
    this.#engine = engine;
    this.#handle = handle;
    this.#info = engine.heap.read(GENERATOR_INFO, engine.ask("generator_describe", handle));
    this.vocabulary = this.#info.vocabulary;
    this.context = this.#info.context;
  }

  /**
   * @param {readonly Tokens[]} prompts
   * @param {Settings} [settings]
   */
  async generate(prompts, settings) {
    const rows = prompts.map(() => /** @type {number[]} */ ([]));
    for await (const [row, token] of this.stream(prompts, settings)) rows[row].push(token);
    return rows;
  }

  /**
   * @param {readonly Tokens[]} prompts
   * @param {Settings} settings
   * @returns {AsyncGenerator<[number, number], void>}
   */
  async *stream(prompts, settings = {}) {
    /** @type {Job} */
    const job = { requests: new Set(), unread: [] };
    try {
      await this.#engine.turn((given) => this.#add(prompts, settings, job, given));
      for (let rested = performance.now(); job.requests.size > 0 || job.unread.length > 0; ) {
        if (job.unread.length === 0) await this.#engine.turn((given) => this.#step(given));
        yield* job.unread.splice(0);
        if (performance.now() - rested < MOST_BUSY_MILLISECONDS) continue;
        await new Promise((resolve) => setTimeout(resolve));
        rested = performance.now();
      }
    } finally {
      if (job.requests.size > 0 && !this.#isReleased) await this.#engine.turn(() => this.#drop(job));
    }
    if (job.failure) throw job.failure;
  }

  release() {
    this.#isReleased = true;
    return this.#engine.release();
  }

  /**
   * @param {readonly Tokens[]} prompts
   * @param {Settings} settings
   * @param {Job} job
   * @param {Arguments} given
   */
  async #add(prompts, { seed, stop, encodings, ...numbers }, job, given) {
    const { heap } = given;
    const request = heap.read(REQUEST, this.#info.defaults);
    for (const [name, value] of Object.entries(numbers)) {
      if (!Object.hasOwn(NUMBERS, name)) throw new IngotError("INVALID_ARGUMENT", `there is no setting "${name}"`);
      request[name] = Number(NUMBERS[name](value ?? request[name], name));
    }
    if (seed !== undefined) request.seed = given.copy(BigUint64Array.of(wholeNumber(seed, "seed")));
    if (stop !== undefined) Object.assign(request, { stop: lendTokens(stop, given, "stop"), stopCount: stop.length });
    if (encodings && encodings.length !== prompts.length)
      throw new IngotError("BAD_INPUT", `there are ${prompts.length} prompts, and ${encodings.length} encodings`);
    const encodingType = this.#info.encoding ? typeNumbered(heap.read(PORT, this.#info.encoding).type) : "float32";
    const added = given.room(8);
    for (const [row, prompt] of prompts.entries()) {
      Object.assign(request, { prompt: lendTokens(prompt, given, `prompt ${row}`), promptLength: prompt.length });
      if (encodings)
        request.encoding = given.structs(TENSOR, lend(encodings[row], encodingType, `encoding ${row}`, given));
      await this.#engine.call("generator_add", this.#handle, given.structs(REQUEST, request), added);
      job.requests.add(heap.get("i64", added));
      this.#requests.set(heap.get("i64", added), [job, row]);
    }
  }

  /** @param {Arguments} given */
  async #step(given) {
    const { heap } = given;
    const [events, count] = [given.room(4), given.room(4)];
    await this.#engine.call("generator_step", this.#handle, events, count);
    for (let k = 0; k < heap.get("u32", count); ++k) {
      const { request, token, end, message } = heap.read(EVENT, heap.get("u32", events), k);
      const place = this.#requests.get(request);
      if (place === undefined) continue;
      const [job, row] = place;
      if (token >= 0) job.unread.push([row, token]);
      if (message !== 0) job.failure ??= new IngotError("BAD_INPUT", `prompt ${row}: ${heap.text(message)}`);
      if (end === 0) continue;
      job.requests.delete(request);
      this.#requests.delete(request);
    }
  }

  /** @param {Job} job */
  #drop(job) {
    for (const request of job.requests) {
      this.#engine.ask("generator_drop", this.#handle, BigInt(request));
      this.#requests.delete(request);
    }
  }
}
