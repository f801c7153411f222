import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { aborted, elsewhere, expectCode, failsWith, queued, Room, times, watch } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { BRIEF, WATCHDOG } from "../support/timing.js";
import { until } from "../support/until.js";
import { Arrivals } from "./queueing.js";
import { isFree } from "./variants.js";

const read = (coordinator) => coordinator.getReadWriteLock("doc").readLock();
const write = (coordinator) => coordinator.getReadWriteLock("doc").writeLock();

export function readWriteLockSpecs(spec: Specs): void {
  if (!spec.has("arrival order")) {
    spec("is refused by its getter", ({ a }) => failsWith("UNSUPPORTED", () => void a.getReadWriteLock("doc")));
    return;
  }

  spec("admits many readers or one writer", async ({ a, b, c }) => {
    const readers = await Promise.all([a, a, b].map((from) => read(from).acquire({ wait: 10_000 })));
    expect([await read(c).isLocked(), await write(c).isLocked()]).to.eql([true, false]);
    for (const reader of readers) {
      expect([await isFree(write(c)), await isFree(c.getLock("doc"))]).to.eql([false, false]);
      await reader.release();
    }
    const writer = await write(c).acquire();
    expect([await read(a).isLocked(), await write(a).isLocked()]).to.eql([false, true]);
    expect([await isFree(read(a)), await elsewhere(() => isFree(read(c)))]).to.eql([false, false]);
    expect(writer.token).to.be.above(Math.max(...readers.map(({ token }) => token)));
  });

  spec("serves in order, and adjacent readers together", async ({ a, b, c }) => {
    const hold = await write(a).acquire();
    const arrivals = new Arrivals(write(a));
    const room = new Room();
    const meet = () => room.visit(() => until(() => room.peak === 2));
    await arrivals.add("read", read(b), {}, meet);
    await arrivals.add("read", read(c), {}, meet);
    await arrivals.add("write", write(b));
    await arrivals.add("late read", read(c));
    await hold.release();
    expect(await arrivals.order()).to.eql(["read", "read", "write", "late read"]);
  });

  spec("lets a writer in while readers arrive without pause", async ({ a, b }) => {
    const room = new Room();
    const deadline = performance.now() + 20_000;
    let reading = true;
    const readers = times(6, async (index) => {
      while (reading && performance.now() < deadline) await read(a).withLock(() => room.visit(() => sleep(3 + index)));
    });
    await until(() => room.visits > 12);
    try {
      expect(await write(b).withLock(() => room.inside, { wait: 10_000 })).to.equal(0);
    } finally {
      reading = false;
      await Promise.all(readers);
    }
  });

  spec("lets a reader re-enter past a waiting writer, but no new reader", async ({ a, b }) => {
    await read(a).lock();
    const writer = write(b).withLock(() => "written");
    await queued(read(a));
    expect(await elsewhere(() => read(a).tryLock())).to.equal(false);
    expect(await read(a).tryLock()).to.equal(true);
    expect([read(a).getHoldCount(), write(a).getHoldCount()]).to.eql([2, 0]);
    await read(a).unlock();
    await read(a).unlock();
    expect(await writer).to.equal("written");
  });

  spec("lets parallel branches of a reader read together", async ({ a }) => {
    const room = new Room();
    const branch = () => read(a).withLock(() => room.visit(() => until(() => room.peak === 3, 5000)));
    await read(a).withLock(() => Promise.all(times(3, branch)));
  });

  spec("admits waiting readers at once when the writer downgrades", async ({ a, b, c }) => {
    await write(a).lock();
    const reader = read(b).withLock(() => "read", { wait: 10_000 });
    await queued(write(a));
    await read(a).lock();
    await write(a).unlock();
    expect(await reader).to.equal("read");
    expect(await isFree(write(c))).to.equal(false);
    await read(a).unlock();
    expect(await isFree(write(c))).to.equal(true);
  });

  spec("keeps a queued writer waiting for the downgraded read", async ({ a, b }) => {
    await write(a).lock();
    const writer = watch(write(b).withLock(() => {}));
    await queued(write(a));
    expect(await read(a).tryLock()).to.equal(true);
    await write(a).unlock();
    await sleep(50);
    await queued(write(a));
    expect(writer.settled).to.equal(false);
    await read(a).unlock();
    await writer.promise;
  });

  spec("lets a writer read and write again", async ({ a, b }) => {
    const depth = await write(a).withLock(() =>
      read(a).withLock(() => write(a).withLock(() => write(a).getHoldCount())),
    );
    expect(depth).to.equal(2);
    await a.getLock("doc").withLock(async () => {
      await read(a).withLock(() => {}, { wait: 10_000 });
      expect(await isFree(read(b))).to.equal(false);
    });
  });

  spec("serves a read that the writer started and did not await", async ({ a }) => {
    const [refresh] = await write(a).withLock(() => [read(a).withLock(() => "refreshed")]);
    expect(await refresh).to.equal("refreshed");

    await write(a).lock();
    const [hold] = await Promise.all([read(a).lock(), write(a).unlock()]);
    await hold.release();
  });

  spec("answers a reader that asks to write with DEADLOCK", async ({ a }) => {
    await read(a).lock();
    for (const lock of [write(a), a.getLock("doc"), a.getFairLock("doc"), a.getMultiLock("a", "doc")]) {
      await failsWith("DEADLOCK", lock.acquire({ wait: 5000 }));
    }
    await failsWith("NOT_OWNER", write(a).unlock());
    await read(a).unlock();
    expect(await isFree(write(a))).to.equal(true);
  });

  spec("admits the readers behind a writer that gives up", async ({ a, b, c }) => {
    await read(a).lock();
    const controller = new AbortController();
    watch(write(b).acquire({ signal: controller.signal }));
    await queued(read(a));
    const reader = read(c).withLock(() => "read", { wait: 10_000 });
    await queued(read(a), 2);
    controller.abort();
    expect(await reader).to.equal("read");
  });

  spec.slow("gives each reader a lease of its own", async ({ a, b, open }) => {
    const steady = await read(open({ watchdogTimeout: WATCHDOG })).acquire();
    const brief = await read(a).acquire({ lease: BRIEF });
    const writer = watch(write(b).withLock(() => {}));
    expectCode(await aborted(brief.signal), "LOCK_LOST");
    await sleep(2 * WATCHDOG);
    expect([steady.signal.aborted, writer.settled]).to.eql([false, false]);
    await steady.release();
    await writer.promise;
  });
}
