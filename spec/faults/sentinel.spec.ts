import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { isFree } from "../contract/variants.js";
import { failsWith, times } from "../support/expect.js";
import { startSentinel } from "../support/redis-groups.js";
import { sentinelAddress } from "../support/redis-stores.js";
import { toTarget } from "../support/target.js";
import { BRIEF, WATCHDOG } from "../support/timing.js";
import { timed, until } from "../support/until.js";
import { nothingLeft, scenarios } from "./scenarios.js";
import { expectExclusionThrough, holdAndQueue } from "./workout.js";

scenarios("Redis Sentinel", (scenario) => {
  for (const [fate, fault] of [
    ["crashes", "kill"],
    ["freezes", "freeze"],
  ] as const) {
    scenario(`keeps holds and waiters when the primary ${fate} and is replaced`, async ({ own, open }) => {
      const group = await own(startSentinel({ downAfter: WATCHDOG }));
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

  for (const [who, connectsFirst] of [
    ["has just connected", false],
    ["was idle while the replica came and went", true],
  ] as const) {
    scenario(`waits for news of a promotion if it ${who}`, async ({ own, open }) => {
      const group = await own(startSentinel({ downAfter: 60_000 }));
      const [primary, replica] = group.servers;
      const connect = () => open(sentinelAddress(group), { commandTimeout: 15_000 });
      async function follow(host: string, port: string | number, replicas: RegExp) {
        await replica!.call("REPLICAOF", host, port);
        await until(async () => replicas.test(await primary!.call("INFO", "replication")));
      }
      // This is a forced failover's first step, which clients hear of only later.
      const promote = () => follow("NO", "ONE", /connected_slaves:0/);

      await promote();
      const early = connectsFirst ? await connect() : undefined;
      if (early) {
        await isFree(early.getLock("x"));
        await follow(primary!.host, primary!.port, /state=online/);
        await sleep(1100);
        await promote();
      }
      const entry = async () => isFree((early ?? (await connect())).getLock("x"));
      expect(await timed(entry())).to.be.above(2400);
    });
  }

  scenario("gets past a silent sentinel to the next", async ({ own, open }) => {
    const group = await own(startSentinel({ sentinels: 2, downAfter: 60_000 }));
    group.sentinels[0]!.freeze();
    expect(await isFree((await open(sentinelAddress(group))).getLock("x"))).to.equal(true);
  });

  scenario("names the sentinels when they do not know the primary's name", async ({ own, create }) => {
    const group = await own(startSentinel({ downAfter: 60_000 }));
    const lost = create(toTarget(sentinelAddress({ ...group, name: "typo" })), { commandTimeout: BRIEF });
    const { message } = await failsWith("UNAVAILABLE", lost.ready());
    expect(message).to.include('"typo"').and.include(`${group.sentinels[0]!.port}`);
  });
});
