// Measurements that need a fresh process each. Usage: node --expose-gc probes.mjs <probe> <Redis URL> [numbers]
import { AsyncLocalStorage } from "node:async_hooks";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import type { Hold } from "lock-coordinator";
import { median, now } from "../job.js";

const [probe, url, ...numbers] = process.argv.slice(2) as [keyof typeof PROBES, string, ...string[]];

const RENEWAL_PERIOD = 10_000;

async function connect() {
  const { Coordinator } = await import("lock-coordinator");
  const coordinator = new Coordinator(url);
  await coordinator.ready();
  return coordinator;
}

function heapUsed() {
  gc!();
  return process.memoryUsage().heapUsed;
}

async function nanosecondsPerPromise() {
  const times = [];
  for (let repeat = 0; repeat < 7; repeat++) {
    const start = now();
    let chain = Promise.resolve();
    for (let batch = 0; batch < 200; batch++) {
      for (let link = 0; link < 1000; link++) chain = chain.then(() => {});
      await chain;
    }
    times.push((now() - start) * 5);
  }
  return median(times);
}

const PROBES = {
  async held(count: number) {
    const [coordinator, admin] = [await connect(), new Redis(url)];
    const holds: Hold[] = [];
    let lost = 0;
    coordinator.on("lost", () => lost++);
    const before = heapUsed();
    while (holds.length < count) {
      const names = Array.from({ length: 500 }, (_, index) => `held:${holds.length + index}`);
      holds.push(...(await Promise.all(names.map((name) => coordinator.getLock(name).acquire()))));
    }
    const heap = heapUsed() - before;

    // The collection that was just forced goes on in the background for a moment.
    await sleep(500);
    await admin.config("SET", "slowlog-log-slower-than", 200, "slowlog-max-len", 100_000);
    await admin.slowlog("RESET");
    const [start, cpuAtStart] = [now(), process.cpuUsage()];
    await sleep(2 * RENEWAL_PERIOD);
    const { user, system } = process.cpuUsage(cpuAtStart);
    const cpu = (user + system) / 10 / (now() - start);
    // Afterwards, since watching for pauses takes half a percent of a core.
    const pauses = monitorEventLoopDelay({ resolution: 1 });
    pauses.enable();
    await sleep(RENEWAL_PERIOD);
    pauses.disable();
    const slow = (await admin.slowlog("GET", 100_000)) as [id: number, at: number, microseconds: number][];

    const left = await coordinator.getLock("held:0").remainTimeToLive();
    if (lost || left < 1.5 * RENEWAL_PERIOD) throw new Error(`Not renewed: ${lost} lost, and ${left} ms left on one.`);
    const script = slow.reduce((longest, [, , microseconds]) => Math.max(longest, microseconds), 200) / 1000;
    return { heap: heap / holds.length, cpu, pause: (pauses.max - pauses.percentile(50)) / 1e6, script };
  },

  /** `queued` tasks of two coordinators wait in turn for one fair lock, and `bystanders` for a lock each. */
  async waiters(queued: number, bystanders: number) {
    const [first, second, admin] = [await connect(), await connect(), new Redis(url)];
    const names = Array.from({ length: bystanders }, (_, index) => `blocked:${index}`);
    await Promise.all(names.map((name) => first.getLock(name).acquire({ lease: 60_000 })));
    for (const name of names) void second.getLock(name).acquire();

    const locks = [first, second].map((coordinator) => coordinator.getFairLock("queue", { reentrant: false }));
    const gate = await locks[1]!.acquire();
    const gaps: number[] = [];
    let releasedAt = 0;
    let last = 1;
    async function takeTurns(side: number) {
      while (gaps.length < 1500) {
        const hold = await locks[side]!.acquire();
        if (side !== last) gaps.push(now() - releasedAt);
        last = side;
        await sleep(1);
        releasedAt = now();
        await hold.release();
      }
    }
    // One at a time from each side, so that neighbours in the queue are in different coordinators.
    const tasks = [];
    for (let task = 0; task < queued; task++) {
      tasks.push(takeTurns(task % 2));
      if (task < 2000) await locks[task % 2]!.isLocked();
    }

    await sleep(1000);
    await admin.config("RESETSTAT");
    await sleep(3000);
    const calls = (await admin.info("commandstats")).matchAll(/cmdstat_(?:eval|evalsha|ping|wait):calls=(\d+)/g);
    const requests = [...calls].reduce((total, [, count]) => total + Number(count), 0) / 3;
    releasedAt = now();
    await gate.release();
    await Promise.race(tasks);
    return { requests, handOff: median(gaps.slice(-500)) };
  },

  async import() {
    const start = now();
    await import("lock-coordinator");
    return { time: now() - start };
  },

  async promises() {
    const plain = await nanosecondsPerPromise();
    const storage = new AsyncLocalStorage();
    const stored = await storage.run(1, nanosecondsPerPromise);
    storage.disable();
    const lock = (await connect()).getLock("promises");
    const owning = await lock.withLock(nanosecondsPerPromise);
    const bystanding = await nanosecondsPerPromise();
    return { plain, storage: stored - plain, owning: owning - plain, bystanding: bystanding - plain };
  },
};

export type Probes = typeof PROBES;

const result = await PROBES[probe](...(numbers.map(Number) as [number, number]));
process.stdout.write(JSON.stringify(result), () => process.exit());
