import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { TimeUnit } from "lock-coordinator";
import { aborted, elsewhere, expectRising, failsWith, failure, queued, times } from "../support/expect.js";
import { LOOPBACK } from "../support/ports.js";
import type { Specs } from "../support/specs.js";
import { BRIEF, WATCHDOG } from "../support/timing.js";
import { until } from "../support/until.js";
import { isFree } from "./variants.js";

const HOUR = 3_600_000;

export function lockSpecs(spec: Specs): void {
  spec("sells a stock of 10 once to 30 HTTP requests that share one Lock object", async ({ a }) => {
    const lock = a.getLock("stock");
    let stock = 10;
    const server = createServer(async (_, response) => {
      await lock.lock();
      const seen = stock;
      await sleep(1);
      if (seen > 0) stock = seen - 1;
      await lock.unlock();
      response.end(seen > 0 ? "sold" : "none");
    });
    await once(server.listen(0, LOOPBACK), "listening");
    const url = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
    const answers = await Promise.all(times(30, async () => (await fetch(url)).text())).finally(() => server.close());
    expect(answers.filter((answer) => answer === "sold")).to.have.length(10);
  });

  spec("reads each way of giving a lease", async ({ a, b }) => {
    const lock = a.getLock("x");
    const leases: [() => Promise<unknown>, number][] = [
      [() => lock.lock(1, TimeUnit.HOURS), HOUR],
      [() => lock.lock(), 30_000],
      [() => lock.lock(0), 30_000],
      [() => lock.lock(-1, TimeUnit.SECONDS), 30_000],
      [() => lock.lock(50_000.5), 50_001],
      [() => lock.lock(1.5, TimeUnit.MINUTES), 90_000],
      [() => lock.lock(40, TimeUnit.DAYS), 960 * HOUR],
      [() => lock.tryLock(1, 100, TimeUnit.SECONDS), 100_000],
      [() => lock.tryLock(1, TimeUnit.HOURS), 30_000],
      [() => lock.tryLock(0, 70_000), 70_000],
      [() => lock.tryLock(5, -1, TimeUnit.SECONDS), 30_000],
      [() => lock.acquire({ lease: 80_000 }), 80_000],
    ];
    for (const [take, lease] of leases) {
      await take();
      expect(await b.getLock("x").remainTimeToLive(), String(take)).to.be.within(lease - 9000, lease + 1);
      await lock.unlock();
    }
    expect(await lock.remainTimeToLive()).to.equal(-2);
  });

  spec("waits and holds for longer than a timer can count", async ({ a, b }) => {
    const first = await a.getLock("x").acquire({ lease: 2 ** 33 });
    const waiter = b.getLock("x").acquire({ wait: 2 ** 33, lease: 2 ** 33 });
    await queued(b.getLock("x"));
    await sleep(20);
    await first.release();
    const second = await waiter;
    await sleep(20);
    expect([first.signal.aborted, second.signal.aborted]).to.eql([false, false]);
    await until(async () => (await a.getLock("x").remainTimeToLive()) > 2 ** 32);
    await second.release();
  });

  spec("shares the signal with nested holds, which never change the lease", async ({ a, b }) => {
    const outer = await a.getLock("x").lock(60_000);
    const inner = await a.getLock("x").lock(1, TimeUnit.HOURS);
    expect(inner.signal).to.equal(outer.signal);
    await inner.extend(10);
    expect(await b.getLock("x").remainTimeToLive()).to.be.within(40_000, 60_001);
  });

  spec("is owned by the task that locked, however it awaited", async ({ a }) => {
    const [x, y, z] = [a.getLock("x"), a.getLock("y"), a.getLock("z")];
    await x.lock().catch(() => expect.fail());
    const [pendingY, pendingZ] = [y.lock(), z.lock()];
    await pendingY;
    await pendingZ;
    expect([x, y, z].map((lock) => lock.getHoldCount())).to.eql([1, 1, 1]);
    for (const lock of [x, y, z]) await lock.unlock();
  });

  spec("is not owned by a stranger who awaits the owner's cached promise", async ({ a }) => {
    const lock = a.getLock("x");
    await lock.lock();
    const cached = sleep(5).then(() => "price list");
    await elsewhere(async () => {
      await cached;
      expect(await lock.tryLock()).to.equal(false);
    });
  });

  spec("is joined by hold.run and left by detached", async ({ a }) => {
    const lock = a.getLock("x");
    const hold = await lock.acquire();
    expect(await a.detached(() => lock.tryLock())).to.equal(false);
    expect(await elsewhere(() => hold.run(() => lock.withLock(() => lock.getHoldCount())))).to.equal(2);
    await elsewhere(() => hold.run(() => lock.unlock()));
    expect(await lock.isLocked()).to.equal(false);
  });

  spec("tracks nothing with reentrant: false", async ({ a }) => {
    const lock = a.getLock("x", { reentrant: false });
    await lock.lock();
    expect(await lock.tryLock()).to.equal(false);
    expect(await a.getLock("x").tryLock()).to.equal(false);
    await failsWith("NOT_OWNER", a.getLock("x", { reentrant: false }).unlock());
    await elsewhere(() => lock.unlock());
    expect(await lock.isLocked()).to.equal(false);
    await failsWith("NOT_OWNER", lock.unlock());
  });

  spec("forces out only the hold with the given token", async ({ a, b }) => {
    const hold = await a.getLock("x").acquire();
    expect(await b.getLock("x").forceUnlock({ token: hold.token - 1 })).to.equal(false);
    expect(await b.getLock("x").isLocked()).to.equal(true);
    expect(await b.getLock("x").forceUnlock({ token: hold.token })).to.equal(true);
    await aborted(hold.signal);
  });

  spec("gives a waiter its own lease, not that of the task before it", async ({ a, b }) => {
    const lock = a.getLock("x");
    const seen = (lease?: number) => lock.withLock(() => b.getLock("x").remainTimeToLive(), { lease });
    const [, long, watched] = await Promise.all([lock.withLock(() => {}), seen(HOUR), seen()]);
    expect(long).to.be.above(HOUR / 2);
    expect(watched).to.be.within(1, 30_001);
  });

  if (spec.has("network")) {
    spec("re-enters and answers who holds it with no request", async ({ openProxied }) => {
      const { coordinator, proxies } = await openProxied();
      const lock = coordinator.getLock("x");
      await lock.lock();
      for (const proxy of proxies) proxy.silence();
      expect(await lock.withLock(() => lock.getHoldCount())).to.equal(2);
      for (const proxy of proxies) proxy.heal();
      await lock.unlock();
    });

    spec.slow("gives the callback's outcome when the release fails too", async (world) => {
      const { coordinator, proxies } = await world.openProxied({ commandTimeout: BRIEF });
      const problem = new Error("card declined");
      const outcome = coordinator.getLock("y").withLock(async () => {
        const inner = coordinator.getLock("x").withLock(() => {
          for (const proxy of proxies) proxy.refuse();
          throw problem;
        });
        return failure(inner);
      });
      expect(await outcome).to.equal(problem);
      expect(world.warnings).not.to.eql([]);
      for (const proxy of proxies) proxy.heal();
      await world.nothingLeft();
    });
  }

  spec.slow("stays held after a nested lock(50) and one unlock()", async ({ open, b }) => {
    const lock = open({ watchdogTimeout: WATCHDOG }).getLock("x");
    await lock.lock();
    await lock.lock(50);
    await lock.unlock();
    await sleep(3 * WATCHDOG);
    expect(await isFree(b.getLock("x"))).to.equal(false);
    await lock.unlock();
  });

  spec.slow("leaves the next task's hold alone when the last one unlocks too late", async ({ a, b }) => {
    const lock = a.getLock("x");
    await lock.lock(BRIEF);
    const next = await elsewhere(() => lock.lock());
    expect((await failsWith("LOCK_LOST", lock.unlock())).primitive).to.equal("x");
    expect(await isFree(b.getLock("x"))).to.equal(false);
    await next.release();
  });

  spec.slow("lets a loop lock and let expire", async ({ a }) => {
    const lock = a.getLock("x");
    const tokens: number[] = [];
    for (let round = 0; round < 3; round++) {
      const hold = await lock.lock(BRIEF);
      expect(lock.getHoldCount()).to.equal(1);
      tokens.push(hold.token);
      await aborted(hold.signal);
    }
    expectRising(tokens);
  });

  spec.slow("waits out the whole tryLock against a holder that renews a short lease", async ({ open, b }) => {
    await open({ watchdogTimeout: WATCHDOG }).getLock("x").lock();
    const start = performance.now();
    expect(await b.getLock("x").tryLock(5, TimeUnit.SECONDS)).to.equal(false);
    expect(performance.now() - start).to.be.within(4999, 8000);
  });

  spec.slow("goes on renewing a watchdog hold that was extended", async ({ open, b }) => {
    const hold = await open({ watchdogTimeout: WATCHDOG }).getLock("x").acquire();
    await hold.extend(1);
    await hold.extend(1.5 * WATCHDOG);
    expect(await b.getLock("x").tryLock(2.5 * WATCHDOG)).to.equal(false);
    await hold.release();
  });
}
