// The structs of ingot.h and generator.h, as they lie in 32-bit memory. A pointer and a size_t are "u32".

/** @typedef {"i32" | "u32" | "i64" | "f64"} Kind */
/** @typedef {{bytes: number, fields: Record<string, {kind: Kind, offset: number, count: number}>}} Layout */

const MOST_AXES = 16;
export const BYTES = { i32: 4, u32: 4, i64: 8, f64: 8 };

/**
 * @param {Record<string, Kind | [Kind, number]>} members
 * @returns {Layout}
 */
export function struct(members) {
  /** @type {Layout["fields"]} */
  const fields = {};
  let end = 0;
  let alignment = 4;
  for (const [name, member] of Object.entries(members)) {
    const [kind, count] = typeof member === "string" ? [member, 0] : member;
    const offset = Math.ceil(end / BYTES[kind]) * BYTES[kind];
    fields[name] = { kind, offset, count };
    end = offset + BYTES[kind] * Math.max(count, 1);
    alignment = Math.max(alignment, BYTES[kind]);
  }
  return { bytes: Math.ceil(end / alignment) * alignment, fields };
}

export const TENSOR = struct({
  structSize: "u32",
  type: "i32",
  rank: "i32",
  shape: ["i64", MOST_AXES],
  data: "u32",
  capacity: "u32",
  location: "i64",
});
export const FILE = struct({ path: "u32", contents: "u32", bytes: "u32" });
export const MODEL_OPTIONS = struct({
  structSize: "u32",
  folder: "u32",
  kernels: "u32",
  unused: ["u32", 7],
  files: "u32",
  fileCount: "u32",
});
export const PORT = struct({
  structSize: "u32",
  name: "u32",
  type: "i32",
  rank: "i32",
  shape: ["i64", MOST_AXES],
  dimensionNames: ["u32", MOST_AXES],
  fallback: "u32",
  labels: "u32",
  labelCount: "u32",
});
export const DEVICE = struct({ structSize: "u32", target: "i32", number: "i32", name: "u32" });
export const SESSION_OPTIONS = struct({ structSize: "u32", threads: "i32" });

export const GENERATOR_OPTIONS = struct({
  structSize: "u32",
  model: "u32",
  session: "u32",
  slots: "i32",
  chunk: "i32",
});
export const GENERATOR_INFO = struct({
  structSize: "u32",
  defaults: "u32",
  vocabulary: "i64",
  context: "i64",
  takesRows: "i64",
  encoding: "u32",
});
export const REQUEST = struct({
  structSize: "u32",
  prompt: "u32",
  promptLength: "u32",
  maxNewTokens: "i64",
  stop: "u32",
  stopCount: "u32",
  temperature: "f64",
  topK: "i64",
  topP: "f64",
  repetitionPenalty: "f64",
  seed: "u32",
  encoding: "u32",
});
export const EVENT = struct({ request: "i64", token: "i32", end: "i32", message: "u32" });
