import type { Grant, Offers, Resource, Withdrawn } from "../backend.js";
import { type Place, Queue } from "../collections/queue.js";
import type { CoordinatorError } from "../errors.js";
import { Bid } from "./bid.js";
import { Claim } from "./claim.js";
import type { Engine } from "./engine.js";
import { TaskHold } from "./hold.js";
import { Lease } from "./lease.js";
import type { Target } from "./request.js";
import { now } from "./schedule.js";
import type { Waiter } from "./waiter.js";

const DONE = Promise.resolve();
/** The longest spin, in tokens, for a pass that comes sooner than its token may be used. */
const SPIN = 8;

/**
 * Tasks of this process that wait behind one claim at a time. For a short slice after a grant they pass the lock among
 * themselves. A fair lock's waiter, a reader and a request for permits each have a lane of their own.
 */
export class Lane extends Queue<Waiter> {
  hold: TaskHold | undefined;
  /** The store's last answer was a failure, which waiters that were already queued are riding out. */
  outage: unknown;
  readonly subject: Resource;
  readonly fixedLease: number | undefined;
  private readonly label: string | undefined;
  /**
   * "asking": the store has yet to answer. "busy": the lock is known to be taken, here or elsewhere. "offered": the
   * lease is on offer in the store, and can be taken back. "lingering": it was released, and a task may come back.
   */
  private state: "idle" | "asking" | "busy" | "offered" | "lingering" = "idle";
  /** Those who came while the store had not yet answered. */
  private unanswered: Waiter[] | undefined;
  private bid: Bid | undefined;
  private lease: Lease | undefined;
  private grantedAt = 0;
  private spareTokens = 0;
  /** What has been seen of this lock: other processes want it, and then also that a task here comes straight back. */
  private habit: "none" | "contended" | "comes back" = "none";

  /** The lane that this waiter can share, or else a new one. */
  static for(engine: Engine, target: Target, waiter: Waiter): Lane {
    const { terms, wish } = waiter;
    const sociable = !terms.fair && wish.wait > 0;
    const existing = sociable ? engine.lanes.get(target.key) : undefined;
    if (existing && existing.fixedLease === wish.lease && existing.label === wish.label) return existing;
    const lane = new Lane(engine, target, sociable && !existing, waiter);
    if (lane.shared) engine.lanes.set(target.key, lane);
    return lane;
  }

  private constructor(
    readonly engine: Engine,
    readonly target: Target,
    private shared: boolean,
    { terms, wish }: Waiter,
  ) {
    super();
    this.subject = terms.subject;
    this.fixedLease = wish.lease;
    this.label = wish.label;
  }

  /** Waiting tasks that the store has not been told of yet. */
  get unreported(): number {
    if (this.hold) return this.size + 1 - this.hold.lease.claim.tasks;
    return this.bid ? this.size - this.bid.claim.tasks : 0;
  }

  /** `waiter.noteBusy` is called once the lock is known to be taken, unless the waiter gets it first. */
  join(waiter: Waiter): Place<Waiter> {
    const place = this.push(waiter);
    if (this.state === "busy") {
      this.lease?.reportSoon(waiter.startedAt);
      waiter.noteBusy();
      return place;
    }
    if (this.unanswered) this.unanswered.push(waiter);
    else this.unanswered = [waiter];
    if (this.state === "lingering") this.habit = "comes back";
    if (this.state === "offered") this.retake(this.lease as Lease);
    else if (this.state !== "asking") this.carryOn();
    return place;
  }

  leave(place: Place<Waiter>): void {
    this.remove(place);
    if (this.size > 0 || !this.bid) return;
    this.bid.abandon();
    this.carryOn();
  }

  /** The store has queued the claim. */
  queued(): void {
    if (this.habit === "none") this.habit = "contended";
    this.outage = undefined;
    this.announceBusy();
  }

  /** A claim that would not queue found the lock taken. */
  refused(): void {
    this.bid = undefined;
    this.announceBusy();
  }

  failed(error: unknown): void {
    this.outage = error;
    this.state = "asking";
    for (const waiter of this.take()) waiter.noteFailure(error);
    // Those who stay have been answered, or will be by a later attempt.
    this.unanswered &&= this.unanswered.filter((waiter) => waiter.isWaiting);
  }

  granted(claim: Claim, grant: Grant, time: number): void {
    const waiter = this.first as Waiter;
    this.bid = this.outage = undefined;
    this.grantedAt = time;
    this.spareTokens = Math.max(grant.spareTokens, -(2 ** 30)) | 0;
    waiter.leaveQueues();
    this.lease = new Lease(this, claim, grant, time);
    if (claim.tasks !== this.size + 1) this.lease.reportSoon(time);
    this.admit(waiter, this.lease, time);
  }

  /** Ends the outermost hold. Resolves once the lock has gone to another task or back to the store. */
  release(hold: TaskHold, time: number, remember: number | undefined): Promise<void> {
    const { lease } = hold;
    const { offers } = this.engine.backend;
    this.hold = undefined;
    if (this.size > 0 && this.mayPass(lease, time)) {
      // Its listeners may do anything, which includes ending the lease or the next task's wait.
      hold.noteRelease(time);
      if (this.lease === lease) this.pass(lease, time);
      return DONE;
    }
    const overdue = time >= lease.deadline;
    const done = (outcome: Withdrawn | "offered"): void => {
      if (outcome !== "absent" && !(outcome === "unsure" && overdue)) return hold.noteRelease(time);
      const error = lease.lossError("it was no longer in the store when it was released");
      hold.noteLoss(error);
      throw error;
    };
    const failed = (error: unknown): never => {
      done("unsure");
      throw error;
    };
    if (offers && this.size === 0 && this.habit === "comes back" && this.mayPass(lease, time)) {
      return this.offer(offers, lease).then(done, failed);
    }
    lease.stop();
    const released = lease.claim.withdraw(remember ? { remember } : undefined, done, failed);
    if (offers && this.size === 0 && this.shared && this.habit !== "none") this.linger(released);
    else this.carryOn();
    return released;
  }

  lost(lease: Lease, error: CoordinatorError): void {
    if (lease !== this.lease) return;
    const { hold } = this;
    this.hold = undefined;
    if (!hold) lease.giveBack();
    this.carryOn();
    hold?.noteLoss(error);
  }

  /** With no claim left, makes one for the next waiter or ends the lane. */
  private carryOn(): void {
    const next = this.first;
    this.lease = this.bid = undefined;
    this.state = next ? "asking" : "idle";
    if (next) {
      this.bid = new Bid(this, new Claim(this.engine, this.target, next));
      void this.bid.attempt();
    } else if (this.shared) {
      this.shared = false;
      this.engine.lanes.delete(this.target.key);
    }
  }

  /** Stays until the end of the turn in which the release is answered, to see whether a task comes straight back. */
  private linger(released: Promise<void>): void {
    this.lease = undefined;
    this.state = "lingering";
    const look = (): void => void setImmediate(() => this.state === "lingering" && this.carryOn());
    released.then(look, look);
  }

  /**
   * Processes with one task each would pay for a switch of process on every release. So, until its slice is over, one
   * that keeps coming straight back frees the lock without waking anyone, and takes it back if nobody else has.
   */
  private offer(offers: Offers, lease: Lease): Promise<Withdrawn | "offered"> {
    this.state = "asking";
    const offering = offers.offer(lease.claim);
    const settle = (outcome: unknown): void => {
      if (outcome !== "offered") {
        this.habit = "none";
        this.dropOffer(lease);
      } else if (this.lease === lease) {
        this.state = "offered";
        if (this.size > 0) this.retake(lease);
        else setImmediate(() => this.state === "offered" && this.lease === lease && this.dropOffer(lease));
      }
    };
    offering.then(settle, settle);
    return offering;
  }

  private retake(lease: Lease): void {
    this.state = "asking";
    const settle = (retaken: unknown): void => {
      const time = now();
      const usable = retaken === true && this.lease === lease && this.size > 0 && this.isFresh(lease, time);
      if (usable) this.pass(lease, time);
      else this.dropOffer(lease);
    };
    this.engine.backend.offers?.retake(lease.claim).then(settle, settle);
  }

  private dropOffer(lease: Lease): void {
    lease.giveBack();
    if (this.lease === lease) this.carryOn();
  }

  /** Little enough of the lease has gone for it to serve the next task as a new one would. */
  private isFresh(lease: Lease, time: number): boolean {
    return time - this.grantedAt < lease.claim.lease / 50 && time < lease.deadline;
  }

  private mayPass(lease: Lease, time: number): boolean {
    if (time - this.grantedAt >= this.engine.slice || lease.personal || !this.isFresh(lease, time)) return false;
    const { tokensPerMs } = this.engine.backend;
    const needed = lease.claim.passes + 1 - this.spareTokens;
    const short = needed - (time - this.grantedAt) * tokensPerMs;
    if (short <= 0) return true;
    if (short > SPIN || tokensPerMs === 0) return false;
    while ((now() - this.grantedAt) * tokensPerMs < needed);
    return true;
  }

  private pass(lease: Lease, time: number): void {
    const next = this.first;
    if (!next) return this.dropOffer(lease);
    lease.claim.token++;
    lease.claim.passes++;
    lease.reportSoon(time);
    next.leaveQueues();
    this.admit(next, lease, time);
  }

  private admit(waiter: Waiter, lease: Lease, time: number): void {
    const hold = new TaskHold(lease, undefined, waiter.id, time);
    this.hold = hold;
    this.state = "busy";
    waiter.admit(hold, time);
    if (this.hold === hold) this.announceBusy();
  }

  private announceBusy(): void {
    const { unanswered } = this;
    this.unanswered = undefined;
    this.state = "busy";
    if (unanswered) for (const waiter of unanswered) waiter.noteBusy();
  }
}
