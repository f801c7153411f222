import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { EventEmitter } from "eventemitter3";
import type { Feature, Kind } from "./backend.js";
import { countOf, functionOf, optionsOf, positiveDurationOf, show, textOf, waitOf } from "./engine/arguments.js";
import { Engine } from "./engine/engine.js";
import type { CoordinatorEvents } from "./engine/events.js";
import { detached } from "./engine/ownership.js";
import type { Target } from "./engine/request.js";
import { invalid } from "./errors.js";
import { requireFeature } from "./primitives/features.js";
import type { Section } from "./primitives/holding.js";
import { type ForceUnlockOptions, forceUnlock, type Inspection, tokenOf } from "./primitives/inspection.js";
import { CountDownLatch } from "./primitives/latch.js";
import { LeaderElection } from "./primitives/leader-election.js";
import { list } from "./primitives/listing.js";
import type { Lock } from "./primitives/lock.js";
import type { MultiHold } from "./primitives/multi-hold.js";
import { MultiLock } from "./primitives/multi-lock.js";
import { type RunOnceOptions, type RunOnceResult, runOnce } from "./primitives/run-once.js";
import { MOST_SEGMENTS, SegmentedLock } from "./primitives/segmented-lock.js";
import { Semaphore } from "./primitives/semaphore.js";
import { createReadWriteLock, type ReadWriteLock, SingleLock } from "./primitives/single-lock.js";
import { type CoordinatorTarget, createBackend } from "./targets.js";

/** The second argument of `new Coordinator`. */
export interface CoordinatorOptions {
  /** The lease of a hold taken without one, renewed every third of it. The default is 30,000 ms. */
  watchdogTimeout?: number | undefined;
  /** The namespace of keys and channels. The default is "coordinator". */
  prefix?: string | undefined;
  /** How long the store may stay silent before a call rejects with `UNAVAILABLE`. The default is 3,000 ms. */
  commandTimeout?: number | undefined;
  /**
   * How many Redis replicas must have a grant or renewal before it counts. The default, "auto", is one while any is
   * connected. 0 turns this off.
   */
  replicas?: number | "auto" | undefined;
}

/** Options of `getFairLock`. */
export interface FairLockOptions {
  /** With false, no owner is tracked: every call queues, and `unlock()` releases the lock object's latest hold. */
  reentrant?: boolean | undefined;
}

/** Options of `getLock`. */
export interface LockOptions extends FairLockOptions {
  /** Shares the lock with Redisson's `getLock` of the same name. */
  interop?: "redisson" | undefined;
}

/** The longest delay that a Node timer takes. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

function reentrantOf(value: unknown, name: string): boolean {
  if (value === undefined || typeof value === "boolean") return value ?? true;
  throw invalid(`"reentrant" must be true or false, not ${show(value)}.`, name);
}

/** Hands out locks and synchronizers on one store. Make one for the process, and share it. */
export class Coordinator extends EventEmitter<CoordinatorEvents> implements AsyncDisposable {
  readonly #engine: Engine;

  /** Starts connecting at once. Calls made before that finishes wait for it. */
  constructor(target: CoordinatorTarget, options?: CoordinatorOptions) {
    super();
    const {
      watchdogTimeout = 30_000,
      commandTimeout = 3000,
      prefix = "coordinator",
      replicas = "auto",
    } = optionsOf(options, ["watchdogTimeout", "prefix", "commandTimeout", "replicas"]);
    const settings = {
      owner: { id: randomBytes(9).toString("base64url"), host: hostname(), pid: process.pid },
      watchdogTimeout: positiveDurationOf(watchdogTimeout, '"watchdogTimeout"'),
      commandTimeout: Math.min(positiveDurationOf(commandTimeout, '"commandTimeout"'), LONGEST_TIMEOUT),
      prefix: textOf(prefix, '"prefix"', undefined, 0),
      replicas: replicas === "auto" ? replicas : countOf(replicas, '"replicas", unless it is "auto",', undefined, 0),
    };
    this.#engine = new Engine(
      (listener) => createBackend(target, { ...settings, listener }),
      settings.watchdogTimeout,
      this,
    );
  }

  /** Resolves once connected with the scripts loaded, or rejects with `UNAVAILABLE`. It may be called again. */
  async ready(): Promise<void> {
    this.#engine.refuseIfClosed(undefined);
    return this.#engine.backend.ready();
  }

  /** A reentrant lock. Processes take turns in order, and tasks of one process may pass it on for a short slice. */
  getLock(name: string, options?: LockOptions): Lock {
    if (options === undefined) return new SingleLock(this.#engine, this.#target("lock", name), "plain");
    const { reentrant, interop } = optionsOf(options, ["reentrant", "interop"], name);
    if (interop !== undefined && interop !== "redisson")
      throw invalid(`"interop" must be "redisson", not ${show(interop)}.`, name);
    return new SingleLock(
      this.#engine,
      this.#target(interop ?? "lock", name, interop),
      "plain",
      reentrantOf(reentrant, name),
    );
  }

  /** A reentrant lock that is granted in strict order of arrival. It excludes `getLock` of the same name. */
  getFairLock(name: string, options?: FairLockOptions): Lock {
    const { reentrant } = optionsOf(options, ["reentrant"], name);
    return new SingleLock(
      this.#engine,
      this.#target("lock", name, "arrival order"),
      "fair",
      reentrantOf(reentrant, name),
    );
  }

  /** Its write lock is the same lock as `getFairLock` of that name. */
  getReadWriteLock(name: string): ReadWriteLock {
    return createReadWriteLock(this.#engine, this.#target("lock", name, "arrival order"));
  }

  /** A lock on all of these or none, whatever their order. */
  getMultiLock(...namesOrLocks: (string | Lock | readonly (string | Lock)[])[]): Lock<MultiHold> {
    return new MultiLock(this.#engine, namesOrLocks);
  }

  /** `permits` is the limit, unless one has been stored with the semaphore's setters. */
  getSemaphore(name: string, options?: { permits?: number | undefined }): Semaphore {
    const target = this.#target("semaphore", name);
    const { permits } = optionsOf(options, ["permits"], name);
    return new Semaphore(
      this.#engine,
      target,
      permits === undefined ? undefined : countOf(permits, '"permits"', name, 1),
    );
  }

  getCountDownLatch(name: string): CountDownLatch {
    return new CountDownLatch(this.#engine, this.#target("latch", name));
  }

  /** Every process must give the same number of `segments`, from 1 to 1,024. */
  getSegmentedLock(name: string, options: { segments: number }): SegmentedLock {
    textOf(name, "A name");
    const { segments } = optionsOf(options, ["segments"], name);
    return new SegmentedLock(this.#engine, name, countOf(segments, '"segments"', name, 1, MOST_SEGMENTS));
  }

  getLeaderElection(name: string): LeaderElection {
    return new LeaderElection(this.#engine, this.#target("election", name));
  }

  /**
   * Runs `fn` in one caller. Others are turned away at once, while it runs and for `remember` milliseconds after it
   * succeeded. If it throws or its process dies, the next caller runs it.
   */
  async runOnce<Result>(name: string, fn: Section<Result>, options: RunOnceOptions): Promise<RunOnceResult<Result>> {
    return runOnce(this.#engine, this.#target("once", name), fn, options);
  }

  /** Lets a `runOnce` job run again, whether it is remembered or still running. Resolves to whether it was either. */
  async forgetRun(name: string, options?: ForceUnlockOptions): Promise<boolean> {
    return forceUnlock(this.#engine, [this.#target("once", name)], tokenOf(options, name));
  }

  /** Runs `fn` as a new task that owns nothing. */
  detached<Result>(fn: () => Result): Result {
    return detached(functionOf(fn));
  }

  /** Everything held or awaited whose name matches: `*` is any text, `?` one character, and `\` escapes. */
  list(pattern = "*"): AsyncIterable<Inspection> {
    return list(this.#engine, pattern);
  }

  /**
   * Refuses new work, rejects waiters with `CLOSED`, and lets holders finish for `timeout` milliseconds (5,000 by
   * default). Then it aborts their signals, releases their holds and disconnects. It is safe to call twice.
   */
  async close(options?: { timeout?: number | undefined }): Promise<void> {
    const { timeout = 5000 } = optionsOf(options, ["timeout"]);
    return this.#engine.close(waitOf(timeout, undefined, undefined, '"timeout"'));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #target(kind: Kind, name: string, needs?: Feature): Target {
    const target = this.#engine.target(kind, textOf(name, "A name"));
    if (needs) requireFeature(this.#engine, needs, target);
    return target;
  }
}
