import type { Grant, Resource, Withdrawal } from "../backend.js";
import type { CoordinatorError } from "../errors.js";
import { Bid } from "./bid.js";
import { Claim } from "./claim.js";
import type { Engine } from "./engine.js";
import { TaskHold } from "./hold.js";
import { Lease } from "./lease.js";
import { type Place, Queue } from "./queue.js";
import type { Target } from "./request.js";
import { now } from "./schedule.js";
import type { Waiter } from "./waiter.js";

const DONE = Promise.resolve();
/** The longest spin, in tokens, for a pass that comes sooner than its token may be used. */
const SPIN = 8;

/**
 * Tasks of this process that wait behind one claim at a time. For a short slice after a grant they pass the lock among
 * themselves. A fair lock, a reader and a permit each have a lane of their own.
 */
export class Lane {
  readonly subject: Resource;
  hold: TaskHold | undefined;
  /** The store's last answer was a failure, which waiters that were already queued are riding out. */
  outage: unknown;
  private readonly waiters = new Queue<Waiter>();
  /** Those who came while the store had not yet answered. */
  private unanswered: Waiter[] | undefined;
  private bid: Bid | undefined;
  private lease: Lease | undefined;
  private isBusy = false;
  private readonly leaseWanted: number | undefined;
  private readonly label: string | undefined;
  private sliceEnd = 0;
  private grantedAt = 0;
  private spareTokens = 0;
  /** It has had to queue in the store, so other processes want the lock too. */
  private contended = false;
  /** The last time its only task released, it asked again at once. */
  private comesBack = false;
  /** The claim that it has just released, while it waits to see whether that happens again. */
  private lingering: { claim: Claim; leftFree: boolean } | undefined;

  /** The lane that this waiter can share, or else a new one. */
  static for(engine: Engine, target: Target, { terms, wish }: Waiter): Lane {
    const sociable = !terms.fair && wish.wait > 0;
    const existing = sociable ? engine.lanes.get(target.key) : undefined;
    if (existing && existing.leaseWanted === wish.lease && existing.label === wish.label) return existing;
    const lane = new Lane(engine, target, sociable && !existing, terms.subject, wish.lease, wish.label);
    if (lane.shared) engine.lanes.set(target.key, lane);
    return lane;
  }

  private constructor(
    private readonly engine: Engine,
    readonly target: Target,
    private shared: boolean,
    subject: Resource,
    lease: number | undefined,
    label: string | undefined,
  ) {
    this.subject = subject;
    this.leaseWanted = lease;
    this.label = label;
  }

  get waiting(): number {
    return this.waiters.size;
  }

  get first(): Waiter | undefined {
    return this.waiters.first;
  }

  takeWaiters(): Waiter[] {
    return this.waiters.take();
  }

  /** Waiting tasks that the store has not been told of yet. */
  get unreported(): number {
    if (this.lease) return this.waiting + 1 - this.lease.claim.tasks;
    return this.bid ? this.waiting - this.bid.claim.tasks : 0;
  }

  /** `waiter.noteBusy` is called once the lock is known to be taken, unless the waiter gets it first. */
  join(waiter: Waiter): Place<Waiter> {
    const place = this.waiters.push(waiter);
    if (this.isBusy) {
      this.lease?.reportSoon(waiter.startedAt);
      waiter.noteBusy();
    } else if (this.bid) (this.unanswered ??= []).push(waiter);
    else {
      this.unanswered = [waiter];
      this.comesBack = this.lingering !== undefined;
      this.ask(waiter);
    }
    return place;
  }

  leave(place: Place<Waiter>): void {
    this.waiters.remove(place);
    if (this.waiters.size > 0 || !this.bid) return;
    this.bid.abandon();
    this.retire();
  }

  /** The store has queued the claim. */
  busy(): void {
    this.contended = true;
    this.outage = undefined;
    this.announceBusy();
  }

  /** A claim that would not queue found the lock taken. */
  refused(): void {
    this.retire();
    this.announceBusy();
  }

  failed(error: unknown): void {
    this.outage = error;
    this.isBusy = false;
    for (const waiter of this.waiters.take()) waiter.noteFailure(error);
  }

  granted(claim: Claim, grant: Grant, time: number): void {
    this.bid = this.outage = undefined;
    this.grantedAt = time;
    this.spareTokens = grant.spareTokens;
    // A task that came straight back goes on with the slice that it had.
    if (!claim.barge || time >= this.sliceEnd) this.sliceEnd = time + Math.min(this.engine.slice, claim.lease / 50);
    const waiter = this.waiters.first as Waiter;
    waiter.leaveQueues();
    this.lease = new Lease(this.engine, this, claim, grant, time);
    if (claim.tasks !== this.waiting + 1) this.lease.reportSoon(time);
    this.admit(waiter, this.lease, time);
  }

  /** Ends the outermost hold. Resolves once the lock has gone to another task or back to the store. */
  release(hold: TaskHold, time: number, remember: number | undefined): Promise<void> {
    const { lease } = hold;
    // A listener of the "released" event may have found it lost.
    if (lease !== this.lease) return DONE;
    const next = this.waiters.first;
    this.hold = undefined;
    if (next && this.mayPass(lease, time)) {
      lease.claim.token++;
      lease.claim.passes++;
      lease.reportSoon(time);
      next.leaveQueues();
      this.admit(next, lease, time);
      return DONE;
    }
    const lingers = !next && this.shared && this.contended;
    const leftFree = lingers && this.comesBack && time < this.sliceEnd;
    const how: Withdrawal | undefined = leftFree ? { leaveFree: true } : remember ? { remember } : undefined;
    const released = lease.release(how, time, hold);
    if (lingers) this.linger(lease.claim, leftFree, released);
    else this.carryOn();
    return released;
  }

  lost(lease: Lease, error: CoordinatorError): void {
    if (lease !== this.lease) return;
    const { hold } = this;
    this.hold = undefined;
    this.carryOn();
    hold?.noteLoss(error);
  }

  /** Nobody came back. If the lock was left free, the store must now hand it on. */
  stopLingering(): void {
    if (!this.lingering) return;
    if (this.lingering.leftFree) this.lingering.claim.giveBack();
    this.retire();
  }

  private ask(waiter: Waiter): void {
    const claim = new Claim(this.engine, this.target, waiter, this.lingering?.leftFree ?? false);
    this.lingering = undefined;
    this.bid = new Bid(this.engine, this, claim);
    void this.bid.attempt();
  }

  private carryOn(): void {
    this.lease = undefined;
    this.isBusy = false;
    const next = this.waiters.first;
    if (next) this.ask(next);
    else this.retire();
  }

  /**
   * Handing off on every release makes processes with one task each take turns, at the price of a switch each time. So
   * one that keeps coming straight back leaves the lock free, and takes it again, until its slice is over.
   */
  private linger(claim: Claim, leftFree: boolean, released: Promise<void>): void {
    const lingering = { claim, leftFree };
    this.lingering = lingering;
    this.lease = undefined;
    this.isBusy = false;
    const look = (): void => void setImmediate(() => this.lingering === lingering && this.stopLingering());
    released.then(look, look);
  }

  private mayPass(lease: Lease, time: number): boolean {
    if (time >= this.sliceEnd || lease.personal || time >= lease.deadline) return false;
    const { tokensPerMs } = this.engine.backend;
    const needed = lease.claim.passes + 1 - this.spareTokens;
    const short = needed - (time - this.grantedAt) * tokensPerMs;
    if (short <= 0) return true;
    if (short > SPIN || tokensPerMs === 0) return false;
    while ((now() - this.grantedAt) * tokensPerMs < needed);
    return true;
  }

  private admit(waiter: Waiter, lease: Lease, time: number): void {
    this.hold = new TaskHold(this.engine, waiter, this, lease, undefined, time);
    this.isBusy = true;
    waiter.admit(this.hold, time);
    this.announceBusy();
  }

  private announceBusy(): void {
    const { unanswered } = this;
    this.isBusy = this.bid !== undefined || this.lease !== undefined;
    this.unanswered = undefined;
    if (unanswered) for (const waiter of unanswered) waiter.noteBusy();
  }

  private retire(): void {
    this.bid = this.lingering = undefined;
    if (this.shared) this.engine.lanes.delete(this.target.key);
    this.shared = false;
  }
}
