import { expect } from "chai";
import {
  aborted,
  collect,
  elsewhere,
  expectCode,
  failsWith,
  failure,
  gate,
  mustNotRun,
  queued,
  watch,
} from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { BRIEF, SLACK } from "../support/timing.js";
import { isFree, variantsFor } from "./variants.js";

export function closeSpecs(spec: Specs): void {
  const variants = variantsFor(spec);

  spec("refuses new work", async ({ a }) => {
    const primitives = variants.map(({ get }) => get(a));
    const election = a.getLeaderElection("x");
    await a.ready();
    await a.close();
    for (const primitive of primitives) {
      await failsWith("CLOSED", primitive.acquire());
      await failsWith("CLOSED", primitive.tryAcquire());
      await failsWith("CLOSED", primitive.inspect());
    }
    await failsWith("CLOSED", a.runOnce("x", mustNotRun, { remember: 0 }));
    await failsWith("CLOSED", election.run(mustNotRun));
    await failsWith("CLOSED", () => collect(a.list()));
    await failsWith("CLOSED", a.ready());
  });

  spec("rejects its waiters, and takes them out of the queues", async ({ a, b }) => {
    for (const { get, title } of variants) await get(b, title).acquire();
    const waiters = variants.map(({ get, title }) => failure(get(a, title).acquire()));
    for (const { get, title } of variants) await queued(get(a, title));
    await a.close();
    for (const waiter of waiters) expectCode(await waiter, "CLOSED");
    for (const { get, title } of variants) expect((await get(b, title).inspect()).waiting, title).to.equal(0);
  });

  spec("lets holders finish, re-entering as they go", async ({ a, b }) => {
    const lock = a.getLock("x");
    const [entered, finish] = [gate(), gate()];
    const work = lock.withLock(async ({ signal }) => {
      entered.open();
      await finish.opened;
      return lock.withLock(() => signal.aborted);
    });
    await entered.opened;
    const closing = watch(a.close({ timeout: 50_000 }));
    await failsWith("CLOSED", () => a.getLock("y").lock());
    expect(await isFree(b.getLock("x"))).to.equal(false);
    expect(closing.settled).to.equal(false);
    const finishedAt = performance.now();
    finish.open();
    expect(await work).to.equal(false);
    await closing.promise;
    expect(performance.now() - finishedAt).to.be.below(25_000);
    expect(await isFree(b.getLock("x"))).to.equal(true);
  });

  spec("aborts and releases the holds that outlast its timeout", async ({ a, b, nothingLeft }) => {
    const holds = await Promise.all(variants.map(({ get, title }) => get(a, title).acquire()));
    const heir = b.getLock("lock").withLock(() => holds[0].signal.aborted);
    await queued(b.getLock("lock"));
    await a.close({ timeout: 30 });
    for (const { signal } of holds) expectCode(signal.reason, "CLOSED");
    expect(await heir).to.equal(true);
    for (const { get, title } of variants) expect(await isFree(get(b, title)), title).to.equal(true);
    await nothingLeft();
  });

  spec("gives back what was granted while it closed", async ({ a, nothingLeft }) => {
    await a.ready();
    const outcomes = variants.map(({ get, title }) => get(a, title).acquire());
    const settled = Promise.allSettled(outcomes);
    await new Promise((resolve) => process.nextTick(resolve));
    await a.close({ timeout: 0 });
    await settled;
    await nothingLeft();
  });

  spec("ends a leader's term and its candidates' campaigns", async ({ a, b }) => {
    const leading = gate();
    const lead = ({ signal }) => (leading.open(), aborted(signal));
    const leader = watch(a.getLeaderElection("x").run(lead));
    await leading.opened;
    const candidate = failsWith("CLOSED", a.getLeaderElection("x").run(mustNotRun));
    await a.close({ timeout: 30 });
    await Promise.all([candidate, Promise.allSettled([leader.promise])]);
    expect(await b.getLeaderElection("x").getLeader()).to.equal(null);
  });

  spec("lets a running job finish and be remembered", async ({ a, b, keepsData }) => {
    keepsData();
    let closing: Promise<void> | undefined;
    const job = async () => {
      closing = a.close();
      return a.getLock("x").isLocked();
    };
    expect(await a.runOnce("report", job, { remember: 60_000 })).to.eql({ ran: true, value: false });
    await closing;
    expect(await b.runOnce("report", mustNotRun, { remember: 0 })).to.eql({ ran: false });
  });

  spec("is safe twice, before it has connected, and by await using", async ({ open, b }) => {
    const early = open();
    const waiter = failsWith("CLOSED", early.getLock("x").lock());
    await Promise.all([early.close(), early.close(), waiter]);
    await early.close();
    let lock;
    {
      await using scoped = open();
      lock = scoped.getLock("x");
      await lock.withLock(() => {});
    }
    await failsWith("CLOSED", lock.lock());
    expect(await isFree(b.getLock("x"))).to.equal(true);
  });

  spec("leaves ownership working for other coordinators", async ({ a, b }) => {
    await a.getLock("x").withLock(() => {});
    await b.getLock("y").lock();
    await a.close();
    expect(await b.getLock("y").tryLock()).to.equal(true);
    expect(await elsewhere(() => b.getLock("y").tryLock())).to.equal(false);
  });

  if (spec.has("counters")) {
    spec("rejects a latch's waiters", async ({ a, b }) => {
      await b.getCountDownLatch("x").trySetCount(1);
      const waiter = failsWith("CLOSED", a.getCountDownLatch("x").await());
      await queued(b.getCountDownLatch("x"));
      await Promise.all([a.close(), waiter]);
      await b.getCountDownLatch("x").delete();
    });
  }

  if (spec.has("network")) {
    spec.slow("ends while the store is silent", async ({ openProxied, keepsData }) => {
      keepsData();
      const { coordinator, proxies } = await openProxied({ commandTimeout: BRIEF });
      const hold = await coordinator.getLock("x").acquire();
      for (const proxy of proxies) proxy.silence();
      const start = performance.now();
      await coordinator.close({ timeout: 100 });
      expect(performance.now() - start).to.be.below(4 * BRIEF + SLACK);
      expect(hold.signal.aborted).to.equal(true);
    });
  }
}
