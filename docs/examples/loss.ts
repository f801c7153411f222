import { setTimeout as sleep } from "node:timers/promises";
import { Coordinator, CoordinatorError } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const lock = coordinator.getLock("export");

try {
  await lock.withLock(
    async ({ signal }) => {
      // Pass the signal to whatever takes one. This work outlasts its lease.
      await sleep(60_000, undefined, { signal }).catch(() => signal.throwIfAborted());
    },
    { lease: 300 },
  );
} catch (error) {
  if (!(error instanceof CoordinatorError)) throw error;
  console.log(error.code); // → LOCK_LOST
}

await coordinator.close();
