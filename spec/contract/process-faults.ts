import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { TimeUnit } from "lock-coordinator";
import type { Child } from "../support/child.js";
import { failure, queued, times, watch } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { BRIEF, SLACK, WATCHDOG } from "../support/timing.js";
import { machineTime, until } from "../support/until.js";
import { isFree } from "./variants.js";

const watchdogTimeout = WATCHDOG;
const DEAD_WAITER_COST = 3000;

/** Has the child wait for a lock, report "entered" and keep it. */
function contend(child: Child, getter = "getLock"): Promise<void> {
  return child.run(({ coordinator, report, state }, how) => {
    void coordinator[how]("x")
      .acquire()
      .then((hold) => report("entered", (state.hold = hold).token));
  }, getter);
}

async function expectWithin<T>(bound: number, event: Promise<T>): Promise<T> {
  const start = performance.now();
  const value = await event;
  expect(performance.now() - start).to.be.below(bound + SLACK);
  return value;
}

export function waiterFaultSpecs(spec: Specs): void {
  spec.slow("a frozen waiter holds up the next for 3 s at most, whatever the last lease", async (world) => {
    const frozen = await world.child({ watchdogTimeout: spec.has("sessions") ? watchdogTimeout : 60_000 });
    const hold = await world.a.getLock("x").lock(1, TimeUnit.HOURS);
    await contend(frozen);
    await queued(world.a.getLock("x"));
    const next = world.b.getLock("x").acquire();
    await queued(world.a.getLock("x"), 2);
    frozen.freeze();
    await hold.release();
    const held = await expectWithin(DEAD_WAITER_COST, next);

    frozen.resume();
    await queued(world.a.getLock("x"));
    await sleep(200);
    expect(frozen.reports).to.eql([]);
    await held.release();
    expect((await frozen.reported("entered")).value).to.be.above(held.token);
    await frozen.run(({ state }) => state.hold.release());
  });

  spec.slow("a waiter that blocks for 5 s as soon as it is handed the lock keeps it", async ({ a, b, child }) => {
    const worker = await child();
    const hold = await a.getLock("x").acquire();
    const work = worker.run(({ coordinator, block }) =>
      coordinator.getLock("x").withLock(({ signal }) => {
        const from = Number(process.hrtime.bigint()) / 1e6;
        block(5000);
        return { from, aborted: signal.aborted };
      }),
    );
    await queued(a.getLock("x"));
    await hold.release();
    await until(() => b.getLock("x").isLocked());
    const enteredAt = await b.getLock("x").withLock(machineTime);
    const { from, aborted } = await work;
    expect(aborted).to.equal(false);
    expect(enteredAt).to.be.at.least(from + 5000);
  });

  if (!spec.has("arrival order")) return;

  spec.slow("five killed processes in a fair lock's queue do not hold up the next", async ({ a, b, child }) => {
    const hold = await a.getFairLock("x").acquire();
    const doomed = await Promise.all(times(5, () => child({ watchdogTimeout })));
    for (const waiter of doomed) await contend(waiter, "getFairLock");
    await queued(a.getFairLock("x"), 5);
    const next = b.getFairLock("x").withLock(() => {});
    await queued(a.getFairLock("x"), 6);
    await Promise.all(doomed.map((waiter) => waiter.kill()));
    await hold.release();
    await expectWithin(DEAD_WAITER_COST, next);
  });

  spec.slow("a killed process with many waiters costs no more than one", async ({ a, b, child }) => {
    const pool = (from) => from.getSemaphore("x", { permits: 1 });
    const hold = await pool(a).acquire();
    const doomed = await child({ watchdogTimeout });
    await doomed.run(({ coordinator }) => {
      for (let task = 0; task < 20; task++) void coordinator.getSemaphore("x", { permits: 1 }).acquire();
    });
    await queued(pool(a), 20);
    const next = pool(b).withPermit(() => {});
    await queued(pool(a), 21);
    await doomed.kill();
    await hold.release();
    await expectWithin(DEAD_WAITER_COST, next);
  });
}

export function processFaultSpecs(spec: Specs): void {
  spec.slow("whatever a killed process held is back within one lease", async ({ a, child }) => {
    const doomed = await child({ watchdogTimeout });
    const token = await doomed.run(async ({ coordinator }) => {
      const forever = (entered) => new Promise(() => entered());
      await new Promise((entered) => void coordinator.getLeaderElection("x").run(() => forever(entered)));
      await new Promise((entered) => void coordinator.runOnce("x", () => forever(entered), { remember: 60_000 }));
      await coordinator.getSemaphore("x", { permits: 2 }).acquire(2);
      await coordinator.getMultiLock("y", "z").lock();
      await coordinator.getSegmentedLock("x", { segments: 1 }).acquire();
      return (await coordinator.getLock("x").lock()).token;
    });
    const heirs = [
      a.getLock("x").withLock((hold) => expect(hold.token).to.be.above(token)),
      a.getLeaderElection("x").run(() => {}),
      a.getSemaphore("x", { permits: 2 }).withPermit(() => {}, { permits: 2 }),
      a.getMultiLock("y", "z").withLock(() => {}),
      a.getSegmentedLock("x", { segments: 1 }).withLock(() => {}),
      until(async () => (await a.runOnce("x", () => {}, { remember: 0 })).ran),
    ].map((heir) => watch<unknown>(heir));
    await queued(a.getLock("x"));
    expect(heirs.filter(({ settled }) => settled)).to.eql([]);
    await doomed.kill();
    await expectWithin(watchdogTimeout, Promise.all(heirs.map(({ promise }) => promise)));
  });

  spec.slow("a holder frozen past its lease is told as it wakes, and its token is stale", async ({ a, b, child }) => {
    const frozen = await child({ watchdogTimeout });
    await contend(frozen);
    const { value: staleToken } = await frozen.reported("entered");
    frozen.freeze();
    const next = await a.getLock("x").acquire();
    expect(next.token).to.be.above(staleToken as number);
    const firstLook = frozen.run(({ state }) => state.hold.signal.aborted);
    frozen.resume();
    expect(await firstLook).to.equal(true);
    await frozen.reported("lost");
    expect(await failure(frozen.run(({ state }) => state.hold.release()))).to.include({ code: "LOCK_LOST" });
    expect(await isFree(b.getLock("x"))).to.equal(false);
    await next.release();
  });

  spec.slow("a process that dies just after it unlocked a hot lock does not cost its lease", async ({ a, child }) => {
    const doomed = await child({ watchdogTimeout: spec.has("sessions") ? watchdogTimeout : 60_000 });
    const lock = a.getLock("x");
    void doomed.run(async ({ coordinator }) => {
      // Consecutive tokens show that it is taking the lock straight back, with the parent still in the queue.
      for (let round = 0, last = 0, streak = 0; round < 300 && streak < 2; round++) {
        const { token } = await coordinator.getLock("x").lock();
        await coordinator.getLock("x").unlock();
        [last, streak] = [token, token === last + 1 ? streak + 1 : 0];
      }
      process.kill(process.pid, "SIGKILL");
    });
    for (const deadline = performance.now() + 40_000; doomed.running && performance.now() < deadline; ) {
      await expectWithin(
        DEAD_WAITER_COST,
        lock.withLock(() => sleep(5)),
      );
    }
    expect(await doomed.exited).to.equal("SIGKILL");
    await expectWithin(
      DEAD_WAITER_COST,
      lock.withLock(() => {}),
    );
  });

  spec.slow("a callback that blocks past its lease is not reported as a success", async ({ child }) => {
    const worker = await child({ watchdogTimeout });
    const code = await worker.run(
      ({ coordinator, block }, lease) =>
        coordinator
          .getLock("x")
          .withLock(() => block(lease + 500), { lease })
          .catch((error) => error.code),
      BRIEF,
    );
    expect(code).to.equal("LOCK_LOST");
  });

  spec.slow("a callback never starts under a lease that ended while another task blocked", async ({ child }) => {
    const worker = await child();
    const outcome = await worker.run(async ({ coordinator, block }) => {
      let started = "never";
      await Promise.allSettled([
        coordinator.getLock("x").withLock(() => block(1500)),
        coordinator
          .getLock("y")
          .withLock(({ signal }) => (started = signal.aborted ? "too late" : "in time"), { lease: 1000 }),
      ]);
      return started;
    });
    expect(outcome).to.be.oneOf(["never", "in time"]);
  });

  spec.slow("a waiter that blocks past its lease as soon as it enters sees its signal aborted", async (world) => {
    const worker = await world.child({ watchdogTimeout });
    const hold = await world.a.getLock("x").acquire();
    const work = worker.run(async ({ coordinator, block }, duration) => {
      const lock = coordinator.getLock("x");
      const handed = await lock.lock();
      block(duration);
      return { aborted: handed.signal.aborted, held: lock.isHeldByCurrentTask() };
    }, watchdogTimeout + 1500);
    await queued(world.a.getLock("x"));
    await hold.release();
    expect(await work).to.eql({ aborted: true, held: false });
    await worker.close();
  });

  spec.slow("a process with a fast clock and a short watchdog evicts nobody", async ({ a, b, child }) => {
    const skewed = await child({ clockSkew: 60_000, watchdogTimeout });
    const holds = [await a.getLock("x").acquire(), await a.getSemaphore("x", { permits: 1 }).acquire()];
    const got = await skewed.run(({ coordinator }) =>
      Promise.all([
        coordinator.getLock("x").tryAcquire({ wait: 3000 }),
        coordinator.getSemaphore("x", { permits: 1 }).tryAcquire({ wait: 3000 }),
      ]),
    );
    expect(got).to.eql([null, null]);
    for (const hold of holds) await hold.release();
    const token = await skewed.run(({ coordinator }) => coordinator.getLock("x").withLock((hold) => hold.token));
    expect(token).to.be.above(holds[0].token);
    expect(await b.getLock("x").withLock((hold) => hold.token)).to.be.above(token);
  });

  spec.slow("a process with a slow clock keeps its hold", async ({ a, child }) => {
    const skewed = await child({ clockSkew: -60_000, watchdogTimeout });
    await contend(skewed);
    await skewed.reported("entered");
    expect(await a.getLock("x").tryLock(1.5 * watchdogTimeout)).to.equal(false);
    await skewed.run(({ state }) => state.hold.release());
  });

  spec.slow("a process ends by itself after close(), with holds and waiters", async ({ a, child }) => {
    await a.getLock("busy").lock();
    const leaving = await child();
    await leaving.run(async ({ coordinator }) => {
      coordinator
        .getLock("busy")
        .tryLock(3_600_000)
        .catch(() => {});
      await coordinator.getLock("x").lock(3_600_000);
      await coordinator.getSemaphore("x", { permits: 1 }).acquire();
      await coordinator.close({ timeout: 50 });
    });
    expect(await expectWithin(1000, leaving.close())).to.equal(0);
    expect(leaving.output).to.equal("");
  });

  if (!spec.has("arrival order")) return;

  spec.slow("a writer enters once the live reader leaves, though another reader died", async ({ open, b, child }) => {
    const doomed = await child({ watchdogTimeout });
    await doomed.run(({ coordinator }) => coordinator.getReadWriteLock("x").readLock().tryLock(10_000));
    const live = await open({ watchdogTimeout }).getReadWriteLock("x").readLock().acquire();
    await doomed.kill();
    const writer = watch(
      b
        .getReadWriteLock("x")
        .writeLock()
        .withLock(() => {}),
    );
    await sleep(1.5 * watchdogTimeout);
    expect([writer.settled, live.signal.aborted]).to.eql([false, false]);
    await live.release();
    await expectWithin(0, writer.promise);
  });

  spec.slow("a queue whose holder and waiters all died leaves nothing behind", async ({ a, child, nothingLeft }) => {
    const doomed = await child({ watchdogTimeout });
    await contend(doomed, "getFairLock");
    await contend(doomed, "getFairLock");
    await queued(a.getFairLock("x"));
    await doomed.kill();
    await until(async () => !(await a.getLock("x").isLocked()));
    // With no process left to tidy up, ZooKeeper keeps the empty parent node until the name is next used.
    if (spec.has("sessions")) await a.getLock("x").withLock(() => {});
    await nothingLeft();
  });
}
