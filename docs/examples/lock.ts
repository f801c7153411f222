import { Coordinator, TimeUnit } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const lock = coordinator.getLock("invoice:7");

// With a callback, which always releases.
const total = await lock.withLock(async () => 42, { wait: 5000 });
console.log(total); // → 42

// With a block. `await using` needs TypeScript or Node.js 24.
{
  await using hold = await lock.acquire({ label: "billing" });
  const { holders } = await lock.inspect();
  console.log(holders[0]?.label, holders[0]?.token === hold.token); // → billing true
}

// As in Redisson: wait 100 s at most, and hold for 10 s at most.
if (await lock.tryLock(100, 10, TimeUnit.SECONDS)) {
  try {
    console.log(lock.isHeldByCurrentTask()); // → true
  } finally {
    await lock.unlock();
  }
}

await coordinator.close();
