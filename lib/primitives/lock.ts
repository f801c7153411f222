import type { Holder, Resource } from "../backend.js";
import {
  type AcquireOptions,
  leaseOf,
  rejecting,
  type TimeUnit,
  waitOf,
  wishFor,
  wishOf,
} from "../engine/arguments.js";
import type { Engine } from "../engine/engine.js";
import type { Hold } from "../engine/hold.js";
import type { Wish } from "../engine/request.js";
import { orTimeout, type Section, withHold } from "./holding.js";
import type { ForceUnlockOptions, Inspection } from "./inspection.js";

/** A lock that the acquiring task owns and may re-enter. The object holds no state, so it can be shared freely. */
export interface Lock<Held extends Hold = Hold> {
  readonly name: string;
  /** Waits without limit. With no lease, or one of 0 or less, the watchdog renews the lock until it is unlocked. */
  lock(lease?: number, unit?: TimeUnit): Promise<Held>;
  /** Whether the lock was taken within `wait`. With no wait it makes exactly one attempt. */
  tryLock(wait?: number, unit?: TimeUnit): Promise<boolean>;
  tryLock(wait: number, lease: number | undefined, unit?: TimeUnit): Promise<boolean>;
  /** Releases the calling task's innermost hold. Rejects with `LOCK_LOST` if that was lost, else `NOT_OWNER` if there is none. */
  unlock(): Promise<void>;
  /** Waits without limit by default. Rejects with `ACQUIRE_TIMEOUT` or the signal's reason. */
  acquire(options?: AcquireOptions): Promise<Held>;
  /** Makes one attempt by default. Null if the lock stayed busy. */
  tryAcquire(options?: AcquireOptions): Promise<Held | null>;
  /** Runs `fn` under the lock and always releases. Rejects with `fn`'s error, else with `LOCK_LOST` if it was lost. */
  withLock<Result>(fn: Section<Result, Held>, options?: AcquireOptions): Promise<Result>;
  /** Whether anyone, in any process, holds it. */
  isLocked(): Promise<boolean>;
  /** Milliseconds until its lease ends, or -2 if it is not held. */
  remainTimeToLive(): Promise<number>;
  /** Frees it whoever holds it, and tells them. Resolves to whether it was held. */
  forceUnlock(options?: ForceUnlockOptions): Promise<boolean>;
  isHeldByCurrentTask(): boolean;
  /** How many times the calling task has entered it. */
  getHoldCount(): number;
  inspect(): Promise<Inspection>;
}

/** The ways to call a lock, in terms of the few things in which locks differ. */
export abstract class LockMethods<Held extends Hold> implements Lock<Held> {
  readonly name: string;

  constructor(
    readonly engine: Engine,
    protected readonly subject: Resource,
  ) {
    this.name = subject.name;
  }

  abstract take(wish: Wish): Promise<Held | null>;
  /** The holders that make this lock count as locked. */
  abstract holders(): Promise<Holder[]>;
  abstract unlock(): Promise<void>;
  abstract forceUnlock(options?: ForceUnlockOptions): Promise<boolean>;
  abstract getHoldCount(): number;
  abstract inspect(): Promise<Inspection>;

  lock(lease?: number, unit?: TimeUnit): Promise<Held> {
    return rejecting(() => this.take(wishFor(Infinity, leaseOf(lease, unit, this.name))) as Promise<Held>);
  }

  tryLock(wait = 0, leaseOrUnit?: number | TimeUnit, lastUnit?: TimeUnit): Promise<boolean> {
    return rejecting(() => {
      const [lease, unit] =
        typeof leaseOrUnit === "string" && !lastUnit ? [undefined, leaseOrUnit] : [leaseOrUnit, lastUnit];
      return this.take(wishFor(waitOf(wait, unit, this.name), leaseOf(lease, unit, this.name))).then(Boolean);
    });
  }

  acquire(options?: AcquireOptions): Promise<Held> {
    return rejecting(() => {
      const wish = wishOf(options, Infinity, this.name);
      return orTimeout(this.take(wish), this.subject, wish);
    });
  }

  tryAcquire(options?: AcquireOptions): Promise<Held | null> {
    return rejecting(() => this.take(wishOf(options, 0, this.name)));
  }

  withLock<Result>(fn: Section<Result, Held>, options?: AcquireOptions): Promise<Result> {
    return withHold(this.engine, this.name, fn, () => this.acquire(options));
  }

  async isLocked(): Promise<boolean> {
    return (await this.holders()).length > 0;
  }

  async remainTimeToLive(): Promise<number> {
    return (await this.holders()).reduce((latest, { expiresIn }) => Math.max(latest, expiresIn), -2);
  }

  isHeldByCurrentTask(): boolean {
    return this.getHoldCount() > 0;
  }
}
