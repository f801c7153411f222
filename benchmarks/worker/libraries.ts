// How each Node library takes and releases a lock.
import { setMaxListeners } from "node:events";
import { Cluster, Redis } from "ioredis";
import { Coordinator, type Hold, type Lock } from "lock-coordinator";
import { Redisson } from "node-redisson";
import { Mutex, RedlockMutex, Semaphore } from "redis-semaphore";
import Redlock from "redlock";
import type { Api, Job, Library, Primitive, Settings, Store } from "../job.js";

export type Section = (segment: number, writing: boolean) => Promise<void> | undefined;
/** Locks, runs the task's section and unlocks. */
export type Cycle = () => Promise<unknown>;
type Connect = (store: Store, settings: Settings) => Promise<(job: Job, name: string, section: Section) => Cycle>;

const LEASE = 30_000;
const PATIENCE = 600_000;

const members = (name: string, { size }: Job) => Array.from({ length: size }, (_, index) => `${name}:${index}`);

function around<T>(enter: () => PromiseLike<T>, leave: (held: T) => unknown, section: Section): Cycle {
  return async () => {
    const held = await enter();
    const work = section(0, true);
    if (work) await work;
    await leave(held);
  };
}

const APIS: Partial<Record<Api, (lock: Lock, section: Section) => Cycle>> = {
  lock: (lock, section) =>
    around(
      () => lock.lock(),
      () => lock.unlock(),
      section,
    ),
  tryLock: (lock, section) =>
    around(
      () => lock.tryLock(PATIENCE, LEASE),
      () => lock.unlock(),
      section,
    ),
  acquire: (lock, section) => around(() => lock.acquire(), release, section),
  withLock(lock, section) {
    const work = () => section(0, true);
    return () => lock.withLock(work);
  },
};

const release = (hold: Hold) => hold.release();

function ourCycle(coordinator: Coordinator, job: Job, name: string, section: Section): Cycle {
  const locking = APIS[job.api]!;
  const work = () => section(0, true);
  let round = 0;
  const primitives: Record<Primitive, () => Cycle> = {
    lock: () => locking(coordinator.getLock(name, { interop: job.settings.interop }), section),
    fair: () => locking(coordinator.getFairLock(name), section),
    multi: () => locking(coordinator.getMultiLock(...members(name, job)), section),
    "read-write"() {
      const lock = coordinator.getReadWriteLock(name);
      const write = locking(lock.writeLock(), section);
      const read = locking(lock.readLock(), () => section(0, false));
      round = Math.floor(Math.random() * job.writeEvery);
      return () => (++round % job.writeEvery === 0 ? write() : read());
    },
    semaphore() {
      const semaphore = coordinator.getSemaphore(name, { permits: job.size });
      return around(() => semaphore.acquire(), release, section);
    },
    segmented() {
      const lock = coordinator.getSegmentedLock(name, { segments: job.size });
      return () => lock.withLock(({ segment }) => section(segment, true));
    },
    latch() {
      const latch = coordinator.getCountDownLatch(name);
      return around(
        () => latch.trySetCount(1),
        () => latch.countDown(),
        section,
      );
    },
    election() {
      const election = coordinator.getLeaderElection(name);
      return () => election.run(work);
    },
    "run-once": () => () => coordinator.runOnce(`${name}:${round++}`, work, { remember: 100 }),
  };
  return primitives[job.primitive]();
}

function address(url: string) {
  const { hostname, port } = new URL(url);
  return { host: hostname, port: Number(port) };
}

async function clients({ kind, urls }: Store, { autoPipelining = false }: Settings) {
  const options = { enableAutoPipelining: autoPipelining };
  const all =
    kind === "cluster" ? [new Cluster(urls.map(address), options)] : urls.map((url) => new Redis(url, options));
  await Promise.all(all.map((client) => client.ping()));
  // The peers' types name only `Redis`, though they run on a `Cluster` too.
  return all as [Redis, ...Redis[]];
}

export const LIBRARIES: Partial<Record<Library, Connect>> = {
  async "lock-coordinator"({ kind, urls }) {
    const template = kind === "cluster" ? new Cluster(urls.map(address), { lazyConnect: true }) : urls[0]!;
    const coordinator = new Coordinator(kind === "quorum" ? { quorum: urls } : template);
    await coordinator.ready();
    return (job, name, section) => ourCycle(coordinator, job, name, section);
  },

  async "redis-semaphore"(store, settings) {
    const all = await clients(store, settings);
    const options = { retryInterval: settings.retryInterval, acquireTimeout: PATIENCE };
    return ({ primitive, size }, name, section) => {
      const lock =
        store.kind === "quorum"
          ? new RedlockMutex(all, name, options)
          : primitive === "semaphore"
            ? new Semaphore(all[0], name, size, options)
            : new Mutex(all[0], name, options);
      return around(
        () => lock.acquire(),
        () => lock.release(),
        section,
      );
    };
  },

  async redlock(store, settings) {
    const { retryInterval } = settings;
    const redlock = new Redlock((await clients(store, settings)) as unknown as Redlock.CompatibleRedisClient[], {
      retryCount: -1,
      retryDelay: retryInterval,
      retryJitter: retryInterval && retryInterval / 2,
    });
    return (job, name, section) => {
      const resource = job.primitive === "multi" ? members(name, job) : name;
      return around(
        () => redlock.lock(resource, LEASE),
        (held) => held.unlock(),
        section,
      );
    };
  },

  async "node-redisson"({ urls }, { autoPipelining = false }) {
    // It adds a listener for each waiter, and would be slowed by the warnings.
    setMaxListeners(0);
    const options = { ...address(urls[0]!), enableAutoPipelining: autoPipelining };
    const redisson = new Redisson({ redis: { options } });
    await redisson.redis.ping();
    return (_, name, section) => {
      const lock = redisson.getLock(name);
      return around(
        () => lock.lock(),
        () => lock.unlock(),
        section,
      );
    };
  },

  async "set-nx"(store, settings) {
    const [redis] = await clients(store, settings);
    return (_, name, section) =>
      around(
        () => redis.set(name, "1", "NX"),
        () => redis.del(name),
        section,
      );
  },

  "no-lock": async () => (_job, _name, section) => async () => section(0, true),
};
