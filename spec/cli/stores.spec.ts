import { expect } from "chai";
import { Cluster, Redis } from "ioredis";
import { Coordinator, type CoordinatorTarget } from "lock-coordinator";
import { startServers } from "../quorum/store.js";
import { LOOPBACK } from "../support/ports.js";
import { startCluster, startSentinel } from "../support/redis-groups.js";
import type { RedisServer } from "../support/redis-server.js";
import { ZooKeeperServer } from "../support/zookeeper-server.js";
import { Cli, isAlive } from "./support.js";

interface Store {
  /** How a program names it, and how the command line does. */
  target: CoordinatorTarget;
  url: string;
  flags?: string[];
  servers: { kill(): Promise<void> }[];
}

const urls = (servers: RedisServer[]) => servers.map(({ url }) => url);
const addresses = (servers: RedisServer[]) => servers.map(({ port }) => ({ host: LOOPBACK, port }));

const STORES: Record<string, () => Promise<Store>> = {
  async Cluster() {
    const { servers } = await startCluster({ replicas: 0, nodeTimeout: 15_000 });
    const target = new Cluster(addresses(servers), { lazyConnect: true });
    return { target, url: urls(servers).join(), flags: ["--cluster"], servers };
  },
  async Sentinel() {
    const { name, sentinels, servers } = await startSentinel({ replicas: 0, sentinels: 1, downAfter: 60_000 });
    const target = new Redis({ name, sentinels: addresses(sentinels), db: 3, lazyConnect: true });
    return { target, url: `${sentinels[0].url}/3`, flags: ["--sentinel", name], servers: [...sentinels, ...servers] };
  },
  async "a quorum"() {
    const servers = await startServers();
    const [first, ...others] = urls(servers);
    return { target: { quorum: urls(servers) }, url: others.join(), flags: ["--url", first], servers };
  },
  async ZooKeeper() {
    const server = await ZooKeeperServer.start({ config: { forceSync: "no" } });
    return { target: `${server.url}/app`, url: `${server.url}/app`, servers: [server] };
  },
};

for (const [title, start] of Object.entries(STORES)) {
  describe(`The command line on ${title}`, () => {
    let store: Store;
    const cli = (prefix: string, ...args: string[]) =>
      new Cli(["--url", store.url, ...(store.flags ?? []), "--prefix", prefix, ...args]);

    before(async () => (store = await start()));
    after(() => Promise.all(store.servers.map((server) => server.kill())));

    it("runs, lists and unlocks", async () => {
      const command = ["sh", "-c", "echo $COORDINATOR_TOKEN; exec sleep 50"];
      const holder = cli("shop", "run", "stock/{42}", "--wait", "30s", "--", ...command);
      const [token] = await holder.printed(/\d+/);
      const [listed, ...others] = await cli("shop", "ls", "--json").json();
      expect(others).to.deep.equal([]);
      expect(listed.holders[0]).to.include({ pid: holder.process.pid, token: Number(token) });
      await cli("shop", "unlock", listed.name, "--token", token).succeeds();
      await holder.fails(70, /was lost/);
    });

    it("lists and inspects every kind that a program holds", async () => {
      const coordinator = new Coordinator(store.target, { prefix: "kinds", commandTimeout: 30_000 });
      const kinds = ["election", ...(title === "a quorum" ? [] : ["latch"]), "lock", "once", "segment", "semaphore"];
      try {
        await coordinator.getLock("my lock").acquire();
        await coordinator.getSegmentedLock("my segment", { segments: 4 }).acquire();
        await coordinator.getSemaphore("my semaphore", { permits: 2 }).acquire();
        if (kinds.includes("latch")) await coordinator.getCountDownLatch("my latch").trySetCount(2);
        async function look() {
          const results = [await cli("kinds", "ls", "--json").json()];
          for (const kind of kinds) results.push(await cli("kinds", "inspect", `my ${kind}`, "--json").json());
          return results;
        }
        const lead = () => coordinator.getLeaderElection("my election").run(look);
        const {
          value: [listed, ...inspected],
        } = await coordinator.runOnce("my once", lead, { remember: 0 });
        const summary = ({ name, kind, holders }) => [name, kind, holders.length];
        const expected = kinds.map((kind) => [`my ${kind}`, kind, kind === "latch" ? 0 : 1]);
        expect(listed.map(summary)).to.deep.equal(expected);
        expect(inspected.map(summary)).to.deep.equal(expected);
      } finally {
        await coordinator.close({ timeout: 0 });
      }
    });

    if (title === "Cluster" || title === "Sentinel") {
      it("names the flag that was left out", async () => {
        const status = title === "Cluster" ? 64 : 69;
        await new Cli(["ls", "--url", store.url.replace(/\/3$/, "")]).fails(status, new RegExp(`dd ${store.flags[0]}`));
      });
    }
  });
}

describe("lock-coordinator run on a ZooKeeper that grants a shorter session", () => {
  it("has ended a frozen run's command before the next holder enters", async () => {
    const server = await ZooKeeperServer.start({ config: { forceSync: "no", maxSessionTimeout: 4000 } });
    const cli = new Cli(["--url", server.url, "run", "x", "--", "sh", "-c", "echo $$; exec sleep 50"]);
    try {
      await using coordinator = new Coordinator(server.url);
      const [pid] = await cli.printed(/\d+/);
      cli.freeze();
      expect(await coordinator.getLock("x").withLock(() => isAlive(pid))).to.equal(false);
    } finally {
      await Promise.all([cli.kill(), server.kill()]);
    }
  });
});
