import { setImmediate as nextTurn } from "node:timers/promises";
import { expect } from "chai";
import { aborted, times } from "../support/expect.js";
import { singleRedis } from "../support/redis-stores.js";
import { describeOn } from "../support/specs.js";

async function heapUsed(): Promise<number> {
  await nextTurn();
  globalThis.gc!();
  return process.memoryUsage().heapUsed;
}

const ROUNDS = 6000;
/** Less than the smallest object that could be kept for each round, plus what the engine itself may compile. */
const FLAT = 40 * ROUNDS + 150_000;

describeOn(singleRedis(), `Ownership at scale in Node ${process.versions.node}`, (spec) => {
  // Each loop is written out: moving its body into a helper would end the ownership with every round.
  const loops = {
    "lock and unlock of ever-new names": async (a, measure) => {
      for (let round = 0; round <= 2 * ROUNDS; round++) {
        await a.getLock(`order:${round}`).lock();
        await a.getLock(`order:${round}`).unlock();
        if (round % ROUNDS === 0) await measure();
      }
    },
    "hand-over-hand locking": async (a, measure) => {
      let previous = await a.getLock("start").acquire();
      for (let round = 0; round <= 2 * ROUNDS; round++) {
        const next = await a.getLock(`node:${round}`).acquire();
        await previous.release();
        previous = next;
        if (round % ROUNDS === 0) await measure();
      }
    },
    "re-entries under one hold": async (a, measure) => {
      await a.getLock("x").lock();
      for (let round = 0; round <= 2 * ROUNDS; round++) {
        await a.getLock("x").lock();
        await a.getLock("x").unlock();
        if (round % ROUNDS === 0) await measure();
      }
    },
    "failed attempts that share one signal": async (a, measure) => {
      const { signal } = new AbortController();
      const semaphore = a.getSemaphore("x", { permits: 1 });
      await semaphore.acquire();
      for (let round = 0; round <= 2 * ROUNDS; round++) {
        await semaphore.tryAcquire({ signal });
        if (round % ROUNDS === 0) await measure();
      }
    },
  };

  for (const [title, loop] of Object.entries(loops)) {
    spec(`keeps memory flat in an endless loop of ${title}`, async ({ a }) => {
      const sizes: number[] = [];
      await loop(a, async () => sizes.push(await heapUsed()));
      expect(sizes[2] - sizes[1], "bytes gained").to.be.below(FLAT);
    });
  }

  spec("keeps memory bounded in an endless loop of locks that are left to expire", async ({ a }) => {
    const live = 250;
    const sizes: number[] = [];
    for (let round = 0; round <= 2 * ROUNDS; round++) {
      const hold = await a.getLock(`daily:${round}`).lock(100);
      if (round % live === 0) await aborted(hold.signal);
      if (round % ROUNDS === 0) sizes.push(await heapUsed());
    }
    // A task may keep twice as many finished holds as it has had live ones, each with its error.
    expect(sizes[2] - sizes[1], "bytes gained").to.be.below(FLAT + 2 * live * 3000);
  });

  spec("lets one task hold 10,000 locks, and unlock them in the order it took them", async ({ a, nothingLeft }) => {
    const locks = times(10_000, (index) => a.getLock(`seat:${index}`));
    const before = await heapUsed();
    for (const acquisition of locks.map((lock) => lock.lock())) await acquisition;
    expect(((await heapUsed()) - before) / locks.length, "bytes a lock").to.be.below(5000);
    expect(locks.every((lock) => lock.getHoldCount() === 1)).to.equal(true);
    await Promise.all(locks.map((lock) => lock.unlock()));
    await nothingLeft();
  });

  spec("lets one task hold a multi-lock of 10,000 members", async ({ a, nothingLeft }) => {
    const multi = a.getMultiLock(...times(10_000, (index) => `seat:${index}`));
    await multi.lock();
    expect([multi.getHoldCount(), a.getLock("seat:9999").getHoldCount()]).to.eql([1, 1]);
    await multi.unlock();
    await nothingLeft();
  });

  spec("lets one task re-enter 20,000 deep", async ({ a }) => {
    const lock = a.getLock("x");
    for (let depth = 0; depth < 20_000; depth++) await lock.lock();
    expect(lock.getHoldCount()).to.equal(20_000);
    for (let depth = 0; depth < 20_000; depth++) await lock.unlock();
    expect(await lock.isLocked()).to.equal(false);
  });
});
