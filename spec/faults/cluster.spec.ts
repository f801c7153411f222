import { expect } from "chai";
import type { Coordinator } from "lock-coordinator";
import { queued, times, watch } from "../support/expect.js";
import { type ClusterGroup, startCluster } from "../support/redis-groups.js";
import type { RedisServer } from "../support/redis-server.js";
import { clusterAddress } from "../support/redis-stores.js";
import { until } from "../support/until.js";
import { expectNothingDenied, leastUser } from "./acl.js";
import { isBefore7, nothingLeft, Stage } from "./scenarios.js";
import { expectExclusionThrough, holdAndQueue, useEverything } from "./workout.js";

/** Enough for every primary to have some. */
const NAMES = times(6, (index) => `name ${index}`);

const keysOn = (server: RedisServer, pattern: string) => server.call<string[]>("KEYS", pattern);

function migrate(key: string, [from, to]: RedisServer[]): Promise<string> {
  return from!.call("MIGRATE", to!.host, to!.port, key, 0, 5000);
}

/** Moves a slot from the first primary to the second as `redis-cli --cluster reshard` would, but a key at a time. */
async function moveSlot(slot: number, route: RedisServer[], onceBegun?: () => Promise<unknown>): Promise<void> {
  const [from, to, ...others] = route as [RedisServer, RedisServer, ...RedisServer[]];
  const [fromId, toId] = await Promise.all([from.call("CLUSTER", "MYID"), to.call("CLUSTER", "MYID")]);
  await to.call("CLUSTER", "SETSLOT", slot, "IMPORTING", fromId);
  await from.call("CLUSTER", "SETSLOT", slot, "MIGRATING", toId);
  try {
    await onceBegun?.();
  } finally {
    for (const key of await from.call<string[]>("CLUSTER", "GETKEYSINSLOT", slot, 1000)) await migrate(key, route);
    for (const server of [to, from, ...others]) await server.call("CLUSTER", "SETSLOT", slot, "NODE", toId);
  }
  // Moves in quick succession can leave two primaries with rival claims, unless all have heard of the last one.
  const epochOn = async (server: RedisServer) => /current_epoch:(\d+)/.exec(await server.call("CLUSTER", "INFO"))![1];
  await until(async () => new Set(await Promise.all(route.map(epochOn))).size === 1);
}

// One cluster for all, since it takes seconds to form. The spec that kills a server comes last.
describe("Redis Cluster", () => {
  let group: ClusterGroup;
  before(async () => (group = await startCluster({ nodeTimeout: 30_000 })));
  after(() => group.stop());

  type Cast = { a: Coordinator; b: Coordinator; primaries: RedisServer[]; stage: Stage };

  function spec(title: string, body: (cast: Cast) => Promise<unknown>): void {
    it(title, async () => {
      await Stage.run(async (stage) => {
        const [a, b] = await Promise.all(times(2, () => stage.open(clusterAddress(group), { commandTimeout: 15_000 })));
        await body({ a: a!, b: b!, primaries: await group.primaries(), stage });
      });
      await nothingLeft(...group.servers);
    });
  }

  /** The slot of the one key that matches, and the primaries with that key's first. */
  async function locate(pattern: string): Promise<[number, RedisServer[]]> {
    const primaries = await group.primaries();
    for (const server of primaries) {
      const [key] = await keysOn(server, pattern);
      if (!key) continue;
      return [await server.call("CLUSTER", "KEYSLOT", key), [server, ...primaries.filter((other) => other !== server)]];
    }
    throw new Error(`No key matches ${pattern}.`);
  }

  spec("spreads the segments of one lock over every primary", async ({ a, primaries }) => {
    const lock = a.getSegmentedLock("stock", { segments: 48 });
    await Promise.all(times(48, () => lock.acquire()));
    for (const primary of primaries) expect((await keysOn(primary, "*:segment:stock:*")).length).to.be.within(8, 24);
  });

  spec("puts each name under the hash tag of format version 1", async ({ a, primaries }) => {
    await a.getMultiLock("x", "order:{42}", "a{}b").acquire();
    const keys = await Promise.all(primaries.map((primary) => keysOn(primary, "*:lock:*")));
    expect(keys.flat()).to.have.members([
      "coordinator:{342}:lock:x",
      "coordinator:{29}:lock:a{}b",
      "coordinator:{123}:lock:order:{42}",
    ]);
  });

  spec("tells no other shard of a wake-up, except on Redis 6", async ({ a, b, primaries }) => {
    const hold = await a.getLock("x").acquire();
    const next = b.getLock("x").acquire();
    await queued(a.getLock("x"));
    const [, [home, ...others]] = await locate("*:lock:x");
    await Promise.all(primaries.map((primary) => primary.call("CONFIG", "RESETSTAT")));
    await hold.release();
    await next;
    const heard = async (server: RedisServer) => /publish\w*_received:[1-9]/.test(await server.call("CLUSTER", "INFO"));
    if (await isBefore7(home!)) await until(() => heard(others[0]!));
    else {
      expect([await home!.callsOf("spublish"), await home!.callsOf("publish")]).to.eql([1, 0]);
      expect(await Promise.all(others.map(heard))).to.eql([false, false]);
    }
  });

  spec("works for the user that docs/redis.md describes", async ({ primaries, stage }) => {
    const extras = ["Cluster", ...((await isBefore7(primaries[0]!)) ? [] : ["Cluster on Redis 7 or later"])];
    const [redisOptions] = await Promise.all(group.servers.map((server) => leastUser(server, ...extras)));
    const address = { cluster: primaries.map(({ host, port }) => ({ host, port })), options: { redisOptions } };
    await useEverything(await stage.open(address), await stage.open(address), { redisson: false });
    for (const server of group.servers) await expectNothingDenied(server);
    expect(stage.warnings).to.eql([]);
  });

  spec("keeps holds and waiters when their slots move to another primary", async ({ a, b, primaries }) => {
    const expectSurvival = await holdAndQueue(a, b);
    const slots = new Map<number, RedisServer[]>();
    for (const [index, from] of primaries.entries()) {
      const keys = await Promise.all(["*:queue:*", "shared *"].map((pattern) => keysOn(from, pattern)));
      const route = [...primaries.slice(index), ...primaries.slice(0, index)];
      for (const key of keys.flat()) slots.set(await from.call<number>("CLUSTER", "KEYSLOT", key), route);
    }
    expect(slots.size).to.be.above(3);
    for (const [slot, route] of slots) await moveSlot(slot, route);
    await expectSurvival();
  });

  spec("grants nothing from a slot that is half moved, and listens at its new home", async ({ a, b }) => {
    const hold = await a.getLock("half").acquire();
    const [slot, route] = await locate("*:lock:half");
    const [key] = await keysOn(route[0]!, "*:lock:half");
    let attempt!: { promise: Promise<boolean>; settled: boolean };
    await moveSlot(slot, route, async () => {
      await migrate(key!, route);
      await route[0]!.call("CONFIG", "RESETSTAT");
      attempt = watch(b.getLock("half").tryLock());
      await until(async () => /errorstat_(ASK|TRYAGAIN)/.test(await route[0]!.call("INFO", "errorstats")));
      expect(attempt.settled).to.equal(false);
    });
    expect(await attempt.promise).to.equal(false);
    const tag = /\{\d+\}/.exec(key!)![0];
    const list = (await isBefore7(route[1]!)) ? "CHANNELS" : "SHARDCHANNELS";
    await until(async () => expect(await route[1]!.call("PUBSUB", list, `*${tag}*`)).to.have.length(2));
    await hold.release();
  });

  spec("admits one at a time through a move and a planned failover", async ({ a, b }) => {
    async function upheaval() {
      const [slot, route] = await until(() => locate(`*:lock:${NAMES[0]}`));
      await moveSlot(slot, route);
      await group.failover(route[1]!);
    }
    await expectExclusionThrough(upheaval, [a, b], NAMES);
  });

  spec("keeps holds and waiters when a primary crashes and is replaced", async ({ a, b }) => {
    const expectSurvival = await holdAndQueue(a, b, NAMES);
    const [, [doomed]] = await locate(`*:lock:${NAMES[0]}`);
    // Only grants wait for a replica, so the latch's count might not be there yet.
    const { master_repl_offset: written } = await doomed!.info("replication");
    await until(
      async () => Number(/offset=(\d+)/.exec((await doomed!.info("replication")).slave0!)![1]) >= Number(written),
    );
    await doomed!.kill();
    // An election so soon after the last spec's would have to wait for a multiple of the node timeout.
    await group.failover(doomed!, "TAKEOVER");
    await expectSurvival();
  });
});
