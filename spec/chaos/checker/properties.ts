import type { Span } from "../journal.js";
import type { Account } from "../ledger.js";
import { type Excuse, whyForgotten, whyUnaware, whyUnheard } from "./excuses.js";
import type { History, Stay } from "./history.js";

export type Property =
  | "exclusion"
  | "permits"
  | "rising tokens"
  | "no lost update"
  | "fair order"
  | "run once"
  | "latch"
  | "everyone finishes"
  | "nothing left"
  | "no surprise";

/** A breach of a property. Without an excuse it is a violation. */
export interface Finding {
  property: Property;
  message: string;
  excuse?: Excuse | undefined;
  resource?: string;
  /** When it happened, and who was involved. */
  during?: Span;
  stays?: Stay[];
}

/** What is seen from outside once the workers have ended. */
export interface Aftermath {
  accounts: Account[];
  leftovers: string[];
  /** Workers that had to be killed at the end, and those that ended badly by themselves. */
  stuck: string[];
  crashes: string[];
}

/** How many cases each property was put to, so that a run that tests nothing shows. */
export type Coverage = Partial<Record<Property, number>>;

function fit(stays: Stay[]): boolean {
  const { limit } = stays[0]!;
  if (limit) return stays.reduce((sum, { permits = 0 }) => sum + permits, 0) <= limit;
  return stays.length === 1 || stays.every(({ mode }) => mode === "shared");
}

function between(property: Property, stays: Stay[], message: string, excuse: Excuse | undefined): Finding {
  const entries = stays.map(({ from }) => from);
  const during = { from: Math.min(...entries), to: Math.max(...entries) };
  return { property, message, excuse, resource: stays[0]!.resource, during, stays };
}

function* exclusion(history: History, stays: Stay[]): Generator<Finding> {
  let inside: Stay[] = [];
  for (const stay of stays) {
    inside = [...inside.filter(({ to }) => to > stay.from), stay];
    if (fit(inside)) continue;
    const aware = inside.filter(({ toldAt }) => toldAt > stay.from);
    // Whoever entered last can be the stale one: it may have been frozen between its grant and its first step.
    const excuses = aware.map((one) =>
      aware.map((heir) => heir !== one && whyUnaware(history, one, heir)).find(Boolean),
    );
    const rest = aware.filter((_, index) => !excuses[index]);
    const excused = !rest.includes(stay) || fit(rest);
    const excuse = aware.length === 0 || fit(aware) ? "told" : excuses.find(Boolean) || undefined;
    const message = `${inside.map(({ worker }) => worker.name).join(", ")} were inside together`;
    yield between(stay.limit ? "permits" : "exclusion", inside, message, excused ? excuse : undefined);
  }
}

function* risingTokens(history: History, stays: Stay[]): Generator<Finding> {
  let highest: Stay | undefined;
  for (const stay of stays) {
    if (!highest || stay.token! > highest.token!) highest = stay;
    else {
      const excuse = stay.token === highest.token ? undefined : whyUnaware(history, stay, highest);
      yield between("rising tokens", [highest, stay], `token ${stay.token} came after ${highest.token}`, excuse);
    }
  }
}

/** Finds, for each waiter that was known to be queued, one that asked after that and yet went first. */
function* fairOrder(history: History, stays: Stay[]): Generator<Finding> {
  for (const [index, stay] of stays.entries()) {
    const { queuedAt = Infinity } = stay;
    let jumper: Stay | undefined;
    for (let before = index - 1; before >= 0 && stays[before]!.from > queuedAt; before--) {
      const other = stays[before]!;
      if (other.askedAt > queuedAt && other.under === undefined && !fit([stay, other])) jumper = other;
    }
    if (!jumper) continue;
    const excuse = whyUnheard(history, stay.worker, { from: stay.askedAt, to: jumper.from });
    yield between("fair order", [jumper, stay], `${jumper.worker.name} went ahead of ${stay.worker.name}`, excuse);
  }
}

function* runOnce(history: History, byResource: Map<string, Stay[]>): Generator<Finding> {
  for (const run of history.notes) {
    if (run.type !== "remembered") continue;
    // The store's clock counts whole milliseconds.
    const again = byResource.get(run.resource)!.find(({ from }) => from > run.from && from < run.to - 2);
    if (!again) continue;
    const message = `it ran again ${Math.round(again.from - run.from)} ms after a success in ${run.worker.name}`;
    yield between("run once", [again], message, whyUnheard(history, run.worker, { from: run.from, to: run.at }));
  }
}

function* latches(history: History): Generator<Finding> {
  const shutSince = new Map<string, number>();
  for (const note of history.notes) {
    if (note.type === "latch set") shutSince.set(note.resource, note.at);
    else if (note.type === "latch due") shutSince.delete(note.resource);
    else if (note.type === "latch open" && shutSince.has(note.resource)) {
      const during = { from: shutSince.get(note.resource)!, to: note.at };
      const message = `it let ${note.worker.name} through before the last count`;
      yield { property: "latch", resource: note.resource, message, during, excuse: whyForgotten(history, during) };
    }
  }
}

function* ending(history: History, { accounts, leftovers, stuck, crashes }: Aftermath): Generator<Finding> {
  for (const { resource, value, accepted } of accounts) {
    if (value === accepted) continue;
    yield { property: "no lost update", resource, message: `${accepted} increments made ${value}` };
  }
  for (const name of stuck) {
    const unfinished = new Set<string>();
    for (const note of history.notes.filter(({ worker }) => worker.name === name)) {
      if (note.type === "task began") unfinished.add(note.task);
      if (note.type === "task ended") unfinished.delete(note.task);
    }
    yield { property: "everyone finishes", message: `${name} is stuck in: ${[...unfinished].join(", ") || "closing"}` };
  }
  if (leftovers.length > 0) yield { property: "nothing left", message: `the store has ${leftovers.join(", ")}` };
  for (const message of crashes) yield { property: "no surprise", message };
  for (const note of history.notes) {
    if (note.type === "surprise") yield { property: "no surprise", message: `${note.worker.name}: ${note.message}` };
  }
}

export function check(history: History, aftermath: Aftermath): { findings: Finding[]; coverage: Coverage } {
  const byResource = new Map<string, Stay[]>();
  for (const stay of history.stays) {
    if (!byResource.get(stay.resource)?.push(stay)) byResource.set(stay.resource, [stay]);
  }
  const fenced = ({ mode, token }: Stay) => mode === "exclusive" && token !== undefined;
  const findings = [...byResource.values()].flatMap((stays) => [
    ...exclusion(history, stays),
    ...risingTokens(history, stays.filter(fenced)),
    ...fairOrder(history, stays),
  ]);
  const count = (type: string) => history.notes.filter((note) => note.type === type).length;
  return {
    findings: [...findings, ...runOnce(history, byResource), ...latches(history), ...ending(history, aftermath)],
    coverage: {
      exclusion: history.stays.filter(({ limit }) => !limit).length,
      permits: history.stays.filter(({ limit }) => limit).length,
      "rising tokens": history.stays.filter(fenced).length,
      "no lost update": aftermath.accounts.reduce((sum, { accepted }) => sum + accepted, 0),
      "fair order": history.stays.filter(({ queuedAt }) => queuedAt).length,
      "run once": count("remembered"),
      latch: count("latch open"),
      "everyone finishes": count("task ended"),
    },
  };
}
