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

  it("counts from every write to a standalone server", () => {
    const liveness = new Liveness();
    liveness.opened(0, timeout, { standalone: true });
    liveness.answered(100, true);
    expect(liveness.until).to.equal(100 + timeout);
  });

  it("will lapse after a stall only if nothing can be proven in time", () => {
    const lapses = [0.5, 0.7].map((stall) => {
      const liveness = new Liveness();
      liveness.opened(performance.now() - stall * timeout, timeout);
      liveness.answered(performance.now(), true);
      return liveness.willLapse;
    });
    expect(lapses).to.eql([false, true]);
  });

  it("does not count what an earlier server never reported", () => {
    const start = performance.now();
    const liveness = heardFromAt(start);
    liveness.opened(start - 1, timeout);
    liveness.answered(start + timeout / 2, true);
    expect(liveness.until).to.equal(start - 1 + timeout);
  });
});
