// Releases that run side by side share these keys, so a change that fails here is a new format version.
import { once } from "node:events";
import { hostname } from "node:os";
import { expect } from "chai";
import { Redis } from "ioredis";
import { aborted, collect, mustNotRun, queued } from "../support/expect.js";
import type { RedisServer } from "../support/redis-server.js";
import { until } from "../support/until.js";
import { nothingLeft, scenarios } from "./scenarios.js";

const SINCE = 1_700_000_000_000;
/** A holder's token, and the time of its grant in microseconds. */
const GRANT = `1700000000000007 ${SINCE}000`;
const WHO = '["web-1",42,"a label"]';
const holder = { host: "web-1", pid: 42, label: "a label", since: SINCE, token: 1_700_000_000_000_007 };

const keysOf = async (server: RedisServer) => (await server.call<string[]>("KEYS", "*")).sort();
const clockOf = async (server: RedisServer) => Number((await server.call<string[]>("TIME"))[0]) * 1000;

scenarios("Redis, format version 1", (scenario) => {
  scenario("reads a lone holder of each kind", async ({ redis, open }) => {
    const server = await redis();
    for (const key of ["lock:x", "segment:x:0", "election:x", "once:x"]) {
      await server.call(
        "SET",
        `coordinator:${key}`,
        `old:1; exclusive 1 0 60000 1 0 try ${WHO} ${GRANT}`,
        "PX",
        60_000,
      );
    }
    await server.call(
      "SET",
      "coordinator:semaphore:x",
      `old:2; permits 2 3 60000 1 0 try ${WHO} ${GRANT}`,
      "PX",
      60_000,
    );
    const a = await open(server.url);
    const found = await collect(a.list());
    expect(found.map(({ kind }) => kind)).to.have.members(["lock", "segment", "election", "once", "semaphore"]);
    for (const { holders } of found) expect(holders[0]).to.include(holder);
    expect(await a.getLock("x").tryLock()).to.equal(false);
    expect(await a.getSegmentedLock("x", { segments: 1 }).tryAcquire()).to.equal(null);
    expect(await a.getLeaderElection("x").getLeader()).to.eql({ id: "a label", token: holder.token });
    expect(await a.runOnce("x", mustNotRun, { remember: 0 })).to.eql({ ran: false });
    expect(await a.getSemaphore("x", { permits: 3 }).availablePermits()).to.equal(1);
  });

  scenario("reads a stored limit, a count and the token counter", async ({ redis, open }) => {
    const server = await redis();
    await server.call("SET", "coordinator:value:semaphore:x", "5 old.1");
    await server.call("SET", "coordinator:value:latch:x", "2 old.2");
    await server.call("SET", "coordinator:token", "8000000000000000");
    const a = await open(server.url);
    expect(await a.getSemaphore("x").availablePermits()).to.equal(5);
    await a.getCountDownLatch("x").countDown();
    expect(await server.call("GET", "coordinator:value:latch:x")).to.equal("1 old.2");
    expect((await a.getLock("x").acquire()).token).to.equal(8_000_000_000_000_001);
    expect(await server.call("GET", "coordinator:token")).to.equal("8000000000000001");
    const receipts = await server.call<string[]>("KEYS", "coordinator:done:*");
    expect(await server.call("MGET", ...receipts)).to.eql(["yes"]);
  });

  scenario("reads a queue, and hands the lock to its head", async ({ redis, open, atEnd }) => {
    const server = await redis();
    const ends = (await clockOf(server)) + 60_000;
    const claims = {
      "#": `1 1 1 1 2 0 ${ends} 0 ${ends + 1000}`,
      "old:1;": `old:1; exclusive 1 0 60000 1 0 try ${WHO} ${GRANT}`,
      "next:9;": 'next:9; exclusive 1 0 60000 1 0 wait ["web-2",43] 0 0',
    };
    await server.call("HSET", "coordinator:lock:x", ...Object.entries(claims).flat());
    await server.call("ZADD", "coordinator:leases:lock:x", ends, "old:1;");
    await server.call("RPUSH", "coordinator:queue:lock:x", "next:9;");
    await server.call("SET", "coordinator:alive:next", "listening", "PX", 60_000);
    const listener = new Redis(server.url, { protocol: 2 });
    atEnd(() => listener.disconnect());
    await listener.subscribe("coordinator:to:next");

    const lock = (await open(server.url)).getLock("x");
    const { holders, waiting } = await lock.inspect();
    expect([holders.length, waiting]).to.eql([1, 1]);
    expect(holders[0]).to.include(holder);
    const [[, notice]] = await Promise.all([once(listener, "message"), lock.forceUnlock()]);
    const [heir] = (await lock.inspect()).holders;
    expect(heir).to.include({ host: "web-2", pid: 43 });
    expect(notice).to.match(new RegExp(`^granted 9 ${heir!.token} \\d+ \\d{16}$`));
  });

  scenario("writes a lone holder, and then a queue", async ({ redis, open }) => {
    const server = await redis();
    const [a, b] = await Promise.all([open(server.url), open(server.url)]);
    const hold = await a.getLock("x").acquire({ lease: 60_000, label: "mine" });
    expect(await keysOf(server)).to.eql(["coordinator:lock:x", "coordinator:token"]);
    const record = await server.call("GET", "coordinator:lock:x");
    const [, id, middle] = /^([^:\s]+:\d+;) (.*) \d{16}$/.exec(record)!;
    expect(middle).to.equal(`exclusive 1 0 60000 1 0 wait ["${hostname()}",${process.pid},"mine"] ${hold.token}`);
    expect(await server.call("PTTL", "coordinator:lock:x")).to.be.within(30_000, 60_000);

    const next = b.getLock("x").withLock(() => {});
    await queued(a.getLock("x"));
    const [waiter] = await server.call<string[]>("LRANGE", "coordinator:queue:lock:x", 0, -1);
    const alive = `alive:${waiter!.split(":")[0]}`;
    const keys = [alive, "leases:lock:x", "lock:x", "queue:lock:x", "token"];
    expect(await keysOf(server)).to.eql(keys.map((key) => `coordinator:${key}`));
    const [totals, first, second] = await server.call<string[]>("HMGET", "coordinator:lock:x", "#", id!, waiter!);
    expect(totals).to.match(/^1 1 1 1 2 0 \d{13} \d{13} \d{13}$/);
    expect([first, second]).to.eql([
      record,
      `${waiter} exclusive 1 0 30000 1 0 wait ["${hostname()}",${process.pid}] 0 0`,
    ]);
    expect(await server.call("ZRANGE", "coordinator:leases:lock:x", 0, -1)).to.eql([id]);
    expect(await server.call("GET", `coordinator:${alive}`)).to.equal("listening");
    await hold.release();
    await next;
    await nothingLeft(server);
  });

  scenario("treats an offered lock as free", async ({ redis, open }) => {
    const server = await redis();
    const ends = (await clockOf(server)) + 60_000;
    const record = `old:1; exclusive 1 0 60000 1 0 wait ${WHO} ${GRANT}`;
    const totals = `1 1 1 0 1 0 ${ends} 0 ${ends + 1000}`;
    await server.call("HSET", "coordinator:lock:x", "#", totals, "old:1;", record, "offered", "old:1;");
    await server.call("ZADD", "coordinator:leases:lock:x", ends, "old:1;");
    expect(await (await open(server.url)).getLock("x").tryLock()).to.equal(true);
  });

  scenario("heeds a notice on its channel", async ({ redis, open }) => {
    const server = await redis();
    const { signal } = await (await open(server.url, { watchdogTimeout: 600_000 })).getLock("x").acquire();
    const [, coordinator, serial] = /^(.*?):(\d+);/.exec(await server.call("GET", "coordinator:lock:x"))!;
    await until(() => server.call("PUBLISH", `coordinator:to:${coordinator}`, `lost ${serial}`));
    expect(String(await aborted(signal))).to.match(/force-unlocked/);
  });
});
