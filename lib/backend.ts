// What a back end must do. It attempts, renews and withdraws claims, and reports grants. Waiting, retries after
// UNAVAILABLE, renewal schedules, deadlines and re-entry belong to the engine.
//
// Durations are milliseconds, and instants are `performance.now()`. Methods never throw: they reject with a
// CoordinatorError, which is UNAVAILABLE once the store has been silent or out of reach for `commandTimeout`.

/**
 * Each kind is a namespace of its own. Plain, fair and read-write locks are all "lock". A "segment" is named
 * `<name>:<index>`, "once" is a `runOnce` job, and "redisson" is a lock shared with Redisson.
 */
export type Kind = "lock" | "segment" | "semaphore" | "latch" | "election" | "once" | "redisson";

export interface Resource {
  readonly kind: Kind;
  readonly name: string;
}

/** "shared" is a reader or a latch's waiter, and "permits" a share of a semaphore. */
export type Mode = "exclusive" | "shared" | "permits";

/** One place in a resource's queue, and then its hold. The same object comes with every call about it. */
export interface Claim {
  /** Unique within the coordinator, and never reused. */
  readonly serial: number;
  readonly resource: Resource;
  readonly mode: Mode;
  /** The lease to ask for: the caller's, or the watchdog's. */
  readonly lease: number;
  /** Whether to take a place in the queue when the resource is busy. */
  readonly queue: boolean;
  readonly label: string | undefined;
  /** Permits asked for, or 1. It falls before a `renew` when some are given back. */
  readonly permits: number;
  /** The semaphore's limit, unless the store has one of its own. */
  readonly limit: number | undefined;
  /** A downgrade: this shared claim is granted at once, ahead of the queue, because its task holds that one. */
  readonly under: Claim | undefined;
  /** A latch's claim is granted, regardless of any queue, once the latch is no longer of this generation. */
  readonly generation: string | undefined;
  /** How many tasks share this claim, its holder included. For `inspect` only; `attempt` and `renew` may store it. */
  readonly tasks: number;
  /** The highest token used under this claim, or 0 before its grant. */
  readonly token: number;
  /** How far `token` is above the grant's, after passing between tasks. */
  readonly passes: number;
  /** The back end sets this once the store may have heard of the claim. Only then is it withdrawn. */
  sent: boolean;
}

export interface Grant {
  readonly status: "granted";
  readonly token: number;
  /** The store keeps the claim until `since + lease` at least: `since` is when the request that proves it was sent. */
  readonly since: number;
  /** If this is less than the claim asked for, the engine renews in time. If more, the engine ends the claim. */
  readonly lease: number;
  /**
   * Tokens above `token` that no later grant will use, so that the engine can pass the lock between its tasks. It
   * grows by `Backend.tokensPerMs` from the grant's arrival, and may start below zero.
   */
  readonly spareTokens: number;
  /** The lease is a short one for a hand-off: the engine calls `renew` and `flush` before it lets the task in. */
  readonly provisional: boolean;
}

export interface Queued {
  readonly status: "queued";
  /** Whether this attempt put the claim in the queue, as opposed to finding it there. */
  readonly joined: boolean;
  /** When a holder's lease may end unannounced. The engine attempts again then, or within a second anyway. */
  readonly retryIn: number;
}

/** "busy" answers a claim that would not queue, and leaves nothing behind: it is not withdrawn. */
export type Verdict = Grant | Queued | { readonly status: "busy" };

export interface Withdrawal {
  /** Keep a "once" resource busy for this long, even after this process has ended. */
  readonly remember?: number;
}

/** Whether the claim was still in the store. "unsure" when an earlier copy of the request may have removed it. */
export type Withdrawn = "removed" | "absent" | "unsure";

export interface Holder {
  /** The holder's host name. Empty, with a `pid` of 0, when another library holds it. */
  host: string;
  pid: number;
  label: string | undefined;
  mode: Mode;
  permits: number;
  /** When it was granted, in milliseconds since 1970 by the store's clock. */
  since: number;
  token: number;
  /** Milliseconds until its lease ends, unless it is renewed. */
  expiresIn: number;
}

export interface Snapshot {
  holders: Holder[];
  /** How many tasks are waiting. */
  waiting: number;
  /** A semaphore's stored limit, or a latch's count. */
  value?: number;
}

/** Each of these counts once, however often it has to be sent. */
export interface Counters {
  /** Stores a semaphore's limit or a latch's count, unless it has one. A latch set to 0 stays open. */
  trySet(resource: Resource, value: number): Promise<boolean>;
  setLimit(semaphore: Resource, limit: number): Promise<void>;
  /** Adds to the stored limit, else to `fallback`. INVALID_ARGUMENT if there is neither, or the sum is below 0. */
  addToLimit(semaphore: Resource, delta: number, fallback: number | undefined): Promise<void>;
  /** At zero the latch is deleted. Does nothing to an open latch. */
  countDown(latch: Resource): Promise<void>;
  deleteLatch(latch: Resource): Promise<boolean>;
  /** Every `trySet` starts a new generation, whose name has no white space. Undefined for an open latch. */
  readLatch(latch: Resource): Promise<{ count: number; generation: string } | undefined>;
}

/** Letting go of a lock without waking anyone, for a process that expects to want it again at once. */
export interface Offers {
  /** Any other request now finds the lock free. Anything but "offered" means that the claim is withdrawn. */
  offer(claim: Claim): Promise<Withdrawn | "offered">;
  /** Whether the offered claim is held again, with its lease and tokens as before. */
  retake(claim: Claim): Promise<boolean>;
}

/** What the getters ask about. "counters" is stored limits and latches. */
export type Feature = "arrival order" | "counters" | "redisson";

export interface Backend {
  /** For messages, as in "…which ZooKeeper cannot give". */
  readonly title: string;
  readonly features: ReadonlySet<Feature>;
  readonly tokensPerMs: number;
  readonly counters: Counters | undefined;
  readonly offers?: Offers;
  /** The store's time stands still during an outage, so a claim must be withdrawn however long that takes. */
  readonly keepsClaimsWhileDown?: true;

  /** Resolves once requests can be served. May be called again after it rejected. */
  ready(): Promise<void>;
  /** Whether a request about this resource would go out now, as opposed to waiting for a connection. */
  isConnected(resource: Resource): boolean;

  /**
   * Grants the claim, queues it or refuses it. Repeating it is safe: a queued claim keeps its place, and a granted
   * one is confirmed with a fresh lease. The engine repeats it once a second for its oldest queued claim on each
   * resource, and for the next ones if that one was not simply still there. No other call about the claim overlaps it.
   *
   * Rejects with INVALID_ARGUMENT when a semaphore has no limit, or one above 0 that is too small for the claim, and
   * with LOCK_LOST when `under` is no longer held.
   */
  attempt(claim: Claim): Promise<Verdict>;
  /**
   * Sets a held claim's lease, and stores its `permits`. Resolves to how long the store is sure to keep it, counted
   * from this call, or to 0 if it is gone. Never re-creates it. Only `withdraw` may overlap it.
   */
  renew(claim: Claim, lease: number): Promise<number>;
  /** Removes a claim, queued or held, and lets the next ones in. After UNAVAILABLE the engine calls it again. */
  withdraw(claim: Claim, how?: Withdrawal): Promise<Withdrawn>;
  /** Writes what was asked about this resource to the socket now. */
  flush(resource: Resource): void;

  inspect(resource: Resource): Promise<Snapshot>;
  /** Removes every holder, or the one with this token, tells them, and lets the next ones in. Counts once. */
  evict(resource: Resource, token?: number): Promise<boolean>;
  /** Pages of resources that may be held or awaited. Repeats and idle ones are allowed. */
  scan(): AsyncIterable<Resource[]>;

  /** Rejects what is pending with CLOSED, and leaves no socket or timer. Never rejects. */
  close(): Promise<void>;
}

/** How a back end reaches the engine. Unknown serials are ignored. */
export interface Listener {
  /** A queued claim was granted. */
  granted(serial: number, grant: Grant): void;
  /** A queued claim should be attempted again, now or after `delay`. */
  wake(serial: number, delay?: number): void;
  /** A held claim is gone. `reason` completes "… was lost: ". */
  lost(serial: number, reason: string): void;
  /** Messages or data may have been lost: the engine renews every hold and checks every queue now. */
  recheck(): void;
  warn(message: string): void;
}

export interface BackendContext {
  /** `id` is random, unique to the coordinator, and made of letters, digits, "-" and "_". */
  readonly owner: { readonly id: string; readonly host: string; readonly pid: number };
  readonly prefix: string;
  readonly watchdogTimeout: number;
  readonly commandTimeout: number;
  /** How many replicas must have a grant. "auto" is one, while any is connected. */
  readonly replicas: number | "auto";
  readonly listener: Listener;
}
