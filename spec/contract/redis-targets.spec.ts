import { expect } from "chai";
import { Redis } from "ioredis";
import { Redis as Redis5 } from "ioredis5";
import { Coordinator } from "lock-coordinator";
import { collect, failsWith, queued, times } from "../support/expect.js";
import { RedisServer } from "../support/redis-server.js";
import { until } from "../support/until.js";

describe("Redis as a target", () => {
  let server: RedisServer;
  let opened: Coordinator[];
  const open = (target, options?) => opened[opened.push(new Coordinator(target, options)) - 1];

  before(async () => (server = await RedisServer.start()));
  beforeEach(() => {
    opened = [];
    return server.call("FLUSHALL");
  });
  afterEach(() => Promise.all(opened.map((coordinator) => coordinator.close({ timeout: 0 }))));
  after(() => server.kill());

  it("never touches a data key that has the lock's name", async () => {
    await server.call("SET", "stock", "10");
    const lock = open(server.url).getLock("stock");
    expect([await lock.isLocked(), await lock.forceUnlock(), await lock.tryLock()]).to.eql([false, false, true]);
    expect(await lock.forceUnlock()).to.equal(true);
    expect([await server.call("GET", "stock"), await server.call("TTL", "stock")]).to.eql(["10", -1]);
  });

  it("keeps prefixes and databases apart, even where a prefix looks like a pattern", async () => {
    const coordinators = [open(server.url), open(`${server.url}/2`)];
    for (const prefix of ["shop", "sho?", "*", "[s]hop", "%s\\"]) coordinators.push(open(server.url, { prefix }));
    for (const coordinator of coordinators) expect(await coordinator.getLock("x").tryLock()).to.equal(true);
    for (const coordinator of coordinators) expect(await collect(coordinator.list())).to.have.length(1);
  });

  it("refuses other targets, and shows what to pass", async () => {
    const nodeRedisClient = { isOpen: false, options: {}, duplicate() {}, sendCommand() {} };
    const address = `localhost:${server.port}`;
    for (const target of [nodeRedisClient, undefined, null, "", address, `http://${address}`, { port: server.port }]) {
      const { message } = await failsWith("INVALID_ARGUMENT", () => void open(target));
      expect(message).to.include("redis://").and.include("ioredis");
    }
  });

  it("reports one end of a hold whose key vanished just before its release", async () => {
    const coordinator = open(server.url);
    const ends: string[] = [];
    for (const type of ["released", "lost"] as const) coordinator.on(type, () => ends.push(type));
    const hold = await coordinator.getLock("x").acquire();
    await server.call("FLUSHALL");
    await failsWith("LOCK_LOST", hold.release());
    expect(ends).to.have.length(1);
  });

  it("wakes more readers and latch waiters than one script serves, with no pause", async () => {
    const [a, b] = [open(server.url), open(server.url)];
    const writer = await a.getLock("x").acquire();
    await a.getCountDownLatch("x").trySetCount(1);
    const readers = times(2000, () => b.getReadWriteLock("x").readLock().acquire());
    const waiters = times(2000, () => b.getCountDownLatch("x").await());
    await Promise.all([queued(a.getLock("x"), 2000), queued(a.getCountDownLatch("x"), 2000)]);
    const start = performance.now();
    await Promise.all([writer.release(), a.getCountDownLatch("x").countDown(), ...readers, ...waiters]);
    // Waiting for the check of each second would take 7 s.
    expect(performance.now() - start).to.be.below(5000);
  });

  const settings = [
    { keyPrefix: "app:" },
    { db: 3 },
    { stringNumbers: true },
    { lazyConnect: true, enableOfflineQueue: false },
    { enableAutoPipelining: true, maxRetriesPerRequest: null },
  ];

  for (const [version, Client] of Object.entries({ 5: Redis5, 6: Redis })) {
    for (const options of settings) {
      it(`works through ioredis ${version} with ${JSON.stringify(options)}, and leaves that client alone`, async () => {
        const client = new Client({ host: server.host, port: server.port, ...options });
        const before = { ...client.options };
        try {
          const [a, b] = [open(client), open(client)];
          const hold = await a.getLock("x").acquire();
          expect(hold.token).to.satisfy(Number.isSafeInteger);
          expect(Object.keys(await server.info("keyspace"))).to.eql([`db${options.db ?? 0}`]);
          expect(await server.call("EXISTS", `${options.keyPrefix ?? ""}coordinator:lock:x`)).to.equal(+!options.db);
          expect((await collect<{ name: string }>(b.list())).map(({ name }) => name)).to.eql(["x"]);

          const waiter = b.getLock("x").acquire();
          await queued(a.getLock("x"));
          await hold.release();
          const { signal } = await waiter;
          // Only a message can tell this holder in time: its next renewal is 10 s away.
          await a.getLock("x").forceUnlock();
          await until(() => signal.aborted, 5000);

          await Promise.all([a.close(), b.close()]);
          expect(client.options).to.eql(before);
          if (options.lazyConnect) expect(client.status).to.equal("wait");
          else expect(await client.ping()).to.equal("PONG");
        } finally {
          client.disconnect();
        }
      });
    }
  }
});
