// What the processes of a run write down. All times are `machineTime()`.
import { openSync, writeSync } from "node:fs";
import { machineTime } from "../support/until.js";

export interface Span {
  from: number;
  to: number;
}

export interface Entry {
  id: number;
  resource: string;
  mode: "exclusive" | "shared" | "permits";
  permits?: number;
  limit?: number;
  token?: number;
  /** The write hold that this read hold was taken under. */
  under?: number;
  /** It is part of an acquisition that has been counted already. */
  extra?: boolean;
  askedAt: number;
  /** By then it was known to have a place in a fair queue. */
  queuedAt?: number;
  /** The coordinator decided to let it in no sooner than this. */
  decidedAt: number;
}

export interface Fault extends Span {
  title: string;
  /** The worker that it struck, unless it struck a server. */
  worker?: string;
  /** It may keep the worker, or all of them, from the store. */
  cutsOff?: boolean;
  /** A server may have lost the writes that nobody had waited for, and its waiters' places. */
  losesRecent?: boolean;
  /** A server lost everything, and no other can speak for it. */
  losesAll?: boolean;
}

export type Note =
  | ({ type: "enter" } & Entry)
  | { type: "told" | "leave"; id: number }
  | { type: "beat"; began: number }
  | { type: "remembered"; resource: string; from: number; to: number }
  | { type: "latch set" | "latch due" | "latch open"; resource: string }
  | { type: "surprise"; message: string }
  | { type: "task began" | "task ended"; task: string }
  | { type: "closed" };

export const BEAT = 10;

/** Each note is in the file before the process goes on, so SIGKILL loses none. */
export class Journal {
  readonly #file: number;

  constructor(path: string) {
    this.#file = openSync(path, "a");
  }

  write(note: Note): number {
    const at = machineTime();
    writeSync(this.#file, `${JSON.stringify({ at, ...note })}\n`);
    return at;
  }

  /** Notes that the event loop turns. A beat ends after whatever the timers that were due with it have deferred. */
  startBeating(): NodeJS.Timeout {
    this.write({ type: "beat", began: machineTime() });
    return setInterval(() => {
      const began = machineTime();
      setImmediate(() => setImmediate(() => this.write({ type: "beat", began })));
    }, BEAT);
  }
}
