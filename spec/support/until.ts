import { setTimeout as sleep } from "node:timers/promises";

type Truthy<T> = Exclude<T, false | 0 | "" | null | undefined>;

/** Polls until `condition` gives a truthy value, and returns it. A condition that throws has not been met yet. */
export async function until<T>(condition: () => T | Promise<T>, timeout = 15_000): Promise<Truthy<T>> {
  const deadline = performance.now() + timeout;
  const failure = new Error(`Still not true after ${timeout} ms: ${String(condition)}`);
  for (let pause = 2; ; pause = Math.min(pause * 1.5, 50)) {
    try {
      const value = await condition();
      if (value) return value as Truthy<T>;
    } catch (error) {
      failure.cause = error;
    }
    if (performance.now() > deadline) throw failure;
    await sleep(pause);
  }
}

/** Milliseconds on a clock that all processes of this machine share. */
export function machineTime(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** How long a promise takes to resolve from now, or a function from its call. */
export async function timed(action: Promise<unknown> | (() => Promise<unknown>)): Promise<number> {
  const start = performance.now();
  await (typeof action === "function" ? action() : action);
  return performance.now() - start;
}
