import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");

function audit(order: string) {
  const lock = coordinator.getLock(order);
  return lock.withLock(() => lock.getHoldCount());
}

console.log(await audit("order:7")); // → 1

await coordinator.getLock("order:7").withLock(async () => {
  console.log(await audit("order:7")); // → 2
});

await coordinator.close();
