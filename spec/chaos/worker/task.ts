import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Coordinator, Hold } from "lock-coordinator";
import type { Feature } from "../../support/store.js";
import { machineTime } from "../../support/until.js";
import type { Entry, Journal } from "../journal.js";
import type { Ledger } from "../ledger.js";
import type { Random } from "../random.js";

/** What the tasks of one worker share. */
export interface Workplace {
  coordinator: Coordinator;
  /** Opens another coordinator on the same store. */
  open: () => Coordinator;
  features: readonly Feature[];
  journal: Journal;
  ledger: Ledger;
  /** Aborts once the faults are over. */
  finishing: AbortSignal;
  /** How long the coordinator says that each acquisition waited, by name and token, until it is entered. */
  waits: Map<string, number>;
  entries: number;
  acquisitions: number;
}

/** What is known of a hold when it is asked for. */
export type Request = Omit<Entry, "id" | "decidedAt"> & { name: string };

export interface Visit {
  id: number;
  leave(): number;
}

/** One of a worker's loops: its choices, and its record of what it holds. */
export class Task {
  readonly coordinator: Coordinator;

  constructor(
    readonly place: Workplace,
    readonly random: Random,
  ) {
    this.coordinator = place.coordinator;
  }

  request(name: string, details?: Partial<Entry>): Request {
    return { name, resource: name, mode: "exclusive", askedAt: machineTime(), ...details };
  }

  enter({ name, ...request }: Request, hold: Hold): Visit {
    const { place } = this;
    const { journal, waits } = place;
    const id = ++place.entries;
    const key = `${name} ${hold.token}`;
    const decidedAt = request.askedAt + (waits.get(key) ?? 0);
    waits.delete(key);
    if (!request.extra) place.acquisitions++;
    journal.write({ type: "enter", id, token: hold.token, decidedAt, ...request });
    const told = () => void journal.write({ type: "told", id });
    if (hold.signal.aborted) told();
    else hold.signal.addEventListener("abort", told);
    return { id, leave: () => journal.write({ type: "leave", id }) };
  }

  /** Stays inside while `work` lasts, whatever the signal says. Resolves to the time at which it left. */
  async inside(request: Request, hold: Hold, work: () => Promise<unknown> = () => this.work()): Promise<number> {
    const visit = this.enter(request, hold);
    await work().catch((error: unknown) => {
      visit.leave();
      throw error;
    });
    return visit.leave();
  }

  /** The same, with an update of the resource's counter around the work. */
  updating(request: Request, hold: Hold, work = () => this.work()): Promise<number> {
    return this.inside(request, hold, () => this.place.ledger.increment(request.resource, hold.token, work));
  }

  /** Mostly an instant, and now and then longer than a lease. */
  work(): Promise<unknown> {
    const { random } = this;
    if (random.chance(0.001)) return this.pause(0, 2500);
    if (random.chance(0.02)) return this.pause(0, 50);
    return random.chance(0.3) ? sleep(1) : nextTurn();
  }

  /** It is cut short once the faults are over. */
  pause(shortest: number, longest: number): Promise<void> {
    return sleep(this.random.between(shortest, longest), undefined, { signal: this.place.finishing }).catch(() => {});
  }

  /** Some way to wait: without limit, for a time, or until a signal aborts. */
  patience(): { wait?: number; signal?: AbortSignal } {
    const limit = this.random.pick([0, 1, 5, 30, 300, 2000]);
    if (this.random.chance(0.6)) return {};
    return this.random.chance(0.5) ? { wait: limit } : { signal: AbortSignal.timeout(limit) };
  }
}
