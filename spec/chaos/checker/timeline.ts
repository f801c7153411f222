import type { Span } from "../journal.js";
import { type History, NETWORK, overlap, type Stay } from "./history.js";
import type { Finding } from "./properties.js";

const WIDTH = 72;
const BYSTANDERS = 6;
const LEGEND = "· waiting   █ inside   ░ inside, but told   z stalled   x fault";

/** The stays of a finding and their neighbours, with the stalls and faults around them, one to a row. */
export function drawTimeline(history: History, { during, stays = [], resource }: Finding): string {
  if (!during) return "";
  const margin = Math.max((during.to - during.from) / 3, 5);
  const view = { from: during.from - margin, to: during.to + margin };
  const column = (time: number) => Math.floor(((time - view.from) / (view.to - view.from)) * WIDTH);
  const ms = (time: number) => (time === Infinity ? "never" : (time - during.to).toFixed(1));

  function row(label: string, layers: [Span, string][], remark: string): string {
    const cells = Array.from({ length: WIDTH }, () => " ");
    for (const [span, mark] of layers.filter(([span]) => span.from <= span.to && overlap(span, view))) {
      cells.fill(mark, Math.max(column(span.from), 0), column(span.to) + 1);
    }
    return `${label.padEnd(10)}|${cells.join("")}| ${remark}`;
  }

  function stayRow(stay: Stay): string {
    const { askedAt, from, to, toldAt } = stay;
    const layers: [Span, string][] = [
      [{ from: askedAt, to: from }, "·"],
      [stay, "█"],
      [{ from: toldAt, to }, "░"],
    ];
    const what = `${stay.permits ?? ""} ${stay.mode}, token ${stay.token ?? "of its owner"}`.trim();
    const when = `asked ${ms(askedAt)}, in ${ms(from)} to ${ms(to)}, told ${ms(toldAt)}`;
    return row(`${stays.includes(stay) ? ">" : " "} ${stay.worker.name}`, layers, `${what}; ${when}`);
  }

  const near = history.stays.filter(
    (stay) => stay.resource === resource && stay.from <= during.to && overlap(stay, view),
  );
  const shown = [...new Set([...near.slice(-BYSTANDERS), ...stays])].sort((a, b) => a.from - b.from);
  const names = new Set([...stays.map(({ worker }) => worker.name), NETWORK]);
  const stallRows = [...names].flatMap((name) => {
    const stalls = history.lives.get(name)?.stalls.filter((stall) => overlap(stall, view)) ?? [];
    const layers = stalls.map((stall): [Span, string] => [stall, "z"]);
    const times = stalls.slice(-3).map(({ from, to }) => `${ms(from)} to ${ms(to)}`);
    return stalls.length > 0 ? [row(`  ${name}`, layers, `stalled ${times.join(", ")}`)] : [];
  });
  // A cause may lie some seconds before what it led to.
  const faultRows = history.faults
    .filter(({ worker }) => !worker || names.has(worker))
    .filter((fault) => overlap(fault, { from: view.from - 4000, to: view.to }))
    .map((fault) =>
      row(`  ${fault.worker ?? "server"}`, [[fault, "x"]], `${fault.title}, ${ms(fault.from)} to ${ms(fault.to)}`),
    );
  const scale = `${" ".repeat(10)}${`${ms(view.from)} ms`.padEnd(WIDTH / 2)}${`${ms(view.to)} ms`.padStart(WIDTH / 2 + 2)}`;
  return [scale, ...shown.map(stayRow), ...stallRows, ...faultRows, `${" ".repeat(11)}${LEGEND}`].join("\n");
}
