import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { aborted, expectCode, failsWith, failure, isTold, queued, watch } from "../support/expect.js";
import { BRIEF, typically, WATCHDOG } from "../support/timing.js";
import { timed, until } from "../support/until.js";
import { describeOnServer, loseReplyTo } from "./support.js";

const CONTENDER = /-lock-/;
const CHANGE = /\.receipt:/;

describeOnServer("Lost requests and replies", (spec, backstage) => {
  const children = (namespace: string, node = "x") => backstage.plain.children(`/${namespace}/${node}`);

  /** A proxied coordinator whose root exists, so that its next write is the one that counts. */
  async function flaky(world, options?) {
    const { coordinator, proxies } = await world.openProxied(options);
    await backstage.plain.put(`/${world.namespace}`);
    return { coordinator, proxy: proxies[0] };
  }

  spec("finds its node again when a create's reply is lost", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const [, hold] = await Promise.all([loseReplyTo(proxy, CONTENDER), coordinator.getLock("x").acquire()]);
    expect(await children(world.namespace)).to.have.length(1);
    expect((await world.a.getLock("x").inspect()).holders[0].token).to.equal(hold.token);
    await hold.release();
    await world.nothingLeft();
  });

  spec.slow("does not enter on a proof of its session that arrives after the session's end", async (world) => {
    const watchdogTimeout = 3 * WATCHDOG;
    const { coordinator, proxy } = await flaky(world, { watchdogTimeout, commandTimeout: 30_000 });
    const [link] = proxy.links;
    const asked = link.requests.next(CONTENDER, () => link.replies.hold());
    const entry = watch(coordinator.getLock("x").withLock(({ token }) => token));
    await asked;
    link.requests.hold();
    // Late enough for the grant to need a proof, whose reply is then held back.
    await sleep(watchdogTimeout * 0.55);
    link.replies.pass();
    await sleep(100);
    link.replies.hold();
    link.requests.pass();
    link.requests.hold();
    const heir = await world.a.getLock("x").acquire();
    link.heal();
    await queued(world.a.getLock("x"));
    expect(entry.settled).to.equal(false);
    await heir.release();
    expect(await entry.promise).to.be.above(heir.token);
  });

  spec("keeps its place in the queue when a create's reply is lost", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const first = await world.a.getFairLock("x").acquire();
    const entered: string[] = [];
    let later!: Promise<unknown>;
    const fault = loseReplyTo(proxy, /^(?![^]*lock-coordinator 1)[^]*-lock-/, async () => {
      later = world.b.getFairLock("x").withLock(() => entered.push("later"));
      await queued(world.a.getFairLock("x"), 2);
    });
    const earlier = coordinator.getFairLock("x").withLock(() => entered.push("earlier"));
    await fault;
    await first.release();
    await Promise.all([earlier, later]);
    expect(entered).to.eql(["earlier", "later"]);
  });

  spec("releases once when a release's reply is lost, and leaves the next holder alone", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const hold = await coordinator.getLock("x").acquire();
    const next = world.a.getLock("x").acquire();
    await queued(world.a.getLock("x"));
    await coordinator.getLock("x").inspect();
    await Promise.all([loseReplyTo(proxy, CONTENDER), hold.release()]);
    const { token } = await next;
    expect((await world.b.getLock("x").inspect()).holders.map((holder) => holder.token)).to.eql([token]);
  });

  spec("leaves no node when the link drops before a release arrives", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const hold = await coordinator.getLock("x").acquire();
    await coordinator.getLock("x").inspect();
    const [link] = proxy.links;
    await Promise.all([link.requests.next(CONTENDER, () => link.cut()), hold.release()]);
    await world.nothingLeft();
  });

  spec("removes a node whose release failed, once the server is back", async (world) => {
    const { coordinator, proxy } = await flaky(world, { commandTimeout: BRIEF });
    const refuse = () => proxy.refuse();
    await coordinator.getLock("x").withLock(refuse);
    expect(await children(world.namespace)).to.have.length(1);
    proxy.heal();
    await world.nothingLeft();
  });

  spec("gives back a grant that was aborted before its reply", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const controller = new AbortController();
    const fault = loseReplyTo(proxy, CONTENDER, async () => {
      await until(async () => (await children(world.namespace)).length === 1);
      controller.abort(new Error("never mind"));
    });
    expect(await failure(coordinator.getLock("x").acquire({ signal: controller.signal }))).to.equal(
      controller.signal.reason,
    );
    await fault;
    await world.nothingLeft();
  });

  spec("keeps the callback's error when the release fails too", async (world) => {
    const { coordinator, proxy } = await flaky(world, { commandTimeout: BRIEF });
    const error = new Error("out of stock");
    const work = coordinator.getLock("x").withLock(() => {
      proxy.refuse();
      throw error;
    });
    expect(await failure(work)).to.equal(error);
    proxy.heal();
    await world.nothingLeft();
  });

  spec("counts a countDown once", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const latch = world.a.getCountDownLatch("x");
    await latch.trySetCount(5);
    await Promise.all([
      loseReplyTo(proxy, CHANGE, () => latch.countDown()),
      coordinator.getCountDownLatch("x").countDown(),
    ]);
    expect(await latch.getCount()).to.equal(3);
    await latch.delete();
    await world.nothingLeft();
  });

  spec("says that trySetCount and delete worked when they did", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const latch = coordinator.getCountDownLatch("x");
    expect(await Promise.all([loseReplyTo(proxy, CHANGE), latch.trySetCount(2)])).to.eql([undefined, true]);
    expect(await Promise.all([loseReplyTo(proxy, CHANGE), latch.delete()])).to.eql([undefined, true]);
  });

  spec("adds permits once, and does not set a limit again over a newer one", async (world) => {
    world.keepsData();
    const { coordinator, proxy } = await flaky(world);
    const [pool, other] = [coordinator, world.a].map((from) => from.getSemaphore("x", { permits: 3 }));
    await Promise.all([loseReplyTo(proxy, CHANGE), pool.addPermits(2)]);
    expect(await other.availablePermits()).to.equal(5);
    await Promise.all([loseReplyTo(proxy, /value=1=/, () => other.setPermits(9)), pool.setPermits(1)]);
    expect(await other.availablePermits()).to.equal(9);
  });

  spec("gives back part of its permits once", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const [pool, other] = [coordinator, world.a].map((from) => from.getSemaphore("x", { permits: 5 }));
    await pool.acquire(4);
    const fault = loseReplyTo(proxy, /kept=/);
    await pool.release(1);
    await fault;
    expect(await other.availablePermits()).to.equal(2);
    await pool.release(3);
    await world.nothingLeft();
  });

  spec("evicts one holder when forceUnlock's reply is lost", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const evicted = await world.a.getLock("x").acquire();
    const next = world.b.getLock("x").acquire();
    await queued(world.a.getLock("x"));
    const fault = loseReplyTo(proxy, CHANGE, () => next);
    expect(await coordinator.getLock("x").forceUnlock()).to.equal(true);
    await fault;
    expectCode(await aborted(evicted.signal), "LOCK_LOST");
    expect((await world.a.getLock("x").inspect()).holders[0].token).to.equal((await next).token);
  });

  spec("downgrades once when the reply is lost", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const lock = coordinator.getReadWriteLock("x");
    const write = await lock.writeLock().lock();
    const fault = loseReplyTo(proxy, /__READ__/);
    const read = await lock.readLock().lock();
    await fault;
    await write.release();
    expect(await children(world.namespace)).to.have.length(1);
    await read.release();
    await world.nothingLeft();
  });

  spec("remembers a run whose last reply is lost", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const run = (from) => from.runOnce("x", () => 7, { remember: 60_000 });
    expect(await Promise.all([loseReplyTo(proxy, /done=/), run(coordinator)])).to.eql([
      undefined,
      { ran: true, value: 7 },
    ]);
    expect(await run(world.a)).to.eql({ ran: false });
  });

  spec("wakes a waiter whose connection was down during the release", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const delay = await typically(async () => {
      const hold = await world.a.getLock("x").acquire();
      const next = coordinator.getLock("x").withLock(() => {});
      await queued(world.a.getLock("x"));
      proxy.cut();
      await hold.release();
      return timed(next);
    });
    expect(delay).to.be.below(500);
  });

  spec("tells a holder that was evicted while its connection was down", async (world) => {
    const { coordinator, proxy } = await flaky(world);
    const hold = await coordinator.getLock("x").acquire();
    await coordinator.getLock("x").inspect();
    proxy.refuse();
    await world.a.getLock("x").forceUnlock();
    proxy.heal();
    expect(expectCode(await aborted(hold.signal), "LOCK_LOST").message).to.include("removed");
  });

  spec.slow("tells a cut-off holder before anyone else enters, and recovers after expiry", async (world) => {
    const { coordinator, proxy } = await flaky(world, { watchdogTimeout: WATCHDOG });
    const blocker = await world.a.getLock("y").acquire();
    const hold = await coordinator.getLock("x").acquire();
    const waiter = watch(coordinator.getLock("y").withLock(() => "entered"));
    await queued(world.a.getLock("y"));
    proxy.silence();
    expect(await world.b.getLock("x").withLock(() => isTold(hold.signal))).to.equal(true);
    await failsWith("LOCK_LOST", hold.release());

    proxy.cut();
    proxy.heal();
    await queued(world.a.getLock("y"));
    expect(waiter.settled).to.equal(false);
    await blocker.release();
    expect(await waiter.promise).to.equal("entered");
    expect(await coordinator.getLock("x").withLock(({ token }) => token)).to.be.above(hold.token);
    await world.nothingLeft();
  });

  spec.slow("does not enter on a grant whose reply comes after the session's end", async (world) => {
    const { coordinator, proxy } = await flaky(world, { watchdogTimeout: WATCHDOG, commandTimeout: 20_000 });
    const [link] = proxy.links;
    const held = link.requests.next(CONTENDER, () => link.replies.hold());
    const late = watch(coordinator.getLock("x").acquire());
    await held;
    await until(() => world.a.getLock("x").isLocked());
    link.requests.hold();
    const rival = await world.a.getLock("x").acquire();
    proxy.heal();
    await queued(world.a.getLock("x"));
    expect(late.settled).to.equal(false);
    await rival.release();
    expect((await late.promise).token).to.be.above(rival.token);
  });

  spec.slow("keeps a hold through a dropped connection and a short outage", async (world) => {
    const { coordinator, proxy } = await flaky(world, { watchdogTimeout: 2 * WATCHDOG });
    const hold = await coordinator.getLock("x").acquire();
    proxy.refuse();
    expect(await world.a.getLock("x").tryLock(1000)).to.equal(false);
    proxy.heal();
    expect(await world.a.getLock("x").tryLock(2 * WATCHDOG)).to.equal(false);
    await hold.release();
  });

  spec.slow("does not guess whether a change was made before its session expired", async (world) => {
    const { coordinator, proxy } = await flaky(world, { watchdogTimeout: WATCHDOG, commandTimeout: 20_000 });
    const latch = world.a.getCountDownLatch("x");
    await latch.trySetCount(5);
    const fault = loseReplyTo(proxy, CHANGE, async () => {
      proxy.links[0].requests.hold();
      await until(
        async () => !(await backstage.plain.children(`/${world.namespace}`)).some((node) => CHANGE.test(node)),
      );
    });
    await failsWith("UNAVAILABLE", coordinator.getCountDownLatch("x").countDown());
    await fault;
    expect(await latch.getCount()).to.equal(4);
    await latch.delete();
  });
});
