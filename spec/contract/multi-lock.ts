import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { aborted, expectCode, failsWith, queued, Room, times } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { BRIEF, SLACK } from "../support/timing.js";
import { until } from "../support/until.js";
import { isFree } from "./variants.js";

const locked = (coordinator, ...names: string[]) =>
  Promise.all(names.map((name) => coordinator.getLock(name).isLocked()));

export function multiLockSpecs(spec: Specs): void {
  spec("holds every member, given by name or lock, once each", async ({ a, b }) => {
    const hold = await a.getMultiLock("y", a.getLock("x"), "y", "x", "__proto__").acquire();
    expect(Object.keys(hold.tokens)).to.have.members(["x", "y", "__proto__"]);
    expect(hold.token).to.equal(Math.max(...Object.values<number>(hold.tokens)));
    expect((await b.getLock("y").inspect()).holders.map(({ token }) => token)).to.eql([hold.tokens.y]);
    expect(a.getLock("x").getHoldCount()).to.equal(1);
    await hold.release();
    expect(await locked(b, "x", "y", "__proto__")).to.eql([false, false, false]);
  });

  spec("holds none after a failure", async ({ a, b }) => {
    await b.getLock("y").lock();
    const multi = a.getMultiLock("x", "y", "z");
    expect(await multi.tryLock()).to.equal(false);
    expect(await locked(b, "x", "z")).to.eql([false, false]);
    await failsWith("ACQUIRE_TIMEOUT", multi.acquire({ wait: 50 }));
    expect(await locked(b, "x", "z")).to.eql([false, false]);
    expect(a.getLock("x").isHeldByCurrentTask()).to.equal(false);
  });

  spec("does not deadlock when accounts are named in opposite orders", async ({ a, b }) => {
    const room = new Room();
    const transfer = (from, ...accounts) =>
      from.getMultiLock(...accounts).withLock(() => room.visit(), { wait: 30_000 });
    await Promise.all(
      times(6, (index) => [
        transfer(index % 2 ? a : b, "alice", "bob", "carol"),
        transfer(index % 2 ? b : a, "carol", "bob", "alice"),
      ]).flat(),
    );
    expect(room).to.include({ peak: 1, visits: 12 });
  });

  spec("re-enters the members that the task owns, and leaves them held", async ({ a, b }) => {
    const own = await a.getLock("y").lock();
    await a.getMultiLock("x", "y").withLock(async ({ tokens }) => {
      expect(tokens.y).to.equal(own.token);
      expect(await a.getLock("x").withLock(() => a.getLock("x").getHoldCount())).to.equal(2);
    });
    expect(await locked(b, "x", "y")).to.eql([false, true]);
    expect(a.getLock("y").getHoldCount()).to.equal(1);
  });

  spec("is lost as a whole with any member, and still frees the rest", async ({ a, b }) => {
    const hold = await a.getMultiLock("x", "y", "z").acquire();
    await b.getLock("y").forceUnlock();
    expectCode(await aborted(hold.signal), "LOCK_LOST");
    await failsWith("LOCK_LOST", hold.release());
    expect(await locked(b, "x", "y", "z")).to.eql([false, false, false]);
  });

  spec("leaves no listener on the signal of a member that it re-entered", async ({ a }) => {
    const { signal } = await a.getLock("x").lock();
    const multi = a.getMultiLock("x", "y");
    for (const end of [(hold) => hold.release(), () => multi.unlock()]) {
      const hold = await multi.lock();
      expect(hold.signal.aborted).to.equal(false);
      await end(hold);
      expect(getEventListeners(signal, "abort"), String(end)).to.eql([]);
    }
  });

  spec("never enters with a member that was lost while it waited for another", async ({ a, b }) => {
    const blocker = await b.getLock("y").acquire();
    const seen = a.getMultiLock("x", "y").withLock(() => locked(b, "x", "y"));
    const outcome = seen.catch((error) => expectCode(error, "LOCK_LOST") && [true, true]);
    await queued(a.getLock("y"));
    const lost = new Promise((resolve) => a.once("lost", resolve));
    if (await b.getLock("x").forceUnlock()) await lost;
    await blocker.release();
    expect(await outcome).to.eql([true, true]);
  });

  spec("takes 200 members", async ({ a, b }) => {
    const names = times(200, (index) => `seat:${index}`);
    const hold = await a.getMultiLock(...names).acquire();
    expect(Object.keys(hold.tokens)).to.have.members(names);
    expect(await isFree(b.getLock("seat:199"))).to.equal(false);
    await hold.release();
  });

  spec.slow("spends one wait on all its members", async ({ a, b }) => {
    const [first] = await Promise.all(["x", "y"].map((name) => b.getLock(name).acquire()));
    await a.ready();
    const start = performance.now();
    const attempt = a.getMultiLock("x", "y").tryLock(4000);
    await sleep(3000);
    await first.release();
    expect(await attempt).to.equal(false);
    expect(performance.now() - start).to.be.within(3999, 4500 + SLACK);
  });

  spec.slow("counts a fixed lease from when it has all its members", async ({ a, b }) => {
    const blocker = await b.getLock("y").acquire();
    const waiter = a.getMultiLock("x", "y").acquire({ lease: BRIEF });
    await queued(a.getLock("y"));
    await sleep(BRIEF + 500);
    const releasedAt = performance.now();
    await blocker.release();
    await aborted((await waiter).signal);
    expect(performance.now() - releasedAt).to.be.above(0.8 * BRIEF);
    await until(async () => !(await locked(b, "x", "y")).includes(true));
  });

  if (spec.has("arrival order")) {
    spec("takes read and write locks as members", async ({ a, b }) => {
      const [source, copy] = [a.getReadWriteLock("source"), a.getReadWriteLock("copy")];
      await a.getMultiLock(source.readLock(), copy.writeLock(), copy.readLock()).lock();
      expect(await isFree(b.getReadWriteLock("source").readLock())).to.equal(true);
      expect(await isFree(b.getReadWriteLock("source").writeLock())).to.equal(false);
      expect(await isFree(b.getReadWriteLock("copy").readLock())).to.equal(false);
    });
  }
}
