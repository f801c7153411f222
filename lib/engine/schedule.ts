import { performance } from "node:perf_hooks";

/** The monotonic clock that every deadline runs on. */
export const now = (): number => performance.now();

export interface Timed {
  dueAt: number;
  /** Its index in the heap, or -1. */
  slot: number;
  /** How much of a turn it takes up. The default is 1. */
  readonly weight?: number;
  onDue(time: number): void;
}

/** Work that falls due together is done over several turns, to keep each pause short. */
const PER_TURN = 384;
const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** Every deadline of a coordinator on one timer: a binary heap whose items know their place in it. */
export class Schedule {
  private readonly heap: Timed[] = [];
  /** When each is due, side by side, so that a comparison reads no item. */
  private readonly times: number[] = [];
  private timer: NodeJS.Timeout | undefined;
  private armedFor = Infinity;

  set(item: Timed, dueAt: number): void {
    item.dueAt = dueAt;
    if (item.slot < 0) {
      item.slot = this.heap.push(item) - 1;
      this.times.push(dueAt);
      if (item.slot === 0) this.timer?.ref();
    }
    this.sift(item, dueAt);
    if (dueAt < this.armedFor) this.arm(dueAt);
  }

  cancel(item: Timed): void {
    if (item.slot < 0) return;
    const last = this.heap.pop() as Timed;
    const dueAt = this.times.pop() as number;
    if (last !== item) {
      last.slot = item.slot;
      this.sift(last, dueAt);
    }
    item.slot = -1;
    // Left running, which is cheaper than setting it again, but it must not keep the process alive.
    if (this.heap.length === 0) this.timer?.unref();
  }

  stop(): void {
    clearTimeout(this.timer);
    this.armedFor = -Infinity;
  }

  private arm(dueAt: number): void {
    clearTimeout(this.timer);
    this.armedFor = dueAt;
    this.timer = setTimeout(this.fire, Math.min(Math.ceil(Math.max(dueAt - now(), 0)), LONGEST_TIMEOUT));
  }

  private readonly fire = (): void => {
    const time = now();
    for (let done = 0; done < PER_TURN; ) {
      const item = this.heap[0];
      if (!item || item.dueAt > time) break;
      this.cancel(item);
      done += item.weight ?? 1;
      item.onDue(time);
    }
    if (this.armedFor === -Infinity) return;
    this.armedFor = Infinity;
    if (this.heap[0]) this.arm(this.heap[0].dueAt);
  };

  /** Finds the place of an item that is due at `dueAt`, starting from its slot. */
  private sift(item: Timed, dueAt: number): void {
    const { heap, times } = this;
    let { slot } = item;
    for (let parent = (slot - 1) >> 1; slot > 0 && (times[parent] as number) > dueAt; parent = (slot - 1) >> 1) {
      slot = this.move(parent, slot);
    }
    for (let child = 2 * slot + 1; child < heap.length; child = 2 * slot + 1) {
      if (child + 1 < heap.length && (times[child + 1] as number) < (times[child] as number)) child++;
      if ((times[child] as number) >= dueAt) break;
      slot = this.move(child, slot);
    }
    heap[slot] = item;
    times[slot] = dueAt;
    item.slot = slot;
  }

  private move(from: number, to: number): number {
    const item = this.heap[from] as Timed;
    this.heap[to] = item;
    this.times[to] = this.times[from] as number;
    item.slot = to;
    return from;
  }
}
