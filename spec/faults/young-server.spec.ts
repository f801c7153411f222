import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { Coordinator } from "lock-coordinator";
import { RedisServer } from "../support/redis-server.js";

describe("A coordinator made just after a restart with no data", () => {
  const cleanUps: (() => unknown)[] = [];
  afterEach(async () => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  });

  for (const size of [1, 3]) {
    it(`grants nothing until holders have had time to be told, on ${size === 1 ? "Redis" : "a quorum"}`, async () => {
      const servers = await Promise.all(Array.from({ length: size }, () => RedisServer.start()));
      cleanUps.push(...servers.map((server) => () => server.kill()));
      const open = () => {
        const urls = servers.map(({ url }) => url);
        const coordinator = new Coordinator(size === 1 ? urls[0]! : { quorum: urls }, { watchdogTimeout: 600_000 });
        cleanUps.push(() => coordinator.close({ timeout: 0 }));
        return coordinator;
      };
      const { signal } = await open().getLock("x").acquire();
      await Promise.all(servers.map((server) => server.kill()));
      // By now the holder tries to reconnect at its slowest pace.
      await sleep(400);
      const restartedAt = performance.now();
      await Promise.all(servers.map((server) => server.restart()));
      const newcomer = open().getLock("x");
      expect(await newcomer.withLock(() => signal.aborted)).to.equal(true);
      expect(performance.now() - restartedAt).to.be.at.least(490);
    });
  }
});
