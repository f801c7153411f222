// Three ways to sell limited stock to buyers who all arrive at once.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Coordinator } from "lock-coordinator";

export const SEGMENTS = 10;
const PAYMENT_TIME = 5;
const PATIENCE = { wait: 30_000 };

export interface Sale {
  way: keyof typeof WAYS;
  /** The name of the lock. */
  name: string;
  /** Stands in for a database: a file for each shelf, which all processes share. */
  folder: string;
  buyers: number;
  ordersEach: number;
}

export interface Receipt {
  sold: number;
  longestWait: number;
}

/** Sells a unit from a shelf, or returns false if it is empty. */
type Sell = (shelf: number) => Promise<boolean>;

const WAYS = {
  "no lock": () => (sell: Sell) => sell(0),

  getLock(coordinator: Coordinator, name: string) {
    const lock = coordinator.getLock(name);
    return (sell: Sell) => lock.withLock(() => sell(0), PATIENCE);
  },

  // A lock for each shelf. A buyer takes whichever is free, and moves on if it is empty.
  getSegmentedLock(coordinator: Coordinator, name: string) {
    const lock = coordinator.getSegmentedLock(name, { segments: SEGMENTS });
    const stocked = new Set(Array(SEGMENTS).keys());
    return async (sell: Sell) => {
      while (stocked.size > 0) {
        await using hold = await lock.acquire({ among: [...stocked], ...PATIENCE });
        if (await sell(hold.segment)) return true;
        stocked.delete(hold.segment);
      }
      return false;
    };
  },
};

// Overwritten in place, so that a buyer with no lock never reads an empty file.
export const setStock = (folder: string, shelf: number, units: number, flag = "r+") =>
  writeFile(join(folder, `${shelf}`), `${units}`.padEnd(8), { flag });

/** The race: between the read and the write, another buyer can read the same stock. */
async function sellOne(folder: string, shelf: number): Promise<boolean> {
  const units = Number(await readFile(join(folder, `${shelf}`), "utf8"));
  if (units === 0) return false;
  await sleep(PAYMENT_TIME);
  await setStock(folder, shelf, units - 1);
  return true;
}

/** Serves this process's buyers. */
export async function serve(coordinator: Coordinator, { way, name, folder, buyers, ordersEach }: Sale) {
  const order = WAYS[way](coordinator, name);
  const receipt: Receipt = { sold: 0, longestWait: 0 };

  async function buyer() {
    for (let placed = 0; placed < ordersEach; placed++) {
      const askedAt = performance.now();
      const sold = await order((shelf) => {
        receipt.longestWait = Math.max(receipt.longestWait, performance.now() - askedAt);
        return sellOne(folder, shelf);
      });
      if (sold) receipt.sold++;
    }
  }

  await Promise.all(Array.from({ length: buyers }, buyer));
  return receipt;
}
