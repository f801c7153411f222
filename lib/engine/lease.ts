import type { Grant } from "../backend.js";
import { type CoordinatorError, hasCode } from "../errors.js";
import type { Claim } from "./claim.js";
import type { Engine } from "./engine.js";
import type { Lane } from "./lane.js";
import { nextCheck } from "./line.js";
import { errorAbout, formatDuration } from "./request.js";
import { now, type Timed } from "./schedule.js";
import { warnOfSelfWait } from "./self-wait.js";

const LONGEST_RETRY_PAUSE = 250;

/** How long before a lease ends its holder is told: time for a late timer, and for clocks that run apart. */
export function safetyMargin(lease: number, { watchdogTimeout }: Engine): number {
  // Longer leases are confirmed at the watchdog's pace, so their drift does not add up.
  return Math.min(lease / 5, 40 + Math.min(lease, watchdogTimeout) / 100);
}

interface Renewal {
  readonly done: Promise<void>;
  /** The deadline that its reply can prove at best. */
  readonly proves: number;
  /** Something has changed since it was sent. */
  stale: boolean;
}

/** A granted claim: the watchdog that keeps it, and the deadline by which its holder is told that it is lost. */
export class Lease implements Timed {
  dueAt = 0;
  slot = -1;
  state: "held" | "lost" | "ran out" = "held";
  /** It has been extended or downgraded, so it suits no other task. */
  personal = false;
  /** The length of a fixed lease, or 0 under the watchdog. */
  private fixed: number;
  /** The end of the latest lease that the holder asked for. The watchdog goes on past it. */
  private end = 0;
  /** When the store last confirmed it, counted from the send, and for how long. */
  private confirmedAt: number;
  private kept: number;
  private renewal: Renewal | undefined;

  constructor(
    readonly lane: Lane,
    readonly claim: Claim,
    grant: Grant,
    time: number,
  ) {
    claim.held = this;
    claim.token = grant.token;
    this.fixed = lane.fixedLease ?? 0;
    if (this.fixed) this.end = (grant.provisional ? time : grant.since) + this.fixed;
    this.confirmedAt = grant.since;
    this.kept = grant.lease;
    if (grant.provisional) {
      // On the socket before the task enters, since its first act may be seconds of synchronous work.
      this.renewSoon();
      lane.engine.backend.flush(claim.resource);
    } else this.planRenewal();
  }

  get deadline(): number {
    return Math.min(this.keptDeadline, this.wantedDeadline);
  }

  /** Notices a deadline that passed while the event loop was stalled, unless a renewal's reply may be waiting. */
  isLost(time = now()): boolean {
    const hoped = Math.max(this.keptDeadline, this.renewal?.proves ?? 0);
    if (time >= Math.min(hoped, this.wantedDeadline)) this.expire();
    return this.state !== "held";
  }

  onDue(time: number): void {
    if (this.state !== "held") this.giveBack();
    else if (this.isLost(time)) return;
    else if (time >= this.deadline) {
      // One look at the socket first.
      setImmediate(() => now() >= this.deadline && this.expire());
    } else {
      warnOfSelfWait(this.lane, time);
      this.renewSoon();
    }
  }

  /** Renews now, or right after the renewal that is out. */
  renewSoon(): void {
    if (this.renewal) this.renewal.stale = true;
    else if (this.isLive) this.renew().catch(() => {});
  }

  /** Has the store's record of this claim brought up to date within a second. */
  reportSoon(time: number): void {
    if (!this.renewal && this.dueAt > time + 1000) this.planRenewalAt(nextCheck(time));
  }

  /** Applies `change` and has the store confirm it. Rejects if the store is out of reach. */
  async amend(change?: () => void): Promise<void> {
    this.personal = true;
    while (this.renewal) await this.renewal.done.catch(() => {});
    if (this.isLost() || !this.isLive) return;
    change?.();
    await this.renew();
  }

  extend(length: number, mayShorten: boolean): Promise<void> {
    return this.amend(() => {
      if (now() + length < this.end && !(mayShorten && this.fixed)) return;
      this.end = now() + length;
      this.fixed &&= length;
      this.claim.lease = Math.max(this.claim.lease, length);
    });
  }

  /** Swaps the watchdog for a fixed lease. */
  fix(length: number): Promise<void> {
    return this.amend(() => {
      this.fixed = length;
      this.end = now() + length;
    });
  }

  lose(error: CoordinatorError, state: "lost" | "ran out" = "lost"): void {
    if (!this.isLive) return;
    this.state = state;
    // The holder has the margin to stop in. Then the claim goes, which also ends it where the store would not.
    this.lane.engine.schedule.set(this, Math.min(this.confirmedAt + this.kept, this.fixed ? this.end : Infinity));
    this.lane.lost(this, error);
  }

  lossError(reason: string): CoordinatorError {
    return errorAbout(this.lane.subject, "LOCK_LOST", `was lost: ${reason}.`);
  }

  giveBack(): void {
    if (this.stop()) this.claim.giveBack();
  }

  /** Ends the watchdog. False if that has been done already. */
  stop(): boolean {
    if (!this.claim.held) return false;
    this.claim.held = undefined;
    this.lane.engine.schedule.cancel(this);
    return true;
  }

  private get isLive(): boolean {
    return this.state === "held" && this.claim.held !== undefined;
  }

  private get keptDeadline(): number {
    return this.confirmedAt + this.kept - safetyMargin(this.kept, this.lane.engine);
  }

  private get wantedDeadline(): number {
    return this.fixed ? this.end - safetyMargin(this.fixed, this.lane.engine) : Infinity;
  }

  /** The store has the whole of a fixed lease, give or take the rounding. */
  private get isCovered(): boolean {
    return this.keptDeadline + 1 >= this.wantedDeadline;
  }

  private renew(): Promise<void> {
    const { claim, lane } = this;
    const { passes } = claim;
    const sentAt = now();
    const lease = Math.max(Math.round(this.end - sentAt), this.fixed ? 1 : lane.engine.watchdogTimeout);
    // It may shorten the lease at any moment from now.
    if (sentAt + lease < this.confirmedAt + this.kept) this.kept = Math.floor(sentAt + lease - this.confirmedAt);
    claim.tasks = lane.size + 1;
    this.planRenewalAt(Infinity);
    const done = lane.engine.backend.renew(claim, lease).then(
      (kept) => {
        const stale = this.renewal?.stale;
        this.renewal = undefined;
        if (kept === 0) return this.lose(this.lossError("it is no longer in the store"));
        this.confirmedAt = sentAt;
        this.kept = kept;
        if (stale) this.planRenewalAt(0);
        else this.planRenewal();
        if (claim.tasks !== lane.size + 1 || claim.passes !== passes) this.reportSoon(sentAt);
      },
      (error: unknown) => {
        this.renewal = undefined;
        if (hasCode(error, "WRONG_TYPE")) return this.lose(this.lossError("its key now holds other data"));
        this.planRenewalAt(now() + Math.min(this.kept / 20, LONGEST_RETRY_PAUSE));
        throw error;
      },
    );
    this.renewal = { done, proves: sentAt + lease - safetyMargin(lease, lane.engine), stale: false };
    return done;
  }

  private planRenewal(): void {
    // A fixed lease that the store has in full is only checked, so that its holder learns if it was taken away.
    const interval = Math.min(this.isCovered ? Infinity : this.kept, this.lane.engine.watchdogTimeout) / 3;
    // Rounded, so that renewals gather into batches.
    const grid = Math.min(interval / 10, 250);
    this.planRenewalAt(Math.floor((this.confirmedAt + interval) / grid) * grid);
  }

  private planRenewalAt(time: number): void {
    if (this.isLive) this.lane.engine.schedule.set(this, Math.min(time, this.deadline));
  }

  private expire(): void {
    if (!this.isLive) return;
    const advice = "Pass a longer lease, or none to let the watchdog renew it";
    if (this.isCovered) {
      this.lose(this.lossError(`its ${formatDuration(this.fixed)} lease ended before unlock(). ${advice}`), "ran out");
    } else {
      this.lose(this.lossError("it could not be renewed in time: the store was out of reach, or this process stalled"));
    }
  }
}
