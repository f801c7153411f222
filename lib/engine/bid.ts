import type { Grant, Verdict } from "../backend.js";
import type { Place } from "../collections/queue.js";
import type { Claim } from "./claim.js";
import type { Lane } from "./lane.js";
import { safetyMargin } from "./lease.js";
import { Line } from "./line.js";
import { errorAbout, formatDuration } from "./request.js";
import { now } from "./schedule.js";

/** How often a grant may come too late to use before the caller hears that its lease is too short. */
const CONFIRMATIONS = 5;

/** A claim on its way to a grant. It has one attempt out at a time, and nothing else overlaps that. */
export class Bid {
  private attempting: Promise<boolean> | undefined;
  private attemptAgain = false;
  private revoked = false;
  private lateGrants = 0;
  private ended = false;
  private line: Line | undefined;
  private place: Place<Bid> | undefined;

  constructor(
    readonly lane: Lane,
    readonly claim: Claim,
  ) {
    claim.bid = lane.engine.specimens.bid = this;
  }

  /**
   * Resolves to whether the claim turned out to be anything other than still queued. If an attempt is already out,
   * that is the answer, and another follows it only if the caller insists.
   */
  attempt(insist = true): Promise<boolean> {
    if (this.attempting) {
      this.attemptAgain ||= insist;
      return this.attempting;
    }
    this.claim.tasks = this.lane.size;
    const askedAt = now();
    this.attempting = this.lane.engine.backend.attempt(this.claim).then(
      (verdict) => this.answered(verdict, askedAt),
      (error: unknown) => this.failed(error),
    );
    const { under } = this.claim;
    if (under) under.downgrades = Promise.all([under.downgrades, this.attempting]).then(() => {});
    return this.attempting;
  }

  wake(delay: number): void {
    if (delay > 0 && this.line) this.line.checkWithin(delay);
    else void this.attempt();
  }

  granted(grant: Grant, time = now()): void {
    // A grant that overtook a reply is confirmed, never kept: that reply may come from a server that has since lost it.
    if (this.attempting) return void this.attempt();
    const lease = Math.min(grant.lease, grant.provisional ? Infinity : this.claim.lease);
    const left = grant.since + lease - safetyMargin(lease, this.lane.engine) - time;
    // A grant that has lost much of its lease on the way is confirmed, so that the lease counts from the entry.
    if (left > (this.lateGrants === 0 ? Math.min(lease / 2, 500) : 0)) {
      this.end();
      this.lane.granted(this.claim, grant, time);
    } else if (++this.lateGrants < CONFIRMATIONS) void this.attempt();
    else {
      const rest = `was lost before it could be used: a ${formatDuration(lease)} lease ends before the reply arrives.`;
      this.lane.failed(errorAbout(this.claim.resource, "LOCK_LOST", `${rest} Pass a longer lease.`));
    }
  }

  /** The grant that is on its way, if any, is void. */
  revoke(): void {
    this.revoked = this.attempting !== undefined;
    void this.attempt();
  }

  abandon(): void {
    this.end();
    if (!this.attempting) this.claim.giveBack();
  }

  private answered(verdict: Verdict, askedAt: number): boolean {
    const { attemptAgain, revoked } = this;
    const time = now();
    this.attempting = undefined;
    this.attemptAgain = this.revoked = false;
    this.lane.engine.noteRoundTrip(time - askedAt);
    if (verdict.status === "busy") {
      this.lane.engine.forget(this.claim);
      if (!this.ended) this.lane.refused();
    } else if (this.ended) this.claim.giveBack();
    else if (revoked) void this.attempt();
    else if (verdict.status === "granted") this.granted(verdict, time);
    else {
      this.lateGrants = 0;
      if (verdict.joined || !this.line) this.joinLine();
      this.line?.checkWithin(verdict.retryIn);
      this.lane.queued();
      if (attemptAgain && !this.ended) void this.attempt();
      return verdict.joined;
    }
    return true;
  }

  private failed(error: unknown): boolean {
    this.attempting = undefined;
    this.attemptAgain = this.revoked = false;
    if (this.ended) this.claim.giveBack();
    else this.lane.failed(error);
    // Its waiters are riding out an outage: the line's checks are their retries.
    if (!this.ended && !this.line) this.joinLine();
    return false;
  }

  /** At the back, as in the store. */
  private joinLine(): void {
    if (this.place) this.line?.leave(this.place);
    this.line = Line.of(this.lane.engine, this.claim.resource);
    this.place = this.line.join(this);
  }

  private end(): void {
    this.ended = true;
    this.claim.bid = undefined;
    if (this.place) this.line?.leave(this.place);
    this.place = undefined;
  }
}
