import { expect } from "chai";
import { elsewhere, failsWith, Room, times, watch } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { until } from "../support/until.js";
import { isFree } from "./variants.js";

const stock = (coordinator, segments = 4) => coordinator.getSegmentedLock("stock", { segments });
const waiting = (segmented) => until(async () => (await segmented.inspect()).waiting > 0);

export function segmentedLockSpecs(spec: Specs): void {
  spec("gives each taker a free segment until none is left", async ({ a, b }) => {
    const holds = [];
    for (const from of [a, b, a, b]) holds.push(await elsewhere(() => stock(from).tryAcquire()));
    expect(holds.map((hold) => hold.segment)).to.have.members([0, 1, 2, 3]);
    expect(await stock(a).tryAcquire()).to.equal(null);
    await failsWith("ACQUIRE_TIMEOUT", stock(b).acquire({ wait: 20 }));
    expect((await stock(a).inspect()).holders).to.have.length(4);
  });

  spec("gives a waiter whichever segment frees first, and no other", async ({ a, b }) => {
    const holds = await Promise.all(times(4, (segment) => stock(a).acquire({ among: [segment] })));
    for (const segment of [2, 0]) {
      const waiter = elsewhere(() => stock(b).acquire({ wait: 10_000 }));
      await waiting(stock(b));
      await holds[segment].release();
      expect((await waiter).segment).to.equal(segment);
    }
    await Promise.all([holds[1].release(), holds[3].release()]);
    await until(async () => (await stock(a).inspect()).holders.length === 2);
  });

  spec("takes only a segment among those allowed", async ({ a, b }) => {
    const [one, three] = await Promise.all([1, 3].map((segment) => stock(a).acquire({ among: [segment] })));
    expect([one.segment, three.segment]).to.eql([1, 3]);
    expect(await stock(b).tryAcquire({ among: [1, 3, 3] })).to.equal(null);
    const waiter = watch(stock(b).withLock(({ segment }) => segment, { among: [1, 3] }));
    await waiting(stock(b));
    expect(await isFree(stock(b))).to.equal(true);
    expect(waiter.settled).to.equal(false);
    await three.release();
    expect(await waiter.promise).to.equal(3);
  });

  spec("keeps each segment exclusive under a crowd, and uses them all", async ({ a, b }) => {
    const rooms = times(4, () => new Room());
    const allUsed = () => until(() => rooms.every(({ peak }) => peak > 0));
    await Promise.all(
      times(24, (task) => stock(task % 2 ? a : b).withLock(({ segment }) => rooms[segment].visit(allUsed))),
    );
    expect(rooms.map(({ peak }) => peak)).to.eql([1, 1, 1, 1]);
  });

  spec("maps a key to the same segment in every process, and spreads keys", async ({ a, b }) => {
    const used = new Set<number>();
    for (const key of times(16, (index) => `user:${index}`)) {
      const hold = await elsewhere(() => stock(a, 2).forKey(key).acquire());
      expect(await isFree(stock(b, 2).forKey(key))).to.equal(false);
      used.add(await stock(b, 2).withLock(({ segment }) => segment));
      await hold.release();
    }
    expect([...used]).to.have.members([0, 1]);
  });

  spec("lets the holder of a segment re-enter it by key", async ({ a }) => {
    const only = stock(a, 1);
    expect(await only.withLock(() => only.forKey("k").withLock(() => only.forKey("k").getHoldCount()))).to.equal(2);
  });

  spec("serves a waiter on its other segments when it shares one with an impatient waiter", async ({ a, b }) => {
    const holds = await Promise.all(times(3, (segment) => stock(a).acquire({ among: [segment] })));
    const impatient = stock(b).tryAcquire({ among: [0, 1], wait: 30 });
    const patient = stock(b).withLock(({ segment }) => segment, { among: [1, 2], wait: 10_000 });
    expect(await impatient).to.equal(null);
    await holds[1].release();
    expect(await patient).to.equal(1);
  });

  spec("is apart from locks with a similar name", async ({ a, b }) => {
    await stock(a, 1).acquire();
    expect([await isFree(b.getLock("stock")), await isFree(b.getLock("stock:0"))]).to.eql([true, true]);
  });
}
