import { IngotError } from "./error.mjs";

/** @import { Arguments, Heap } from "./heap.mjs" */
/** @import { ElementType, Feed } from "./types.mjs" */

/**
 * Each type's number in ONNX and its array, and whether that holds bits in place of values.
 * @type {Record<ElementType, [number, any, boolean?]>}
 */
const TYPES = {
  float32: [1, Float32Array],
  uint8: [2, Uint8Array],
  int8: [3, Int8Array],
  uint16: [4, Uint16Array],
  int16: [5, Int16Array],
  int32: [6, Int32Array],
  int64: [7, BigInt64Array],
  bool: [9, Uint8Array],
  float16: [10, Uint16Array, true],
  float64: [11, Float64Array],
  uint32: [12, Uint32Array],
  uint64: [13, BigUint64Array],
  bfloat16: [16, Uint16Array, true],
  float8_e4m3fn: [17, Uint8Array, true],
  float8_e4m3fnuz: [18, Uint8Array, true],
  float8_e5m2: [19, Uint8Array, true],
  float8_e5m2fnuz: [20, Uint8Array, true],
  uint4: [21, Uint8Array, true],
  int4: [22, Uint8Array, true],
  float4_e2m1fn: [23, Uint8Array, true],
  float8_e8m0fnu: [24, Uint8Array, true],
  uint2: [25, Uint8Array, true],
  int2: [26, Uint8Array, true],
};

/** @param {number} number */
export const typeNumbered = (number) =>
  /** @type {ElementType} */ (Object.entries(TYPES).find(([, [own]]) => own === number)?.[0]);

const countOf = (/** @type {readonly number[]} */ dims) => dims.reduce((count, size) => count * size, 1);

/**
 * @param {ElementType} type
 * @param {any} data
 * @param {string} subject
 * @returns {any}
 */
function arrayOf(type, data, subject) {
  const [, Kind, holdsBits] = TYPES[type];
  // By name, since an array from another frame has another class.
  const given = data?.[Symbol.toStringTag];
  const isOwn = given === Kind.name || (type === "uint8" && given === "Uint8ClampedArray");
  if (type === "float16" && given === "Float16Array") return new Uint16Array(data.buffer, data.byteOffset, data.length);
  if (type === "bool" && (isOwn || Array.isArray(data))) return Uint8Array.from(data, (value) => (value ? 1 : 0));
  if (isOwn) return data;
  if (!Array.isArray(data) || holdsBits)
    throw new IngotError(
      "BAD_INPUT",
      `${subject} is ${type}, so its data must be a ${Kind.name}, not ${given ?? "this"}`,
    );
  if (type.startsWith("float")) return Kind.from(data, Number);
  const convert = type.endsWith("64") ? BigInt : Number;
  const array = Kind.from(data, (/** @type {any} */ value) =>
    Number.isInteger(Number(value)) ? convert(value) : convert(0),
  );
  const changed = data.findIndex((value, k) => !Number.isInteger(Number(value)) || convert(value) !== array[k]);
  if (changed >= 0) throw new IngotError("BAD_INPUT", `${subject} is ${type}, which cannot hold ${data[changed]}`);
  return array;
}

/**
 * @param {readonly number[]} dims
 * @param {number} count
 * @param {string} subject
 */
function requireShape(dims, count, subject) {
  if (!Array.isArray(dims) || !dims.every((size) => Number.isSafeInteger(size) && size >= 0))
    throw new IngotError("BAD_INPUT", `${subject} needs dims, an array of sizes`);
  if (countOf(dims) !== count)
    throw new IngotError("BAD_INPUT", `${subject} has ${count} elements, and dims [${dims}] need ${countOf(dims)}`);
}

export class Tensor {
  /**
   * @param {ElementType} type
   * @param {any} data
   * @param {readonly number[]} [dims]
   */
  constructor(type, data, dims) {
    if (!Object.hasOwn(TYPES, type)) throw new IngotError("BAD_INPUT", `there is no type of element "${type}"`);
    this.type = type;
    this.data = arrayOf(type, data, "the tensor");
    this.dims = dims ?? [this.data.length];
    this.size = this.data.length;
    requireShape(this.dims, this.size, "the tensor");
  }
}

/**
 * The fields of an ingot_tensor, with a copy of the data.
 * @param {Feed} feed
 * @param {ElementType} type
 * @param {string} subject
 * @param {Arguments} given
 */
export function lend(feed, type, subject, given) {
  if (feed.type !== undefined && feed.type !== type)
    throw new IngotError("BAD_INPUT", `${subject} has type ${feed.type}, but the model takes ${type}`);
  const array = arrayOf(type, feed.data, subject);
  requireShape(feed.dims, array.length, subject);
  return { type: TYPES[type][0], rank: feed.dims.length, shape: feed.dims, data: given.copy(array, subject) };
}

/**
 * @param {Record<string, any>} tensor the fields of an ingot_tensor
 * @param {Heap} heap
 */
export function copyOut(tensor, heap) {
  const type = typeNumbered(tensor.type);
  const dims = tensor.shape.slice(0, tensor.rank);
  const array = new TYPES[type][1](countOf(dims));
  new Uint8Array(array.buffer).set(heap.bytes(tensor.data, array.byteLength));
  return new Tensor(type, array, dims);
}
