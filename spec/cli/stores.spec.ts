import { expect } from "chai";
import { startServers } from "../quorum/store.js";
import { startCluster, startSentinel } from "../support/redis-groups.js";
import { RedisServer } from "../support/redis-server.js";
import { ZooKeeperServer } from "../support/zookeeper-server.js";
import { Cli } from "./support.js";

const urls = (servers: RedisServer[]) => servers.map(({ url }) => url).join();

/** Each starts a store, and gives the options that name it and the servers to end. */
const STORES: Record<string, () => Promise<[string[], { kill(): Promise<void> }[]]>> = {
  async Cluster() {
    const { servers } = await startCluster({ replicas: 0, nodeTimeout: 15_000 });
    return [["--cluster", "--url", urls(servers)], servers];
  },
  async Sentinel() {
    const { name, sentinels, servers } = await startSentinel({ replicas: 0, sentinels: 1, downAfter: 60_000 });
    return [
      ["--sentinel", name, "--url", `${urls(sentinels)}/3`],
      [...sentinels, ...servers],
    ];
  },
  async "a quorum"() {
    const servers = await startServers();
    return [["--url", urls(servers.slice(1)), "--url", servers[0].url], servers];
  },
  async ZooKeeper() {
    const server = await ZooKeeperServer.start({ config: { forceSync: "no" } });
    return [["--url", `${server.url}/app`], [server]];
  },
};

describe("The command line on other stores", () => {
  let stores: Record<string, ReturnType<(typeof STORES)[string]>>;
  before(async () => {
    stores = Object.fromEntries(Object.entries(STORES).map(([title, start]) => [title, start()]));
    await Promise.all(Object.values(stores));
  });

  for (const title of Object.keys(STORES)) {
    it(`runs, lists and unlocks on ${title}`, async () => {
      const [options, servers] = await stores[title];
      const cli = (...args: string[]) => new Cli([...options, "--prefix", "shop", ...args]);
      try {
        const holder = cli(
          "run",
          "stock/{42}",
          "--wait",
          "30s",
          "--",
          "sh",
          "-c",
          "echo $COORDINATOR_TOKEN; exec sleep 50",
        );
        const [token] = await holder.printed(/\d+/);
        const [listed, ...others] = await cli("ls", "--json").json();
        expect(others).to.deep.equal([]);
        expect(listed.holders[0]).to.include({ pid: holder.process.pid, token: Number(token) });
        await cli("unlock", listed.name, "--token", token).succeeds();
        await holder.fails(70, /was lost/);
      } finally {
        await Promise.all(servers.map((server) => server.kill()));
      }
    });
  }
});
