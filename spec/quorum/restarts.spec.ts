import { expect } from "chai";
import { aborted, expectCode, expectRising, failsWith, queued, times } from "../support/expect.js";
import type { RedisServer } from "../support/redis-server.js";
import { BRIEF, WATCHDOG } from "../support/timing.js";
import type { World } from "../support/world.js";
import { timed } from "../support/until.js";
import { describeOnOwnServers, keptOn } from "./support.js";

/** A holder that is on A and B alone, and hears nothing more. */
async function cutOffHolder(world: World, servers: RedisServer[], take: (coordinator) => Promise<{ token: number }>) {
  const { coordinator, proxies } = await world.openProxied({ commandTimeout: BRIEF });
  proxies[2].refuse();
  const hold = await take(coordinator);
  for (const proxy of proxies) proxy.refuse();
  await servers[1].restart();
  return hold;
}

describeOnOwnServers("A quorum whose servers lose their data", (spec) => {
  const primitives = {
    lock: (from) => from.getLock("x"),
    semaphore: (from) => from.getSemaphore("x", { permits: 1 }),
  };
  for (const [title, get] of Object.entries(primitives)) {
    spec(
      `does not let B, restarted, and C, never taken, give a ${title} that is held on A to a second holder`,
      async (world, servers) => {
        const hold = await cutOffHolder(world, servers, (from) => get(from).acquire());
        await keptOn(servers, `${world.namespace}:${title}:x`, [1, 0, 0]);
        expect(await get(world.b).tryAcquire()).to.equal(null);
        expect(await get(world.b).tryAcquire({ wait: 1200 })).to.equal(null);
        await world.b.getLock("another").withLock(() => {}, { wait: 0 });

        await get(world.b).forceUnlock();
        expect((await get(world.b).acquire({ wait: 10_000 })).token).to.be.above(hold.token);
      },
    );
  }

  spec("gives a forgotten holder's permit to nobody, and the other permit to one", async (world, servers) => {
    world.keepsData();
    const pool = (from) => from.getSemaphore("x", { permits: 2 });
    await cutOffHolder(world, servers, (from) => pool(from).acquire());
    await pool(world.b).acquire({ wait: 10_000 });
    expect(await pool(world.b).tryAcquire({ wait: 300 })).to.equal(null);
  });

  for (const caller of ["saw the restart", "has only the servers' ages to go by"]) {
    spec(
      `grants nothing on a restarted server's word while A is out, to a caller that ${caller}`,
      async (world, servers) => {
        const witness = world.open({ commandTimeout: BRIEF });
        await witness.ready();
        await keptOn(servers, `${world.namespace}:quorum`, [1, 1, 1]);
        const isWitness = caller === "saw the restart";
        if (!isWitness) {
          await witness.close();
          for (const server of servers) await server.call("HINCRBY", `${world.namespace}:quorum`, "born", -60_000);
        }
        await cutOffHolder(world, servers, (from) => from.getLock("x").acquire());
        await servers[0].kill();
        const lock = (isWitness ? witness : world.open({ commandTimeout: BRIEF })).getLock("x");
        expect((await failsWith("UNAVAILABLE", lock.tryLock())).message).to.match(/lost its data/);
        // It is believed again once it is older than the caller's watchdog timeout.
        expect(await world.open({ watchdogTimeout: WATCHDOG }).getLock("x").tryLock()).to.equal(true);
      },
    );
  }

  spec("keeps a hold through a restart of each server in turn", async ({ a, b, namespace }, servers) => {
    const hold = await a.getLock("x").acquire();
    for (const server of servers) {
      await keptOn(servers, `${namespace}:lock:x`, [1, 1, 1]);
      await server.restart();
    }
    expect(await b.getLock("x").tryLock()).to.equal(false);
    await hold.release();
  });

  spec("raises tokens across a loss of all data, right after a hot lock ran flat out", async ({ open }, servers) => {
    const tokens: number[] = [];
    const record = (from) => from.getLock("x").withLock(({ token }) => void tokens.push(token));
    const hot = open();
    await Promise.all(
      times(8, async () => {
        for (let round = 0; round < 1000; round++) await record(hot);
      }),
    );
    await Promise.all(servers.map((server) => server.restart()));
    await record(open());
    expectRising(tokens);
  });

  spec(
    "grants nothing for a second after it finds the servers flushed, and then a higher token",
    async ({ a }, servers) => {
      const take = () => a.getLock("x").withLock(({ token }) => tokens.push(token));
      const tokens: number[] = [];
      await take();
      await Promise.all(servers.map((server) => server.call("FLUSHALL")));
      expect(await timed(take)).to.be.at.least(1000);
      expectRising(tokens);
    },
  );

  spec(
    "tells the holders of 1,000 names before their waiters enter, after every server restarts",
    async ({ a, b }, servers) => {
      const holds = await Promise.all(times(1000, (name) => a.getLock(`n${name}`).acquire()));
      const waiters = holds.map(({ signal, token }, name) =>
        b.getLock(`n${name}`).withLock((next) => signal.aborted && next.token > token),
      );
      await queued(a.getLock("n999"));
      await Promise.all(servers.map((server) => server.kill()));
      await Promise.all(servers.map((server) => server.restart()));
      expect(await Promise.all(waiters)).to.eql(times(1000, () => true));
    },
  );

  spec(
    "tells a holder whose key was deleted on a majority, and does not take the lock again",
    async ({ open, namespace }, servers) => {
      const key = `${namespace}:lock:x`;
      const hold = await open({ watchdogTimeout: WATCHDOG }).getLock("x").acquire();
      await keptOn(servers, key, [1, 1, 1]);
      await Promise.all(servers.slice(1).map((server) => server.call("DEL", key)));
      expect(expectCode(await aborted(hold.signal), "LOCK_LOST").message).to.include("no longer in the store");
      expect(await Promise.all(servers.slice(1).map((server) => server.call("EXISTS", key)))).to.eql([0, 0]);
    },
  );
});
