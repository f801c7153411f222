// Tables that read well both in a terminal and as Markdown.
import { titleOf } from "./contenders.js";
import type { Row } from "./measure.js";
import type { Scenario } from "./scenarios.js";
import type { Verdict } from "./verdicts.js";

export const figure = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

/** Numbers are rounded and aligned to the right. Columns with nothing in them are left out. */
export function table(records: Record<string, string | number | undefined>[]): string {
  const columns = Object.keys(records[0] ?? {})
    .filter((heading) => records.some((record) => record[heading] !== undefined))
    .map((heading) => {
      const values = records.map((record) => record[heading] ?? "");
      const numeric = values.some((value) => typeof value === "number");
      const cells = [heading, ...values.map((value) => (typeof value === "number" ? figure(value) : value))];
      const width = Math.max(3, ...cells.map((cell) => cell.length));
      const padded = cells.map((cell) => (numeric ? cell.padStart(width) : cell.padEnd(width)));
      return padded.toSpliced(1, 0, (numeric ? ":" : "").padStart(width, "-"));
    });
  return (columns[0] ?? []).map((_, line) => `| ${columns.map((cells) => cells[line]).join(" | ")} |`).join("\n");
}

export const resultTable = (scenario: Scenario, rows: Row[]) =>
  table(
    rows.map((row) => ({
      contender: titleOf(row),
      "per second": scenario.handOff ? undefined : row.throughput,
      "p50 ms": row.p50,
      "p99 ms": row.p99,
      "worst ms": row.worst,
      "inside ms": scenario.pause ? row.paused : undefined,
      "Redis µs each": (!scenario.handOff && row.serverCpu) || undefined,
      fault:
        [row.stalled && "stalled", row.miscounted && `count off by ${row.miscounted}`].filter(Boolean).join(", ") ||
        undefined,
    })),
  );

export const verdictTable = (verdicts: Verdict[]) =>
  table(
    verdicts.map(({ subject, target, measured, met }) => ({
      workload: subject,
      target,
      measured,
      result: met ? "met" : "**missed**",
    })),
  );
