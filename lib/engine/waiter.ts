import type { Place } from "../collections/queue.js";
import { hasCode } from "../errors.js";
import type { Claim } from "./claim.js";
import type { Engine } from "./engine.js";
import type { AcquisitionEvent } from "./events.js";
import type { TaskHold } from "./hold.js";
import { Lane } from "./lane.js";
import type { Gain } from "./ownership.js";
import { naming, type Target, type Terms, type Wish } from "./request.js";
import { now, type Timed } from "./schedule.js";

/** What a store that has not answered yet is given, so that a short wait does not call a free lock busy. */
const FIRST_ANSWER = 100;

/** A lane, or the turns within one owner. */
export interface WaitingRoom {
  readonly outage?: unknown;
  leave(place: Place<Waiter>): void;
}

interface Seat {
  readonly room: WaitingRoom;
  readonly place: Place<Waiter>;
  readonly next: Seat | undefined;
}

/** One call's wait, to a hold, a time-out (null) or an error. */
export class Waiter implements Timed, Gain {
  dueAt = 0;
  slot = -1;
  gained: TaskHold | undefined;
  readonly promise: Promise<TaskHold | null>;
  readonly startedAt = now();
  /** Its id in events. A re-entry has none. */
  id = 0;
  private resolve!: (hold: TaskHold | null) => void;
  private reject!: (error: unknown) => void;
  private seats: Seat | undefined;
  private stopListening: (() => void) | undefined;
  private settled = false;
  /** How many targets it has asked for, from `offset` on, and how many of those have not answered. */
  private asked = 0;
  private offset = 0;
  private unanswered = 0;
  private asking = false;
  private overdue: boolean;
  private wasConnected = false;

  constructor(
    private readonly engine: Engine,
    readonly terms: Terms,
    readonly wish: Wish,
    readonly under: Claim | undefined,
  ) {
    this.overdue = wish.wait === 0;
    this.promise = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    const dueAt = wish.wait > 0 ? this.startedAt + wish.wait : (wish.until ?? Infinity);
    if (dueAt !== Infinity) engine.schedule.set(this, dueAt);
    if (wish.signal) this.stopListening = engine.aborts.watch(wish.signal, this);
  }

  get event(): AcquisitionEvent {
    const { subject, mode } = this.terms;
    return { id: this.id, name: subject.name, kind: subject.kind, mode, label: this.wish.label };
  }

  /** Every target is known to be taken. */
  private get queued(): boolean {
    return this.unanswered === 0;
  }

  get isWaiting(): boolean {
    return !this.settled;
  }

  askStore(): void {
    const { engine, terms } = this;
    this.id = engine.nextSerial();
    if (terms.targets.length > 1) this.offset = Math.floor(Math.random() * terms.targets.length);
    if (engine.hears("waiting")) engine.emit("waiting", this.event);
    this.askMore();
  }

  sit(room: WaitingRoom, place: Place<Waiter>): void {
    this.seats = { room, place, next: this.seats };
  }

  noteBusy(): void {
    this.unanswered--;
    if (!this.asking) this.askMore();
  }

  noteFailure(error: unknown): void {
    const ridesOut = (this.queued || this.terms.patient) && !this.overdue && hasCode(error, "UNAVAILABLE");
    if (!ridesOut) this.fail(naming(this.terms.subject, error));
  }

  onDue(time: number): void {
    this.overdue = true;
    const connected = this.engine.backend.isConnected(this.terms.targets[0] as Target);
    const outage = this.seats?.room.outage;
    if (outage) this.fail(naming(this.terms.subject, outage));
    else if (this.queued || (connected && this.wasConnected)) this.timeOut();
    else {
      this.wasConnected = connected;
      this.engine.schedule.set(this, time + FIRST_ANSWER);
    }
  }

  leaveQueues(): void {
    let seat = this.seats;
    this.seats = undefined;
    for (; seat; seat = seat.next) seat.room.leave(seat.place);
  }

  admit(hold: TaskHold, time: number): void {
    this.settle();
    this.gained = hold;
    this.resolve(hold);
    if (this.id && this.engine.hears("acquired")) {
      this.engine.emit("acquired", { ...this.event, token: hold.token, waited: time - this.startedAt });
    }
  }

  timeOut(): void {
    if (this.abandon(undefined)) this.resolve(null);
  }

  fail(error: unknown): void {
    if (this.abandon(error)) this.reject(error);
  }

  /**
   * Asks for one target, then two more, then four, until one is free or it waits for them all. With no wait it asks for
   * one at a time: a spare grant would look taken to the next such caller until it had been given back.
   */
  private askMore(): void {
    const { targets } = this.terms;
    this.asking = true;
    while (!this.settled && this.unanswered === 0 && this.asked < targets.length) {
      const until = this.wish.wait === 0 ? this.asked + 1 : Math.min(2 * this.asked + 1, targets.length);
      for (; this.asked < until; this.asked++) {
        const lane = Lane.for(this.engine, targets[(this.offset + this.asked) % targets.length] as Target, this);
        this.unanswered++;
        this.sit(lane, lane.join(this));
      }
    }
    this.asking = false;
    if (this.queued && this.overdue) this.timeOut();
  }

  private abandon(error: unknown): boolean {
    if (this.settled) return false;
    this.settle();
    if (this.id && this.engine.hears("abandoned")) {
      this.engine.emit("abandoned", { ...this.event, waited: now() - this.startedAt, error });
    }
    return true;
  }

  private settle(): void {
    this.settled = true;
    this.engine.schedule.cancel(this);
    this.stopListening?.();
    this.leaveQueues();
  }
}
