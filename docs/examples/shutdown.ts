import { once } from "node:events";
import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
coordinator.on("lost", ({ name, error }) => console.error(name, error));
coordinator.on("warning", (warning) => console.warn(warning));
await coordinator.ready();

process.once("SIGTERM", () => void coordinator.close({ timeout: 10_000 }));

const lock = coordinator.getFairLock("payout");
const holder = lock.withLock(async () => {
  process.kill(process.pid, "SIGTERM"); // A deploy begins.
  await once(process, "SIGTERM");
  return "finished";
});
const waiter = lock.withLock(() => "entered").catch((error) => error.code);

console.log(await holder, await waiter); // → finished CLOSED
