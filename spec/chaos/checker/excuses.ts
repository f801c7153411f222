// What no lock can prevent, and the evidence that each case needs.
import type { Fault, Span } from "../journal.js";
import { type History, type Life, NETWORK, overlap, STALL, type Stay } from "./history.js";

export type Excuse = "told" | "frozen" | "out of reach" | "out of reach while its server lost data" | "data lost";

/** A new server grants nothing for a second. A holder that could reach it for half of that has had its chance. */
const HALF_THE_GRACE = 500;
/** A waiter that has lost its subscription keeps its place for 300 ms, and may take some of that to reconnect. */
const WAITERS_ABSENCE = 100;
/** A waiter's process checks in this often, so an absence just before it asked still counts against it. */
const CHECK_IN = 1000;
/** A new server's second of grace, and the time to find that server. */
const AFTERMATH = 2000;

/** For how much of `window` the worker was stalled, or kept from the store. */
function absence({ faults, lives }: History, worker: Life, window: Span): number {
  const cuts = faults.filter((fault) => fault.cutsOff && (fault.worker ?? worker.name) === worker.name);
  const spans = [...cuts, ...worker.stalls, ...(lives.get(NETWORK)?.stalls ?? [])];
  let total = 0;
  let reached = window.from;
  for (const { from, to } of spans.filter((span) => overlap(span, window)).sort((a, b) => a.from - b.from)) {
    const end = Math.min(to, window.to);
    total += Math.max(end - Math.max(from, reached), 0);
    reached = Math.max(reached, end);
  }
  return total;
}

/** Why `stay` could not know that its hold had gone to `heir`. */
export function whyUnaware(history: History, stay: Stay, heir: Stay): Excuse | undefined {
  // One stall, from before the other entered until this one stopped. It was let in before, and heard of the loss after.
  const stalled = stay.worker.stalls.some(({ from, to }) => from <= heir.from - STALL && to >= stay.end);
  if (stalled && stay.decidedAt < heir.from && (stay.toldAt < Infinity || stay.worker.died)) return "frozen";
  const missed = ({ losesAll, from, to }: Fault) =>
    losesAll && stay.askedAt < to && absence(history, stay.worker, { from, to: heir.from }) >= HALF_THE_GRACE;
  return history.faults.some(missed) ? "out of reach while its server lost data" : undefined;
}

/** Why something that was stored during `window`, with nobody waiting for replicas, may be gone. */
export function whyForgotten({ faults }: History, window: Span): Excuse | undefined {
  const lost = faults.some(({ losesRecent, from, to }) => losesRecent && overlap({ from, to: to + AFTERMATH }, window));
  return lost ? "data lost" : undefined;
}

/** Why the store may not have heard from this worker during `window`, or not remember it. */
export function whyUnheard(history: History, worker: Life, window: Span): Excuse | undefined {
  const absent = absence(history, worker, { from: window.from - CHECK_IN, to: window.to }) >= WAITERS_ABSENCE;
  return whyForgotten(history, window) ?? (absent ? "out of reach" : undefined);
}
