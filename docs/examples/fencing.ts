import { ok } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { Coordinator } from "lock-coordinator";

ok(process.env.REDIS_URL, "Set REDIS_URL to a server for the guarded data.");
const data = new Redis(process.env.REDIS_URL);
const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const lock = coordinator.getLock("account:7");

// The check and the command are one atomic step.
const GUARDED = `
  if tonumber(ARGV[1]) < tonumber(redis.call("HGET", KEYS[1], "token") or 0) then
    return redis.error_reply("STALE token")
  end
  redis.call("HSET", KEYS[1], "token", ARGV[1])
  return redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3))`;
const guarded = (token: number, ...command: (string | number)[]) =>
  data.eval(GUARDED, 1, "example:account:7", token, ...command);

const slow = await lock.acquire({ lease: 300 });
await guarded(slow.token, "HSET", "balance", 100);
await sleep(400); // Frozen past its lease.

await lock.withLock(async ({ token }) => {
  const balance = Number(await guarded(token, "HGET", "balance"));

  // The old holder wakes, and carries on as if nothing had happened.
  await guarded(slow.token, "HSET", "balance", 0).catch((error) => console.log(error.message)); // → STALE token

  await guarded(token, "HSET", "balance", balance + 20);
  console.log(await guarded(token, "HGET", "balance")); // → 120
});

await Promise.all([coordinator.close(), data.quit()]);
