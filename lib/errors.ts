/** What went wrong, for programs to branch on. */
export type ErrorCode =
  | "ACQUIRE_TIMEOUT"
  | "LOCK_LOST"
  | "NOT_OWNER"
  | "DEADLOCK"
  | "UNAVAILABLE"
  | "WRONG_TYPE"
  | "UNSUPPORTED"
  | "CLOSED"
  | "INVALID_ARGUMENT";

/** Every error that the library raises. */
export class CoordinatorError extends Error {
  override readonly name = "CoordinatorError";
  readonly code: ErrorCode;
  /** The name of the lock or other primitive, when the error concerns one. */
  readonly primitive: string | undefined;

  constructor(code: ErrorCode, message: string, details: { primitive?: string; cause?: unknown } = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.primitive = details.primitive;
  }

  /** @internal A back end that is loaded on demand has its own copy of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    const isSubclass = Object.getPrototypeOf(this) !== Error;
    if (isSubclass) return super[Symbol.hasInstance](value);
    return value instanceof Error && value.name === "CoordinatorError";
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is CoordinatorError {
  return error instanceof CoordinatorError && error.code === code;
}

export function invalid(message: string, primitive?: string): CoordinatorError {
  return new CoordinatorError("INVALID_ARGUMENT", message, { primitive });
}
