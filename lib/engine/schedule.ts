import { performance } from "node:perf_hooks";

/** The monotonic clock that every deadline runs on. */
export const now = (): number => performance.now();

export interface Timed {
  dueAt: number;
  /** Its index in the heap, or -1. */
  slot: number;
  onDue(time: number): void;
}

/** Work that falls due together is done over several turns, to keep each pause short. */
const PER_TURN = 2048;
const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** Every deadline of a coordinator on one timer: a binary heap whose items know their place in it. */
export class Schedule {
  private readonly heap: Timed[] = [];
  private timer: NodeJS.Timeout | undefined;
  private armedFor = Infinity;

  set(item: Timed, dueAt: number): void {
    item.dueAt = dueAt;
    if (item.slot < 0) {
      item.slot = this.heap.push(item) - 1;
      if (item.slot === 0) this.timer?.ref();
    }
    this.sift(item);
    if (dueAt < this.armedFor) this.arm(dueAt);
  }

  cancel(item: Timed): void {
    if (item.slot < 0) return;
    const last = this.heap.pop() as Timed;
    if (last !== item) {
      last.slot = item.slot;
      this.sift(last);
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
    for (let done = 0; done < PER_TURN; done++) {
      const item = this.heap[0];
      if (!item || item.dueAt > time) break;
      this.cancel(item);
      item.onDue(time);
    }
    if (this.armedFor === -Infinity) return;
    this.armedFor = Infinity;
    if (this.heap[0]) this.arm(this.heap[0].dueAt);
  };

  private sift(item: Timed): void {
    const { heap } = this;
    let { slot } = item;
    const moveHere = (other: Timed): void => {
      const vacated = other.slot;
      heap[slot] = other;
      other.slot = slot;
      slot = vacated;
    };
    while (slot > 0 && (heap[(slot - 1) >> 1] as Timed).dueAt > item.dueAt) moveHere(heap[(slot - 1) >> 1] as Timed);
    for (let left = 2 * slot + 1; left < heap.length; left = 2 * slot + 1) {
      let child = heap[left] as Timed;
      if (left + 1 < heap.length && (heap[left + 1] as Timed).dueAt < child.dueAt) child = heap[left + 1] as Timed;
      if (child.dueAt >= item.dueAt) break;
      moveHere(child);
    }
    heap[slot] = item;
    item.slot = slot;
  }
}
