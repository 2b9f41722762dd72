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

/**
 * @param {unknown} value
 * @param {string} subject
 */
export function realNumber(value, subject) {
  if (typeof value === "number" || typeof value === "bigint") return Number(value);
  throw new IngotError("INVALID_ARGUMENT", `${subject} must be a number, not of type ${typeof value}`);
}

/**
 * @param {any} value
 * @param {string} subject
 */
export function wholeNumber(value, subject) {
  if (Number.isInteger(realNumber(value, subject))) return BigInt(value);
  throw new IngotError("INVALID_ARGUMENT", `${subject} must be a whole number, not ${value}`);
}
