import { addAbortListener } from "node:events";
import type { Mode } from "../backend.js";
import { type Place, Queue } from "../collections/queue.js";
import type { CoordinatorError } from "../errors.js";
import { leaseOf } from "./arguments.js";
import type { AcquisitionEvent } from "./events.js";
import type { Lease } from "./lease.js";
import { detached, type Owned, runAsOwner } from "./ownership.js";
import { errorAbout, naming } from "./request.js";
import { now } from "./schedule.js";
import type { Waiter, WaitingRoom } from "./waiter.js";

/** A granted lock or permit. Whoever has this object can use and release it, from any task. */
export interface Hold extends AsyncDisposable {
  /** The fencing token: a safe integer that rises with every outermost exclusive hold of the name. */
  readonly token: number;
  /** Aborted with a `LOCK_LOST` or `CLOSED` error when the hold can no longer be trusted. */
  readonly signal: AbortSignal;
  /** Rejects with the signal's reason if the hold was lost. A second call does nothing. */
  release(): Promise<void>;
  /** Makes the lease end `lease` milliseconds from now. It only lengthens a watchdog's lease, or a nested hold's. */
  extend(lease: number): Promise<void>;
  /** Runs `fn` as the hold's owner, so that it can re-enter and unlock. */
  run<Result>(fn: () => Result): Result;
}

const DONE = Promise.resolve();

/** What few holds need. */
interface Extras {
  controller?: AbortController;
  lostBy?: CoordinatorError;
  /** Nested acquisitions that wait for a parallel branch to finish. */
  turns?: Queue<Waiter>;
  /** On the outermost hold: every such queue that has a waiter. */
  crowded?: Set<Queue<Waiter>>;
  lossListener?: Disposable;
  remember?: number;
}

/** One task's hold. A re-entry is a hold nested in another, and the outermost has the token, signal and lease. */
export class TaskHold implements Hold, Owned, WaitingRoom {
  readonly token: number;
  released = false;
  nested = 0;
  private readonly root: TaskHold;
  private extras: Extras | undefined;

  constructor(
    readonly lease: Lease,
    readonly parent: TaskHold | undefined,
    private readonly id: number,
    readonly since: number,
  ) {
    this.token = parent?.token ?? lease.claim.token;
    this.root = parent?.root ?? this;
    if (!parent) lease.lane.engine.holding++;
  }

  get key(): string {
    return this.lease.claim.resource.key;
  }

  get segment(): number | undefined {
    return this.lease.claim.resource.segment;
  }

  get mode(): Mode {
    return this.lease.claim.mode;
  }

  /** The permits that have not been given back. */
  get permits(): number {
    return this.lease.claim.permits;
  }

  get signal(): AbortSignal {
    const { loss } = this;
    const controller = ((this.root.extras ??= {}).controller ??= new AbortController());
    if (loss) controller.abort(loss);
    return controller.signal;
  }

  /** Why it can no longer be trusted. */
  get loss(): CoordinatorError | undefined {
    if (this.isCurrent) this.lease.isLost();
    return this.root.extras?.lostBy;
  }

  get ranOut(): boolean {
    return this.lease.state === "ran out";
  }

  get crowded(): Iterable<Queue<Waiter>> | undefined {
    return this.extras?.crowded;
  }

  /** This hold and the unreleased ones that it is nested in. */
  get count(): number {
    let count = this.released ? 0 : 1;
    for (let outer = this.parent; outer; outer = outer.parent) if (!outer.released) count++;
    return count;
  }

  release(): Promise<void> {
    if (this.released) return DONE;
    const time = now();
    this.released = true;
    this.lease.isLost(time);
    this.extras?.lossListener?.[Symbol.dispose]();
    const lostBy = this.root.extras?.lostBy;
    const done = this.retire(time);
    return lostBy ? Promise.reject(lostBy) : done;
  }

  /** Releases, but keeps the resource busy for `duration`. */
  releaseRemembering(duration: number): Promise<void> {
    (this.extras ??= {}).remember = duration;
    return this.release();
  }

  /** Gives back some of the permits, or all. */
  releasePermits(count: number): Promise<void> {
    if (count === this.permits) return this.release();
    // At once, so that the watchdog tells the store even if this call cannot.
    this.lease.claim.permits -= count;
    return this.confirm(this.lease.amend());
  }

  async extend(lease: number): Promise<void> {
    const { subject } = this.lease.lane;
    const length = leaseOf(lease, undefined, subject.name);
    if (length === undefined) throw errorAbout(subject, "INVALID_ARGUMENT", "can only be extended by a lease above 0.");
    if (this.released) throw errorAbout(subject, "NOT_OWNER", "cannot be extended: this hold has been released.");
    await this.confirm(this.lease.extend(length, !this.parent));
  }

  run<Result>(fn: () => Result): Result {
    return runAsOwner(this, fn);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** What a log shows, in place of the engine behind it. */
  toJSON(): object {
    return { name: this.lease.lane.subject.name, token: this.token, segment: this.segment, released: this.released };
  }

  [Symbol.for("nodejs.util.inspect.custom")](): object {
    return this.toJSON();
  }

  /** Until this hold is released. The signal of a nested hold outlives it. */
  onLoss(listener: (error: unknown) => void): void {
    const { signal } = this;
    if (signal.aborted) listener(signal.reason);
    else if (!this.released)
      (this.extras ??= {}).lossListener = addAbortListener(signal, () => listener(signal.reason));
  }

  /** Asks the holder to stop, and leaves it one more lease to do so. */
  interrupt(reason: unknown): void {
    this.lease.fix(this.lease.lane.engine.watchdogTimeout).catch(() => {});
    ((this.extras ??= {}).controller ??= new AbortController()).abort(reason);
  }

  /** Lets the owner in again, after any parallel branch that is inside. */
  reenter(waiter: Waiter): void {
    if (this.nested === 0 || this.mode !== "exclusive") this.admit(waiter);
    else if (waiter.wish.wait === 0) waiter.timeOut();
    else {
      const turns = ((this.extras ??= {}).turns ??= new Queue());
      waiter.sit(this, turns.push(waiter));
      ((this.root.extras ??= {}).crowded ??= new Set()).add(turns);
    }
  }

  leave(place: Place<Waiter>): void {
    const turns = this.extras?.turns as Queue<Waiter>;
    turns.remove(place);
    if (turns.size === 0) this.root.extras?.crowded?.delete(turns);
  }

  /** The outermost hold ends with this or with `noteLoss`. */
  noteRelease(time: number): void {
    const { engine } = this.lease.lane;
    engine.holdEnded();
    if (engine.hears("released")) engine.emit("released", this.event(time));
  }

  noteLoss(error: CoordinatorError): void {
    const { engine } = this.lease.lane;
    const extras = (this.extras ??= {});
    extras.lostBy = error;
    engine.holdEnded();
    for (const turns of extras.crowded ?? []) for (const branch of turns.take()) branch.fail(error);
    detached(() => extras.controller?.abort(error));
    if (engine.hears("lost")) engine.emit("lost", { ...this.event(now()), error });
  }

  /** The lease has not moved on to another task. */
  private get isCurrent(): boolean {
    return this.lease.lane.hold === this.root;
  }

  private event(time: number): AcquisitionEvent & { token: number; held: number } {
    const { name, kind } = this.lease.lane.subject;
    const { mode, label } = this.lease.claim;
    return { id: this.id, name, kind, mode, label, token: this.token, held: time - this.since };
  }

  private async confirm(amendment: Promise<void>): Promise<void> {
    try {
      await amendment;
    } catch (error) {
      throw this.loss ?? naming(this.lease.lane.subject, error);
    }
    const { loss } = this;
    if (loss) throw loss;
  }

  private admit(waiter: Waiter): void {
    const time = now();
    this.nested++;
    waiter.admit(new TaskHold(this.lease, this, 0, time), time);
  }

  /** A hold is over once it and everything nested in it has been released. */
  private retire(time: number): Promise<void> {
    if (this.nested > 0) return DONE;
    for (let outer = this.parent; outer; outer = outer.parent) {
      outer.nested--;
      const next = outer.extras?.turns?.first;
      if (next) outer.admit(next);
      if (!outer.released || outer.nested > 0) return DONE;
    }
    if (this.isCurrent) return this.lease.lane.release(this.root, time, this.root.extras?.remember);
    this.lease.giveBack();
    return DONE;
  }
}
