// The tasks of one process pass a lock among themselves with no request, and each needs a token below that of the next
// node in the queue. So a node's creation is followed by a few empty writes: their zxids can be no node's czxid.
import type { Claim } from "../../backend.js";
import { type Link, NOTHING } from "./link.js";

const MOST_SPARE_TOKENS = 32;

/** Holds that are too long to pass on cost one empty write. While passing works, the number doubles. */
export function spareTokensWanted({ tasks }: Claim, lastPasses: number): number {
  return tasks > 1 ? Math.min(2 * lastPasses + 1, MOST_SPARE_TOKENS) : 0;
}

/** Sends what has been written so far, and the empty writes right behind it. Resolves to their zxids. */
export function takeZxids(link: Link, count: number): Promise<number[]> {
  link.sendBatch();
  return Promise.all(Array.from({ length: count }, async () => (await link.write(NOTHING, { alone: true })).zxid));
}

/** How many follow the token without a gap. A gap is another client's write. */
export function countSpareTokens(token: number, zxids: number[]): number {
  return zxids.filter((zxid, index) => zxid === token + index + 1).length;
}
