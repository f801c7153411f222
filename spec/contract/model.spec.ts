import { expect } from "chai";
import fc from "fast-check";
import { quorum } from "../quorum/store.js";
import { failure, queued, watch } from "../support/expect.js";
import { memory, singleRedis } from "../support/redis-stores.js";
import { describeOn } from "../support/specs.js";
import { zooKeeper } from "../support/zookeeper-store.js";
import { type Entry, holdOpen, Model, type Rules, steps } from "./model.js";

const seed = Number(process.env.SEED ?? 20_240_607);

const alone = (entries: Entry[]) => entries.length <= 1;
const writes = (want: number) => want % 3 === 0;
const permitsOf = (want: number) => 1 + (want % 3);
/** One of the seven non-empty sets of 0, 1 and 2. */
const subset = (want: number) => [0, 1, 2].filter((bit) => (want + 1) & (1 << bit));
const distinct = (items: unknown[]) => new Set(items).size === items.length;
const members = (entries: Entry[]) => entries.flatMap(({ want }) => subset(want));

async function expectCounts(primitive, holders: number, waiting?: number): Promise<void> {
  const seen = await primitive.inspect();
  expect(seen.holders, "holders").to.have.length(holders);
  if (waiting !== undefined) expect(seen.waiting, "waiting").to.equal(waiting);
}

const primitives: Rules[] = [
  {
    title: "lock",
    acquire: (from, name, _, options) => from.getLock(name).acquire(options),
    compatible: alone,
    agrees: (from, name, inside) => expectCounts(from.getLock(name), inside.length),
  },
  {
    title: "fair lock",
    ordered: true,
    acquire: (from, name, _, options) => from.getFairLock(name).acquire(options),
    compatible: alone,
    agrees: (from, name, inside, waiting) => expectCounts(from.getFairLock(name), inside.length, waiting.length),
  },
  {
    title: "read-write lock",
    ordered: true,
    acquire: (from, name, want, options) =>
      from.getReadWriteLock(name)[writes(want) ? "writeLock" : "readLock"]().acquire(options),
    compatible: (entries) => alone(entries) || !entries.some(({ want }) => writes(want)),
    agrees: (from, name, inside, waiting) => expectCounts(from.getLock(name), inside.length, waiting.length),
  },
  {
    title: "semaphore",
    ordered: true,
    lacks: ["re-enter"],
    acquire: (from, name, want, options) =>
      from.getSemaphore(name, { permits: 4 }).acquire({ ...options, permits: permitsOf(want) }),
    compatible: (entries) => entries.reduce((sum, { want }) => sum + permitsOf(want), 0) <= 4,
    agrees: (from, name, inside, waiting) => expectCounts(from.getSemaphore(name), inside.length, waiting.length),
  },
  {
    title: "multi-lock",
    acquire: (from, name, want, options) =>
      from.getMultiLock(...subset(want).map((member) => `${name}:${member}`)).acquire(options),
    compatible: (entries) => distinct(members(entries)),
    // A waiter may keep some of its members while it waits for the rest.
    mustEnter: ({ want }, _, others) => subset(want).every((member) => !members(others).includes(member)),
    async agrees(from, name, inside, waiting) {
      for (const member of [0, 1, 2]) {
        const held = members(inside).includes(member);
        if (held || !members(waiting).includes(member)) await expectCounts(from.getLock(`${name}:${member}`), +held);
      }
    },
  },
  {
    title: "segmented lock",
    lacks: ["re-enter"],
    acquire: (from, name, want, options) =>
      from.getSegmentedLock(name, { segments: 3 }).acquire({ ...options, among: subset(want) }),
    compatible(entries) {
      const taken = entries.flatMap(({ hold }) => (hold ? [hold.segment] : []));
      const fits = ({ want, hold }: Entry) =>
        subset(want).some((segment) => (hold ? segment === hold.segment : !taken.includes(segment)));
      return distinct(taken) && entries.every(fits);
    },
    agrees: (from, name, inside) => expectCounts(from.getSegmentedLock(name, { segments: 3 }), inside.length),
  },
  {
    title: "leader election",
    lacks: ["try", "time out", "re-enter"],
    acquire: (from, name, _, { signal }) =>
      holdOpen(
        (fn) => from.getLeaderElection(name).run(fn, { signal }),
        () => signal?.reason,
      ),
    compatible: alone,
    agrees: (from, name, inside) => expectCounts(from.getLeaderElection(name), inside.length),
  },
  {
    title: "runOnce",
    lacks: ["wait", "time out", "re-enter"],
    acquire: (from, name) =>
      holdOpen(
        (fn) => from.runOnce(name, fn, { remember: 0 }),
        () => ({ code: "ACQUIRE_TIMEOUT" }),
      ),
    compatible: alone,
    agrees: async () => {},
  },
];

const latchSteps = fc.array(fc.constantFrom("set", "countDown", "countDown", "await", "await", "time out", "delete"));

async function runLatch(sequence: string[], latches): Promise<void> {
  let count = 0;
  let waiters = [];
  for (const [index, action] of [...sequence, "delete"].entries()) {
    const latch = latches[index % 2];
    if (action === "await") waiters.push(watch(latch.await()));
    if (action === "time out") expect(await latch.await(3)).to.equal(count === 0);
    if (action === "set") expect(await latch.trySetCount(2)).to.equal(count === 0);
    if (action === "delete") expect(await latch.delete()).to.equal(count > 0);
    if (action === "countDown") await latch.countDown();
    count = { set: count || 2, delete: 0, countDown: Math.max(count - 1, 0) }[action] ?? count;
    if (count === 0) {
      for (const { promise } of waiters) expect(await promise).to.equal(true);
      waiters = [];
    }
    await queued(latch, waiters.length);
    expect(await latch.getCount()).to.equal(count);
    expect(waiters.filter(({ settled }) => settled)).to.eql([]);
  }
}

for (const [store, runs] of [
  [singleRedis(), 30],
  [memory, 4],
  [zooKeeper, 4],
  [quorum, 4],
] as const) {
  describeOn(store, "Random sequences", (spec) => {
    const settings = { seed, numRuns: Number(process.env.RUNS ?? runs), endOnFailure: true };
    let names = 0;
    const follow = (rules: Rules, coordinators: unknown[]) =>
      fc.assert(
        fc.asyncProperty(steps, (sequence) => new Model(rules, coordinators, `x${names++}`).run(sequence)),
        settings,
      );

    for (const rules of primitives.filter(({ ordered }) => !ordered || spec.has("arrival order"))) {
      spec(`${rules.title} follows its model`, ({ a, b, c }) => follow(rules, [a, b, c]));
    }

    spec("the model catches a lock that admits two", async ({ a, b, c }) => {
      const acquire = (from, name, _, options) => from.getSemaphore(name, { permits: 2 }).acquire(options);
      const leaky = { ...primitives[0], lacks: ["re-enter" as const], acquire, agrees: async () => {} };
      expect(await failure(follow(leaky, [a, b, c]))).to.have.nested.property("cause.actual[0]", "too many entered");
    });

    if (!spec.has("counters")) return;

    spec("count-down latch follows its model", ({ a, b }) => {
      const latches = () => [a, b].map((from) => from.getCountDownLatch(`x${names}`));
      return fc.assert(
        fc.asyncProperty(latchSteps, (sequence) => (names++, runLatch(sequence, latches()))),
        settings,
      );
    });
  });
}
