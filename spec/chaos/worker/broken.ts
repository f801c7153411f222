// A worker whose primitives are broken on purpose, each in its own way, to show that the checker can fail.
import { setTimeout as sleep } from "node:timers/promises";
import type { Coordinator, Hold, Lock } from "lock-coordinator";
import { work } from "./work.js";

const NEVER = new AbortController().signal;

function altered<Item extends object>(item: Item, changes: object): Item {
  for (const [key, value] of Object.entries(changes)) Object.defineProperty(item, key, { value });
  return item;
}

function withHolds(lock: Lock, changes: (hold: Hold) => object): Lock {
  const withLock = lock.withLock.bind(lock);
  return altered(lock, { withLock: (fn) => withLock((hold) => fn(altered(hold, changes(hold)))) });
}

await work((coordinator: Coordinator) => {
  const getLock = coordinator.getLock.bind(coordinator);
  const getSemaphore = coordinator.getSemaphore.bind(coordinator);
  const getLatch = coordinator.getCountDownLatch.bind(coordinator);
  const runOnce = coordinator.runOnce.bind(coordinator);
  const ownLock = (name: string) => getLock(`${name} ${process.pid}`);

  const locks: Record<string, (name: string) => Lock> = {
    // Excludes only the tasks of its own process.
    hot: ownLock,
    // Its tokens fall.
    order: (name) => withHolds(getLock(name), ({ token }) => ({ token: Number.MAX_SAFE_INTEGER - token })),
    // Its lease ends early, and the holder is never told.
    leased: (name) =>
      altered(getLock(name), {
        lock: async () => altered(await getLock(name).lock(100), { signal: NEVER, extend: () => sleep(400) }),
      }),
    // Is not reentrant, so its owner waits for itself.
    nested: (name) => getLock(name, { reentrant: false }),
  };

  Object.assign(coordinator, {
    getLock: (name: string) => locks[/^[a-z]+/.exec(name)![0]]!(name),

    // Every process leads, under the same token.
    getLeaderElection: (name: string) => ({
      run: (fn) => withHolds(ownLock(name), () => ({ token: 1 })).withLock(fn),
    }),

    // Polls, and so keeps no order.
    getFairLock: (name: string) =>
      altered(getLock(name), {
        async withLock(fn) {
          for (; ; await sleep(50)) {
            await using hold = await getLock(name).tryAcquire();
            if (hold) return await fn(hold);
          }
        },
      }),

    // Has too many permits, and leaves that number in the store.
    getSemaphore(name: string) {
      const semaphore = getSemaphore(name, { permits: 12 });
      void semaphore.trySetPermits(12);
      return semaphore;
    },

    // Counts twice.
    getCountDownLatch: (name: string) =>
      altered(getLatch(name), {
        countDown: () => Promise.all([getLatch(name).countDown(), getLatch(name).countDown()]),
      }),

    // Forgets at once.
    runOnce: (name: string, fn) => runOnce(name, fn, { remember: 0 }),

    getMultiLock: () => ({ withLock: () => Promise.reject(new TypeError("A slip in the code.")) }),
  });
});
