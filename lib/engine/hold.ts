import type { Mode } from "../backend.js";
import type { CoordinatorError } from "../errors.js";
import { leaseOf } from "./arguments.js";
import type { Engine } from "./engine.js";
import type { Lane } from "./lane.js";
import type { Lease } from "./lease.js";
import { detached, type Owned, runAsOwner } from "./ownership.js";
import { type Place, Queue } from "./queue.js";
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

/** One task's hold. A re-entry is a hold nested in another, and the outermost has the token, signal and lease. */
export class TaskHold implements Hold, Owned, WaitingRoom {
  readonly key: string;
  readonly mode: Mode;
  readonly token: number;
  readonly segment: number | undefined;
  /** The permits that have not been given back. */
  permits: number;
  released = false;
  /** Nested acquisitions that wait for a parallel branch to finish. */
  turns: Queue<Waiter> | undefined;
  /** The holds, this one or nested ones, in which branches are waiting for their turn. */
  crowded: Set<TaskHold> | undefined;
  readonly root: TaskHold;
  private nested = 0;
  private controller: AbortController | undefined;
  private lostBy: unknown;
  private ended = false;
  private remember: number | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly waiter: Waiter,
    private readonly lane: Lane,
    readonly lease: Lease,
    readonly parent: TaskHold | undefined,
    readonly since: number,
  ) {
    this.key = lane.target.key;
    this.segment = lane.target.segment;
    this.mode = lease.claim.mode;
    this.permits = lease.claim.permits;
    this.token = parent?.token ?? lease.claim.token;
    this.root = parent?.root ?? this;
    if (!parent) engine.holding++;
  }

  get signal(): AbortSignal {
    const { root } = this;
    const loss = this.loss;
    root.controller ??= new AbortController();
    if (loss) root.controller.abort(loss);
    return root.controller.signal;
  }

  /** Why it can no longer be trusted. */
  get loss(): unknown {
    if (!this.root.ended) this.lease.isLost();
    return this.root.lostBy;
  }

  get ranOut(): boolean {
    return this.lease.ranOut;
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
    const { lostBy } = this.root;
    const done = this.retire(time);
    return lostBy ? Promise.reject(lostBy) : done;
  }

  /** Releases, but keeps the resource busy for `duration`. */
  releaseRemembering(duration: number): Promise<void> {
    this.remember = duration;
    return this.release();
  }

  /** Gives back some of the permits, or all. */
  releasePermits(count: number): Promise<void> {
    if (count === this.permits) return this.release();
    this.permits -= count;
    // At once, so that the watchdog tells the store even if this call cannot.
    this.lease.claim.permits = this.permits;
    return this.lease.amend(() => {});
  }

  async extend(lease: number): Promise<void> {
    const { subject } = this.lane;
    const length = leaseOf(lease, undefined, subject.name);
    if (length === undefined) throw errorAbout(subject, "INVALID_ARGUMENT", "can only be extended by a lease above 0.");
    if (this.released) throw errorAbout(subject, "NOT_OWNER", "cannot be extended: this hold has been released.");
    await this.lease.extend(length, !this.parent).catch((error: unknown) => Promise.reject(naming(subject, error)));
  }

  run<Result>(fn: () => Result): Result {
    return runAsOwner(this, fn);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** What a log shows, in place of the engine behind it. */
  toJSON(): object {
    return { name: this.lane.subject.name, token: this.token, segment: this.segment, released: this.released };
  }

  [Symbol.for("nodejs.util.inspect.custom")](): object {
    return this.toJSON();
  }

  /** Lets the owner in again, after any parallel branch that is inside. */
  reenter(waiter: Waiter): void {
    if (this.nested === 0 || this.mode !== "exclusive") this.admit(waiter);
    else if (waiter.wish.wait === 0) waiter.timeOut();
    else {
      waiter.sit(this, (this.turns ??= new Queue()).push(waiter));
      (this.root.crowded ??= new Set()).add(this);
    }
  }

  leave(place: Place<Waiter>): void {
    this.turns?.remove(place);
    if (this.turns?.size === 0) this.root.crowded?.delete(this);
  }

  /** Tells the outermost hold that it is lost. */
  noteLoss(error: unknown): void {
    if (this.lostBy) return;
    const { engine, waiter } = this;
    this.lostBy = error;
    this.end();
    for (const hold of this.crowded ?? []) for (const branch of hold.turns?.take() ?? []) branch.fail(error);
    detached(() => this.controller?.abort(error));
    if (engine.hears("lost")) {
      engine.emit("lost", {
        ...waiter.event,
        token: this.token,
        held: now() - this.since,
        error: error as CoordinatorError,
      });
    }
  }

  private admit(waiter: Waiter): void {
    const time = now();
    this.nested++;
    waiter.admit(new TaskHold(this.engine, waiter, this.lane, this.lease, this, time), time);
  }

  /** A hold is over once it and everything nested in it has been released. */
  private retire(time: number): Promise<void> {
    let hold: TaskHold | undefined = this.released && this.nested === 0 ? this : undefined;
    while (hold?.parent) {
      const { parent }: TaskHold = hold;
      parent.nested--;
      const next = parent.turns?.first;
      if (next) parent.admit(next);
      hold = parent.released && parent.nested === 0 ? parent : undefined;
    }
    return hold ? hold.finish(time) : DONE;
  }

  private finish(time: number): Promise<void> {
    const { engine } = this;
    if (this.lostBy) {
      this.lease.giveBack();
      return DONE;
    }
    this.end();
    if (engine.hears("released"))
      engine.emit("released", { ...this.waiter.event, token: this.token, held: time - this.since });
    return this.lane.release(this, time, this.remember);
  }

  private end(): void {
    if (!this.ended) this.engine.holdEnded();
    this.ended = true;
  }
}
