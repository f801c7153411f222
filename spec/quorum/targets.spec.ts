import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { expect } from "chai";
import { Cluster, Redis } from "ioredis";
import { Coordinator } from "lock-coordinator";
import Redlock from "redlock";
import { collect, failsWith, failure, queued, Room, times, watch } from "../support/expect.js";
import { LOOPBACK } from "../support/ports.js";
import { TcpProxy } from "../support/proxy.js";
import type { RedisServer } from "../support/redis-server.js";
import { until } from "../support/until.js";
import { describeOnOwnServers, keptOn } from "./support.js";

const urlsOf = (servers: RedisServer[]) => servers.map(({ url }) => url);

describeOnOwnServers("A quorum's target", (spec) => {
  spec("refuses bad members at once", async (_, servers) => {
    const [a, b] = urlsOf(servers);
    const cluster = new Cluster([{ host: LOOPBACK, port: servers[2].port }], { lazyConnect: true });
    const lists = [[], a, undefined, [a, b, 7], [a, b, undefined], [a, b, "memory://"], [a, b, cluster]];
    for (const quorum of lists) await failsWith("INVALID_ARGUMENT", () => new Coordinator({ quorum }));
    await failsWith("INVALID_ARGUMENT", () => new Coordinator({ quorum: urlsOf(servers) }, { replicas: 1 }));
    for (const twin of [a, `${a}/3`, new Redis(a, { lazyConnect: true })]) {
      const error = await failsWith("INVALID_ARGUMENT", () => new Coordinator({ quorum: [a, b, twin] }));
      expect(error.message).to.include(`${servers[0].port} is named twice`);
    }
  });

  spec("refuses one server under two addresses, once it has connected", async ({ open }, servers) => {
    const alias = await TcpProxy.start(servers[0].port);
    const address = { quorum: [servers[0].url, `redis://${LOOPBACK}:${alias.port}/1`, servers[1].url] };
    await servers[1].kill();
    const coordinator = open({}, { address });
    for (const call of [coordinator.getLock("x").tryLock(), coordinator.ready()].map((it) =>
      failsWith("INVALID_ARGUMENT", it),
    )) {
      expect((await call).message).to.include("are the same server");
    }
    await alias.stop();
  });

  spec("honours each client's db and keyPrefix, wake-ups included", async (_, servers) => {
    const options = (seat: number) => ({
      db: seat,
      keyPrefix: `app${seat}:`,
      stringNumbers: true,
      lazyConnect: true,
    });
    const quorum = servers.map(({ url }, seat) => new Redis(url, options(seat)));
    await using a = new Coordinator({ quorum });
    await using b = new Coordinator({ quorum });
    const hold = await a.getLock("x").acquire();
    const waiter = b.getLock("x").withLock(() => "entered");
    await queued(a.getLock("x"));
    for (const client of quorum) expect(await client.exists("coordinator:lock:x")).to.equal("1");
    for (const client of quorum) client.disconnect();
    expect((await collect<{ name: string }>(b.list())).map(({ name }) => name)).to.eql(["x"]);
    await hold.release();
    expect(await waiter).to.equal("entered");
  });

  spec("names the servers that refuse its password, and never the password", async ({ open }, servers) => {
    for (const server of servers)
      await server.call("ACL", "SETUSER", "app", "on", ">right", "+@all", "-info", "~*", "&*");
    const as = (password: string) => ({
      address: { quorum: urlsOf(servers).map((url) => url.replace("//", `//app:${password}@`)) },
    });
    const error = await failsWith("UNAVAILABLE", open({ commandTimeout: 60_000 }, as("hunter2")).ready());
    expect(error.message).to.include("WRONGPASS");
    expect(inspect(error, { depth: 9 })).not.to.include("hunter2");
    expect(
      await open({}, as("right"))
        .getLock("x")
        .withLock(() => "entered"),
    ).to.equal("entered");
  });
});

describeOnOwnServers("A quorum whose servers refuse the script", (spec) => {
  spec("says why, reconnects at a calm pace, and recovers", async ({ open, namespace }, servers) => {
    for (const server of servers) await server.call("SET", `${namespace}:quorum`, "other data");
    const connections = async () => Number((await servers[0].info("stats")).total_connections_received);
    const before = await connections();
    const a = open();
    const start = performance.now();
    await failsWith("WRONG_TYPE", a.ready());
    await sleep(500);
    expect((await connections()) - before).to.be.below(10 + (performance.now() - start) / 100);
    for (const server of servers) await server.call("DEL", `${namespace}:quorum`);
    await until(() => a.getLock("x").withLock(() => true));
  });
});

describeOnOwnServers('A quorum with prefix ""', (spec) => {
  const besideRedlock = (
    title: string,
    body: (ours: Coordinator, theirs: Redlock, servers: RedisServer[]) => Promise<unknown>,
  ) =>
    spec(title, async ({ open }, servers) => {
      const theirs = new Redlock(
        servers.map(({ url }) => new Redis(url)),
        { retryCount: 0 },
      );
      await body(open({ prefix: "" }), theirs, servers).finally(() => theirs.quit());
    });

  besideRedlock("and the redlock package exclude each other", async (ours, theirs) => {
    const lock = ours.getLock("locks:account:7");
    await lock.withLock(async () => {
      expect(await failure(() => theirs.lock("locks:account:7", 60_000))).to.be.instanceOf(Redlock.LockError);
    });
    const held = await theirs.lock("locks:account:7", 60_000);
    expect(await lock.tryLock()).to.equal(false);
    const waiter = watch(lock.withLock(() => {}));
    await queued(lock);
    expect((await lock.inspect()).holders.map(({ host, pid }) => [host, pid])).to.eql([["", 0]]);
    expect(waiter.settled).to.equal(false);
    await held.unlock();
    await waiter.promise;
  });

  besideRedlock("and the redlock package take turns under contention", async (ours, theirs) => {
    const room = new Room();
    const viaRedlock = async () => {
      const held = await theirs.lockWithOptions("x", 60_000, { retryCount: 200, retryDelay: 5 });
      await room.visit();
      await held.unlock();
    };
    await Promise.all(
      times(4, async (task) => {
        for (let round = 0; round < 15; round++) {
          await (task % 2 ? viaRedlock() : ours.getLock("x").withLock(() => room.visit()));
          await sleep(1);
        }
      }),
    );
    expect(room).to.include({ peak: 1, visits: 60 });
  });

  besideRedlock(
    "lists and force-unlocks that package's locks, and leaves data alone",
    async (ours, theirs, servers) => {
      for (const server of servers) {
        await server.call("SET", "cached", "a page", "PX", 60_000);
        await server.call("RPUSH", "jobs", "one");
      }
      await theirs.lock("theirs", 60_000);
      await ours.getLock("lock-coordinator::quorum").acquire();
      const listed = await collect<{ name: string }>(ours.list());
      expect(listed.map(({ name }) => name)).to.have.members(["theirs", "lock-coordinator::quorum"]);
      expect(await ours.getLock("theirs").forceUnlock()).to.equal(true);
      await keptOn(servers, "theirs", [0, 0, 0]);
      for (const name of ["cached", "jobs"]) {
        await failsWith("WRONG_TYPE", ours.getLock(name).tryLock());
        expect(await ours.getLock(name).forceUnlock()).to.equal(false);
        await keptOn(servers, name, [1, 1, 1]);
      }
    },
  );
});
