import { once } from "node:events";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { CoordinatorError } from "lock-coordinator";
import { until } from "./until.js";

type Code = CoordinatorError["code"];

/** What a promise rejects with, or a function throws or rejects with. Fails if it succeeds. */
export async function failure(action: Promise<unknown> | (() => unknown)): Promise<unknown> {
  try {
    await (typeof action === "function" ? action() : action);
  } catch (error) {
    return error;
  }
  return expect.fail(`It should have failed${typeof action === "function" ? `: ${String(action)}` : "."}`);
}

export function expectCode(error: unknown, code: Code): CoordinatorError {
  if (!(error instanceof CoordinatorError)) throw new Error(`Expected ${code}, got ${String(error)}`, { cause: error });
  expect(error.code, error.message).to.equal(code);
  return error;
}

export async function failsWith(code: Code, action: Promise<unknown> | (() => unknown)): Promise<CoordinatorError> {
  return expectCode(await failure(action), code);
}

export function mustNotRun(): never {
  return expect.fail("This callback should not have run.");
}

/** The signal's reason, once it has aborted. */
export async function aborted(signal: AbortSignal): Promise<unknown> {
  if (!signal.aborted) await once(signal, "abort", { signal: AbortSignal.timeout(15_000) });
  return signal.reason;
}

/** After a stall, a rival's reply may be read just before an overdue timer fires. So such timers run first. */
export async function isTold(signal: AbortSignal): Promise<boolean> {
  await sleep(1);
  await nextTurn();
  return signal.aborted;
}

/** Lets a spec see whether a promise has settled. Its rejection counts as handled. */
export function watch<T>(promise: Promise<T>): { promise: Promise<T>; settled: boolean } {
  const watched = { promise, settled: false };
  const settle = () => (watched.settled = true);
  promise.then(settle, settle);
  return watched;
}

/** A promise that the spec resolves by hand. */
export function gate<T = void>(): { opened: Promise<T>; open: (value: T) => void } {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { opened, open };
}

/** Runs `fn` as another request would be run: from a callback of the event loop. */
export function elsewhere<T>(fn: () => T | Promise<T>): Promise<T> {
  return new Promise((resolve) => setImmediate(() => resolve((async () => await fn())())));
}

/** Resolves once exactly this many tasks wait for the primitive. */
export async function queued(primitive: { inspect(): Promise<{ waiting: number }> }, tasks = 1): Promise<void> {
  const look = async () => expect((await primitive.inspect()).waiting, "waiting tasks").to.equal(tasks);
  // A server may answer the first look before it has told the waiters themselves.
  await until(() => look().then(look));
}

export function expectRising(tokens: number[]): void {
  expect(
    tokens.filter((token) => !Number.isSafeInteger(token)),
    "unsafe tokens",
  ).to.eql([]);
  expect(
    tokens.filter((token, index) => index > 0 && token <= tokens[index - 1]!),
    "tokens out of order",
  ).to.eql([]);
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Counts how many are in a critical section at once. */
export class Room {
  inside = 0;
  peak = 0;
  visits = 0;

  async visit(stay: () => Promise<unknown> = nextTurn, weight = 1): Promise<void> {
    this.peak = Math.max(this.peak, (this.inside += weight));
    await stay();
    this.inside -= weight;
    this.visits++;
  }
}
