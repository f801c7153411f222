import { expect } from "chai";
import { Liveness } from "../../lib/backends/zookeeper/liveness.js";

describe("How long a ZooKeeper session is sure to last", () => {
  const timeout = 10_000;

  function heardFromAt(sentAt: number): Liveness {
    const liveness = new Liveness();
    liveness.opened(sentAt - 4000, timeout);
    liveness.answered(sentAt, true);
    return liveness;
  }

  it("is not moved by a write that the follower may not have reported yet", () => {
    const start = performance.now();
    const liveness = heardFromAt(start);
    liveness.answered(start + timeout / 4 - 1, true);
    expect(liveness.until).to.equal(start - 4000 + timeout);
  });

  it("is not moved by reads", () => {
    const start = performance.now();
    const liveness = heardFromAt(start);
    liveness.answered(start + timeout / 2, false);
    expect(liveness.until).to.equal(start - 4000 + timeout);
  });

  it("counts from a request once a later write has proved that the leader knows of it", () => {
    const start = performance.now();
    const liveness = heardFromAt(start);
    liveness.answered(start + timeout / 2, true);
    expect(liveness.until).to.equal(start + timeout);
  });

  it("does not count what an earlier server never reported", () => {
    const start = performance.now();
    const liveness = heardFromAt(start);
    liveness.opened(start - 1, timeout);
    liveness.answered(start + timeout / 2, true);
    expect(liveness.until).to.equal(start - 1 + timeout);
  });
});
