import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const catalog = coordinator.getReadWriteLock("catalog");
const [read, write] = [catalog.readLock(), catalog.writeLock()];

const readers = await Promise.all([read.acquire(), read.acquire()]);
console.log(await write.tryLock()); // → false
await Promise.all(readers.map((hold) => hold.release()));

// A downgrade: no other writer can get in between the write and the read.
await write.lock();
await read.lock();
await write.unlock();
console.log(await write.isLocked(), await read.isLocked()); // → false true

await write.lock().catch((error) => console.log(error.code)); // → DEADLOCK
await read.unlock();

await coordinator.close();
