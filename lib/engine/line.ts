import { type Place, Queue } from "../collections/queue.js";
import type { Bid } from "./bid.js";
import type { Engine } from "./engine.js";
import type { Target } from "./request.js";
import { now, type Timed } from "./schedule.js";

const CHECK_INTERVAL = 1000;

/** On the whole second, so that all the checks of a process go out in one batch. */
export function nextCheck(time: number): number {
  return (Math.floor(time / CHECK_INTERVAL) + 1) * CHECK_INTERVAL;
}

/**
 * This process's queued claims on one resource, in the store's order. Checking them keeps their places, and finds
 * missed grants and ended leases. Both happen at the front, so the oldest claim speaks for the rest.
 */
export class Line implements Timed {
  dueAt = 0;
  slot = -1;
  /** 2,048 checks make one of the schedule's turns, and fill one Redis request. So thousands take few requests. */
  readonly weight = 3 / 16;
  readonly bids = new Queue<Bid>();

  static of(engine: Engine, { key }: Target): Line {
    let line = engine.lines.get(key);
    if (!line) {
      line = engine.specimens.line = new Line(engine, key);
      engine.lines.set(key, line);
      engine.schedule.set(line, nextCheck(now()));
    }
    return line;
  }

  private constructor(
    private readonly engine: Engine,
    private readonly key: string,
  ) {}

  join(bid: Bid): Place<Bid> {
    return this.bids.push(bid);
  }

  leave(place: Place<Bid>): void {
    this.bids.remove(place);
    if (this.bids.size > 0) return;
    this.engine.lines.delete(this.key);
    this.engine.schedule.cancel(this);
  }

  checkWithin(delay: number): void {
    const dueAt = now() + delay;
    if (dueAt < this.dueAt) this.engine.schedule.set(this, dueAt);
  }

  onDue(time: number): void {
    this.engine.schedule.set(this, nextCheck(time));
    void this.check();
  }

  /** After messages may have been lost, an attempt that is already out is not enough. */
  recheck(): void {
    void this.check(true);
  }

  /** Goes on in ever wider waves for as long as the claims are not where they were left. */
  private async check(insist = false): Promise<void> {
    for (let width = 1; this.bids.size > 0; width *= 2) {
      const checks = this.bids.take(width).map((bid) => bid.attempt(insist));
      if (!(await checks.at(-1))) return;
    }
  }
}
