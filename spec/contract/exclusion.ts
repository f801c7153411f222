import { expect } from "chai";
import {
  elsewhere,
  expectRising,
  failsWith,
  failure,
  mustNotRun,
  queued,
  Room,
  times,
  watch,
} from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { isFree, type Variant, withHold } from "./variants.js";

export function exclusionSpecs(spec: Specs, { get }: Variant): void {
  spec("admits one holder, whichever process or task asks", async ({ a, b, nothingLeft }) => {
    const hold = await get(a).acquire();
    expect(await get(b).tryAcquire()).to.equal(null);
    expect(await elsewhere(() => get(a).tryAcquire())).to.equal(null);
    expect(await isFree(get(b, "another name"))).to.equal(true);
    await hold.release();
    expect(await isFree(get(b))).to.equal(true);
    await nothingLeft();
  });

  spec("keeps a crowd apart, with rising tokens", async ({ a, b, nothingLeft }) => {
    const room = new Room();
    const tokens: number[] = [];
    const shared = [get(a), get(b)];
    const enter = (hold) => room.visit().then(() => tokens.push(hold.token));
    await Promise.all(
      times(8, async (task) => {
        for (let round = 0; round < 3; round++) await withHold(shared[task % 2], enter);
      }),
    );
    expect(room).to.include({ peak: 1, visits: 24 });
    expectRising(tokens);
    await nothingLeft();
  });

  spec("gives the callback's value or error, and releases either way", async ({ a, b }) => {
    const problem = new Error("out of stock");
    expect(await withHold(get(a), () => 42)).to.equal(42);
    expect(await failure(withHold(get(a), () => Promise.reject(problem)))).to.equal(problem);
    const throwsAtOnce = () => {
      throw problem;
    };
    expect(await failure(withHold(get(a), throwsAtOnce))).to.equal(problem);
    expect(await isFree(get(b))).to.equal(true);
  });

  spec("ignores a second release, which frees nobody else's hold", async ({ a, b }) => {
    const primitive = get(a);
    const first = await primitive.acquire();
    await Promise.all([first.release(), first.release()]);
    expect(first.signal.aborted).to.equal(false);
    {
      await using second = await primitive.acquire();
      await first.release();
      expect(second.token).to.be.above(first.token);
      expect(await isFree(get(b))).to.equal(false);
    }
    expect(await isFree(get(b))).to.equal(true);
  });

  spec("times one waiter out, and still wakes the other", async ({ a, b, nothingLeft }) => {
    const hold = await get(a).acquire();
    const start = performance.now();
    const impatient = failsWith("ACQUIRE_TIMEOUT", () => withHold(get(b), mustNotRun, { wait: 60 }));
    const patient = watch(get(b).acquire());
    expect((await impatient).primitive).to.include("x");
    expect(performance.now() - start).to.be.at.least(59);
    expect(await get(b).tryAcquire({ wait: 10 })).to.equal(null);
    expect(patient.settled).to.equal(false);
    await hold.release();
    await (await patient.promise).release();
    await nothingLeft();
  });

  spec("rejects an aborted wait with the signal's reason, and leaves the queue", async ({ a, b, nothingLeft }) => {
    const hold = await get(a).acquire();
    const controller = new AbortController();
    const waiter = failure(get(b).acquire({ signal: controller.signal }));
    await queued(get(b));
    controller.abort("the customer left");
    expect(await waiter).to.equal("the customer left");
    await queued(get(a), 0);
    await hold.release();
    await nothingLeft();
  });

  spec("takes nothing for a signal that aborts before the answer", async ({ a, b, nothingLeft }) => {
    await a.ready();
    expect(await failure(get(a).acquire({ signal: AbortSignal.abort("early") }))).to.equal("early");
    for (const sent of [false, true]) {
      const controller = new AbortController();
      const waiter = failure(get(a).acquire({ signal: controller.signal }));
      if (sent) await new Promise((resolve) => process.nextTick(resolve));
      controller.abort("late");
      expect(await waiter).to.equal("late");
    }
    await (await get(b).acquire({ wait: 10_000 })).release();
    await nothingLeft();
  });

  spec("keeps a hold whose wait signal aborts afterwards", async ({ a, b }) => {
    const controller = new AbortController();
    const hold = await get(a).acquire({ signal: controller.signal });
    controller.abort();
    expect(await isFree(get(b))).to.equal(false);
    await hold.release();
  });
}
