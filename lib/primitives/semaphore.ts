import type { Counters } from "../backend.js";
import {
  ACQUIRE_OPTIONS,
  type AcquireOptions,
  countOf,
  rejecting,
  type TimeUnit,
  waitOf,
  wishFor,
  wishOf,
} from "../engine/arguments.js";
import type { Engine } from "../engine/engine.js";
import type { Hold, TaskHold } from "../engine/hold.js";
import { findOwned } from "../engine/ownership.js";
import type { Target, Terms, Wish } from "../engine/request.js";
import { countersOf } from "./features.js";
import { notOwner, orTimeout, type Section, settleAll, withHold } from "./holding.js";
import { type ForceUnlockOptions, forceUnlock, type Inspection, inspect, tokenOf } from "./inspection.js";

/** Options for taking permits. */
export interface PermitOptions extends AcquireOptions {
  /** How many permits to take, all at once. The default is 1. */
  permits?: number | undefined;
}

const PERMIT_OPTIONS = [...ACQUIRE_OPTIONS, "permits"];

/** A limit on how many run at once. Every permit has a lease, and requests are served in order of arrival. */
export class Semaphore {
  readonly name: string;
  readonly #engine: Engine;
  readonly #target: Target;
  readonly #terms: Terms;

  /** @internal */
  constructor(engine: Engine, target: Target, limit: number | undefined) {
    this.name = target.name;
    this.#engine = engine;
    this.#target = target;
    this.#terms = { subject: target, targets: [target], mode: "permits", fair: true, tracked: true, limit };
  }

  /** Waits without limit by default. Rejects with `ACQUIRE_TIMEOUT` or the signal's reason. */
  acquire(request?: number | PermitOptions): Promise<Hold> {
    return rejecting(() => {
      const wish = this.#wish(request, Infinity);
      return orTimeout(this.#engine.acquire(this.#terms, wish), this.#target, wish);
    });
  }

  /** Makes one attempt by default. Null if the permits stayed taken. */
  tryAcquire(request?: number | PermitOptions): Promise<Hold | null>;
  tryAcquire(permits: number, wait: number, unit?: TimeUnit): Promise<Hold | null>;
  tryAcquire(request?: number | PermitOptions, wait = 0, unit?: TimeUnit): Promise<Hold | null> {
    return rejecting(() => this.#engine.acquire(this.#terms, this.#wish(request, waitOf(wait, unit, this.name))));
  }

  /** Runs `fn` with the permits, and always gives them back. */
  withPermit<Result>(fn: Section<Result>, options?: PermitOptions): Promise<Result> {
    return withHold(this.#engine, this.name, fn, () => this.acquire(options));
  }

  /** Gives back permits that the calling task took, the latest first. If it has fewer, it gives back none. */
  release(permits = 1): Promise<void> {
    return rejecting(() => {
      let missing = countOf(permits, "The permits", this.name, 1);
      const shares = new Map<TaskHold, number>();
      const last = findOwned<TaskHold>(this.#target.key, (hold) => {
        if (shares.has(hold)) return false;
        shares.set(hold, Math.min(hold.permits, missing));
        missing -= hold.permits;
        return missing <= 0;
      });
      if (!last)
        throw notOwner(this.#target, `cannot take back ${permits} permits from a task that holds ${permits - missing}`);
      if (shares.size === 1) return last.releasePermits(permits);
      return settleAll([...shares].map(([hold, count]) => hold.releasePermits(count)));
    });
  }

  async availablePermits(): Promise<number> {
    const { permits = 0, holders } = await this.inspect();
    return Math.max(
      holders.reduce((left, holder) => left - holder.permits, permits),
      0,
    );
  }

  /** Stores a limit, unless one is stored. A stored limit overrides the one given to `getSemaphore`. */
  async trySetPermits(permits: number): Promise<boolean> {
    countOf(permits, "The permits", this.name, 0);
    return this.#count((counters) => counters.trySet(this.#target, permits));
  }

  /** Stores a limit. Lowering it takes no permit away from a holder, and 0 makes every request wait. */
  async setPermits(permits: number): Promise<void> {
    countOf(permits, "The permits", this.name, 0);
    return this.#count((counters) => counters.setLimit(this.#target, permits));
  }

  /** Stores the limit plus `delta`, which may be negative. */
  async addPermits(delta: number): Promise<void> {
    countOf(delta, "The change in permits", this.name, -(2 ** 31 - 1));
    return this.#count((counters) => counters.addToLimit(this.#target, delta, this.#terms.limit));
  }

  /** Takes every permit back, or those of one hold, and tells their holders. */
  async forceUnlock(options?: ForceUnlockOptions): Promise<boolean> {
    return forceUnlock(this.#engine, [this.#target], tokenOf(options, this.name));
  }

  async inspect(): Promise<Inspection> {
    const inspection = await inspect(this.#engine, this.#target);
    const permits = inspection.permits ?? this.#terms.limit;
    return permits === undefined ? inspection : { ...inspection, permits };
  }

  #wish(request: number | PermitOptions | undefined, wait: number): Wish {
    if (typeof request === "number") return wishFor(wait, undefined, countOf(request, "The permits", this.name, 1));
    return wishOf(request, wait, this.name, PERMIT_OPTIONS);
  }

  #count<Result>(send: (counters: Counters) => Promise<Result>): Promise<Result> {
    const counters = countersOf(this.#engine, this.#target);
    return this.#engine.request(this.#target, () => send(counters));
  }
}
