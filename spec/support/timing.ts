// A busy machine may pause every process for a second or more, and a spec must pass all the same. Whatever has to
// happen in time gets one of these. Shorter times are for what has to run out.

/** What such a pause may add to a promised bound. */
export const SLACK = 2000;

/** A fixed lease or a `commandTimeout` that outlasts it. */
export const BRIEF = 2000;

/** A `watchdogTimeout` that outlasts it, even just before a renewal. */
export const WATCHDOG = 3000;

/** The middle of five tries, so that one stall of a busy machine decides nothing. */
export async function typically(measure: (round: number) => Promise<number>): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < 5; round++) times.push(await measure(round));
  return times.sort((one, other) => one - other)[2]!;
}
