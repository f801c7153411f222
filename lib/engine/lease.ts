import type { Grant, Withdrawal } from "../backend.js";
import { type CoordinatorError, hasCode } from "../errors.js";
import type { Claim } from "./claim.js";
import type { Engine } from "./engine.js";
import type { TaskHold } from "./hold.js";
import type { Lane } from "./lane.js";
import { nextCheck } from "./line.js";
import { errorAbout, formatDuration } from "./request.js";
import { now, type Timed } from "./schedule.js";

const LONGEST_RETRY_PAUSE = 250;

/** How long before a lease ends its holder is told: time for a late timer, and for clocks that run apart. */
export function safetyMargin(lease: number, { watchdogTimeout }: Engine): number {
  // Longer leases are confirmed at the watchdog's pace, so their drift does not add up.
  return Math.min(lease / 5, 40 + Math.min(lease, watchdogTimeout) / 100);
}

/** A granted claim: the watchdog that keeps it, and the deadline by which its holder is told that it is lost. */
export class Lease implements Timed {
  dueAt = 0;
  slot = -1;
  lostBy: CoordinatorError | undefined;
  ranOut = false;
  /** It has been extended or downgraded, so it suits no other task. */
  personal = false;
  private fixed: boolean;
  /** The latest lease that the holder asked for, and its end. The watchdog goes on past it. */
  private length: number;
  private end: number;
  /** When the store last confirmed it, counted from the send, and for how long. */
  private confirmedAt: number;
  private kept: number;
  private renewAt = 0;
  private renewal: Promise<void> | undefined;
  private renewAgain = false;
  private withdrawn = false;

  constructor(
    private readonly engine: Engine,
    readonly lane: Lane,
    readonly claim: Claim,
    grant: Grant,
    time: number,
  ) {
    claim.held = this;
    claim.token = grant.token;
    this.fixed = claim.fixed;
    this.length = claim.lease;
    this.end = (grant.provisional ? time : grant.since) + claim.lease;
    this.confirmedAt = grant.since;
    this.kept = grant.lease;
    if (grant.provisional) {
      // On the socket before the task enters, since its first act may be seconds of synchronous work.
      this.renewSoon();
      engine.backend.flush(claim.resource);
    } else this.planRenewal();
  }

  private get keptDeadline(): number {
    return this.confirmedAt + this.kept - safetyMargin(this.kept, this.engine);
  }

  private get wantedDeadline(): number {
    return this.fixed ? this.end - safetyMargin(this.length, this.engine) : Infinity;
  }

  get deadline(): number {
    return Math.min(this.keptDeadline, this.wantedDeadline);
  }

  /** Notices a deadline that passed while the event loop was stalled, unless a renewal's reply may be waiting. */
  isLost(time = now()): boolean {
    if (!this.lostBy && !this.withdrawn && time >= (this.renewal ? this.wantedDeadline : this.deadline)) this.expire();
    return this.lostBy !== undefined;
  }

  onDue(time: number): void {
    if (this.lostBy) this.giveBack();
    else if (this.isLost(time)) return;
    else if (time >= this.deadline) {
      // One look at the socket first.
      setImmediate(() => now() >= this.deadline && this.expire());
    } else {
      this.engine.warnOfSelfWait(this.lane, time);
      this.renewSoon();
    }
  }

  /** Renews now, or right after the renewal that is out. */
  renewSoon(): void {
    if (this.lostBy || this.withdrawn) return;
    if (this.renewal) this.renewAgain = true;
    else this.renew().catch(() => {});
  }

  /** Has the store's record of this claim brought up to date within a second. */
  reportSoon(time: number): void {
    if (!this.renewal && this.renewAt > time + 1000) this.planRenewalAt(nextCheck(time));
  }

  /** Applies `change` and has the store confirm it. Rejects if the lease is lost or the store is out of reach. */
  async amend(change: () => void): Promise<void> {
    this.personal = true;
    while (this.renewal) await this.renewal.catch(() => {});
    if (!this.isLost() && !this.withdrawn) {
      change();
      await this.renew();
    }
    if (this.lostBy) throw this.lostBy;
  }

  extend(length: number, mayShorten: boolean): Promise<void> {
    return this.amend(() => {
      const end = now() + length;
      if (end < this.end && !(mayShorten && this.fixed)) return;
      this.end = end;
      this.length = length;
    });
  }

  /** Swaps the watchdog for a fixed lease. */
  fix(length: number): Promise<void> {
    return this.amend(() => {
      this.fixed = true;
      this.end = now() + length;
      this.length = length;
    });
  }

  lose(error: CoordinatorError): void {
    if (this.lostBy || this.withdrawn) return;
    this.lostBy = error;
    // The holder has the margin to stop in. Then the claim goes, which also ends it where the store would not.
    this.engine.schedule.set(this, Math.min(this.confirmedAt + this.kept, this.fixed ? this.end : Infinity));
    this.lane.lost(this, error);
  }

  loseBecause(reason: string): void {
    this.lose(this.lossError(reason));
  }

  /** Rejects with LOCK_LOST if the store no longer had it. */
  release(how: Withdrawal | undefined, time: number, hold: TaskHold): Promise<void> {
    const overdue = time >= this.deadline;
    const lost = (): never => {
      const error = this.lossError("it was no longer in the store when it was released");
      hold.noteLoss(error);
      throw error;
    };
    this.stop();
    return this.claim.withdraw(
      how,
      (outcome) => (outcome === "absent" || (outcome === "unsure" && overdue) ? lost() : undefined),
      (error) => {
        if (overdue) lost();
        throw error;
      },
    );
  }

  giveBack(): void {
    if (this.withdrawn) return;
    this.stop();
    this.claim.giveBack();
  }

  private stop(): void {
    this.withdrawn = true;
    this.claim.held = undefined;
    this.engine.schedule.cancel(this);
  }

  private renew(): Promise<void> {
    const { claim, engine } = this;
    const { passes } = claim;
    const sentAt = now();
    const lease = Math.max(Math.ceil(this.end - sentAt - 0.5), this.fixed ? 1 : engine.watchdogTimeout);
    // It may shorten the lease at any moment from now.
    this.kept = Math.min(this.kept, sentAt + lease - this.confirmedAt);
    claim.tasks = this.lane.waiting + 1;
    this.renewAgain = false;
    this.planRenewalAt(Infinity);
    return (this.renewal = engine.backend.renew(claim, lease).then(
      (kept) => {
        this.renewal = undefined;
        if (kept === 0) return this.loseBecause("it is no longer in the store");
        this.confirmedAt = sentAt;
        this.kept = kept;
        if (this.renewAgain) this.planRenewalAt(0);
        else this.planRenewal();
        if (claim.tasks !== this.lane.waiting + 1 || claim.passes !== passes) this.reportSoon(sentAt);
      },
      (error: unknown) => {
        this.renewal = undefined;
        if (hasCode(error, "WRONG_TYPE")) return this.loseBecause("its key now holds other data");
        this.planRenewalAt(now() + Math.min(this.kept / 20, LONGEST_RETRY_PAUSE));
        throw error;
      },
    ));
  }

  private planRenewal(): void {
    // A fixed lease that the store has in full is only checked, so that its holder learns if it was taken away.
    const covered = this.keptDeadline + 1 >= this.wantedDeadline;
    const interval = Math.min(covered ? Infinity : this.kept, this.engine.watchdogTimeout) / 3;
    // Rounded, so that renewals gather into batches.
    const grid = Math.min(interval / 10, 250);
    this.planRenewalAt(Math.floor((this.confirmedAt + interval) / grid) * grid);
  }

  private planRenewalAt(time: number): void {
    this.renewAt = time;
    if (!this.lostBy && !this.withdrawn) this.engine.schedule.set(this, Math.min(this.renewAt, this.deadline));
  }

  private expire(): void {
    this.ranOut = !this.lostBy && this.keptDeadline + 1 >= this.wantedDeadline;
    this.loseBecause(
      this.ranOut
        ? `its ${formatDuration(this.length)} lease ended before unlock(). Pass a longer lease, or none to let the watchdog renew it`
        : "its lease could not be renewed in time, because the store was out of reach or this process was stalled",
    );
  }

  private lossError(reason: string): CoordinatorError {
    return errorAbout(this.lane.subject, "LOCK_LOST", `was lost: ${reason}.`);
  }
}
