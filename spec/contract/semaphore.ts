import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { TimeUnit } from "lock-coordinator";
import { aborted, elsewhere, failsWith, gate, queued, Room, times, watch } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { BRIEF } from "../support/timing.js";
import { until } from "../support/until.js";
import { Arrivals } from "./queueing.js";

const pool = (coordinator, permits?: number) => coordinator.getSemaphore("pool", { permits });

export function semaphoreSpecs(spec: Specs): void {
  spec("never has more than 3 of 50 tasks inside, and does reach 3", async ({ a, b }) => {
    const shared = [pool(a, 3), pool(b, 3)];
    const room = new Room();
    const stay = () => until(() => room.peak >= 3).then(() => sleep(1));
    await Promise.all(times(50, (task) => shared[task % 2].withPermit(() => room.visit(stay))));
    expect(room).to.include({ peak: 3, visits: 50 });
  });

  spec("weighs requests by their permits", async ({ a, b }) => {
    const room = new Room();
    const visit = (task: number, permits = 1 + (task % 3)) =>
      pool(task % 2 ? a : b, 4).withPermit(() => room.visit(undefined, permits), { permits });
    await Promise.all(times(12, (task) => visit(task)));
    expect(room.peak).to.be.within(3, 4);
    expect(await pool(a, 4).availablePermits()).to.equal(4);
  });

  spec("counts its permits, and is never reentrant", async ({ a, b }) => {
    const semaphore = pool(a, 3);
    const two = await semaphore.acquire(2);
    expect(await pool(b, 3).availablePermits()).to.equal(1);
    expect(await semaphore.tryAcquire(2)).not.to.be.ok;
    expect(await semaphore.tryAcquire(2, 0.02, TimeUnit.SECONDS)).not.to.be.ok;
    await until(async () => (await pool(b, 3).inspect()).waiting === 0);
    const one = await semaphore.acquire({ permits: 1 });
    expect(await semaphore.tryAcquire()).to.equal(null);
    await two.release();
    expect(await pool(b, 3).availablePermits()).to.equal(2);
    await one.release();
  });

  spec("takes back by release() only what the calling task took", async ({ a, b }) => {
    const semaphore = pool(a, 5);
    await failsWith("NOT_OWNER", semaphore.release());
    await semaphore.acquire(3);
    await semaphore.acquire();
    await elsewhere(() => failsWith("NOT_OWNER", semaphore.release()));
    await failsWith("NOT_OWNER", semaphore.release(5));
    expect(await pool(b, 5).availablePermits()).to.equal(1);
    await semaphore.release(2);
    expect(await pool(b, 5).availablePermits()).to.equal(3);
    await pool(a, 5).release();
    await semaphore.release();
    expect(await pool(b, 5).availablePermits()).to.equal(5);
    await failsWith("NOT_OWNER", semaphore.release());
  });

  spec("admits a waiter for 2 when the second permit comes back", async ({ a, b }) => {
    const [first, second] = [await pool(a, 2).acquire(), await pool(a, 2).acquire()];
    const waiter = watch(pool(b, 2).acquire(2));
    await queued(pool(b, 2));
    await first.release();
    await queued(pool(b, 2));
    expect(waiter.settled).to.equal(false);
    await second.release();
    await (await waiter.promise).release();
  });

  spec("wakes a waiter when part of a hold is given back", async ({ a, b }) => {
    await pool(a, 2).acquire(2);
    const waiter = pool(b, 2).withPermit(() => "entered", { wait: 10_000 });
    await queued(pool(b, 2));
    await pool(a, 2).release();
    expect(await waiter).to.equal("entered");
  });

  spec("lets a deploy change the permits", async ({ a, b }) => {
    await pool(a, 1).acquire();
    expect(await pool(b, 1).tryAcquire()).to.equal(null);
    expect(await pool(b, 2).tryAcquire()).not.to.equal(null);
  });

  spec("refuses what could never be granted", async ({ a }) => {
    await failsWith("INVALID_ARGUMENT", () => a.getSemaphore("pool").acquire());
    await failsWith("INVALID_ARGUMENT", () => pool(a, 2).acquire(3));
  });

  if (spec.has("arrival order")) orderSpecs(spec);
  if (spec.has("counters")) storedLimitSpecs(spec);
  else {
    spec("has no stored limit", async ({ a }) => {
      for (const setter of ["trySetPermits", "setPermits", "addPermits"]) {
        await failsWith("UNSUPPORTED", () => pool(a, 1)[setter](2));
      }
    });
  }
}

function orderSpecs(spec: Specs): void {
  spec("does not let small requests starve a large one", async ({ a, b, c }) => {
    const hold = await pool(a, 3).acquire();
    const arrivals = new Arrivals(pool(a, 3));
    await arrivals.add("large", pool(b, 3), { permits: 3 });
    await arrivals.add("small", pool(c, 3));
    expect(await pool(a, 3).tryAcquire()).to.equal(null);
    await hold.release();
    expect(await arrivals.order()).to.eql(["large", "small"]);
  });

  spec("admits those behind a large request when it gives up", async ({ a, b, c }) => {
    await pool(a, 3).acquire();
    const controller = new AbortController();
    watch(pool(b, 3).acquire({ permits: 3, signal: controller.signal }));
    await queued(pool(a, 3));
    const small = times(2, () => pool(c, 3).acquire({ wait: 10_000 }));
    await queued(pool(a, 3), 3);
    controller.abort();
    await Promise.all(small);
    expect(await pool(a, 3).availablePermits()).to.equal(0);
  });
}

function storedLimitSpecs(spec: Specs): void {
  spec("lets a stored limit override the given one", async ({ a, b, keepsData }) => {
    keepsData();
    const results = await Promise.all([pool(a).trySetPermits(2), pool(b).trySetPermits(2)]);
    expect(results).to.have.members([true, false]);
    await (await pool(b, 1).acquire(2)).release();
    expect(await pool(b, 9).availablePermits()).to.equal(2);
    await pool(a).addPermits(3);
    await pool(a).addPermits(-1);
    expect(await pool(b).availablePermits()).to.equal(4);
    await failsWith("INVALID_ARGUMENT", pool(a).addPermits(-5));
    await failsWith("INVALID_ARGUMENT", pool(a, 9).acquire(5));
  });

  spec("adds to the given limit when none is stored", async ({ a, b, keepsData }) => {
    keepsData();
    await failsWith("INVALID_ARGUMENT", pool(a).addPermits(1));
    await pool(a, 2).addPermits(1);
    expect(await pool(b).availablePermits()).to.equal(3);
  });

  spec("is paused by a limit of 0, and wakes its waiters when that rises", async ({ a, b, keepsData }) => {
    keepsData();
    await pool(a).setPermits(0);
    const room = new Room();
    const leave = gate();
    const waiters = times(3, () => pool(b).withPermit(() => room.visit(() => leave.opened)));
    await queued(pool(a), 3);
    await pool(a).setPermits(1);
    await pool(a).addPermits(1);
    await until(() => room.inside === 2);
    await queued(pool(a), 1);
    leave.open();
    await Promise.all(waiters);
    expect(room.peak).to.equal(2);
  });

  spec("evicts nobody when the limit falls, and admits nobody until it is met", async ({ a, b, keepsData }) => {
    keepsData();
    const [first, second] = [await pool(a, 2).acquire(), await pool(a, 2).acquire()];
    await pool(b).setPermits(1);
    expect(await pool(b).availablePermits()).to.be.at.most(0);
    await first.release();
    expect(await pool(b).tryAcquire()).to.equal(null);
    await second.release();
    expect(await pool(b).availablePermits()).to.equal(1);
  });

  spec.slow("fails a waiter that the lowered limit can never admit, and serves the next", async (world) => {
    const { a, b, c } = world;
    world.keepsData();
    const hold = await pool(a, 3).acquire({ lease: 2 * BRIEF });
    const large = failsWith("INVALID_ARGUMENT", pool(b, 3).acquire({ permits: 3, wait: 15_000 }));
    await queued(pool(a));
    const small = pool(c, 3).withPermit(() => "entered", { wait: 15_000 });
    await pool(a).setPermits(1);
    await aborted(hold.signal);
    await large;
    expect(await small).to.equal("entered");
  });
}
