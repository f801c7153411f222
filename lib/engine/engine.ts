import type { EventEmitter } from "eventemitter3";
import type { Backend, Kind, Listener, Mode, Resource, Snapshot } from "../backend.js";
import { BusyMap } from "../collections/busy-map.js";
import { CoordinatorError } from "../errors.js";
import { Aborts } from "./aborts.js";
import type { Bid } from "./bid.js";
import type { Claim } from "./claim.js";
import type { CoordinatorEvents } from "./events.js";
import type { TaskHold } from "./hold.js";
import type { Lane } from "./lane.js";
import type { Line } from "./line.js";
import { detached, findOwned, passOwnership, trackOwnership } from "./ownership.js";
import { errorAbout, naming, type Target, type Terms, type Wish } from "./request.js";
import { now, Schedule } from "./schedule.js";
import { Waiter } from "./waiter.js";

/** A lane keeps the lock for this many round trips, so that handing it on costs a small part of the time. */
const SLICE = { roundTrips: 40, shortest: 20, longest: 50 };

let engines = 0;

/** One coordinator's waiters and holds. */
export class Engine {
  /** Hidden from whatever prints or serialises a lock, since it knows the password. */
  readonly #backend: Backend;
  readonly schedule = new Schedule();
  readonly aborts = new Aborts();
  readonly claims = new BusyMap<number, Claim>();
  /** The lanes that tasks can share, and the lines, by their target's key. */
  readonly lanes = new BusyMap<string, Lane>();
  readonly lines = new BusyMap<string, Line>();
  /** Outermost holds that have not ended. */
  holding = 0;
  /** Closing has reached its last step, in which nothing is tried twice. */
  finishing = false;
  /**
   * Never read. When a collection finds no object of a shape, V8 drops the code that was compiled for it, so a program
   * that locks now and then would keep falling back to the interpreter. These lead to one of every shape.
   */
  readonly specimens: { waiter?: Waiter; bid?: Bid; line?: Line } = {};
  private readonly id = ++engines;
  private serial = 0;
  private roundTrip = Infinity;
  private requests = 0;
  private recheckDue = false;
  private stopTracking: (() => void) | undefined;
  private closing: Promise<void> | undefined;
  private onProgress: (() => void) | undefined;

  constructor(
    connect: (listener: Listener) => Backend,
    readonly watchdogTimeout: number,
    private readonly events: EventEmitter<CoordinatorEvents>,
  ) {
    this.#backend = connect({
      granted: (serial, grant) => this.claims.get(serial)?.bid?.granted(grant),
      wake: (serial, delay = 0) => this.claims.get(serial)?.bid?.wake(delay),
      lost: (serial, reason) => {
        const claim = this.claims.get(serial);
        claim?.bid?.revoke();
        claim?.held?.lose(claim.held.lossError(reason));
      },
      recheck: () => this.recheck(),
      warn: (message) => this.warn(message),
    });
  }

  get backend(): Backend {
    return this.#backend;
  }

  target(kind: Kind, name: string, segment?: number): Target {
    return { kind, name, key: `${this.id} ${kind} ${name}`, segment };
  }

  /** Resolves to null when the wait ends. Whoever awaits the promise owns the hold. Throws if it is refused at once. */
  acquire(terms: Terms, wish: Wish): Promise<TaskHold | null> {
    const { subject, targets, mode } = terms;
    wish.signal?.throwIfAborted();
    let outer: TaskHold | undefined;
    let other: TaskHold | undefined;
    if (terms.tracked && mode !== "permits") {
      for (let index = 0; index < targets.length && !outer; index++) outer = this.owned(targets[index] as Target, mode);
      if (!outer && subject.kind === "lock")
        other = this.owned(targets[0] as Target, mode === "shared" ? "exclusive" : "shared");
    }
    const loss = (outer ?? other)?.loss;
    if (loss) throw loss;
    if (other?.mode === "shared") {
      throw errorAbout(
        subject,
        "DEADLOCK",
        "cannot be taken for writing by a task that reads it. Unlock the read lock first.",
      );
    }
    // A holder may need to re-enter in order to finish.
    if (!outer && !other) this.refuseIfClosed(subject);
    if (terms.tracked) this.track();
    if (other) other.lease.personal = true;

    const waiter = new Waiter(this, terms, wish, other?.lease.claim);
    if (!wish.signal) this.specimens.waiter = waiter;
    if (outer) outer.reenter(waiter);
    else waiter.askStore();
    return terms.tracked ? passOwnership(waiter.promise, waiter) : waiter.promise;
  }

  track(): void {
    if (!this.finishing) this.stopTracking ??= trackOwnership();
  }

  /** The running task's innermost hold. It may be lost, but has not simply run out. */
  owned({ key }: Target, mode: Mode): TaskHold | undefined {
    return findOwned<TaskHold>(key, (hold) => hold.mode === mode && !(hold.loss && hold.ranOut));
  }

  /** A request that is not about a claim. Closing waits for it. */
  async request<Result>(resource: Resource | undefined, send: (backend: Backend) => Promise<Result>): Promise<Result> {
    // Holders may still ask while they finish.
    if (this.finishing) this.refuseIfClosed(resource);
    this.requests++;
    try {
      return await send(this.backend);
    } catch (error) {
      throw resource ? naming(resource, error) : error;
    } finally {
      this.requests--;
      this.onProgress?.();
    }
  }

  async inspect(target: Target): Promise<Snapshot> {
    const snapshot = await this.request(target, (backend) => backend.inspect(target));
    return { ...snapshot, waiting: Math.max(snapshot.waiting + (this.lanes.get(target.key)?.unreported ?? 0), 0) };
  }

  nextSerial(): number {
    return ++this.serial;
  }

  get slice(): number {
    return Math.min(Math.max(this.roundTrip * SLICE.roundTrips, SLICE.shortest), SLICE.longest);
  }

  /** Follows the quickest replies: the slow ones measure load, not distance. */
  noteRoundTrip(sample: number): void {
    this.roundTrip = Math.min(sample, this.roundTrip * 1.01);
  }

  forget(claim: Claim): void {
    this.claims.delete(claim.serial);
    this.onProgress?.();
  }

  holdEnded(): void {
    this.holding--;
    this.onProgress?.();
  }

  hears(event: keyof CoordinatorEvents): boolean {
    return this.events.listenerCount(event) > 0;
  }

  emit<Event extends keyof CoordinatorEvents>(
    event: Event,
    ...details: EventEmitter.EventArgs<CoordinatorEvents, Event>
  ): void {
    try {
      detached(() => this.events.emit(event, ...details));
    } catch (cause) {
      // It must not break the engine, nor escape from a timer.
      this.warn(`A listener of "${event}" threw: ${String(cause)}`, cause, event !== "warning");
    }
  }

  warn(message: string, cause?: unknown, toListeners = true): void {
    const warning = Object.assign(new Error(message, { cause }), { name: "CoordinatorWarning" });
    if (toListeners && this.hears("warning")) this.emit("warning", warning);
    else process.emitWarning(warning);
  }

  refuseIfClosed(resource: Resource | undefined): void {
    if (this.closing) throw closedError(resource);
  }

  close(timeout: number): Promise<void> {
    // A tick later, so that listeners that run meanwhile already see it closing.
    return (this.closing ??= Promise.resolve().then(() => this.shutDown(timeout)));
  }

  private async shutDown(timeout: number): Promise<void> {
    this.rejectWaiters();
    const patience = { dueAt: 0, slot: -1, onDue: () => this.onProgress?.() };
    if (timeout < Infinity) this.schedule.set(patience, now() + timeout);
    await this.until(() => this.holding === 0 || (timeout < Infinity && patience.slot < 0));

    this.finishing = true;
    this.rejectWaiters();
    for (const { held, resource } of this.claims.values()) {
      held?.lose(closedError(resource));
      held?.giveBack();
    }
    for (const claim of this.claims.values()) {
      if (!claim.sent && !this.backend.isConnected(claim.resource)) this.forget(claim);
    }
    await this.until(() => this.claims.size === 0 && this.requests === 0);
    this.schedule.stop();
    this.stopTracking?.();
    await this.backend.close();
  }

  private rejectWaiters(): void {
    for (const { bid, held } of this.claims.values()) {
      for (const waiter of (bid?.lane ?? held?.lane)?.take() ?? []) waiter.fail(closedError(waiter.terms.subject));
    }
  }

  private until(condition: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      this.onProgress = () => condition() && resolve();
      this.onProgress();
    });
  }

  private recheck(): void {
    if (this.recheckDue) return;
    this.recheckDue = true;
    setImmediate(() => {
      this.recheckDue = false;
      for (const claim of this.claims.values()) claim.held?.renewSoon();
      for (const line of this.lines.values()) line.recheck();
    });
  }
}

function closedError(resource: Resource | undefined): CoordinatorError {
  return new CoordinatorError("CLOSED", "The coordinator has been closed.", { primitive: resource?.name });
}
