// Holds results against their targets.
import { titleOf } from "./contenders.js";
import { figure } from "./format.js";
import { byMerit, type Row } from "./measure.js";
import type { Scenario, Target } from "./scenarios.js";

export interface Verdict {
  subject: string;
  target: string;
  measured: string;
  met: boolean;
}

const METRICS = { throughput: "throughput", p50: "median time", p99: "p99 wait", worst: "worst wait" };

export function rivalOf(scenario: Scenario, rows: Row[], against?: Target["against"]): Row | undefined {
  const qualifies = (row: Row) => {
    if (typeof against === "object" && "scenario" in against) return row.scenario === against.scenario;
    if (row.scenario !== scenario.id) return false;
    if (against === "limit") return row.role === "limit";
    return against ? row.library === against.library : row.role === "peer";
  };
  return rows.filter(qualifies).sort(byMerit(scenario))[0];
}

export const ourRow = (scenario: Scenario, rows: Row[]) =>
  rows.find((row) => row.scenario === scenario.id && row.role === "ours");

function judge(scenario: Scenario, rows: Row[], { metric, ratio, against, or }: Target): Verdict | undefined {
  const ours = ourRow(scenario, rows);
  const rival = rivalOf(scenario, rows, against);
  if (!ours || !rival) return undefined;
  const measured = ours[metric] / rival[metric];
  const higherWins = metric === "throughput";
  const other = or && judge(scenario, rows, or);
  const title = rival.role === "ours" ? rival.scenario : titleOf(rival);
  const goal = `${higherWins ? "≥" : "≤"} ${ratio}×${against === "limit" ? " the limit" : ""}`;
  const reached = Number.isFinite(measured) && (higherWins ? measured >= ratio : measured <= ratio);
  return {
    subject: scenario.id,
    target: `${METRICS[metric]} ${goal}${or ? `, or ≥ ${or.ratio}× the limit` : ""}`,
    measured: `${figure(measured)}× ${title}${other ? `; ${other.measured}` : ""}`,
    met: (reached || other?.met === true) && !ours.stalled && !ours.miscounted,
  };
}

/** A target whose rival did not run gets no verdict. */
export const verdictsOn = (scenarios: Scenario[], rows: Row[]): Verdict[] =>
  scenarios.flatMap((scenario) => scenario.targets.flatMap((target) => judge(scenario, rows, target) ?? []));
