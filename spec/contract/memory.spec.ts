import { expect } from "chai";
import { Coordinator } from "lock-coordinator";
import { memory } from "../support/redis-stores.js";
import { contractSuite } from "./suite.js";

contractSuite(memory);

describe("memory:// without a name", () => {
  it("is alone, and starts empty after another has closed", async () => {
    for (let round = 0; round < 2; round++) {
      await using first = new Coordinator("memory://");
      await using second = new Coordinator("memory://");
      for (const coordinator of [first, second]) {
        expect(await coordinator.getCountDownLatch("x").trySetCount(1)).to.equal(true);
      }
    }
  });
});
