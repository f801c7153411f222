import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { times } from "../support/expect.js";
import { scenarios } from "./scenarios.js";

scenarios("A coordinator made just after a restart with no data", (scenario) => {
  for (const [store, size] of Object.entries({ Redis: 1, "a quorum": 3 })) {
    scenario(`grants nothing until holders have had time to be told, on ${store}`, async ({ redis, create }) => {
      const servers = await Promise.all(times(size, () => redis()));
      const urls = servers.map(({ url }) => url);
      const open = () => create(size === 1 ? urls[0]! : { quorum: urls }, { watchdogTimeout: 600_000 });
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
