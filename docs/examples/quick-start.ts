import { setTimeout as sleep } from "node:timers/promises";
import { Coordinator } from "lock-coordinator";

// Or "redis://localhost:6379", to share the lock between processes.
const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const lock = coordinator.getLock("stock:42");
let stock = 10;

async function buy() {
  if (stock === 0) return false;
  await sleep(5); // Without the lock, all 30 buyers get past the check above.
  stock -= 1;
  return true;
}

const orders = await Promise.all(Array.from({ length: 30 }, () => lock.withLock(buy)));
console.log(`${orders.filter(Boolean).length} sold, ${stock} left`); // → 10 sold, 0 left
await coordinator.close();
