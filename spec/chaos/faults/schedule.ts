import { setTimeout as sleep } from "node:timers/promises";
import { machineTime } from "../../support/until.js";
import type { Fault } from "../journal.js";
import type { Random } from "../random.js";

/** A kind of fault. `strike` resolves once it is over. */
export interface Mishap extends Omit<Fault, "from" | "to" | "worker"> {
  strike: (random: Random) => Promise<unknown>;
}

/** Faults that follow one another. The lanes of a schedule run side by side. */
export interface Lane {
  mishaps: Mishap[];
  /** The longest calm between two faults, in milliseconds. */
  calm: number;
  victim?(): string;
  /** Waits until it can take another fault. That time excuses nothing. */
  recover?(): Promise<unknown>;
}

export async function runLane(lane: Lane, random: Random, faults: Fault[], stop: AbortSignal): Promise<void> {
  // The first comes soon, so that a short run has it.
  let calm = lane.calm / 3;
  for (const { strike, ...kind } of random.deal(lane.mishaps)) {
    await sleep(random.between(0, calm), undefined, { signal: stop }).catch(() => {});
    if (stop.aborted) return;
    const fault = { ...kind, worker: lane.victim?.(), from: machineTime(), to: Infinity };
    faults.push(fault);
    await strike(random);
    fault.to = machineTime();
    await lane.recover?.();
    calm = lane.calm;
  }
}

/** Keeps something frozen for up to `longest` milliseconds. */
export async function freeze(victim: { freeze(): void; resume(): void }, random: Random, longest: number) {
  victim.freeze();
  await sleep(random.between(100, longest));
  victim.resume();
}
