// A thread of the runtime's pool: the same module, in the same memory, with a stack of its own.
import { importsFor, isNode, nodeModule } from "./system.mjs";

/**
 * @param {{module: WebAssembly.Module, memory: WebAssembly.Memory, stackTop: number}} job
 * @param {{postMessage(message: null): void}} parent
 */
function serve({ module, memory, stackTop }, parent) {
  /** @type {any} */
  const { exports } = new WebAssembly.Instance(module, importsFor(module, memory));
  exports.__stack_pointer.value = stackTop;
  parent.postMessage(null);
  exports.webServe();
}

if (isNode) {
  nodeModule("worker_threads").then(({ parentPort }) =>
    parentPort.once("message", (/** @type {any} */ job) => serve(job, parentPort)),
  );
} else {
  globalThis.onmessage = (event) => serve(event.data, globalThis);
}
