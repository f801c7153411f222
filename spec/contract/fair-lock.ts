import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { elsewhere, failsWith, gate, queued, times } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { WATCHDOG } from "../support/timing.js";
import { Arrivals } from "./queueing.js";
import { isFree } from "./variants.js";

export function fairLockSpecs(spec: Specs): void {
  if (!spec.has("arrival order")) {
    spec("is refused by its getter", ({ a }) => failsWith("UNSUPPORTED", () => void a.getFairLock("x")));
    return;
  }

  spec("serves in order of arrival over all processes", async ({ a, b, c }) => {
    const hold = await elsewhere(() => a.getFairLock("x").acquire());
    const arrivals = new Arrivals(a.getFairLock("x"));
    for (const [index, from] of [b, c, b, b, a, c, a].entries()) await arrivals.add(`${index}`, from.getFairLock("x"));
    await hold.release();
    expect((await arrivals.order()).join("")).to.equal("0123456");
  });

  spec("serves the calls of one turn in their order", async ({ a }) => {
    const order: number[] = [];
    await Promise.all(times(20, (index) => a.getFairLock("x").withLock(() => order.push(index))));
    expect(order).to.eql(times(20, (index) => index));
  });

  spec("lets neither tryLock() nor the last holder jump the queue", async ({ a, b }) => {
    const lock = a.getFairLock("x");
    const leave = gate();
    const hold = await lock.acquire();
    const arrivals = new Arrivals(lock);
    await arrivals.add("waiter", b.getFairLock("x"), {}, () => leave.opened);
    const [, jumped] = await Promise.all([hold.release(), a.detached(() => lock.tryLock())]);
    expect([jumped, await lock.tryLock()]).to.eql([false, false]);
    leave.open();
    expect(await arrivals.order()).to.eql(["waiter"]);
  });

  spec("is one lock with the plain lock of its name", async ({ a, b }) => {
    await a.getLock("x").withLock(async () => {
      expect(await isFree(b.getFairLock("x"))).to.equal(false);
      expect(await a.getFairLock("x").withLock(() => a.getLock("x").getHoldCount())).to.equal(2);
    });
    expect(await a.getFairLock("x").withLock(() => isFree(b.getLock("x")))).to.equal(false);
  });

  spec("lets the next waiter in when the head gives up just as it is freed", async ({ a, b, c }) => {
    for (const lag of [undefined, 0, 1]) {
      const hold = await a.getFairLock("x").acquire();
      const controller = new AbortController();
      const head = b.getFairLock("x").withLock(() => {}, { signal: controller.signal });
      const headDone = Promise.allSettled([head]);
      await queued(a.getFairLock("x"), 1);
      const next = c.getFairLock("x").withLock(() => "entered", { wait: 10_000 });
      await queued(a.getFairLock("x"), 2);
      const released = hold.release();
      if (lag !== undefined) await (lag ? released : new Promise(setImmediate));
      controller.abort();
      expect(await next).to.equal("entered");
      await Promise.all([released, headDone]);
    }
  });

  spec.slow("keeps its waiters' order for ten watchdog periods", async ({ open }) => {
    const [holder, ...waiters] = times(4, () => open({ watchdogTimeout: WATCHDOG }).getFairLock("x"));
    const hold = await holder.acquire();
    const arrivals = new Arrivals(holder);
    for (const [index, waiter] of waiters.entries()) await arrivals.add(`${index}`, waiter);
    await sleep(10 * WATCHDOG);
    expect(arrivals.entered).to.eql([]);
    await hold.release();
    expect(await arrivals.order()).to.eql(["0", "1", "2"]);
  });
}
