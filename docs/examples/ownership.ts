import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const lock = coordinator.getLock("order:7");

async function lockOrder() {
  return await lock.acquire();
}

// Ownership does not come back out of an async helper. The Hold does.
const hold = await lockOrder();
console.log(lock.isHeldByCurrentTask()); // → false
console.log(hold.run(() => lock.isHeldByCurrentTask())); // → true
await hold.release();

await lock.withLock(async () => {
  // A timer's callback is a new task, and so is a detached function.
  const inTimer = await new Promise((resolve) => setTimeout(() => resolve(lock.isHeldByCurrentTask())));
  console.log(inTimer); // → false
  console.log(await coordinator.detached(() => lock.tryLock())); // → false
});

await coordinator.close();
