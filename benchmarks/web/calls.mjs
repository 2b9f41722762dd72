// Runs a package for Python, in Node or in a page. Arrays travel as base64.

/** @typedef {{bytes: string, dims: number[]}} Sent */

/** @type {Record<string, any>} */
const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};

/** @type {Map<number, {session: any, feeds: Record<string, any>}>} */
const opened = new Map();

/** @param {ArrayBufferView} array */
function encoded(array) {
  const bytes = new Uint8Array(array.buffer);
  const pieces = [];
  for (let start = 0; start < bytes.length; start += 8192)
    pieces.push(String.fromCharCode(...bytes.subarray(start, start + 8192)));
  return btoa(pieces.join(""));
}

/** @param {{number: number, entry: string, threads: number}} request */
export async function open({ number, entry, threads }) {
  const session = await (await import(entry)).createSession({ threads });
  opened.set(number, { session, feeds: {} });
  return { inputs: session.inputNames, threads: session.threads, device: session.deviceName };
}

/** @param {{number: number, inputs: Record<string, Sent>}} request */
export async function run({ number, inputs }) {
  const entry = /** @type {any} */ (opened.get(number));
  entry.feeds = {};
  for (const { name, type } of entry.session.inputMetadata.filter((/** @type {any} */ port) => port.name in inputs)) {
    const bytes = Uint8Array.from(atob(inputs[name].bytes), (character) => character.charCodeAt(0));
    entry.feeds[name] = { data: new (ARRAYS[type] ?? Uint8Array)(bytes.buffer), dims: inputs[name].dims };
  }
  const outputs = await entry.session.run(entry.feeds);
  return entry.session.outputNames.map((/** @type {string} */ name) => {
    const { type, data, dims } = outputs[name];
    return { type, bytes: encoded(data), dims };
  });
}

/**
 * The seconds of more calls on the latest inputs.
 * @param {{number: number, calls: number}} request
 */
export async function repeat({ number, calls }) {
  const { session, feeds } = /** @type {any} */ (opened.get(number));
  const seconds = [];
  while (seconds.length < calls) {
    const start = performance.now();
    await session.run(feeds);
    seconds.push((performance.now() - start) / 1e3);
  }
  return seconds;
}

/** @param {{number: number}} request */
export async function close({ number }) {
  await opened.get(number)?.session.release();
  opened.delete(number);
  return null;
}
