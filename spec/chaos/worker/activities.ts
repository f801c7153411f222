// What workers do. Each activity is one use of a primitive, which a task of its own repeats.
import { randomUUID } from "node:crypto";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Hold } from "lock-coordinator";
import type { Feature } from "../../support/store.js";
import { machineTime } from "../../support/until.js";
import type { Request, Task } from "./task.js";

export interface Activity {
  /** How many tasks of each worker repeat it. */
  tasks: number;
  /** The longest pause between two turns, in milliseconds. */
  rest: number;
  needs?: Feature;
  run: (task: Task) => Promise<unknown>;
}

const PERMITS = 4;
const SEGMENTS = 4;
const LATCH_COUNT = 3;
const REMEMBER = 150;

/** Waits for all of them, so that a task never runs ahead of its branches. */
async function together(count: number, branch: () => Promise<unknown>): Promise<void> {
  const outcomes = await Promise.allSettled(Array.from({ length: count }, branch));
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}

/**
 * Call it just after asking. A few round trips later, the store has given the request its place. The first asks for a
 * grant too, since those are held back together during a grace period.
 */
function noteQueued({ coordinator }: Task, request: Request, primitive: { inspect(): Promise<unknown> }): void {
  coordinator
    .runOnce(request.name, () => {}, { remember: 0 })
    .then(() => primitive.inspect())
    .then(() => primitive.inspect())
    .then(
      () => (request.queuedAt = machineTime()),
      () => {},
    );
}

async function everyInterface(task: Task): Promise<unknown> {
  const { random } = task;
  const request = task.request(`account-${random.below(3)}`);
  const style = random.pick(["lock", "tryLock", "acquire", "tryAcquire", "withLock", "untracked"]);
  const lock = task.coordinator.getLock(request.name, { reentrant: style !== "untracked" });
  const section = (hold: Hold) => task.updating(request, hold);
  if (style === "withLock") return lock.withLock(section, task.patience());
  if (style === "acquire" || style === "tryAcquire") {
    await using hold = await lock[style](task.patience());
    return hold && (await section(hold));
  }
  if (style === "tryLock") {
    if (!(await lock.tryLock(random.pick([0, 20, 500])))) return;
    // It gives no Hold, so the token and signal come from a re-entry.
    return lock.withLock(section).finally(() => lock.unlock());
  }
  const hold = await lock.lock();
  return section(hold).finally(() => lock.unlock());
}

function reentry(task: Task): Promise<unknown> {
  const request = task.request("nested");
  const lock = () => task.coordinator.getLock(request.name);
  return lock().withLock((outer) => {
    // Parallel branches of one owner take turns, as if on a lock of their own.
    const turn = { resource: `nested, within token ${outer.token}`, token: undefined, extra: true };
    const branch = (inner: Hold) => {
      if (inner.token !== outer.token) throw new Error("A re-entry had a token of its own.");
      return task.inside(task.request(request.name, turn), inner);
    };
    return task.inside(request, outer, () => together(2, () => lock().withLock(branch)));
  });
}

async function fixedLease(task: Task): Promise<unknown> {
  const { random } = task;
  const request = task.request("leased");
  const lease = random.between(250, 500);
  await using hold = await task.coordinator.getLock(request.name).lock(lease);
  return await task.updating(request, hold, async () => {
    if (random.chance(0.2)) await hold.extend(random.between(250, 500));
    await (random.chance(0.05) ? task.pause(lease, 2 * lease) : task.work());
  });
}

/** Holds for several leases, so that most faults strike a holder that has waiters. */
function longHold(task: Task): Promise<unknown> {
  const request = task.request(`vigil-${task.random.below(4)}`);
  const section = (hold: Hold) => task.updating(request, hold, () => task.pause(500, 5000));
  return task.coordinator.getLock(request.name).withLock(section);
}

/** A short-lived program, which knows nothing of what the store has been through. */
async function newcomer(task: Task): Promise<unknown> {
  await using coordinator = task.place.open();
  const request = task.request(`vigil-${task.random.below(4)}`);
  return await coordinator.getLock(request.name).withLock((hold) => task.updating(request, hold), { wait: 300 });
}

function burst(task: Task, name: () => string): Promise<void> {
  return together(16, () => {
    const request = task.request(name());
    return task.coordinator.getLock(request.name).withLock((hold) => task.inside(request, hold, nextTurn));
  });
}

/** Several workers wait at once, so that their order shows. */
function inOrder(task: Task, request: Request, lock = task.coordinator.getFairLock(request.name)): Promise<unknown> {
  const section = (hold: Hold) => task.inside(request, hold, () => task.pause(0, 15));
  const done = lock.withLock(section, task.patience());
  noteQueued(task, request, lock);
  return done;
}

async function readWrite(task: Task): Promise<unknown> {
  const both = task.coordinator.getReadWriteLock("catalogue");
  if (task.random.chance(0.6)) return inOrder(task, task.request(both.name, { mode: "shared" }), both.readLock());
  const request = task.request(both.name);
  if (task.random.chance(0.5)) return inOrder(task, request, both.writeLock());
  await using write = await both.writeLock().acquire();
  const writing = task.enter(request, write);
  const downgrade = task.request(both.name, { mode: "shared", under: writing.id });
  await using read = await both
    .readLock()
    .acquire()
    .finally(() => writing.leave());
  return await task.inside(downgrade, read, () => Promise.allSettled([write.release(), task.pause(0, 20)]));
}

function multi(task: Task): Promise<unknown> {
  const names = [`account-${task.random.below(3)}`, `item-${task.random.below(2)}`, `item-${2 + task.random.below(2)}`];
  const requests = names.map((name, index) => task.request(name, { extra: index > 0 }));
  const lock = task.coordinator.getMultiLock(task.random.chance(0.5) ? names : names.toReversed());
  return lock.withLock(async (hold) => {
    const visits = requests.map((request) => task.enter({ ...request, token: hold.tokens[request.name] }, hold));
    await task.work();
    for (const visit of visits) visit.leave();
  }, task.patience());
}

function segmented(task: Task): Promise<unknown> {
  const { random } = task;
  const request = task.request("stock");
  const lock = task.coordinator.getSegmentedLock(request.name, { segments: SEGMENTS });
  const section = (hold: Hold & { segment: number }) =>
    task.inside({ ...request, resource: `stock, segment ${hold.segment}` }, hold);
  if (random.chance(0.3)) return lock.forKey(random.below(100)).withLock(section, task.patience());
  const among = random.chance(0.3) ? [random.below(SEGMENTS), random.below(SEGMENTS)] : undefined;
  return lock.withLock(section, { ...task.patience(), among });
}

async function weighted(task: Task): Promise<unknown> {
  const permits = 1 + task.random.below(3);
  const request = task.request("pool", { mode: "permits", permits, limit: PERMITS });
  const semaphore = task.coordinator.getSemaphore(request.name, { permits: PERMITS });
  const acquiring = semaphore.acquire({ ...task.patience(), permits });
  if (task.place.features.includes("arrival order")) noteQueued(task, request, semaphore);
  await using hold = await acquiring;
  if (permits === 1 || task.random.chance(0.7)) return await task.inside(request, hold, () => task.pause(0, 15));
  const early = task.enter({ ...request, permits: 1, extra: true }, hold);
  return await task.inside({ ...request, permits: permits - 1 }, hold, async () => {
    await task.work();
    early.leave();
    await semaphore.release(1);
    await task.pause(0, 15);
  });
}

async function countDown(task: Task): Promise<unknown> {
  const { journal, ledger } = task.place;
  const latch = task.coordinator.getCountDownLatch(`latch-${randomUUID().slice(0, 8)}`);
  const resource = latch.name;
  journal.write({ type: "latch set", resource });
  await latch.trySetCount(LATCH_COUNT);
  await ledger.client.set("latest latch", resource);
  const opened = latch.await().then(() => journal.write({ type: "latch open", resource }));
  const settled = Promise.allSettled([opened]);
  for (let left = LATCH_COUNT; left > 0; left--) {
    await task.pause(0, 60);
    if (left === 1) journal.write({ type: "latch due", resource });
    await latch.countDown().catch(() => {});
  }
  // A count that failed, or that a failover lost, leaves it shut.
  while (!(await Promise.race([settled, sleep(1000, false, { ref: false })]))) await latch.delete().catch(() => {});
  return opened;
}

async function awaitLatch({ coordinator, place }: Task): Promise<void> {
  const resource = await place.ledger.client.get("latest latch");
  if (!resource || !(await coordinator.getCountDownLatch(resource).await(500))) return;
  place.journal.write({ type: "latch open", resource });
}

function election(task: Task): Promise<unknown> {
  const request = task.request("leader");
  const signal = task.random.chance(0.3) ? AbortSignal.timeout(task.random.below(2000)) : undefined;
  const lead = (hold: Hold) => task.updating(request, hold, () => task.pause(0, 1000));
  return task.coordinator.getLeaderElection(request.name).run(lead, { signal });
}

async function once(task: Task): Promise<void> {
  const request = task.request("job");
  const job = (hold: Hold) => task.inside(request, hold);
  const result = await task.coordinator.runOnce(request.name, job, { remember: REMEMBER });
  if (!result.ran) return;
  task.place.journal.write({ type: "remembered", resource: "job", from: result.value, to: result.value + REMEMBER });
}

export const activities: Record<string, Activity> = {
  "every interface": { tasks: 3, rest: 60, run: everyInterface },
  "re-entry": { tasks: 1, rest: 100, run: reentry },
  "fixed lease": { tasks: 1, rest: 100, run: fixedLease },
  "long hold": { tasks: 2, rest: 50, run: longHold },
  newcomer: { tasks: 1, rest: 3000, run: newcomer },
  "hot name": { tasks: 1, rest: 50, run: (task) => burst(task, () => `hot-${task.random.below(2)}`) },
  "many names": { tasks: 2, rest: 50, run: (task) => burst(task, () => `order:{${task.random.below(10_000)}}`) },
  fair: { tasks: 2, rest: 40, needs: "arrival order", run: (task) => inOrder(task, task.request("fair")) },
  "read-write": { tasks: 2, rest: 60, needs: "arrival order", run: readWrite },
  multi: { tasks: 1, rest: 100, run: multi },
  segmented: { tasks: 2, rest: 60, run: segmented },
  semaphore: { tasks: 2, rest: 60, run: weighted },
  "count down": { tasks: 1, rest: 300, needs: "counters", run: countDown },
  "await latch": { tasks: 1, rest: 200, needs: "counters", run: awaitLatch },
  election: { tasks: 1, rest: 100, run: election },
  runOnce: { tasks: 1, rest: 100, run: once },
};
