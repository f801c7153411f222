import { functionOf, optionsOf, leaseOf, wishFor } from "../engine/arguments.js";
import type { Engine } from "../engine/engine.js";
import type { Target } from "../engine/request.js";
import { invalid } from "../errors.js";
import { runAndRelease, type Section } from "./holding.js";

/** Options of `runOnce`. */
export interface RunOnceOptions {
  /** For how many milliseconds after a success other callers are turned away. */
  remember: number;
}

/** Whether this caller ran the job, and what it returned. */
export type RunOnceResult<Result> = { ran: true; value: Result } | { ran: false };

export async function runOnce<Result>(
  engine: Engine,
  target: Target,
  fn: Section<Result>,
  options: RunOnceOptions,
): Promise<RunOnceResult<Result>> {
  const { name } = target;
  functionOf(fn, name);
  const { remember } = optionsOf(options, ["remember"], name);
  if (remember === undefined || remember < 0) {
    throw invalid("runOnce needs { remember }: for how many milliseconds a success turns other callers away.", name);
  }
  const duration = leaseOf(remember, undefined, name, '"remember"') ?? 0;
  const hold = await engine.acquire(
    { subject: target, targets: [target], mode: "exclusive", fair: true, tracked: false },
    wishFor(0),
  );
  if (!hold) return { ran: false };
  return { ran: true, value: await runAndRelease(engine, hold, fn, () => hold.releaseRemembering(duration)) };
}
