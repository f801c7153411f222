import type { Stay } from "./checker/history.js";
import { drawTimeline } from "./checker/timeline.js";
import type { Outcome, Progress } from "./round.js";

const SHOWN_PER_PROPERTY = 2;

const figure = (count: number) => Math.round(count).toLocaleString("en-US");

class Counts extends Map<string, number> {
  add(key: string, count = 1): void {
    if (count > 0) this.set(key, (this.get(key) ?? 0) + count);
  }

  override toString(): string {
    const parts = [...this].sort(([a], [b]) => a.localeCompare(b)).map(([key, count]) => `${key} ${figure(count)}`);
    return parts.join("; ") || "none";
  }
}

export function describeProgress({ acquisitions, faults, seconds }: Progress): string {
  return `${figure(acquisitions)} acquisitions and ${figure(faults)} faults in ${figure(seconds)} s`;
}

function countContended(stays: Stay[]): number {
  const leftAt = new Map<string, number>();
  return stays.filter(({ resource, askedAt, to }) => {
    const contended = askedAt < (leftAt.get(resource) ?? 0);
    leftAt.set(resource, to);
    return contended;
  }).length;
}

/** The sum of some rounds. */
export class Tally implements Progress {
  acquisitions = 0;
  faults = 0;
  seconds = 0;
  readonly violations = new Counts();
  readonly #struck = new Counts();
  readonly #checked = new Counts();
  readonly #excused = new Counts();
  readonly #seen = new Counts();

  add({ history, findings, coverage, aftermath, seconds }: Outcome): void {
    const acquisitions = history.stays.filter(({ extra }) => !extra);
    this.acquisitions += acquisitions.length;
    this.faults += history.faults.length;
    this.seconds += seconds;
    for (const { title } of history.faults) this.#struck.add(title);
    for (const [property, count] of Object.entries(coverage)) this.#checked.add(property, count);
    for (const { property, excuse } of findings) {
      if (excuse) this.#excused.add(`${property} (${excuse})`);
      else this.violations.add(property);
    }
    this.#seen.add("acquisitions that found a holder", countContended(acquisitions));
    this.#seen.add("holders told of a loss", acquisitions.filter(({ toldAt }) => toldAt < Infinity).length);
    for (const { refused } of aftermath.accounts) this.#seen.add("stale tokens turned away", refused);
  }

  toString(): string {
    const rows = {
      faults: this.#struck,
      checked: this.#checked,
      seen: this.#seen,
      excused: this.#excused,
      violations: this.violations,
    };
    const lines = Object.entries(rows).map(([title, counts]) => `  ${title.padEnd(11)}${String(counts)}`);
    return [describeProgress(this), ...lines].join("\n");
  }
}

/** The first violations of each property, with their timelines. */
export function describeViolations({ findings, history }: Outcome): string[] {
  const shown = new Counts();
  return findings.flatMap((finding) => {
    const { property, resource, message, excuse } = finding;
    if (excuse || shown.get(property) === SHOWN_PER_PROPERTY) return [];
    shown.add(property);
    const title = `VIOLATION of ${property}${resource ? ` on "${resource}"` : ""}: ${message}`;
    return `${title}\n${drawTimeline(history, finding)}`;
  });
}
