import { setTimeout as sleep } from "node:timers/promises";
import { Coordinator, TimeUnit } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const imported = coordinator.getCountDownLatch("import:7");
const parts = [10, 20, 30];

async function importPart(size: number) {
  await sleep(size);
  await imported.countDown();
}

await imported.trySetCount(parts.length);
const workers = parts.map(importPart);

console.log(await imported.await(30, TimeUnit.SECONDS)); // → true
console.log(await imported.getCount()); // → 0

await Promise.all(workers);
await coordinator.close();
