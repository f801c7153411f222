import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { aborted, elsewhere, expectCode, failure } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { WATCHDOG } from "../support/timing.js";
import { until } from "../support/until.js";

function record(coordinator) {
  const events = [];
  for (const type of ["waiting", "abandoned", "acquired", "released", "lost"]) {
    coordinator.on(type, (event) => events.push({ type, ...event }));
  }
  const expectTypes = (...types: string[]) => until(() => expect(events.map(({ type }) => type)).to.eql(types), 5000);
  return { events, expectTypes };
}

export function eventSpecs(spec: Specs): void {
  spec("tell the story of an outermost hold, and nothing of re-entries", async ({ a }) => {
    const { events, expectTypes } = record(a);
    const lock = a.getLock("x");
    const token = await lock.withLock((hold) => lock.withLock(() => sleep(20, hold.token)), { label: "checkout" });
    await expectTypes("waiting", "acquired", "released");
    const [{ id }, acquired, released] = events;
    for (const event of events) expect(event).to.include({ id, name: "x", kind: "lock", label: "checkout" });
    expect(acquired).to.include({ token, mode: "exclusive" });
    expect(acquired.waited).to.be.at.least(0);
    expect(released.token).to.equal(token);
    expect(released.held).to.be.at.least(15);
  });

  spec("report a loss once, in place of a release", async ({ a, b }) => {
    const { events, expectTypes } = record(a);
    const hold = await a.getSemaphore("x", { permits: 2 }).acquire();
    await b.getSemaphore("x", { permits: 2 }).forceUnlock();
    await aborted(hold.signal);
    await failure(hold.release());
    await expectTypes("waiting", "acquired", "lost");
    expect(events[2]).to.include({ kind: "semaphore", mode: "permits", token: hold.token });
    expectCode(events[2].error, "LOCK_LOST");
  });

  spec("report a wait that ended with no hold", async ({ a, b }) => {
    await b.getLock("x").lock();
    const { events, expectTypes } = record(a);
    await a.getLock("x").tryLock();
    const signal = AbortSignal.timeout(10);
    await failure(a.getLock("x").acquire({ signal }));
    await expectTypes("waiting", "abandoned", "waiting", "abandoned");
    expect([events[1].error, events[3].error]).to.eql([undefined, signal.reason]);
  });

  spec("reach listeners as tasks that own nothing", async ({ a }) => {
    const outer = a.getLock("outer");
    await outer.lock();
    const owned: boolean[] = [];
    for (const type of ["waiting", "acquired", "released"]) a.on(type, () => owned.push(outer.isHeldByCurrentTask()));
    await a.getLock("inner").withLock(() => {});
    await until(() => owned.length === 3);
    expect(owned).to.eql([false, false, false]);
  });

  spec("survive a listener that throws, or that uses the lock", async ({ a, b, warnings }) => {
    const lock = a.getLock("x");
    const visits = [];
    for (const type of ["waiting", "acquired", "released"] as const) {
      a.once(type, () => visits.push(lock.withLock(() => lock.getHoldCount())));
      a.once(type, () => expect.fail(`a bug in a listener of ${type}`));
    }
    await lock.withLock(() => {});
    await until(() => visits.length === 3);
    expect(await Promise.all(visits)).to.eql([1, 1, 1]);
    expect(warnings.filter(({ message }) => message.includes("a bug in a listener"))).not.to.eql([]);
    expect(await b.getLock("x").tryLock()).to.equal(true);
  });

  spec.slow("warn once about a task that may be waiting for itself", async ({ open, warnings }) => {
    const lock = open({ watchdogTimeout: WATCHDOG }).getLock("x");
    await lock.lock();
    expect(await elsewhere(() => lock.tryLock(WATCHDOG / 3))).to.equal(false);
    expect(warnings).to.eql([]);
    expect(await elsewhere(() => lock.tryLock(3.5 * WATCHDOG))).to.equal(false);
    expect(warnings).to.have.length(1);
    expect(warnings[0].message).to.include("hold.run").and.include('"x"');
  });

  spec.slow("do not warn about a long wait for another process", async ({ open, b, warnings }) => {
    await b.getLock("x").lock();
    await open({ watchdogTimeout: WATCHDOG })
      .getLock("x")
      .tryLock(2 * WATCHDOG);
    expect(warnings).to.eql([]);
  });
}
