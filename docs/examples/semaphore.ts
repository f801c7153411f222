import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const encoders = coordinator.getSemaphore("encoders", { permits: 4 });

const film = await encoders.acquire(3);
console.log(await encoders.availablePermits()); // → 1
console.log(await encoders.tryAcquire(2)); // → null

const trailer = encoders.withPermit(() => "encoded", { permits: 2 });
await film.release();
console.log(await trailer); // → encoded

await coordinator.close();
