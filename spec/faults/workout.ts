import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { Redis } from "ioredis";
import type { Coordinator, Hold } from "lock-coordinator";
import { aborted, collect, expectRising, queued, Room, times, watch } from "../support/expect.js";
import type { RedisServer } from "../support/redis-server.js";
import { until } from "../support/until.js";

const nothing = () => {};

/** Takes every primitive through holding, waiting, giving up and handing on, and leaves nothing behind. */
export async function useEverything(a: Coordinator, b: Coordinator, { redisson = true } = {}): Promise<void> {
  const name = "x";
  const contested = [
    (from: Coordinator) => from.getLock(name),
    (from: Coordinator) => from.getFairLock(name),
    (from: Coordinator) => from.getMultiLock(name, `${name}2`, `${name}3`),
    (from: Coordinator) => from.getSemaphore(name, { permits: 1 }),
    (from: Coordinator) => from.getSegmentedLock(name, { segments: 1 }),
    ...(redisson ? [(from: Coordinator) => from.getLock("shared", { interop: "redisson" })] : []),
  ];
  for (const get of contested) {
    const hold = await a.detached(() => get(a).acquire());
    const next = get(b).acquire();
    expect(await Promise.all(times(2, () => get(b).tryAcquire({ wait: 10 })))).to.eql([null, null]);
    await hold.extend(60_000);
    await hold.release();
    expect((await next).token).to.be.above(hold.token);
    await (await next).release();
  }

  const readers = await Promise.all([a, b].map((from) => from.getReadWriteLock(name).readLock().acquire()));
  expect((await collect(b.list())).filter((found) => found.name === name)).to.have.length(1);
  expect(await b.getLock(name).forceUnlock()).to.equal(true);
  await Promise.all(readers.map(({ signal }) => aborted(signal)));

  expect(await a.getCountDownLatch(name).trySetCount(1)).to.equal(true);
  const opened = b.getCountDownLatch(name).await();
  await queued(a.getCountDownLatch(name));
  await a.getCountDownLatch(name).countDown();
  expect(await opened).to.equal(true);

  expect(await a.getLeaderElection(name).run(() => b.getLeaderElection(name).getLeader(), { id: "a" })).to.include({
    id: "a",
  });
  expect(await a.runOnce(name, nothing, { remember: 1 })).to.include({ ran: true });
  await until(async () => (await collect(a.list())).every((found) => found.name !== name));
}

/** Passes only if `b` listens on the very channel that a release by `a` is published to. */
export async function expectPushedWakeUp(server: RedisServer, a: Coordinator, b: Coordinator): Promise<void> {
  const hold = await a.getLock("pushed").acquire();
  const entered = b.getLock("pushed").withLock(nothing);
  await queued(a.getLock("pushed"));
  const monitor = await new Redis(server.url, { lazyConnect: true, protocol: 2 }).monitor();
  const channels: string[] = [];
  monitor.on("monitor", (_, [command, channel]) => /^publish$/i.test(command) && channels.push(channel));
  await hold.release();
  await entered;
  const channel = await until(() => channels[0]).finally(() => monitor.disconnect());
  expect(await server.call("PUBSUB", "NUMSUB", channel)).to.eql([channel, 1]);
}

/** One of each kind of hold by `a`, each with a waiter of `b` behind it. */
export async function holdAndQueue(a: Coordinator, b: Coordinator, names = ["x"]) {
  const primitives = names.flatMap((name) => [
    (from: Coordinator) => from.getLock(name),
    (from: Coordinator) => from.getFairLock(`fair ${name}`),
    (from: Coordinator) => from.getReadWriteLock(`written ${name}`).writeLock(),
    (from: Coordinator) => from.getMultiLock(`from ${name}`, `to ${name}`),
    (from: Coordinator) => from.getSemaphore(name, { permits: 1 }),
    (from: Coordinator) => from.getSegmentedLock(name, { segments: 1 }),
    (from: Coordinator) => from.getLock(`shared ${name}`, { interop: "redisson" }),
  ]);
  const holds = await Promise.all(primitives.map((get) => get(a).acquire()));
  const waiters = primitives.map((get) => watch<Hold>(get(b).acquire()));
  // Redisson's lock has no queue to show.
  const queues = primitives.map((get) => get(a));
  await Promise.all(queues.map(async (each) => (await each.inspect()).kind === "redisson" || queued(each)));
  await a.getCountDownLatch("start").trySetCount(1);
  const started = watch(b.getCountDownLatch("start").await());
  await queued(a.getCountDownLatch("start"));

  /** Every hold is still good and every waiter still waits. Then each release lets its waiter in. */
  return async function expectSurvival(): Promise<void> {
    await Promise.all(holds.map((hold) => until(() => hold.signal.aborted || hold.extend(60_000).then(() => true))));
    expect(holds.flatMap(({ signal }) => signal.reason ?? [])).to.eql([]);
    expect([...waiters, started].filter(({ settled }) => settled)).to.eql([]);
    await Promise.all(
      holds.map(async (hold, index) => {
        await hold.release();
        const next = await waiters[index]!.promise;
        expect(next.token).to.be.above(hold.token);
        await next.release();
      }),
    );
    await a.getCountDownLatch("start").countDown();
    expect(await started.promise).to.equal(true);
  };
}

/** Has tasks of each coordinator take turns at these names before, during and after `fault`, and checks the turns. */
export async function expectExclusionThrough(
  fault: () => Promise<unknown>,
  coordinators: Coordinator[],
  names = ["x"],
): Promise<void> {
  const locks = names.map((name) => ({ name, room: new Room(), tokens: [] as number[] }));
  const deadline = performance.now() + 50_000;
  let over = false;
  const turns = coordinators.flatMap((from) =>
    locks.map(async ({ name, room, tokens }) => {
      for (let more = 5; more > 0 && performance.now() < deadline; more -= Number(over)) {
        await from.getFairLock(name).withLock(({ token }) => (tokens.push(token), room.visit(() => sleep(10))));
      }
    }),
  );
  const strike = until(() => locks.every(({ room }) => room.visits > 5)).then(fault);
  await Promise.all([...turns, strike.finally(() => (over = true))]);
  for (const { room, tokens } of locks) {
    expect(room.peak).to.equal(1);
    expectRising(tokens);
  }
}
