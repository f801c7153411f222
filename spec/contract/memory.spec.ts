import { expect } from "chai";
import { Coordinator } from "lock-coordinator";
import { memory } from "../support/redis-stores.js";
import { contractSuite } from "./suite.js";

contractSuite(memory);

describe("memory://", () => {
  it("with a name shares its state with that name alone", async () => {
    await using first = new Coordinator("memory://one");
    await using same = new Coordinator("memory://one");
    await using other = new Coordinator("memory://another");
    await using _ = await first.getLock("x").acquire();
    expect([await same.getLock("x").isLocked(), await other.getLock("x").isLocked()]).to.eql([true, false]);
  });

  it("without a name is alone, and starts empty after another has closed", async () => {
    for (let round = 0; round < 2; round++) {
      await using first = new Coordinator("memory://");
      await using second = new Coordinator("memory://");
      for (const coordinator of [first, second]) {
        expect(await coordinator.getCountDownLatch("x").trySetCount(1)).to.equal(true);
      }
    }
  });
});
