// Checks what callers pass, once, at the edge.
import { inspect } from "node:util";
import { invalid } from "../errors.js";
import type { Wish } from "./request.js";

/** The unit of the durations that come before it in a call. */
export const TimeUnit = {
  MILLISECONDS: "MILLISECONDS",
  SECONDS: "SECONDS",
  MINUTES: "MINUTES",
  HOURS: "HOURS",
  DAYS: "DAYS",
} as const;
export type TimeUnit = (typeof TimeUnit)[keyof typeof TimeUnit];

/** Options of `acquire`, `tryAcquire` and `withLock`. */
export interface AcquireOptions {
  /** How many milliseconds to wait. 0 makes exactly one attempt. */
  wait?: number | undefined;
  /** A fixed lease in milliseconds. Left out, or 0 or less, the watchdog renews the hold until it is released. */
  lease?: number | undefined;
  /** Ends the wait, with its reason. It has no effect on the hold. */
  signal?: AbortSignal | undefined;
  /** Shown by `inspect()` and in events. */
  label?: string | undefined;
}

const MILLISECONDS = new Map<unknown, number>([
  [TimeUnit.MILLISECONDS, 1],
  [TimeUnit.SECONDS, 1000],
  [TimeUnit.MINUTES, 60_000],
  [TimeUnit.HOURS, 3_600_000],
  [TimeUnit.DAYS, 86_400_000],
]);
const LONGEST_LEASE = 100 * 365 * 86_400_000;
const LONGEST_TEXT = 1024;
const LARGEST_COUNT = 2 ** 31 - 1;

export function show(value: unknown): string {
  // Objects are not opened: one may be a client, with its password.
  return inspect(value, { depth: -1, maxStringLength: 40 });
}

export function textOf(value: unknown, what: string, primitive?: string, shortest = 1): string {
  if (typeof value !== "string") throw invalid(`${what} must be a string, not ${show(value)}.`, primitive);
  const tooLong =
    value.length > LONGEST_TEXT / 3 && (value.length > LONGEST_TEXT || Buffer.byteLength(value) > LONGEST_TEXT);
  if (value.length < shortest || tooLong) throw invalid(`${what} must be ${shortest} to 1,024 bytes long.`, primitive);
  // Two such names would be one and the same in UTF-8.
  if (!value.isWellFormed()) throw invalid(`${what} contains half of a surrogate pair.`, primitive);
  return value;
}

export function countOf(
  value: unknown,
  what: string,
  primitive: string | undefined,
  least: number,
  most = LARGEST_COUNT,
): number {
  if (Number.isInteger(value) && (value as number) >= least && (value as number) <= most) return value as number;
  throw invalid(`${what} must be a whole number from ${least} to ${most}, not ${show(value)}.`, primitive);
}

function durationOf(value: unknown, unit: unknown, what: string, primitive: string | undefined): number {
  const scale = unit === undefined ? 1 : MILLISECONDS.get(typeof unit === "string" ? unit.toUpperCase() : unit);
  if (!scale)
    throw invalid(
      `The unit must be one of TimeUnit's: ${[...MILLISECONDS.keys()].join(", ")}; not ${show(unit)}.`,
      primitive,
    );
  if (typeof value !== "number" || Number.isNaN(value)) {
    throw invalid(`${what} must be a number${unit ? "" : " of milliseconds"}, not ${show(value)}.`, primitive);
  }
  // 1.1 × 1000 is a hair above 1100 in floating point.
  return Math.ceil(value * scale * (1 - Number.EPSILON));
}

/** A wait below 0, such as what is left of a deadline that has passed, makes one attempt. */
export function waitOf(value: unknown, unit: unknown, primitive: string | undefined, what = "The wait"): number {
  return Math.max(durationOf(value, unit, what, primitive), 0);
}

/** Undefined means the watchdog. */
export function leaseOf(
  value: unknown,
  unit: unknown,
  primitive: string | undefined,
  what = "The lease",
): number | undefined {
  if (value === undefined && unit === undefined) return undefined;
  const lease = durationOf(value === undefined ? 0 : value, unit, what, primitive);
  if (lease > LONGEST_LEASE) throw invalid(`${what} must be at most 100 years, not ${lease} ms.`, primitive);
  return lease > 0 ? lease : undefined;
}

export function positiveDurationOf(value: unknown, what: string, primitive?: string): number {
  const duration = leaseOf(value, undefined, primitive, what);
  if (duration === undefined)
    throw invalid(`${what} must be a number of milliseconds above 0, not ${show(value)}.`, primitive);
  return duration;
}

/** A misspelt option would otherwise be a wait without limit, or a lease that is not there. */
export function optionsOf<Options extends object>(
  options: Options | undefined,
  known: readonly string[],
  primitive?: string,
): Partial<Options> {
  if (options === undefined) return {};
  if (typeof options !== "object" || options === null || Array.isArray(options) || options instanceof AbortSignal) {
    throw invalid(`The options must be an object with any of ${known.join(", ")}; not ${show(options)}.`, primitive);
  }
  for (const name in options) {
    if (!known.includes(name))
      throw invalid(`Unknown option ${show(name)}. The options are ${known.join(", ")}.`, primitive);
  }
  return options;
}

export function signalOf(signal: AbortSignal | undefined, primitive: string): AbortSignal | undefined {
  if (signal === undefined || typeof signal?.aborted === "boolean") return signal;
  throw invalid(`The signal must be an AbortSignal, not ${show(signal)}.`, primitive);
}

export function functionOf<Fn>(fn: Fn, primitive?: string): Fn {
  if (typeof fn === "function") return fn;
  throw invalid(`The callback must be a function, not ${show(fn)}.`, primitive);
}

export const ACQUIRE_OPTIONS = ["wait", "lease", "signal", "label"];

export function wishFor(wait: number, lease?: number, permits = 1): Wish {
  return { wait, lease, signal: undefined, label: undefined, permits };
}

export function wishOf(
  options: (AcquireOptions & { permits?: number | undefined }) | undefined,
  defaultWait: number,
  primitive: string,
  known = ACQUIRE_OPTIONS,
): Wish {
  if (options === undefined) return wishFor(defaultWait);
  const { wait, lease, signal, label, permits } = optionsOf(options, known, primitive);
  return {
    wait: wait === undefined ? defaultWait : waitOf(wait, undefined, primitive),
    lease: leaseOf(lease, undefined, primitive),
    signal: signalOf(signal, primitive),
    label: label === undefined ? undefined : textOf(label, "The label", primitive, 0),
    permits: permits === undefined ? 1 : countOf(permits, "The permits", primitive, 1),
  };
}

/** For a method that must hand back its acquisition's own promise, and so cannot be `async`. */
export function rejecting<Result>(start: () => Promise<Result>): Promise<Result> {
  try {
    return start();
  } catch (error) {
    return Promise.reject(error);
  }
}
