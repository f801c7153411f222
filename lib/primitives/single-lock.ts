import type { Holder, Mode } from "../backend.js";
import type { Engine } from "../engine/engine.js";
import type { TaskHold } from "../engine/hold.js";
import { findOwned } from "../engine/ownership.js";
import type { Target, Terms, Wish } from "../engine/request.js";
import { notOwner } from "./holding.js";
import { type ForceUnlockOptions, forceUnlock, type Inspection, inspect, tokenOf } from "./inspection.js";
import { type Lock, LockMethods } from "./lock.js";

/** Many readers or one writer, in order of arrival. A writer may also take the read lock, and keep it. */
export interface ReadWriteLock {
  readonly name: string;
  readLock(): Lock;
  /** Rejects with `DEADLOCK` in a task that holds only the read lock. */
  writeLock(): Lock;
  inspect(): Promise<Inspection>;
}

/** "read" and "write" are the sides of a read-write lock, and each answers only for its own holders. */
export type Flavour = "plain" | "fair" | "read" | "write";

/** A lock on one resource. */
export class SingleLock extends LockMethods<TaskHold> {
  readonly terms: Terms;
  private readonly mode: Mode;
  /** With no tracking, the object stands in for the owner. */
  private latest: TaskHold | undefined;

  constructor(
    engine: Engine,
    readonly target: Target,
    private readonly flavour: Flavour,
    tracked = true,
  ) {
    super(engine, target);
    this.mode = flavour === "read" ? "shared" : "exclusive";
    this.terms = { subject: target, targets: [target], mode: this.mode, fair: flavour !== "plain", tracked };
  }

  take(wish: Wish): Promise<TaskHold | null> {
    const acquiring = this.engine.acquire(this.terms, wish);
    return this.terms.tracked ? acquiring : acquiring.then((hold) => hold && (this.latest = hold));
  }

  /** The hold that `unlock` would release, even if it is lost. */
  get innermost(): TaskHold | undefined {
    if (!this.terms.tracked) return this.latest?.released ? undefined : this.latest;
    return findOwned<TaskHold>(this.target.key, (hold) => hold.mode === this.mode);
  }

  unlock(): Promise<void> {
    return this.innermost?.release() ?? Promise.reject(notOwner(this.target));
  }

  getHoldCount(): number {
    const hold = this.innermost;
    return hold && !hold.loss ? hold.count : 0;
  }

  async holders(): Promise<Holder[]> {
    const { holders } = await this.engine.inspect(this.target);
    return this.isSide ? holders.filter(({ mode }) => mode === this.mode) : holders;
  }

  async forceUnlock(options?: ForceUnlockOptions): Promise<boolean> {
    const only = tokenOf(options, this.name);
    if (!this.isSide) return forceUnlock(this.engine, [this.target], only);
    const holders = (await this.holders()).filter(({ token }) => token === (only ?? token));
    return (await Promise.all(holders.map(({ token }) => forceUnlock(this.engine, [this.target], token)))).includes(
      true,
    );
  }

  inspect(): Promise<Inspection> {
    return inspect(this.engine, this.target);
  }

  private get isSide(): boolean {
    return this.flavour === "read" || this.flavour === "write";
  }
}

export function createReadWriteLock(engine: Engine, target: Target): ReadWriteLock {
  const read = new SingleLock(engine, target, "read");
  const write = new SingleLock(engine, target, "write");
  return { name: target.name, readLock: () => read, writeLock: () => write, inspect: () => write.inspect() };
}
