import { expect } from "chai";
import { isFree } from "../contract/variants.js";
import { failsWith, times } from "../support/expect.js";
import { startSentinel } from "../support/redis-groups.js";
import { sentinelAddress } from "../support/redis-stores.js";
import { toTarget } from "../support/target.js";
import { until } from "../support/until.js";
import { nothingLeft, scenarios } from "./scenarios.js";
import { expectExclusionThrough, holdAndQueue } from "./workout.js";

scenarios("Redis Sentinel", (scenario) => {
  for (const [fate, fault] of [
    ["crashes", "kill"],
    ["freezes", "freeze"],
  ] as const) {
    scenario(`keeps holds and waiters when the primary ${fate} and is replaced`, async ({ own, open }) => {
      const group = await own(startSentinel({ downAfter: 2000 }));
      const [a, b] = await Promise.all(times(2, () => open(sentinelAddress(group), { watchdogTimeout: 60_000 })));
      const expectSurvival = await holdAndQueue(a!, b!);
      const old = await group.primary();
      // Only grants wait for a replica, so the latch's count might not be there yet.
      await until(() => group.servers[1]!.call("EXISTS", "coordinator:value:latch:start"));
      await old[fault]();
      await until(async () => (await group.primary()) !== old, 40_000);
      await expectSurvival();
      await nothingLeft(await group.primary());
    });
  }

  scenario("admits one at a time through a forced failover that leaves the old primary up", async ({ own, open }) => {
    const group = await own(startSentinel({ downAfter: 60_000 }));
    const all = await Promise.all(times(3, () => open(sentinelAddress(group), { commandTimeout: 15_000 })));
    await expectExclusionThrough(() => group.failover(), all);
    const heir = await group.primary();
    for (const [index, each] of all.entries()) await each.getLock(`after ${index}`).acquire();
    expect(await heir.call("KEYS", "coordinator:lock:after *")).to.have.length(3);
  });

  scenario("gets past a silent sentinel to the next", async ({ own, open }) => {
    const group = await own(startSentinel({ sentinels: 2, downAfter: 60_000 }));
    group.sentinels[0]!.freeze();
    expect(await isFree((await open(sentinelAddress(group))).getLock("x"))).to.equal(true);
  });

  scenario("names the sentinels when they do not know the primary's name", async ({ own, create }) => {
    const group = await own(startSentinel({ downAfter: 60_000 }));
    const lost = create(toTarget(sentinelAddress({ ...group, name: "typo" })), { commandTimeout: 1000 });
    const { message } = await failsWith("UNAVAILABLE", lost.ready());
    expect(message).to.include('"typo"').and.include(`${group.sentinels[0]!.port}`);
  });
});
