// Whose turn it is. Every process works this out from the same listing, and so they all agree.
import type { Contender, Listing } from "./layout.js";

/** How many contenders at the head of the queue hold the resource. */
export function countHolders({ queue, value }: Listing): number {
  const head = queue[0];
  let used = 0;
  const blocked = queue.findIndex((contender) => {
    if (contender.mode === "exclusive") return contender !== head;
    if (contender.mode === "shared") return head!.mode === "exclusive" && contender.sequence !== head!.sequence;
    used += contender.permits;
    return used > (value?.amount ?? contender.limit ?? 0);
  });
  return blocked < 0 ? queue.length : blocked;
}

/** The node that a lock's waiter watches: the one before it, or for a reader the nearest writer. */
export function blockerOf(queue: Contender[], place: number): Contender {
  const ahead = queue.slice(0, place);
  return queue[place]!.mode === "shared" ? ahead.findLast(({ mode }) => mode === "exclusive")! : ahead.at(-1)!;
}
