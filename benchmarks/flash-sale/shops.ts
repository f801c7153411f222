// The plumbing of the sale: its processes, and clearing up after them.
import { fork } from "node:child_process";
import { once } from "node:events";
import { Redis } from "ioredis";
import type { Receipt, Sale } from "./sale.js";
import type { Connection } from "./shop.js";

export function startShop() {
  const child = fork(new URL("shop.ts", import.meta.url));
  const exited = once(child, "exit").then(() => [{ error: "A process of the sale ended early." }]);
  return {
    async ask(message: Connection | Sale): Promise<Receipt> {
      child.send(message, () => {});
      const [{ receipt, error }] = await Promise.race([once(child, "message"), exited]);
      if (error) throw new Error(error);
      return receipt;
    },
    async close() {
      if (child.connected) child.disconnect();
      await exited;
    },
  };
}

/** Released locks leave only the coordinator's token counter, and records that would soon expire. */
export async function removeKeys(url: string, prefix: string) {
  const redis = new Redis(url, { retryStrategy: null, commandTimeout: 3000 }).on("error", () => {});
  try {
    for await (const keys of redis.scanStream({ match: `${prefix}:*`, count: 10_000 })) {
      if (keys.length > 0) await redis.del(keys);
    }
  } catch (error) {
    console.error(`Could not remove ${prefix}:* from ${new URL(url).host}: ${(error as Error).message}`);
  } finally {
    redis.disconnect();
  }
}
