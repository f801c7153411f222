import { expect } from "chai";
import { aborted, elsewhere, failsWith, gate, Room, times } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { isFree, type Variant } from "./variants.js";

export function reentrySpecs(spec: Specs, { get }: Variant): void {
  spec("lets its owner re-enter through any object and call", async ({ a, b }) => {
    const counts: number[] = [];
    const count = () => counts.push(get(a).getHoldCount());
    const outer = await get(a).lock();
    count();
    expect(await get(a).tryLock()).to.equal(true);
    count();
    const inner = await get(a).acquire({ wait: 0 });
    count();
    expect(inner.token).to.equal(outer.token);
    await get(a).withLock(count);
    await inner.release();
    count();
    await get(a).unlock();
    count();
    expect(await isFree(get(b))).to.equal(false);
    await get(a).unlock();
    count();
    expect(counts).to.eql([1, 2, 3, 4, 2, 1, 0]);
    expect(await isFree(get(b))).to.equal(true);
  });

  spec("refuses unlock() from a task that does not hold it", async ({ a, b }) => {
    const shared = get(a);
    await failsWith("NOT_OWNER", shared.unlock());
    await shared.lock();
    await elsewhere(async () => {
      expect(await shared.tryLock()).to.equal(false);
      expect(shared.isHeldByCurrentTask()).to.equal(false);
      expect((await failsWith("NOT_OWNER", shared.unlock())).message).to.include("release()");
    });
    await failsWith("NOT_OWNER", get(b).unlock());
    expect(shared.isHeldByCurrentTask()).to.equal(true);
    expect(await get(b).isLocked()).to.equal(true);
    await shared.unlock();

    const next = await elsewhere(() => shared.lock());
    await failsWith("NOT_OWNER", shared.unlock());
    expect(await get(b).isLocked()).to.equal(true);
    await next.release();
    expect(await get(b).isLocked()).to.equal(false);
  });

  spec("makes parallel branches of its owner take turns", async ({ a }) => {
    const room = new Room();
    const nested = () => get(a).withLock(() => get(a).withLock(() => room.visit()));
    await get(a).withLock(() => Promise.all(times(5, nested)));
    expect(room).to.include({ peak: 1, visits: 5 });
  });

  spec("stays held until the last nested hold is released", async ({ a, b }) => {
    const outer = await get(a).acquire();
    const inner = await get(a).acquire();
    await outer.release();
    expect(await isFree(get(b))).to.equal(false);
    await inner.release();
    expect(await isFree(get(b))).to.equal(true);
  });

  spec("makes work that outlives the hold queue like anyone else", async ({ a, b }) => {
    const later = gate();
    const [straggler] = await get(a).withLock(() => [later.opened.then(() => get(a).tryLock())]);
    await using _other = await get(b).acquire();
    later.open();
    expect(await straggler).to.equal(false);
  });

  spec("refuses re-entry after a loss, until the lost hold is unlocked", async ({ a, b }) => {
    const lock = get(a);
    const lost = await lock.lock();
    await get(b).forceUnlock();
    await aborted(lost.signal);
    expect(lock.isHeldByCurrentTask()).to.equal(false);
    await failsWith("LOCK_LOST", lock.lock());
    await failsWith("LOCK_LOST", lock.tryLock());
    await failsWith("LOCK_LOST", lock.unlock());
    expect((await lock.lock()).token).to.be.above(lost.token);
    await lock.unlock();
  });
}
