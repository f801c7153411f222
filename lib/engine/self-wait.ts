import type { TaskHold } from "./hold.js";
import type { Lane } from "./lane.js";
import { formatDuration, titleOf } from "./request.js";

const warnedOf = new WeakSet<TaskHold>();

/** Warns once if a task has waited a whole watchdog period behind this lane's holder. */
export function warnOfSelfWait({ engine, hold, target, subject, size }: Lane, time: number): void {
  if (size === 0 && engine.lines.size === 0 && !hold?.crowded) return;
  const before = time - engine.watchdogTimeout;
  if (!hold || hold.since > before || !["lock", "segment", "redisson"].includes(target.kind)) return;
  const rivals = [engine.lanes.get(target.key)?.first, engine.lines.get(target.key)?.bids.first?.lane.first];
  for (const turns of hold.crowded ?? []) rivals.push(turns.first);
  if (!rivals.some((waiter) => waiter && waiter.startedAt <= before) || warnedOf.has(hold)) return;
  warnedOf.add(hold);
  engine.warn(
    `${titleOf(subject)} has been awaited for ${formatDuration(engine.watchdogTimeout)} while this coordinator holds it. ` +
      "If the waiter is part of the holder's work, it is waiting for itself: call it inside hold.run(fn).",
  );
}
