import { CoordinatorError, type ErrorCode } from "../index.js";
import { printable } from "./text.js";

/** Exit statuses, from sysexits.h and the shell where those have one. */
export const Status = {
  NOT_HELD: 1,
  USAGE: 64,
  UNAVAILABLE: 69,
  LOST: 70,
  ERROR: 74,
  BUSY: 75,
  CANNOT_RUN: 126,
  NOT_FOUND: 127,
} as const;

const STATUS_OF: Partial<Record<ErrorCode, number>> = {
  ACQUIRE_TIMEOUT: Status.BUSY,
  INVALID_ARGUMENT: Status.USAGE,
  LOCK_LOST: Status.LOST,
  UNAVAILABLE: Status.UNAVAILABLE,
  UNSUPPORTED: Status.USAGE,
};

export class Failure extends Error {
  constructor(
    message: string,
    readonly status: number = Status.USAGE,
  ) {
    super(message);
  }
}

export function statusOf(error: unknown): number {
  if (error instanceof Failure) return error.status;
  return (error instanceof CoordinatorError && STATUS_OF[error.code]) || Status.ERROR;
}

/** A message may repeat an argument, and a URL typed in the wrong place still has its password. */
export function withoutPasswords(message: string): string {
  return message.replace(/(:\/\/)[^/\s:]*:.*@/s, "$1***@");
}

export function complain(problem: unknown): void {
  const message = problem instanceof Error ? problem.message : String(problem);
  process.stderr.write(`lock-coordinator: ${printable(withoutPasswords(message))}\n`);
}
