import { expect } from "chai";
import { CoordinatorError } from "lock-coordinator";
import { failsWith, failure, mustNotRun } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { variantsFor, withHold } from "./variants.js";

const BAD_NAMES = ["", "x".repeat(1025), "é".repeat(513), null, 42, {}, ["x"], Symbol("x")];
const BAD_DURATIONS = ["5000", Number.NaN, {}, 5n, true];
const BAD_COUNTS = [-1, 1.5, "2", Number.NaN, Infinity];

async function refuses(values: unknown[], call: (value) => unknown): Promise<void> {
  for (const [index, value] of values.entries()) {
    await failsWith("INVALID_ARGUMENT", async () => call(value)).catch((cause) => {
      throw new Error(`Bad value number ${index} was not refused by ${String(call)}`, { cause });
    });
  }
}

export function argumentSpecs(spec: Specs): void {
  spec("refuses a name that is not 1 to 1,024 bytes of text", async ({ a }) => {
    const getters = ["getLock", "getSemaphore", "getLeaderElection", "getMultiLock"];
    if (spec.has("arrival order")) getters.push("getFairLock", "getReadWriteLock");
    if (spec.has("counters")) getters.push("getCountDownLatch");
    const bad = [...BAD_NAMES.filter((name) => !Array.isArray(name)), undefined, "half a pair \ud83d"];
    for (const getter of getters) await refuses(bad, (name) => a[getter](name));
    await refuses(BAD_NAMES, (name) => a.getLock(name));
    await refuses(BAD_NAMES, (name) => a.getSegmentedLock(name, { segments: 2 }));
    await refuses(BAD_NAMES, (name) => a.runOnce(name, mustNotRun, { remember: 0 }));
  });

  spec("refuses bad options on every primitive, by rejecting", async ({ a }) => {
    for (const { get } of variantsFor(spec)) {
      await refuses(BAD_DURATIONS, (wait) => get(a).acquire({ wait }));
      await refuses(BAD_DURATIONS, (lease) => get(a).tryAcquire({ lease }));
      await refuses([{}, "abort", new AbortController()], (signal) => get(a).acquire({ signal }));
      await refuses([42, {}], (label) => get(a).acquire({ label }));
      await refuses([undefined, "fn", Promise.resolve()], (fn) => withHold(get(a), fn));
      await failsWith("INVALID_ARGUMENT", get(a).acquire({ wait: "soon" }));
    }
  });

  spec("refuses bad durations and units in Redisson's forms", async ({ a }) => {
    const lock = a.getLock("x");
    await refuses(BAD_DURATIONS, (lease) => lock.lock(lease));
    await refuses(BAD_DURATIONS, (wait) => lock.tryLock(wait));
    await refuses(["weeks", "constructor", 1000], (unit) => lock.lock(1, unit));
    await refuses(["weeks", 1000], (unit) => lock.tryLock(1, 1, unit));
    await refuses([5000, "soon"], (options) => lock.acquire(options));
    await refuses(["7", 1.5, Number.NaN], (token) => lock.forceUnlock({ token }));
    await using hold = await lock.acquire();
    await refuses([...BAD_DURATIONS, undefined], (lease) => hold.extend(lease));
    await refuses(BAD_DURATIONS, (lease) => lock.lock(lease));
    expect(lock.getHoldCount()).to.equal(1);
  });

  spec("refuses bad counts", async ({ a }) => {
    const semaphore = a.getSemaphore("x", { permits: 3 });
    await refuses(BAD_COUNTS, (permits) => a.getSemaphore("x", { permits }));
    await refuses([...BAD_COUNTS, 0], (permits) => semaphore.acquire(permits));
    await refuses([...BAD_COUNTS, 0], (permits) => semaphore.tryAcquire({ permits }));
    await refuses(BAD_COUNTS, (permits) => semaphore.release(permits));
    await refuses([...BAD_COUNTS, 0, undefined], (segments) => a.getSegmentedLock("x", { segments }));
    await refuses([undefined], (options) => a.getSegmentedLock("x", options));
    const segmented = a.getSegmentedLock("x", { segments: 2 });
    await refuses([[], [2], [-1], [0.5], ["0"], 0], (among) => segmented.acquire({ among }));
    await refuses([undefined, {}], (key) => segmented.forKey(key));
    if (!spec.has("counters")) return;
    await refuses(BAD_COUNTS, (permits) => semaphore.setPermits(permits));
    await refuses(BAD_COUNTS, (permits) => semaphore.trySetPermits(permits));
    await refuses(BAD_COUNTS.slice(1), (delta) => semaphore.addPermits(delta));
    await refuses(BAD_COUNTS, (count) => a.getCountDownLatch("x").trySetCount(count));
    await refuses(BAD_DURATIONS, (wait) => a.getCountDownLatch("x").await(wait));
  });

  spec("refuses a multi-lock with no members, too many, or foreign ones", async ({ a, b }) => {
    const names = Array.from({ length: 10_001 }, (_, index) => `${index}`);
    const foreign = [[b.getLock("x")], [a.getSemaphore("x", { permits: 1 })]];
    await refuses([[], names, ...foreign], (members) => a.getMultiLock(...members));
    expect(a.getMultiLock(...names.slice(1)).getHoldCount()).to.equal(0);
  });

  spec("refuses bad jobs and settings", async ({ a, open }) => {
    await refuses([...BAD_DURATIONS, undefined], (remember) => a.runOnce("x", mustNotRun, { remember }));
    await refuses([undefined], (options) => a.runOnce("x", mustNotRun, options));
    await refuses([undefined], (fn) => a.runOnce("x", fn, { remember: 0 }));
    await refuses([undefined], (fn) => a.getLeaderElection("x").run(fn));
    await refuses(["curator"], (interop) => a.getLock("x", { interop }));
    await refuses([...BAD_DURATIONS, 0, -1], (watchdogTimeout) => open({ watchdogTimeout }));
    await refuses([...BAD_DURATIONS, 0, -1], (commandTimeout) => open({ commandTimeout }));
    await refuses([42, {}], (prefix) => open({ prefix }));
    await refuses([-1, 1.5, "all"], (replicas) => open({ replicas }));
  });

  spec("raises errors that instanceof tells from a program's own", async ({ a }) => {
    class Own extends CoordinatorError {}
    const raised = await failure(a.getSemaphore("x").acquire());
    const errors = [raised, new Own("CLOSED", ""), new Error("other"), null];
    expect(errors.map((error) => error instanceof CoordinatorError)).to.eql([true, true, false, false]);
    expect(errors.map((error) => error instanceof Own)).to.eql([false, true, false, false]);
    expect((raised as Error).constructor.name).to.equal("CoordinatorError");
  });

  if (!spec.has("redisson")) {
    spec("cannot share a lock with Redisson", ({ a }) =>
      failsWith("UNSUPPORTED", () => void a.getLock("x", { interop: "redisson" })),
    );
  }
}
