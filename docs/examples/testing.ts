import { equal, rejects } from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Coordinator } from "lock-coordinator";

// The code under test takes its coordinator as an argument.
function refund(coordinator: Coordinator, bank: (signal: AbortSignal) => Promise<unknown>) {
  return coordinator.getLock("refund:7").withLock(({ signal }) => bank(signal), { wait: 0 });
}

const target = process.env.COORDINATOR_URL ?? "memory://refunds";

await test("refuses while another process holds the lock", async () => {
  await using ours = new Coordinator(target);
  await using theirs = new Coordinator(target);
  await using _held = await theirs.getLock("refund:7").acquire();

  const refunding = refund(ours, async () => {});
  await rejects(refunding, { code: "ACQUIRE_TIMEOUT" });
});

await test("tells the bank call when the lock is lost", async () => {
  await using coordinator = new Coordinator(target);

  const refunding = refund(coordinator, (signal) =>
    Promise.all([once(signal, "abort"), coordinator.getLock("refund:7").forceUnlock()]),
  );
  await rejects(refunding, { code: "LOCK_LOST" });
  equal(await coordinator.getLock("refund:7").isLocked(), false);
});
