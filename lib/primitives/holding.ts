import { functionOf, rejecting } from "../engine/arguments.js";
import type { Engine } from "../engine/engine.js";
import type { Hold } from "../engine/hold.js";
import type { Resource } from "../backend.js";
import { errorAbout, formatDuration, type Wish } from "../engine/request.js";
import { hasCode } from "../errors.js";

/** Work that runs while something is held. */
export type Section<Result, Held = Hold> = (hold: Held) => Result | PromiseLike<Result>;

/** Turns the end of a wait into an error. Chained, so that the caller still becomes the owner. */
export function orTimeout<Held>(acquiring: Promise<Held | null>, subject: Resource, { wait }: Wish): Promise<Held> {
  if (wait === Infinity) return acquiring as Promise<Held>;
  return acquiring.then((hold) => {
    if (hold) return hold;
    throw errorAbout(subject, "ACQUIRE_TIMEOUT", `was still busy after a wait of ${formatDuration(wait)}.`);
  });
}

/** Runs `fn` and always releases. Its own error comes first, then a loss. */
export async function runAndRelease<Result, Held extends Hold>(
  engine: Engine,
  hold: Held,
  fn: Section<Result, Held>,
  releaseOnSuccess?: () => Promise<void>,
): Promise<Result> {
  let result: Result;
  try {
    // Other tasks may have run for a long time since the grant.
    const { loss } = hold as { loss?: unknown };
    if (loss) throw loss;
    result = await fn(hold);
  } catch (error) {
    await hold.release().catch(() => {});
    throw error;
  }
  try {
    await (releaseOnSuccess ? releaseOnSuccess() : hold.release());
  } catch (error) {
    // The work was done under a valid hold. Rejecting would invite the caller to do it again.
    if (!hasCode(error, "UNAVAILABLE")) throw error;
    engine.warn(`A release failed, and is being retried: ${error.message}`, error);
  }
  return result;
}

export function withHold<Result, Held extends Hold>(
  engine: Engine,
  name: string,
  fn: Section<Result, Held>,
  acquire: () => Promise<Held>,
): Promise<Result> {
  return rejecting(() => {
    functionOf(fn, name);
    return acquire().then((hold) => runAndRelease(engine, hold, fn));
  });
}

/** Waits for all of them, so that none is left half done, and then rejects if any did. A loss comes first. */
export function settleAll(work: readonly Promise<unknown>[]): Promise<void> {
  return Promise.all(work).then(
    () => {},
    async () => {
      const outcomes = await Promise.allSettled(work);
      const errors = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
      throw errors.find((error) => !hasCode(error, "UNAVAILABLE")) ?? errors[0];
    },
  );
}

export function notOwner(subject: Resource, rest = "is not held by this task"): Error {
  return errorAbout(
    subject,
    "NOT_OWNER",
    `${rest}. The owner is the code that runs after awaiting the acquisition; a timer, a callback or the caller of an ` +
      "async helper is another task. Keep the Hold and call hold.release(), which works from anywhere.",
  );
}
