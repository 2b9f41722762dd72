// The page's side of browser_gpu.cpp.
import { IngotError, STATUSES } from "./error.mjs";
import { struct } from "./structs.mjs";

/** @import { Heap } from "./heap.mjs" */

// As runtime/webgpu/gpu.hpp has them.
const ABILITIES = struct({ largestBuffer: "u32", hasSubgroups: "u32", hasHalves: "u32" });
const BINDING = struct({ buffer: "u32", offset: "u32", bytes: "u32" });
const PIECE = struct({ offset: "u32", bytes: "u32", to: "u32" });
const COMMAND_WORDS = 6;
const [DISPATCH, COPY] = [0, 1];
/** @type {Record<string, string>} */
const BINDING_TYPES = { u: "uniform", r: "read-only-storage", w: "storage" };
/** GPUBufferUsage's bits for storage, uniform and readback buffers. */
const USAGES = [0x8c, 0x48, 0x09];
const COMPUTE_STAGE = 4;
const MAP_READ = 1;
const ERROR_FILTERS = ["validation", "internal", "out-of-memory"];

/** With the adapter's largest buffers. Every other limit stays at its default. */
async function requestDevice() {
  const adapter = await /** @type {any} */ (globalThis).navigator?.gpu?.requestAdapter({
    powerPreference: "high-performance",
  });
  if (!adapter) throw new IngotError("UNSUPPORTED_MACHINE", "there is no WebGPU here; use a package for --target wasm");
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  return adapter.requestDevice({
    requiredFeatures: ["subgroups", "shader-f16"].filter((feature) => adapter.features.has(feature)),
    requiredLimits: { maxBufferSize, maxStorageBufferBindingSize },
  });
}

/**
 * @param {Heap} heap
 * @param {any} [given] the page's GPUDevice
 */
export async function openGpu(heap, given) {
  if (!("Suspending" in WebAssembly)) {
    throw new IngotError(
      "UNSUPPORTED_MACHINE",
      "this host's WebAssembly cannot wait for a GPU: it lacks promise integration; use a package for --target wasm",
    );
  }
  const device = given ?? (await requestDevice());
  const gpu = new PageGpu(device, heap);
  /** @type {Record<string, any>} */
  const imports = { await: new /** @type {any} */ (WebAssembly).Suspending(gpu.await.bind(gpu)) };
  for (const name of /** @type {const} */ ([
    "describe",
    "createBuffer",
    "createPipeline",
    "createGroup",
    "release",
    "write",
    "submit",
  ]))
    imports[name] = gpu[name].bind(gpu);
  return {
    features: device.features,
    imports: { webgpu: imports },
    close: () => (given ? gpu.releaseAll() : device.destroy()),
  };
}

class PageGpu {
  /** @type {Map<number, any>} */
  #objects = new Map();
  #lastNumber = 0;
  /** @type {Promise<any>[]} */
  #errors = [];

  /**
   * @param {any} device
   * @param {Heap} heap
   */
  constructor(device, heap) {
    this.device = device;
    this.heap = heap;
  }

  /**
   * @param {number} abilities
   * @param {number} name
   * @param {number} room
   */
  describe(abilities, name, room) {
    const { limits, features, adapterInfo } = this.device;
    this.heap.write(ABILITIES, abilities >>> 0, {
      largestBuffer: Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize, 2 ** 31),
      hasSubgroups: Number(features.has("subgroups")),
      hasHalves: Number(features.has("shader-f16")),
    });
    this.heap.writeText(`${adapterInfo?.vendor ?? ""} ${adapterInfo?.architecture ?? ""} (WebGPU)`.trim(), name, room);
  }

  /**
   * @param {number} size
   * @param {number} usage
   */
  createBuffer(size, usage) {
    return this.#keep(() => this.device.createBuffer({ size: size >>> 0, usage: USAGES[usage] }));
  }

  /**
   * @param {number} text
   * @param {number} entry
   * @param {number} bindings
   */
  createPipeline(text, entry, bindings) {
    const { device, heap } = this;
    const entries = [...heap.text(bindings)].map((letter, binding) => ({
      binding,
      visibility: COMPUTE_STAGE,
      buffer: { type: BINDING_TYPES[letter] },
    }));
    return this.#keep(() =>
      device.createComputePipeline({
        layout: device.createPipelineLayout({ bindGroupLayouts: [device.createBindGroupLayout({ entries })] }),
        compute: { module: device.createShaderModule({ code: heap.text(text) }), entryPoint: heap.text(entry) },
      }),
    );
  }

  /**
   * @param {number} pipeline
   * @param {number} bindings
   * @param {number} count
   */
  createGroup(pipeline, bindings, count) {
    const entries = Array.from({ length: count }, (_, binding) => {
      const { buffer, offset, bytes } = this.heap.read(BINDING, bindings, binding);
      return { binding, resource: { buffer: this.#objects.get(buffer), offset, size: bytes } };
    });
    return this.#keep(() =>
      this.device.createBindGroup({ layout: this.#objects.get(pipeline).getBindGroupLayout(0), entries }),
    );
  }

  /** @param {number} number */
  release(number) {
    this.#objects.get(number).destroy?.();
    this.#objects.delete(number);
  }

  releaseAll() {
    for (const number of this.#objects.keys()) this.release(number);
  }

  /**
   * @param {number} buffer
   * @param {number} offset
   * @param {number} from
   * @param {number} bytes
   */
  write(buffer, offset, from, bytes) {
    this.#watch(() =>
      this.device.queue.writeBuffer(this.#objects.get(buffer), offset, this.heap.bytes(from, bytes >>> 0)),
    );
  }

  /**
   * @param {number} commands
   * @param {number} count
   */
  submit(commands, count) {
    const words = new Uint32Array(this.heap.memory.buffer, commands >>> 0, count * COMMAND_WORDS);
    this.#watch(() => {
      const encoder = this.device.createCommandEncoder();
      let pass = null;
      for (let start = 0; start < words.length; start += COMMAND_WORDS) {
        const [kind, first, second, a, b, bytes] = words.subarray(start, start + COMMAND_WORDS);
        if (kind === DISPATCH) {
          pass ??= encoder.beginComputePass();
          pass.setPipeline(this.#objects.get(first));
          pass.setBindGroup(0, this.#objects.get(second));
          pass.dispatchWorkgroups(a, b);
          continue;
        }
        pass?.end();
        pass = null;
        if (kind === COPY) encoder.copyBufferToBuffer(this.#objects.get(first), a, this.#objects.get(second), b, bytes);
        else encoder.clearBuffer(this.#objects.get(second), b, bytes);
      }
      pass?.end();
      this.device.queue.submit([encoder.finish()]);
    });
  }

  /**
   * @param {number} number
   * @param {number} pieces
   * @param {number} count
   * @param {number} message
   * @param {number} room
   */
  async await(number, pieces, count, message, room) {
    const buffer = this.#objects.get(number);
    const mapping = buffer?.mapAsync(MAP_READ).catch((/** @type {Error} */ error) => error);
    const error = (await Promise.all([...this.#errors.splice(0), mapping])).find((each) => each);
    if (buffer?.mapState === "mapped") {
      const mapped = buffer.getMappedRange();
      for (let k = 0; k < count; ++k) {
        const { offset, bytes, to } = this.heap.read(PIECE, pieces, k);
        this.heap.bytes(to).set(new Uint8Array(mapped, offset, bytes));
      }
      buffer.unmap();
    }
    if (!error) return 0;
    this.heap.writeText(`WebGPU: ${error.message}`, message, room);
    return STATUSES.indexOf(error.constructor.name === "GPUOutOfMemoryError" ? "OUT_OF_RESOURCES" : "DEVICE_FAILURE");
  }

  /**
   * Its errors wait for `await`. The scopes close at once, since the page may use the device too.
   * @param {() => any} action
   */
  #watch(action) {
    for (const filter of ERROR_FILTERS) this.device.pushErrorScope(filter);
    try {
      return action();
    } finally {
      for (const _ of ERROR_FILTERS)
        this.#errors.push(this.device.popErrorScope().catch((/** @type {Error} */ error) => error));
    }
  }

  /** @param {() => any} create */
  #keep(create) {
    this.#objects.set(++this.#lastNumber, this.#watch(create));
    return this.#lastNumber;
  }
}
