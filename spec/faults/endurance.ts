// Checks that soak.ts runs at full size, and endurance.spec.ts in small. Each throws if it fails, and returns figures.
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import type { Coordinator } from "lock-coordinator";
import { aborted, expectCode, failsWith, queued, times, watch } from "../support/expect.js";
import type { RedisServer } from "../support/redis-server.js";
import { timed, until } from "../support/until.js";
import { nothingLeft, Stage } from "./scenarios.js";

const KB = 1024;
const nothing = () => {};

async function heapUsed(): Promise<number> {
  for (let pass = 0; pass < 3; pass++) {
    await sleep(10);
    globalThis.gc!();
  }
  return process.memoryUsage().heapUsed;
}

export function outage(duration: number, watchdogTimeout: number, commandTimeout: number) {
  return Stage.run(async ({ redis, open }) => {
    const server = await redis();
    const [a, b] = await Promise.all(times(2, () => open(server.url, { watchdogTimeout, commandTimeout })));
    const hold = await a!.getLock("x").acquire();
    const patient = watch(b!.getLock("x").withLock(({ token }) => token));
    await queued(b!.getLock("x"));
    await server.kill();

    let refused = 0;
    for (const end = performance.now() + duration; performance.now() < end; ) {
      const calls = [
        a!.ready(),
        a!.getLock("y").acquire(),
        a!.getFairLock("z").tryLock(),
        a!.getLock("x").isLocked(),
        a!.getSemaphore("x", { permits: 1 }).acquire(),
        a!.getCountDownLatch("x").trySetCount(1),
        a!.runOnce("x", nothing, { remember: 60_000 }),
      ];
      refused += (await Promise.all(calls.map((call) => failsWith("UNAVAILABLE", call)))).length;
    }
    expectCode(await aborted(hold.signal), "LOCK_LOST");
    expect(patient.settled, "the queued waiter gave up").to.equal(false);

    await server.restart();
    const recoveredIn = await timed(patient.promise);
    expect(await patient.promise).to.be.above(hold.token);
    await a!.getLock("y").withLock(nothing);
    // None of the refused calls ran late.
    await nothingLeft(server);
    return { refused, recoveredIn: Math.round(recoveredIn) };
  });
}

type Use = (name: string, a: Coordinator, b: Coordinator) => Promise<unknown>;

const USES: Use[] = [
  (name, a) => a.getLock(name).withLock(({ signal }) => signal.aborted),
  (name, a) => a.getLock(name).withLock(() => a.getLock(name).withLock(nothing), { lease: 60_000 }),
  (name, a, b) => Promise.all([a, b].map((from) => from.getFairLock(name).withLock(() => sleep(1)))),
  (name, a, b) => a.getLock(name).withLock(() => b.getLock(name).tryLock(1)),
  (name, a) => a.getSemaphore(name, { permits: 2 }).withPermit(nothing),
  (name, a) => a.getReadWriteLock(name).readLock().withLock(nothing),
  (name, a) => a.getMultiLock(name, `${name}+`).withLock(nothing),
  (name, a) => a.getSegmentedLock(name, { segments: 4 }).withLock(nothing),
  (name, a) => a.getLeaderElection(name).run(nothing),
  (name, a) => a.runOnce(name, nothing, { remember: 0 }),
  (name, a, b) => Promise.all([a, b].map((from) => from.getLock(name, { interop: "redisson" }).withLock(nothing))),
];

async function footprint(server: RedisServer) {
  // One channel for each coordinator, and the token counter.
  await until(async () => expect(await server.call("PUBSUB", "CHANNELS"), "channels").to.have.length(2));
  await until(async () => expect(await server.call("DBSIZE"), "keys").to.equal(1), 5000);
  const { used_memory, mem_clients_normal } = await server.info("memory");
  return { heap: await heapUsed(), redis: Number(used_memory) - Number(mem_clients_normal) };
}

/** Uses `names` names once each, spread over `duration`, and compares what is kept with that after the first fifth. */
export function freshNames(names: number, duration: number, uses = USES, progress: (done: number) => void = nothing) {
  return Stage.run(async ({ redis, open }) => {
    const server = await redis();
    const [a, b] = await Promise.all(times(2, () => open(server.url)));
    const start = performance.now();
    let done = 0;
    async function useUpTo(count: number) {
      while (done < count) {
        await Promise.all(times(250, () => uses[done % uses.length]!(`name:${done++}`, a!, b!)));
        await sleep(Math.max(start + (done / names) * duration - performance.now(), 0));
        progress(done);
      }
      return footprint(server);
    }
    const warm = await useUpTo(names / 5);
    const last = await useUpTo(names);
    expect(last.heap - warm.heap, "growth of the heap").to.be.below(1024 * KB);
    expect(last.redis - warm.redis, "growth of Redis's memory").to.be.below(512 * KB);
    return { names: done, seconds: Math.round((performance.now() - start) / 1000), warm, last };
  });
}

export const CROWDS = {
  "plain lock": (from: Coordinator) => from.getLock("x"),
  "fair lock": (from: Coordinator) => from.getFairLock("x"),
  semaphore: (from: Coordinator) => from.getSemaphore("x", { permits: 1 }),
};

type Crowd = (typeof CROWDS)[keyof typeof CROWDS];

function behindHolder<Result>(get: Crowd, body: (b: Coordinator, server: RedisServer) => Promise<Result>) {
  return Stage.run(async ({ redis, open }) => {
    const server = await redis();
    const [a, b] = await Promise.all(times(2, () => open(server.url, { commandTimeout: 30_000 })));
    const hold = await get(a!).acquire({ lease: 3_600_000 });
    const result = await body(b!, server);
    await hold.release();
    await nothingLeft(server);
    return result;
  });
}

export function bytesPerWaiter(get: Crowd, count: number): Promise<number> {
  return behindHolder(get, async (b) => {
    const before = await heapUsed();
    for (let task = 0; task < count; task++) get(b).acquire({ wait: 3_600_000 }).catch(nothing);
    await queued(get(b), count);
    const bytes = Math.round(((await heapUsed()) - before) / count);
    expect(bytes, "bytes of heap for each waiter").to.be.below(2 * KB);
    await b.close();
    return bytes;
  });
}

/** What each of `count` waiters costs from its call to its time-out: processor time, and commands run in Redis. */
export function timeOutCost(get: Crowd, count: number) {
  return behindHolder(get, async (b, server) => {
    async function spent() {
      const { user, system } = process.cpuUsage();
      const { used_cpu_user, used_cpu_sys, total_commands_processed } = await server.info("default");
      const micros = user + system + (Number(used_cpu_user) + Number(used_cpu_sys)) * 1e6;
      return { micros, commands: Number(total_commands_processed) };
    }
    const before = await spent();
    // Scattered, so that they leave from the middle of the queue.
    const waitOf = (task: number) => 300 + count / 10 + ((task * 7919) % 500);
    const holds = await Promise.all(times(count, (task) => get(b).tryAcquire({ wait: waitOf(task) })));
    expect(holds.filter(Boolean)).to.eql([]);
    await b.close();
    const after = await spent();
    return { micros: (after.micros - before.micros) / count, commands: (after.commands - before.commands) / count };
  });
}
