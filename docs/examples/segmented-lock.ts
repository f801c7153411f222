import { setTimeout as sleep } from "node:timers/promises";
import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const stock = [5, 5, 5, 5];
const shelves = coordinator.getSegmentedLock("stock:42", { segments: stock.length });

async function takeOne(segment: number) {
  const left = stock[segment] ?? 0;
  if (left === 0) return false;
  await sleep(5);
  stock[segment] = left - 1;
  return true;
}

async function buy() {
  let among = [...stock.keys()];
  while (among.length > 0) {
    await using hold = await shelves.acquire({ among });
    if (await takeOne(hold.segment)) return true;
    among = among.filter((segment) => segment !== hold.segment);
  }
  return false;
}

const orders = await Promise.all(Array.from({ length: 24 }, buy));
console.log(orders.filter(Boolean).length, stock); // → 20 [ 0, 0, 0, 0 ]

await coordinator.close();
