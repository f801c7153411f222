import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { expectRising, failsWith, gate, queued, Room, times, watch } from "../support/expect.js";
import { WATCHDOG } from "../support/timing.js";
import { until } from "../support/until.js";
import type { World } from "../support/world.js";
import { describeOnOwnServers, keptOn, openOnAll } from "./support.js";

/** Three coordinators, of which each gets its request to a different server first. */
async function splitThreeWays<Result>(world: World, ask: (coordinator) => Promise<Result>): Promise<Result[]> {
  const rivals = await Promise.all(times(3, () => openOnAll(world)));
  const firstAnswers = rivals.map(({ proxies }, own) => {
    for (const [seat, proxy] of proxies.entries()) if (seat !== own) proxy.commanders[0].requests.hold();
    return proxies[own].commanders[0].replies.next(/yes/);
  });
  const results = Promise.all(rivals.map(({ coordinator }) => ask(coordinator)));
  await Promise.all(firstAnswers);
  for (const { proxies } of rivals) for (const proxy of proxies) proxy.heal();
  return results;
}

describeOnOwnServers("A quorum's votes", (spec) => {
  spec("lets three waiters that got one vote each in, one at a time", async (world) => {
    const room = new Room();
    await splitThreeWays(world, (from) => from.getLock("x").withLock(() => room.visit(), { wait: 10_000 }));
    expect(room).to.include({ peak: 1, visits: 3 });
  });

  spec("runs a job in exactly one of three callers that got one vote each", async (world) => {
    world.keepsData();
    const results = await splitThreeWays(world, (from) => from.runOnce("x", () => {}, { remember: 60_000 }));
    expect(results.filter(({ ran }) => ran)).to.have.length(1);
  });

  spec(
    "does not give two permits to three callers that each reach another pair of servers",
    async ({ openProxied }) => {
      const holds = [];
      for (const unreachable of [0, 1, 2]) {
        const { coordinator, proxies } = await openProxied();
        proxies[unreachable].refuse();
        holds.push(
          await coordinator.getSemaphore("x", { permits: 2 }).tryAcquire({ wait: unreachable < 2 ? 10_000 : 500 }),
        );
      }
      expect(holds.map(Boolean)).to.eql([true, true, false]);
    },
  );

  spec(
    "never deadlocks requests that each want most of the permits, and give them back in parts",
    async ({ a, b, c }) => {
      const room = new Room();
      const visits = times(6, async (task) => {
        const semaphore = [a, b, c][task % 3].getSemaphore("x", { permits: 5 });
        for (let round = 0; round < 10; round++) {
          await semaphore.acquire({ permits: 3, wait: 20_000 });
          await room.visit(undefined, 3);
          await semaphore.release(2);
          await room.visit();
          await semaphore.release();
        }
      });
      await Promise.all(visits);
      expect(room.peak).to.be.within(3, 5);
    },
  );

  spec("takes a huge limit, and refuses a request too heavy to vote on", async ({ a }) => {
    const semaphore = a.getSemaphore("x", { permits: 2 ** 30 });
    expect(await semaphore.withPermit(() => semaphore.availablePermits(), { permits: 10_000 })).to.equal(
      2 ** 30 - 10_000,
    );
    expect((await failsWith("INVALID_ARGUMENT", semaphore.acquire(10_001))).message).to.include("10000");
  });

  spec(
    "writes the highest token back, so that a majority without its source goes on from it",
    async ({ a, open, namespace }, servers) => {
      const far = 2 ** 52;
      await a.ready();
      await servers[2].kill();
      await servers[0].call("HSET", `${namespace}:quorum`, "token", far);
      const first = await a.getLock("x").withLock(({ token }) => token);
      expect(first).to.be.above(far);
      await servers[0].kill();
      await servers[2].restart();
      const second = await open({ watchdogTimeout: WATCHDOG })
        .getLock("x")
        .withLock(({ token }) => token);
      expect(second).to.be.above(first);
    },
  );

  spec(
    "reserves tokens, so that tasks pass the lock with few requests and the next process starts above them",
    async ({ a, b }, servers) => {
      const tokens: number[] = [];
      const record = (from) => from.getLock("x").withLock(({ token }) => void tokens.push(token));
      await Promise.all(
        times(16, async (task) => {
          for (let round = 0; round < 200; round++) await record(task % 2 ? a : b);
        }),
      );
      expectRising(tokens);
      expect(await servers[0].callsOf("evalsha")).to.be.below(tokens.length / 2);
    },
  );

  spec("lets a waiter in at the first release of a process that asks again in the same turn", async ({ a, b }) => {
    const order: string[] = [];
    const hold = await a.getLock("x", { reentrant: false }).acquire();
    const waiter = b.getLock("x").withLock(() => order.push("waiter"));
    await queued(a.getLock("x"));
    await Promise.all([hold.release(), a.getLock("x").withLock(() => order.push("again")), waiter]);
    expect(order).to.eql(["waiter", "again"]);
  });

  spec("has 200 waiters check in together once a second, and wakes them by a message", async ({ a, b }, servers) => {
    const holds = await Promise.all(times(100, (name) => a.getLock(`n${name}`).acquire()));
    const permit = await a.getSemaphore("x", { permits: 1 }).acquire();
    const waiters = [
      ...times(100, (name) => b.getLock(`n${name}`).withLock(() => {})),
      ...times(100, () => b.getSemaphore("x", { permits: 1 }).withPermit(() => nextTurn())),
    ];
    await queued(a.getSemaphore("x", { permits: 1 }), 100);
    const [before, start] = [await servers[0].callsOf("evalsha"), performance.now()];
    await sleep(2000);
    const calls = (await servers[0].callsOf("evalsha")) - before;
    expect(calls).to.be.at.most(2 * Math.ceil((performance.now() - start) / 1000));
    await Promise.all([permit, ...holds].map((hold) => hold.release()));
    // At one a second, a hundred would outlast the spec.
    await Promise.all(waiters);
  });

  spec("does not spin against a holder that is on only two servers", async ({ b, openProxied, namespace }, servers) => {
    const { coordinator, proxies } = await openProxied();
    proxies[2].refuse();
    const hold = await coordinator.getLock("x").acquire();
    const leave = gate();
    const waiter = watch(b.getLock("x").withLock(() => leave.opened));
    await queued(coordinator.getLock("x"));
    await keptOn(servers, `${namespace}:lock:x`, [1, 1, 0]);
    const before = await servers[2].callsOf("evalsha");
    await sleep(500);
    expect((await servers[2].callsOf("evalsha")) - before).to.be.below(10);
    leave.open();
    await hold.release();
    await waiter.promise;
  });

  spec(
    "sends a turn's operations in a few calls, and keeps nothing for 10,000 names",
    async ({ a, namespace }, servers) => {
      for (let round = 0; round < 10; round++) {
        await Promise.all(times(1000, (name) => a.getLock(`${round} ${name}`).withLock(() => {})));
      }
      for (const server of servers) {
        await until(async () => expect(await server.call("KEYS", "*")).to.eql([`${namespace}:quorum`]));
        expect(await server.call("PUBSUB", "CHANNELS")).to.have.length(1);
        expect(await server.callsOf("evalsha")).to.be.below(1000);
      }
    },
  );
});
