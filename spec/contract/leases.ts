import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { aborted, expectCode, failsWith, failure, queued } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { BRIEF, WATCHDOG } from "../support/timing.js";
import { isFree, type Variant, withHold } from "./variants.js";

export function leaseSpecs(spec: Specs, { get }: Variant): void {
  spec.slow("is renewed by the watchdog until it is released", async ({ open, b }) => {
    const hold = await get(open({ watchdogTimeout: WATCHDOG })).acquire();
    expect(await get(b).tryAcquire({ wait: 2.5 * WATCHDOG })).to.equal(null);
    expect(hold.signal.aborted).to.equal(false);
    await hold.release();
  });

  spec.slow("tells the holder before its fixed lease lets the next one in", async ({ a, b }) => {
    await Promise.all([a.ready(), b.ready()]);
    const start = performance.now();
    const first = await get(a).acquire({ lease: BRIEF });
    const { signal } = first;
    // On a stalled machine a reply may overtake a timer, but all timers that are due fire before the next turn.
    const toldUnasked = sleep(BRIEF - 10)
      .then(() => nextTurn())
      .then(() => signal.aborted);
    const second = await get(b).acquire();
    expectCode(first.signal.reason, "LOCK_LOST");
    expect(await toldUnasked).to.equal(true);
    expect(performance.now() - start).to.be.above(0.9 * BRIEF);
    expect(second.token).to.be.above(first.token);

    await failsWith("LOCK_LOST", first.extend(5000));
    await failsWith("LOCK_LOST", first.release());
    await first.release();
    expect(await isFree(get(a))).to.equal(false);
    await second.release();
  });

  spec.slow("counts a lease from the grant, however long the wait", async ({ a, b }) => {
    const first = await get(a).acquire();
    const waiter = get(b).acquire({ lease: BRIEF });
    await queued(get(b));
    await sleep(BRIEF + 500);
    const releasedAt = performance.now();
    await first.release();
    await aborted((await waiter).signal);
    expect(performance.now() - releasedAt).to.be.above(0.8 * BRIEF);
  });

  spec.slow("extends a lease from now", async ({ a, b }) => {
    const hold = await get(a).acquire({ lease: BRIEF });
    await hold.extend(60_000);
    expect(await get(b).tryAcquire({ wait: BRIEF + 500 })).to.equal(null);
    expect(hold.signal.aborted).to.equal(false);
    await hold.extend(BRIEF);
    await (await get(b).acquire({ wait: 15_000 })).release();
    expectCode(hold.signal.reason, "LOCK_LOST");
  });

  spec.slow("reports a callback that outlived its lease, unless it threw", async ({ a }) => {
    const outlive = ({ signal }) => aborted(signal);
    await failsWith("LOCK_LOST", withHold(get(a), outlive, { lease: BRIEF }));
    const problem = new Error("its own");
    const outliveAndThrow = (hold) => outlive(hold).then(() => Promise.reject(problem));
    expect(await failure(withHold(get(a), outliveAndThrow, { lease: BRIEF }))).to.equal(problem);
  });

  spec("tells a holder that was forced out, and lets the waiter in", async ({ a, b, c }) => {
    const first = await get(a).acquire();
    const waiter = get(b).acquire();
    await queued(get(b));
    expect(await get(c).forceUnlock()).to.equal(true);
    expectCode(await aborted(first.signal), "LOCK_LOST");
    const second = await waiter;
    await failsWith("LOCK_LOST", first.release());
    expect(await isFree(get(c))).to.equal(false);
    await second.release();
    expect(await get(c).forceUnlock()).to.equal(false);
  });
}
