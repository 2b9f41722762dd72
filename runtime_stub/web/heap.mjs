import { IngotError } from "./error.mjs";
import { BYTES } from "./structs.mjs";

/** @import { Kind, Layout } from "./structs.mjs" */

/** A module's memory. An address that comes from the module is signed, and the memory may grow at any call. */
export class Heap {
  /** @type {(bytes: number) => number} */
  malloc = () => 0;
  /** @type {(address: number) => void} */
  free = () => {};

  constructor() {
    this.memory = reserve();
  }

  /**
   * @param {number} address
   * @param {number} [length]
   */
  bytes(address, length) {
    return new Uint8Array(this.memory.buffer, address >>> 0, length);
  }

  /**
   * @param {number} bytes
   * @param {string} purpose
   */
  allocate(bytes, purpose) {
    const address = bytes < 2 ** 31 ? this.malloc(Math.max(bytes, 1)) >>> 0 : 0;
    if (address !== 0) return address;
    throw new IngotError(
      "OUT_OF_RESOURCES",
      `out of memory: WebAssembly has no room for the ${bytes} bytes of ${purpose}`,
    );
  }

  /** @param {number} address */
  text(address) {
    const rest = this.bytes(address);
    // A decoder takes no shared memory.
    return new TextDecoder().decode(rest.slice(0, rest.indexOf(0)));
  }

  /**
   * @param {string} text
   * @param {number} address
   * @param {number} room
   */
  writeText(text, address, room) {
    this.bytes(address, room)
      .fill(0)
      .set(new TextEncoder().encode(text).subarray(0, room - 1));
  }

  /**
   * @param {Kind} kind
   * @param {number} address
   */
  get(kind, address) {
    const view = new DataView(this.memory.buffer, address >>> 0);
    if (kind === "i64") return Number(view.getBigInt64(0, true));
    if (kind === "f64") return view.getFloat64(0, true);
    return kind === "i32" ? view.getInt32(0, true) : view.getUint32(0, true);
  }

  /**
   * @param {Kind} kind
   * @param {number} address
   * @param {number} value
   */
  set(kind, address, value) {
    const view = new DataView(this.memory.buffer, address >>> 0);
    if (kind === "i64") view.setBigInt64(0, BigInt(Math.max(Math.min(value, 2 ** 62), -(2 ** 62))), true);
    else if (kind === "f64") view.setFloat64(0, value, true);
    else view.setUint32(0, value, true);
  }

  /**
   * The struct at `position` in an array of them.
   * @param {Layout} layout
   * @param {number} address
   * @returns {Record<string, any>}
   */
  read(layout, address, position = 0) {
    const start = (address >>> 0) + position * layout.bytes;
    const values = Object.entries(layout.fields).map(([name, { kind, offset, count }]) => {
      const item = (/** @type {number} */ k) => this.get(kind, start + offset + k * BYTES[kind]);
      return [name, count === 0 ? item(0) : Array.from({ length: count }, (_, k) => item(k))];
    });
    return Object.fromEntries(values);
  }

  /**
   * Fields that are left out are zeros, apart from `structSize`.
   * @param {Layout} layout
   * @param {number} address
   * @param {Record<string, number | readonly number[]>} values
   */
  write(layout, address, values) {
    this.bytes(address, layout.bytes).fill(0);
    if (layout.fields.structSize) this.set("u32", address, layout.bytes);
    for (const [name, value] of Object.entries(values)) {
      const { kind, offset, count } = layout.fields[name];
      const items = typeof value === "number" ? [value] : value.slice(0, count);
      for (const [k, item] of items.entries()) this.set(kind, address + offset + k * BYTES[kind], item);
    }
  }
}

/** Memory for the arguments of one call. */
export class Arguments {
  /** @type {number[]} */
  #addresses = [];

  /** @param {Heap} heap */
  constructor(heap) {
    this.heap = heap;
  }

  /** @param {number} bytes */
  room(bytes, purpose = "an argument") {
    const address = this.heap.allocate(bytes, purpose);
    this.#addresses.push(address);
    return address;
  }

  /**
   * @param {ArrayBufferView} array
   * @param {string} [purpose]
   */
  copy(array, purpose) {
    const address = this.room(array.byteLength, purpose);
    this.heap.bytes(address).set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
    return address;
  }

  /**
   * @param {Layout} layout
   * @param {Record<string, number | readonly number[]>[]} structs
   */
  structs(layout, ...structs) {
    const address = this.room(layout.bytes * structs.length);
    for (const [k, values] of structs.entries()) this.heap.write(layout, address + k * layout.bytes, values);
    return address;
  }

  free() {
    for (const address of this.#addresses.splice(0)) this.heap.free(address);
  }
}

/** A shared memory reserves its largest size at once, and a phone may not have the addresses for all 4 GB. */
function reserve() {
  const initial = 256;
  for (let maximum = 65536; maximum >= initial; maximum /= 2) {
    try {
      return new WebAssembly.Memory({ initial, maximum, shared: true });
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
    }
  }
  throw new IngotError("OUT_OF_RESOURCES", "out of memory: there is no room for another session; release one first");
}
