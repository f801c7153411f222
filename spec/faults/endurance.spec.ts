import { expect } from "chai";
import { failure, times } from "../support/expect.js";
import { BRIEF, WATCHDOG } from "../support/timing.js";
import { bytesPerWaiter, CROWDS, freshNames, outage, timeOutCost } from "./endurance.js";

// One at a time, since they weigh the heap.
describe("Redis, endurance in small", () => {
  it("gives typed errors throughout an outage, and then recovers", () => outage(WATCHDOG, WATCHDOG, BRIEF));

  it("keeps nothing for names that were used once", () => freshNames(7500, 0));

  it("would notice a leak", async () => {
    const kept: number[][] = [];
    const leak = async () => kept.push(times(100, Number));
    expect(
      String(await failure(freshNames(5000, 0, [leak, (name, a) => a.getLock(name).withLock(() => {})]))),
    ).to.match(/growth of the heap/);
  });

  for (const [title, get] of Object.entries(CROWDS)) {
    it(`spends under 2 KB on each waiter of a ${title}`, () => bytesPerWaiter(get, 5000));
  }

  it("times out waiters with a fixed number of commands each", async () => {
    const [few, many] = await Promise.all([500, 5000].map((count) => timeOutCost(CROWDS["fair lock"], count)));
    expect(many!.commands).to.be.below(2 * few!.commands);
  });
});
