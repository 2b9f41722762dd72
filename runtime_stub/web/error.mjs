/** The C API's statuses, by number. */
export const STATUSES = /** @type {const} */ ([
  "OK",
  "INVALID_ARGUMENT",
  "BAD_PACKAGE",
  "UNSUPPORTED_MACHINE",
  "BAD_INPUT",
  "BUFFER_TOO_SMALL",
  "OUT_OF_RESOURCES",
  "DEVICE_FAILURE",
  "CANCELLED",
]);

export class IngotError extends Error {
  /**
   * @param {(typeof STATUSES)[number]} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.name = "IngotError";
    this.code = code;
  }
}
