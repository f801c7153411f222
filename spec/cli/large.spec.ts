import { expect } from "chai";
import { Cluster } from "ioredis";
import { Coordinator } from "lock-coordinator";
import { LOOPBACK } from "../support/ports.js";
import { startCluster } from "../support/redis-groups.js";
import { RedisServer } from "../support/redis-server.js";
import { Cli } from "./support.js";

// LOCKS=100000 runs it at full size.
const LOCKS = Number(process.env.LOCKS ?? 3000);
const OTHER_KEYS = 10 * LOCKS;

const FILL = "for i = 1, 1000 do redis.call('SET', KEYS[1] .. i, i) end";

for (const clustered of [false, true]) {
  describe(`Listing many locks among other keys on ${clustered ? "Cluster" : "one server"}`, () => {
    let servers: RedisServer[];
    let cluster: Cluster | undefined;
    let coordinator: Coordinator;
    before(async () => {
      servers = clustered
        ? (await startCluster({ replicas: 0, nodeTimeout: 60_000 })).servers
        : [await RedisServer.start()];
      if (clustered) cluster = new Cluster([{ host: LOOPBACK, port: servers[0].port }]);
      coordinator = new Coordinator(cluster ?? servers[0].url, { watchdogTimeout: 600_000, commandTimeout: 60_000 });
    });
    after(async () => {
      await coordinator.close({ timeout: 0 });
      cluster?.disconnect();
      await Promise.all(servers.map((server) => server.kill()));
    });

    it("finds them all in small steps", async () => {
      const data = cluster ?? servers[0];
      for (let batch = 0; batch < OTHER_KEYS / 1000; batch++) await data.call("EVAL", FILL, 1, `{data:${batch}}`);
      const names = Array.from({ length: LOCKS }, (_, index) => `order:${index}`);
      await Promise.all(names.map((name) => coordinator.getLock(name).acquire()));
      await Promise.all(servers.map((server) => server.call("CONFIG", "RESETSTAT")));

      const listed = await new Cli([
        "ls",
        "--json",
        "--url",
        servers[0].url,
        ...(clustered ? ["--cluster"] : []),
      ]).json();
      expect(listed.map(({ name }) => name)).to.deep.equal(names);

      // Counted, not timed: a busy machine stretches any command.
      const stats = await Promise.all(servers.map((server) => server.info("commandstats")));
      const calls = (command: string) =>
        stats.reduce((sum, each) => sum + Number(/calls=(\d+)/.exec(each[`cmdstat_${command}`] ?? "")?.[1] ?? 0), 0);
      expect(calls("keys")).to.equal(0);
      expect((LOCKS + OTHER_KEYS) / calls("scan"), "keys a SCAN").to.be.below(1100);
      expect(LOCKS / calls("evalsha"), "locks a script").to.be.at.most(256);
    });
  });
}
