import { expect } from "chai";
import { TimeUnit } from "lock-coordinator";
import { failsWith, queued, times, watch } from "../support/expect.js";
import type { Specs } from "../support/specs.js";

const latch = (coordinator) => coordinator.getCountDownLatch("ready");

export function latchSpecs(spec: Specs): void {
  if (!spec.has("counters")) {
    spec("is refused by its getter", ({ a }) => failsWith("UNSUPPORTED", () => void latch(a)));
    return;
  }

  spec("is open until it is set, and never counts below zero", async ({ a }) => {
    await latch(a).countDown();
    expect([await latch(a).getCount(), await latch(a).await(), await latch(a).delete()]).to.eql([0, true, false]);
    await latch(a).trySetCount(0);
    expect(await latch(a).await(0)).to.equal(true);
  });

  spec("is set by one caller", async ({ a, b }) => {
    expect(await Promise.all([latch(a).trySetCount(2), latch(b).trySetCount(2)])).to.have.members([true, false]);
    expect([await latch(a).trySetCount(9), await latch(b).getCount()]).to.eql([false, 2]);
    expect(await latch(b).delete()).to.equal(true);
  });

  spec("wakes every waiter at zero, and none before", async ({ a, b, c, nothingLeft }) => {
    await latch(a).trySetCount(10);
    const waiters = [a, b, b, c].map((from) => watch(latch(from).await()));
    await queued(latch(a), 4);
    await Promise.all(times(9, (index) => latch(index % 2 ? a : b).countDown()));
    expect(await latch(c).getCount()).to.equal(1);
    expect(waiters.filter(({ settled }) => settled)).to.eql([]);
    await latch(c).countDown();
    expect(await Promise.all(waiters.map(({ promise }) => promise))).to.eql([true, true, true, true]);
    await nothingLeft();
  });

  spec("answers false when the wait ends first", async ({ a }) => {
    await latch(a).trySetCount(1);
    expect(await latch(a).await(0)).to.equal(false);
    const start = performance.now();
    expect(await latch(a).await(0.05, TimeUnit.SECONDS)).to.equal(false);
    expect(performance.now() - start).to.be.at.least(49);
    await queued(latch(a), 0);
    await latch(a).countDown();
  });

  for (const ending of ["delete", "countDown"]) {
    spec(`wakes its waiters after ${ending}(), even if it is set again at once`, async ({ a, b }) => {
      await latch(a).trySetCount(1);
      const waiter = latch(b).await(10_000);
      await queued(latch(a));
      await latch(a)[ending]();
      expect(await latch(a).trySetCount(1)).to.equal(true);
      expect(await waiter).to.equal(true);
      expect(await latch(b).await(20)).to.equal(false);
      await latch(a).delete();
    });
  }
}
