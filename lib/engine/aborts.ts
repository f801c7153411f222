import { addAbortListener } from "node:events";
import type { Waiter } from "./waiter.js";

/** One listener for each signal, however many wait on it: adding one to an EventTarget takes linear time, and warns. */
export class Aborts {
  private readonly watched = new Map<AbortSignal, { waiters: Set<Waiter>; listener: Disposable }>();

  watch(signal: AbortSignal, waiter: Waiter): () => void {
    const entry = this.watched.get(signal) ?? {
      waiters: new Set<Waiter>(),
      listener: addAbortListener(signal, () => entry.waiters.forEach((each) => each.fail(signal.reason))),
    };
    this.watched.set(signal, entry);
    entry.waiters.add(waiter);
    return () => {
      entry.waiters.delete(waiter);
      if (entry.waiters.size > 0) return;
      entry.listener[Symbol.dispose]();
      this.watched.delete(signal);
    };
  }
}
