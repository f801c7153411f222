// Reads the values of options, and writes durations the way that they are typed.
import { InvalidArgumentError } from "commander";

const UNITS = [
  { short: "d", spelling: /^(d|days?)$/, length: 86_400_000 },
  { short: "h", spelling: /^(h|hrs?|hours?)$/, length: 3_600_000 },
  { short: "m", spelling: /^(m|mins?|minutes?)$/, length: 60_000 },
  { short: "s", spelling: /^(s|secs?|seconds?)$/, length: 1000 },
  { short: "ms", spelling: /^(ms|msecs?|millis|milliseconds?)$/, length: 1 },
];
const PART = /(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)\s*/gy;
const LONGEST_TIMER = 24 * 86_400_000;

/** A bare number is refused: it means seconds to flock, and milliseconds to the library. */
function parseDuration(text: string): number {
  const typed = text.trim().toLowerCase();
  if (typed === "0") return 0;
  let total = 0;
  let read = 0;
  for (const [part, amount, unit = ""] of typed.matchAll(PART)) {
    total += Number(amount) * (UNITS.find(({ spelling }) => spelling.test(unit))?.length ?? Number.NaN);
    read += part.length;
  }
  if (read > 0 && read === typed.length && Number.isFinite(total)) return total;
  throw new InvalidArgumentError("Give each number a unit, as in 500ms, 30s, 1.5m or 1h30m.");
}

export function parseWait(text: string): number {
  return /^\s*(forever|infinity|inf)\s*$/i.test(text) ? Infinity : parseDuration(text);
}

/** Reads a duration that a timer will be set to. */
export function delayOfAtLeast(shortest: number): (text: string) => number {
  return (text) => {
    const delay = parseDuration(text);
    if (delay >= shortest && delay <= LONGEST_TIMER) return delay;
    throw new InvalidArgumentError(`It must be from ${formatDuration(shortest)} to ${formatDuration(LONGEST_TIMER)}.`);
  };
}

export function countOfAtLeast(least: number): (text: string) => number {
  return (text) => {
    const count = /^\s*\d+\s*$/.test(text) ? Number(text) : Number.NaN;
    if (Number.isSafeInteger(count) && count >= least) return count;
    throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
  };
}

/** Its largest unit and the next, such as 3m12s. */
export function formatDuration(duration: number): string {
  const index = UNITS.findIndex(({ length }) => duration >= length);
  const [unit, next] = [UNITS[index], UNITS[index + 1]];
  if (!unit) return "0s";
  const rest = next && next.length > 1 ? Math.floor((duration % unit.length) / next.length) : 0;
  return `${Math.floor(duration / unit.length)}${unit.short}${rest ? `${rest}${next?.short}` : ""}`;
}
