// Inspections as tables.
import type { Holder, Inspection } from "../index.js";
import { withoutPasswords } from "./failure.js";
import { printable, table } from "./text.js";
import { formatDuration } from "./values.js";

const who = ({ host, pid }: Holder): string => (pid === 0 ? "(another library)" : `${host}:${pid}`);
const heldFor = ({ since }: Holder): string | undefined => (since > 0 ? formatDuration(Date.now() - since) : undefined);
const expiry = ({ expiresIn }: Holder): string => (expiresIn < 0 ? "never" : formatDuration(expiresIn));

function stateOf({ kind, holders, permits, count }: Inspection): string {
  const taken = holders.reduce((sum, holder) => sum + holder.permits, 0);
  if (kind === "latch") return `count ${count}`;
  if (kind === "semaphore") return permits === undefined ? `${taken} taken` : `${taken} of ${permits} taken`;
  if (holders.length === 0) return "free";
  if (kind === "segment") return `${holders.length} held`;
  return holders.every(({ mode }) => mode === "shared") ? `${holders.length} reading` : "held";
}

/** It names the prefix, because under the wrong one everything looks free. */
export function nothing(which: string, prefix = "coordinator"): string {
  return printable(`Nothing ${which && `${withoutPasswords(which)} `}is held or awaited under the prefix "${prefix}".`);
}

/** A line for each, with its oldest holder. */
export function overview(inspections: readonly Inspection[]): string[] {
  const rows = inspections.map((inspection) => {
    const { name, kind, holders, waiting } = inspection;
    const [oldest] = holders.toSorted((a, b) => a.since - b.since);
    const others = holders.length > 1 ? ` +${holders.length - 1}` : "";
    const holder = oldest ? [who(oldest) + others, heldFor(oldest), expiry(oldest), oldest.label] : [];
    return [name, kind, stateOf(inspection), waiting, ...holder];
  });
  return table(["NAME", "KIND", "STATE", "WAITING", "HOLDER", "HELD", "EXPIRES", "LABEL"], rows);
}

/** A summary, and a line for each holder. */
export function details(inspection: Inspection): string[] {
  const { name, kind, holders, waiting } = inspection;
  const summary = table(["NAME", "KIND", "STATE", "WAITING"], [[name, kind, stateOf(inspection), waiting]]);
  if (holders.length === 0) return summary;
  const rows = holders.map((holder) => [
    who(holder),
    holder.segment,
    holder.mode === "permits" ? holder.permits : undefined,
    holder.mode === "permits" ? undefined : holder.mode,
    holder.since > 0 ? new Date(holder.since).toISOString().replace(/\.\d+/, "") : undefined,
    heldFor(holder),
    expiry(holder),
    holder.token || undefined,
    holder.label,
  ]);
  const headings = ["HOLDER", "SEGMENT", "PERMITS", "MODE", "SINCE", "HELD", "EXPIRES", "TOKEN", "LABEL"];
  return [...summary, "", ...table(headings, rows)];
}
