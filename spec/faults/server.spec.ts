import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { isFree } from "../contract/variants.js";
import { aborted, expectCode, expectRising, failsWith, queued, Room, times, watch } from "../support/expect.js";
import { freePort } from "../support/ports.js";
import { BRIEF, SLACK, typically, WATCHDOG } from "../support/timing.js";
import { timed, until } from "../support/until.js";
import { nothingLeft, scenarios } from "./scenarios.js";

const nothing = () => {};

scenarios("Redis, the subscriber connection", (scenario) => {
  scenario("wakes a waiter whose subscriber was killed just before the release", async ({ proxied }) => {
    const { proxy, a, b } = await proxied();
    const delay = await typically(async () => {
      const hold = await b.getLock("x").acquire();
      const entered = a.getLock("x").withLock(nothing);
      await queued(b.getLock("x"));
      (await until(() => proxy.subscribers[0])).cut();
      await hold.release();
      return timed(entered);
    });
    // Waiting for the once-a-second check would take most of a second in every round but the first.
    expect(delay).to.be.below(500);
  });

  scenario("replaces a silent subscriber, and its waiter keeps its place", async ({ proxied }) => {
    const { server, proxy, a, b } = await proxied({ commandTimeout: BRIEF });
    const hold = await b.getFairLock("x").acquire();
    const order: string[] = [];
    const first = a.getFairLock("x").withLock(() => order.push("first"));
    await queued(b.getFairLock("x"));
    const second = b.detached(() => b.getFairLock("x").withLock(() => order.push("second")));
    await queued(b.getFairLock("x"), 2);
    const silent = proxy.subscribers[0]!;
    silent.silence();
    await hold.release();
    expect(await timed(Promise.all([first, second]))).to.be.below(1000 + SLACK);
    expect(order).to.eql(["first", "second"]);
    await until(async () => !(await a.getLock("x").isLocked()) && !silent.open && proxy.subscribers.length === 1);
    await nothingLeft(server);
  });
});

scenarios("Redis, a server that forgets", (scenario) => {
  scenario("hides SCRIPT FLUSH from callers", async ({ redis, open, warnings }) => {
    const server = await redis();
    const room = new Room();
    let flushing = true;
    const workers = times(3, async () => {
      const coordinator = await open(server.url);
      for (let round = 0; flushing && round < 5000; round++) {
        await coordinator.getLock("x").withLock(() => room.visit(() => sleep(1)));
        await coordinator.getSemaphore("count", { permits: 1 }).addPermits(1);
      }
    });
    for (let flush = 0; flush < 10; flush++) {
      const { visits } = room;
      await until(() => room.visits > visits + 3);
      await server.call("SCRIPT", "FLUSH");
    }
    flushing = false;
    await Promise.all(workers);
    expect([room.peak, warnings]).to.eql([1, []]);
    expect(await (await open(server.url)).getSemaphore("count").availablePermits()).to.equal(room.visits + 1);
  });

  scenario("tells a holder whose key was deleted, and does not take the lock again", async ({ redis, open }) => {
    const server = await redis();
    const a = await open(server.url, { watchdogTimeout: WATCHDOG });
    const holds = [await a.getLock("x").acquire(), await a.getSemaphore("x", { permits: 2 }).acquire()];
    await server.call("FLUSHALL");
    for (const { signal } of holds) expect(String(await aborted(signal))).to.match(/no longer in the store/);
    expect(await server.call("KEYS", "*:x")).to.eql([]);
  });

  scenario("tells holders of a restart before it lets anyone else in", async ({ redis, open }) => {
    const server = await redis();
    const [a, b] = await Promise.all(times(2, () => open(server.url, { watchdogTimeout: 600_000 })));
    const signals = [await a!.getLock("x").acquire(), await a!.getLock("y").acquire()].map(({ signal }) => signal);
    const waiter = b!.getLock("x").withLock(() => signals[0]!.aborted);
    await queued(a!.getLock("x"));
    await server.kill();
    const start = performance.now();
    await server.restart();
    const newcomer = until(() => b!.getLock("y").withLock(() => [signals[1]!.aborted]));
    expect([await waiter, ...(await newcomer)]).to.eql([true, true]);
    expect(performance.now() - start, "the grace period").to.be.at.least(1000);
  });

  scenario("checks every hold at once after a reconnect, and keeps those that are there", async ({ proxied }) => {
    const { server, proxy, a } = await proxied({ watchdogTimeout: 600_000 });
    const [kept, deleted] = [await a.getLock("x").acquire(), await a.getLock("y").acquire()];
    await server.call("DEL", "coordinator:lock:y");
    proxy.cut();
    expectCode(await aborted(deleted.signal), "LOCK_LOST");
    await kept.release();
  });

  scenario("keeps tokens rising when a hot lock's server restarts with no data", async ({ redis, open }) => {
    const server = await redis();
    const lock = (await open(server.url, { commandTimeout: 15_000 })).getLock("x");
    const tokens: number[] = [];
    const flatOut = (rounds: number) =>
      Promise.all(
        times(16, async () => {
          for (let round = 0; round < rounds; round++) await lock.withLock(({ token }) => tokens.push(token));
        }),
      );
    await flatOut(500);
    await server.restart();
    await flatOut(10);
    expectRising(tokens);
  });
});

scenarios("Redis, a crowded server that forgets", (scenario) => {
  scenario("finishes the waiters of 1,000 names after a restart with no data", async ({ redis, open }) => {
    const server = await redis();
    const [a, b] = await Promise.all(times(2, () => open(server.url, { commandTimeout: 10_000 })));
    const holds = await Promise.all(times(1000, (name) => a!.getLock(`${name}`).acquire()));
    const entries = times(1000, (name) =>
      b!
        [name % 2 ? "getLock" : "getFairLock"](`${name}`)
        .withLock(({ token }) => token > holds[name]!.token && holds[name]!.signal.aborted),
    );
    await queued(a!.getLock("999"));
    await server.restart();
    expect(await Promise.all(entries)).to.eql(times(1000, () => true));
    await nothingLeft(server);
  });
});

scenarios("Redis, a server that refuses", (scenario) => {
  scenario("warns once of a policy that can evict locks", async ({ redis, open, warnings }) => {
    const server = await redis({ args: ["--maxmemory", "100mb"] });
    await (await open(server.url)).close();
    expect(warnings).to.eql([]);
    await server.call("CONFIG", "SET", "maxmemory-policy", "volatile-lru");
    const a = await open(server.url);
    await server.call("CLIENT", "KILL", "TYPE", "normal");
    await a.getLock("x").withLock(nothing);
    expect(warnings).to.have.length(1);
    expect(warnings[0]).to.match(/volatile-lru.*noeviction/);
  });

  scenario("renews, hands on and releases when memory is full", async ({ redis, open }) => {
    const server = await redis();
    const [a, b] = await Promise.all(times(2, () => open(server.url, { watchdogTimeout: WATCHDOG })));
    const holds = [
      await a!.getLock("alone").acquire(),
      await a!.getLock("x").acquire(),
      await a!.getLock("shared", { interop: "redisson" }).acquire(),
      await a!.getSemaphore("x", { permits: 3 }).acquire(),
      await a!.getSemaphore("x", { permits: 3 }).acquire(),
    ];
    const waiter = b!.getLock("x").withLock(nothing);
    await queued(a!.getLock("x"));
    await server.call("CONFIG", "SET", "maxmemory", "1");
    expect(await server.call("SET", "data", "1").catch(String)).to.match(/OOM/);
    await server.call("CLIENT", "KILL", "TYPE", "normal");
    await server.call("SCRIPT", "FLUSH");
    await sleep(WATCHDOG + 500);
    for (const hold of holds) await hold.release();
    await waiter;
    expect(await isFree(a!.getLock("new"))).to.equal(true);
    await nothingLeft(server);
  });

  for (const info of ["+info", "-info"]) {
    scenario(`names READONLY while it is a replica, and recovers (${info})`, async ({ redis, open }) => {
      const server = await redis();
      await server.call("ACL", "SETUSER", "default", info);
      const a = await open(server.url, { commandTimeout: BRIEF });
      const hold = await a.getLock("held").acquire();
      await server.call("REPLICAOF", server.host, await freePort());
      const refused = watch(failsWith("UNAVAILABLE", a.getLock("x").acquire()));
      await until(() => refused.settled);
      expect((await refused.promise).message).to.match(/READONLY/);
      await server.call("REPLICAOF", "NO", "ONE");
      await until(() => isFree(a.getLock("x")));
      await hold.release();
    });
  }

  scenario("rides out LOADING, or names it", async ({ redis, open }) => {
    const server = await redis({ args: ["--rdbcompression", "no"] });
    const patient = await open(server.url, { commandTimeout: 30_000 });
    const hasty = await open(server.url, { commandTimeout: 500 });
    const hold = await patient.getLock("held").acquire();
    await server.call("MSET", ...times(250, (key) => [`data:${key}`, "x".repeat(1024)]).flat());
    await server.call("SAVE");
    const [, folder] = await server.call<string[]>("CONFIG", "GET", "dir");
    await server.restart([
      "--dir",
      folder!,
      "--key-load-delay",
      "10000",
      "--loading-process-events-interval-bytes",
      "1024",
    ]);
    const entered = patient.getLock("x").withLock(nothing);
    await until(async () => /LOADING/.test((await failsWith("UNAVAILABLE", hasty.getLock("y").isLocked())).message));
    await entered;
    // It was in the snapshot.
    await hold.release();
  });

  scenario("rides out another client's long script", async ({ redis, open }) => {
    const server = await redis({ args: ["--lua-time-limit", "10"] });
    const a = await open(server.url, { commandTimeout: 30_000 });
    const long = server.call("EVAL", "for _ = 1, 2e9 do end", 0).catch(nothing);
    await until(async () => /BUSY/.test(await server.call("PING").catch(String)));
    const entered = watch(a.getLock("x").withLock(nothing));
    await sleep(100);
    expect(entered.settled).to.equal(false);
    await server.call("SCRIPT", "KILL");
    await Promise.all([long, entered.promise]);
  });
});
