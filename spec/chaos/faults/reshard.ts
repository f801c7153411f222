import { setTimeout as sleep } from "node:timers/promises";
import type { RedisServer } from "../../support/redis-server.js";
import type { Random } from "../random.js";

/** Moves a slot that has waiters to another primary, as `redis-cli --cluster reshard` would, but a key at a time. */
export async function moveSlot(primaries: RedisServer[], random: Random): Promise<void> {
  const queuesOn = async (server: RedisServer) =>
    (await server.call<string[]>("KEYS", "*:queue:*")).map((key) => ({ server, key }));
  const anyKey = async (server: RedisServer) => ({ server, key: await server.call("RANDOMKEY") });
  const queues = (await Promise.all(primaries.map(queuesOn))).flat();
  const candidates = queues.length > 0 ? queues : (await Promise.all(primaries.map(anyKey))).filter(({ key }) => key);
  const { server: source, key } = random.pick(candidates);
  const slot = await source.call<number>("CLUSTER", "KEYSLOT", key);
  const target = random.pick(primaries.filter((server) => server !== source));
  const [sourceId, targetId] = await Promise.all([source.call("CLUSTER", "MYID"), target.call("CLUSTER", "MYID")]);
  await target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", sourceId);
  await source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", targetId);
  await sleep(random.between(0, 300));
  for (;;) {
    const [next] = await source.call<string[]>("CLUSTER", "GETKEYSINSLOT", slot, 1);
    if (next === undefined) break;
    await source.call("MIGRATE", target.host, target.port, next, 0, 5000, "REPLACE");
  }
  for (const server of new Set([target, source, ...primaries])) {
    await server.call("CLUSTER", "SETSLOT", slot, "NODE", targetId);
  }
}
