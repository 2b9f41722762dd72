// What a package's index.mjs offers.
export { IngotError } from "./error.mjs";
export { createGenerator } from "./generator.mjs";
export { createSession } from "./session.mjs";
export { Tensor } from "./tensor.mjs";
