import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { BEAT, type Entry, type Fault, type Note, type Span } from "../journal.js";

/** The journal of the process that runs the proxies. While it stalls, every worker is cut off. */
export const NETWORK = "network";

/** The shortest time without a turn of the event loop that counts as a stall. */
export const STALL = 3 * BEAT;

export type Dated = Note & { at: number };

export interface Stay extends Entry, Span {
  worker: Life;
  toldAt: number;
  /** When it stopped counting on its hold: it left, was told, or gave its last sign of life. */
  end: number;
}

export interface Life {
  name: string;
  stalls: Span[];
  /** It never closed its coordinator. */
  died: boolean;
}

export interface History {
  lives: Map<string, Life>;
  /** In order of entry. */
  stays: Stay[];
  faults: Fault[];
  /** Whatever is neither a stay nor a beat, in order of time. */
  notes: (Dated & { worker: Life })[];
}

export function readJournals(folder: string): Record<string, Dated[]> {
  const files = readdirSync(folder).filter((file) => file.endsWith(".jsonl"));
  const notesIn = (file: string) => readFileSync(join(folder, file), "utf8").split("\n").slice(0, -1);
  return Object.fromEntries(
    files.map((file) => [basename(file, ".jsonl"), notesIn(file).map((line) => JSON.parse(line))]),
  );
}

function stallsIn(notes: Dated[]): Span[] {
  const stalls: Span[] = [];
  let previous: number | undefined;
  const note = (from: number, to: number) => {
    const last = stalls.at(-1);
    if (to - from < STALL) return;
    if (last && last.to >= from) last.to = to;
    else stalls.push({ from, to });
  };
  for (const beat of notes) {
    if (beat.type !== "beat") continue;
    note(previous ?? beat.began, beat.at);
    previous = beat.began;
  }
  if (previous !== undefined) note(previous, notes.at(-1)!.at);
  return stalls;
}

export function historyOf(journals: Record<string, Dated[]>, faults: Fault[]): History {
  const history: History = { lives: new Map(), stays: [], faults, notes: [] };
  for (const [name, notes] of Object.entries(journals)) {
    const worker = { name, stalls: stallsIn(notes), died: !notes.some(({ type }) => type === "closed") };
    history.lives.set(name, worker);
    const stays = new Map<number, Stay>();
    for (const note of notes) {
      if (note.type === "enter") {
        stays.set(note.id, { ...note, worker, from: note.at, to: notes.at(-1)!.at, toldAt: Infinity, end: 0 });
      } else if (note.type === "told") stays.get(note.id)!.toldAt = note.at;
      else if (note.type === "leave") stays.get(note.id)!.to = note.at;
      else if (note.type !== "beat") history.notes.push({ ...note, worker });
    }
    for (const stay of stays.values()) {
      stay.end = Math.min(stay.to, stay.toldAt);
      history.stays.push(stay);
    }
  }
  history.stays.sort((a, b) => a.from - b.from);
  history.notes.sort((a, b) => a.at - b.at);
  return history;
}

export function overlap(a: Span, b: Span): boolean {
  return a.from <= b.to && b.from <= a.to;
}
