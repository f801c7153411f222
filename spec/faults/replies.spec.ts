import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import type { Coordinator } from "lock-coordinator";
import { isFree, variantsFor } from "../contract/variants.js";
import {
  aborted,
  expectCode,
  expectRising,
  failsWith,
  failure,
  isTold,
  queued,
  Room,
  watch,
} from "../support/expect.js";
import type { Link, TcpProxy } from "../support/proxy.js";
import type { Specs } from "../support/specs.js";
import { BRIEF, WATCHDOG } from "../support/timing.js";
import { until } from "../support/until.js";
import { nothingLeft, type Scenario, scenarios } from "./scenarios.js";

const variants = [
  ...variantsFor({ has: () => true } as unknown as Specs),
  { title: "Redisson's lock", get: (from: Coordinator) => from.getLock("x", { interop: "redisson" }) },
];

const commandsOf = (proxy: TcpProxy): Link => proxy.commanders[0]!;

/** Lets the request through, and cuts the connection in place of its reply. */
async function losingReply<Result>(proxy: TcpProxy, request: () => Promise<Result>): Promise<Result> {
  const link = commandsOf(proxy);
  // Any text but the reply to INFO, which starts with "#".
  const lost = watch(link.replies.next(/\$\d+\r\n[^#]/, () => link.cut()));
  const result = await request();
  expect(lost.settled, "a reply was lost").to.equal(true);
  return result;
}

scenarios("Redis, faulty replies to every kind of lock", (add) => {
  for (const { title, get } of variants) {
    const scenario: Scenario = (promise, body) => add(`${title}: ${promise}`, body);

    scenario("counts an acquisition and a release once when their replies are lost", async ({ proxied }) => {
      const { server, proxy, a, b } = await proxied();
      const hold = await losingReply(proxy, () => get(a).tryAcquire());
      expect(await isFree(get(b))).to.equal(false);
      const next = get(b).acquire();
      await losingReply(proxy, () => hold.release());
      const held = await next;
      expect(held.token).to.be.above(hold.token);
      expect(await isFree(get(a))).to.equal(false);
      await held.release();
      await nothingLeft(server);
    });

    scenario("gives back a grant that comes after an abort or a time-out", async ({ proxied }) => {
      const { server, proxy, a, b } = await proxied({ commandTimeout: 30_000 });
      for (const aborts of [true, false]) {
        const stop = new AbortController();
        proxy.holdReplies();
        const outcome = failure(get(a).acquire(aborts ? { signal: stop.signal } : { wait: 50 }));
        await until(async () => (await server.call<string[]>("KEYS", "*x*")).some((key) => /(^|:)x/.test(key)));
        stop.abort("enough");
        if (aborts) expect(await outcome).to.equal("enough");
        else expectCode(await outcome, "ACQUIRE_TIMEOUT");
        proxy.heal();
        await (await get(b).acquire({ wait: 10_000 })).release();
        await nothingLeft(server);
      }
    });

    scenario("does not enter on a grant that was delayed past its lease", async ({ proxied }) => {
      // A multi-lock takes its members under the watchdog's lease.
      const { server, proxy, a, b } = await proxied({ commandTimeout: 30_000, watchdogTimeout: WATCHDOG });
      const granted = commandsOf(proxy).replies.next(/granted/, () => proxy.holdReplies());
      const late = watch<{ token: number; release() }>(get(a).acquire({ lease: BRIEF }));
      await granted;
      const rival = await get(b).acquire();
      proxy.heal();
      await sleep(300);
      expect(late.settled).to.equal(false);
      await rival.release();
      expect((await late.promise).token).to.be.above(rival.token);
      await a.close({ timeout: 0 });
      await nothingLeft(server);
    });

    scenario("tells a holder whose link went silent before anyone else enters", async ({ proxied }) => {
      const { proxy, a, b } = await proxied({ watchdogTimeout: WATCHDOG });
      const hold = await get(a).acquire();
      const { signal } = hold;
      proxy.silence();
      await get(b).acquire();
      expect(await isTold(signal)).to.equal(true);
      expectCode(signal.reason, "LOCK_LOST");
      proxy.heal();
      await failsWith("LOCK_LOST", hold.release());
      expect(await isFree(get(a))).to.equal(false);
    });

    scenario("refuses a request that arrives on an abandoned connection after its withdrawal", async ({ proxied }) => {
      const { server, proxy, a, b } = await proxied({ commandTimeout: BRIEF });
      const abandoned = commandsOf(proxy);
      abandoned.silence();
      await failsWith("UNAVAILABLE", get(a).acquire());
      await a.close();
      const refused = abandoned.replies.next(/superseded/);
      abandoned.requests.pass();
      await refused;
      expect(await isFree(get(b))).to.equal(true);
      await nothingLeft(server);
    });
  }
});

scenarios("Redis, faulty replies", (scenario) => {
  scenario("counts each change of a latch once", async ({ proxied }) => {
    const { proxy, a } = await proxied();
    const latch = a.getCountDownLatch("x");
    expect(await losingReply(proxy, () => latch.trySetCount(3))).to.equal(true);
    await losingReply(proxy, () => latch.countDown());
    expect(await latch.getCount()).to.equal(2);
    expect(await losingReply(proxy, () => latch.delete())).to.equal(true);
  });

  scenario("counts each change of a semaphore once", async ({ proxied }) => {
    const { proxy, a } = await proxied();
    const pool = a.getSemaphore("x");
    expect(await losingReply(proxy, () => pool.trySetPermits(3))).to.equal(true);
    await losingReply(proxy, () => pool.addPermits(2));
    expect(await pool.availablePermits()).to.equal(5);
    const hold = await losingReply(proxy, () => pool.acquire(3));
    expect(await pool.availablePermits()).to.equal(2);
    await losingReply(proxy, () => hold.run(() => pool.release(1)));
    expect(await pool.availablePermits()).to.equal(3);
  });

  scenario("does not let a resent setPermits undo a later one", async ({ proxied }) => {
    const { proxy, a, b } = await proxied({ commandTimeout: 30_000 });
    proxy.holdReplies();
    const first = a.getSemaphore("x").setPermits(3);
    await until(async () => (await b.getSemaphore("x", { permits: 1 }).availablePermits()) === 3);
    await b.getSemaphore("x").setPermits(7);
    proxy.cut();
    proxy.heal();
    await first;
    expect(await b.getSemaphore("x").availablePermits()).to.equal(7);
  });

  scenario("does not let a resent forceUnlock evict the next holder", async ({ proxied, open }) => {
    const { server, proxy, a, b } = await proxied();
    const evicted = await b.getLock("x").acquire();
    const next = (await open(server.url)).getLock("x").acquire();
    await queued(b.getLock("x"));
    expect(await losingReply(proxy, () => a.getLock("x").forceUnlock())).to.equal(true);
    expectCode(await aborted(evicted.signal), "LOCK_LOST");
    await (await next).release();
  });

  scenario("admits a reader, a leader and a runOnce job once", async ({ proxied }) => {
    const { proxy, a, b } = await proxied();
    await losingReply(proxy, () => a.getReadWriteLock("x").readLock().acquire());
    expect((await b.getLock("x").inspect()).holders).to.have.length(1);
    let runs = 0;
    await losingReply(proxy, () => a.getLeaderElection("x").run(() => runs++));
    expect(await b.getLeaderElection("x").getLeader()).to.equal(null);
    const job = (from: Coordinator) => from.runOnce("x", () => runs++, { remember: 60_000 });
    expect((await losingReply(proxy, () => job(a))).ran).to.equal(true);
    expect([(await job(b)).ran, runs]).to.eql([false, 2]);
  });

  scenario("queues a waiter once when the reply to its joining is lost", async ({ proxied }) => {
    const { server, proxy, a, b } = await proxied();
    const hold = await b.getFairLock("x").acquire();
    expect(await losingReply(proxy, () => a.getFairLock("x").tryLock(1000))).to.equal(false);
    await queued(b.getFairLock("x"), 0);
    await hold.release();
    await nothingLeft(server);
  });

  scenario("does not enter on a hand-off that sat in a socket past its lease", async ({ proxied }) => {
    const { proxy, a, b } = await proxied({ commandTimeout: 30_000 });
    const first = await b.getLock("x").acquire();
    const late = watch(a.getLock("x").acquire());
    await queued(a.getLock("x"));
    proxy.silence();
    await first.release();
    const second = await b.getLock("x").acquire();
    proxy.subscribers[0]!.heal();
    await sleep(100);
    proxy.heal();
    await queued(b.getLock("x"));
    expect(late.settled).to.equal(false);
    await second.release();
    expect((await late.promise).token).to.be.above(second.token);
  });

  scenario("tells a cut-off reader and leader before the next one enters", async ({ proxied }) => {
    const { proxy, a, b } = await proxied({ watchdogTimeout: WATCHDOG });
    const reading = (await a.getReadWriteLock("x").readLock().acquire()).signal;
    const stop = new AbortController();
    const leading = await new Promise<AbortSignal>((elected) => {
      const lead = ({ signal }) => (elected(signal), aborted(signal));
      a.getLeaderElection("x")
        .run(lead, { signal: stop.signal })
        .catch(() => {});
    });
    proxy.silence();
    const told = await Promise.all([
      b
        .getReadWriteLock("x")
        .writeLock()
        .withLock(() => isTold(reading)),
      b.getLeaderElection("x").run(() => isTold(leading)),
    ]);
    expect(told).to.eql([true, true]);
    stop.abort();
    proxy.heal();
  });

  scenario("keeps a lock when one renewal fails and the next works", async ({ proxied }) => {
    const { server, proxy, a, b } = await proxied({ watchdogTimeout: 2 * WATCHDOG, commandTimeout: BRIEF });
    const hold = await a.getLock("x").acquire();
    // The silent connection is noticed and replaced.
    commandsOf(proxy).silence();
    expect(await b.getLock("x").tryLock(2.5 * WATCHDOG)).to.equal(false);
    expect(hold.signal.aborted).to.equal(false);
    await hold.release();
    await nothingLeft(server);
  });

  scenario("finishes in the background a release that could not be sent", async ({ proxied }) => {
    const { server, proxy, a } = await proxied({ commandTimeout: BRIEF, watchdogTimeout: 60_000 });
    expect(await a.getLock("x").withLock(() => (proxy.refuse(), "done"))).to.equal("done");
    proxy.heal();
    await nothingLeft(server);
    const scripts = await server.callsOf("evalsha");
    await sleep(1200);
    expect(await server.callsOf("evalsha"), "requests once all is released").to.equal(scripts);
  });
});

/** Two coordinators with one task each take a lock flat out, which makes each offer it and take it back. */
async function contend(a: Coordinator, b: Coordinator, over: () => boolean, insideB?: () => Promise<unknown>) {
  const room = new Room();
  const tokens: number[] = [];
  const deadline = performance.now() + 30_000;
  async function flatOut(from: Coordinator, stay = async (): Promise<unknown> => undefined) {
    // A few more turns each, to show that both go on after the fault.
    for (let more = 10; more > 0 && performance.now() < deadline; more -= Number(over())) {
      await from.getLock("x").withLock(({ token }) => (tokens.push(token), room.visit(stay)));
    }
  }
  await Promise.all([flatOut(a), flatOut(b, insideB)]);
  expect(over(), "the fault struck").to.equal(true);
  expect(room.peak).to.equal(1);
  expectRising(tokens);
}

scenarios("Redis, a grant that overtakes a reply", (scenario) => {
  scenario("is not entered on after the server has lost it", async ({ proxied }) => {
    const { server, proxy, a, b } = await proxied({ commandTimeout: 30_000 });
    const first = await b.getLock("x").acquire();
    const entry = watch(a.getLock("x").withLock(() => {}));
    await queued(a.getLock("x"));
    const link = commandsOf(proxy);
    await link.replies.next(/queued/, () => link.replies.hold());
    await Promise.all([proxy.subscribers[0].replies.next(/granted/), first.release()]);
    await server.call("FLUSHALL");
    const second = await b.getLock("x").acquire();
    link.heal();
    await until(async () => entry.settled || (await b.getLock("x").inspect()).waiting);
    expect(entry.settled).to.equal(false);
    await second.release();
    await entry.promise;
  });
});

// One at a time: a lock is offered only within a few milliseconds of its grant.
scenarios(
  "Redis, faulty replies on a hot lock",
  (scenario) => {
    for (const [step, reply] of Object.entries({ "an offer": /offered/, "a retaking": /retaken/ })) {
      scenario(`admits one at a time when the reply to ${step} is lost`, async ({ proxied }) => {
        const { server, proxy, a, b } = await proxied();
        const link = commandsOf(proxy);
        const lost = watch(link.replies.next(reply, () => link.cut()));
        await contend(a, b, () => lost.settled);
        await nothingLeft(server);
      });

      scenario(`admits one at a time when the reply to ${step} comes after a rival entered`, async ({ proxied }) => {
        const { server, proxy, a, b } = await proxied({ commandTimeout: 30_000, watchdogTimeout: WATCHDOG });
        const held = watch(commandsOf(proxy).replies.next(reply, () => proxy.holdReplies()));
        let delivered = false;
        async function deliver() {
          if (!held.settled || delivered) return;
          proxy.heal();
          await queued(b.getLock("x"));
          delivered = true;
        }
        await contend(a, b, () => delivered, deliver);
        await nothingLeft(server);
      });
    }
  },
  1,
);
