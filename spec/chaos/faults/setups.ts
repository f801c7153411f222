// The servers of each set-up, and what can happen to them.
import { setTimeout as sleep } from "node:timers/promises";
import { quorum, runningOnQuorum, startServers } from "../../quorum/store.js";
import { startCluster, startSentinel, untilReplicating } from "../../support/redis-groups.js";
import { RedisServer } from "../../support/redis-server.js";
import { clusterAddress, runningOn, sentinelAddress, singleRedis } from "../../support/redis-stores.js";
import type { Feature, RunningStore } from "../../support/store.js";
import { until } from "../../support/until.js";
import { startEnsemble } from "../../support/zookeeper-server.js";
import { runningOnZooKeeper, zooKeeper } from "../../support/zookeeper-store.js";
import type { Random } from "../random.js";
import { moveSlot } from "./reshard.js";
import { freeze, type Lane, type Mishap } from "./schedule.js";

export interface Stage extends Omit<Lane, "calm"> {
  store: RunningStore;
  features: readonly Feature[];
  /** The workers' `watchdogTimeout`. */
  lease: number;
}

const LEASE = 1500;
/** How long a primary may be silent before it is replaced. */
const DOWN_AFTER = 2000;
const PATIENCE = 60_000;
const REDIS = { features: singleRedis().features, lease: LEASE };
const FAILOVER = { cutsOff: true, losesRecent: true };

type Choose = (random: Random) => RedisServer | Promise<RedisServer>;

function redisMishaps(choose: Choose, longestFreeze: number, restartArgs: string[] = []): Mishap[] {
  async function restart(random: Random): Promise<void> {
    const server = await choose(random);
    await server.kill();
    await sleep(random.between(0, 500));
    await server.restart(restartArgs);
  }
  return [
    { title: "flush scripts", strike: async (random) => (await choose(random)).call("SCRIPT", "FLUSH") },
    {
      title: "freeze server",
      cutsOff: true,
      strike: async (random) => freeze(await choose(random), random, longestFreeze),
    },
    { title: "restart server empty", losesRecent: true, losesAll: true, strike: restart },
  ];
}

/** `replaced` resolves once a replica has taken over from this primary, and `rejoin` starts it again. */
function failoverMishaps(
  servers: RedisServer[],
  choose: Choose,
  replaced: (old: RedisServer) => Promise<unknown>,
  rejoin: (old: RedisServer) => Promise<void>,
): Mishap[] {
  async function crash(random: Random): Promise<void> {
    const old = await choose(random);
    await old.kill();
    await replaced(old);
    await rejoin(old);
  }

  async function hang(random: Random): Promise<void> {
    const old = await choose(random);
    old.freeze();
    await replaced(old);
    await sleep(random.between(0, 500));
    old.resume();
  }

  async function freezeReplica(random: Random): Promise<void> {
    const { slave0 } = await (await choose(random)).info("replication");
    await freeze(servers.find(({ port }) => slave0!.includes(`port=${port},`))!, random, DOWN_AFTER / 2);
  }

  return [
    { title: "crash primary", ...FAILOVER, strike: crash },
    { title: "freeze primary until replaced", ...FAILOVER, strike: hang },
    { title: "freeze replica", cutsOff: true, strike: freezeReplica },
  ];
}

async function single(): Promise<Stage> {
  const server = await RedisServer.start();
  const group = { servers: [server], stop: () => server.kill() };
  const store = runningOn(group, (route) => `redis://${server.host}:${route(server)}`);
  return { ...REDIS, store, mishaps: redisMishaps(() => server, 2 * LEASE) };
}

async function sentinel(): Promise<Stage> {
  const group = await startSentinel({ downAfter: DOWN_AFTER });
  const replaced = (old: RedisServer) => until(async () => (await group.primary()) !== old, PATIENCE);
  const rejoin = async (old: RedisServer) =>
    old.restart(["--replicaof", old.host, String((await group.primary()).port)]);

  /** Sentinel would demote the old primary too, but only after some ten seconds. */
  async function recover(): Promise<void> {
    await until(async () => {
      const primary = await group.primary();
      const other = group.servers.find((server) => server !== primary)!;
      if ((await other.info("replication")).role === "master") await sleep(2000);
      if ((await group.primary()) !== primary) return false;
      await other.call("REPLICAOF", primary.host, primary.port);
      return untilReplicating(primary, 1).then(() => true);
    }, PATIENCE);
  }

  return {
    ...REDIS,
    store: runningOn(group, (route) => sentinelAddress(group, route)),
    recover,
    mishaps: [
      ...redisMishaps(() => group.primary(), DOWN_AFTER / 4, ["--replicaof", "no", "one"]),
      { title: "force failover", ...FAILOVER, strike: () => group.failover() },
      ...failoverMishaps(group.servers, () => group.primary(), replaced, rejoin),
    ],
  };
}

async function cluster(): Promise<Stage> {
  const group = await startCluster({ nodeTimeout: DOWN_AFTER });
  const choose: Choose = async (random) => random.pick(await group.primaries());

  async function replaced(old: RedisServer): Promise<void> {
    const others = group.servers.filter((server) => server !== old);
    const roles = () => Promise.all(others.map(async (server) => (await server.info("replication")).role));
    await until(async () => (await roles()).filter((role) => role === "master").length === 3, PATIENCE);
  }

  async function recover(): Promise<void> {
    await until(async () => {
      const primaries = await group.primaries();
      const states = await Promise.all(group.servers.map((server) => server.call("CLUSTER", "INFO")));
      if (primaries.length !== 3 || !states.every((state) => state.includes("cluster_state:ok"))) return false;
      return Promise.all(primaries.map((primary) => untilReplicating(primary, 1)));
    }, PATIENCE);
  }

  return {
    ...REDIS,
    store: runningOn(group, (route) => clusterAddress(group, route)),
    recover,
    mishaps: [
      ...redisMishaps(choose, DOWN_AFTER / 4),
      { title: "force failover", ...FAILOVER, strike: async (random) => group.failover(await choose(random)) },
      ...failoverMishaps(group.servers, choose, replaced, (old) => old.restart()),
      { title: "move slot", cutsOff: true, strike: async (random) => moveSlot(await group.primaries(), random) },
    ],
  };
}

async function quorumOfThree(): Promise<Stage> {
  const servers = await startServers();
  return {
    store: runningOnQuorum(servers),
    features: quorum.features,
    lease: LEASE,
    // It is not promised to survive two losses within one lease, and one loss excuses no second holder.
    recover: () => sleep(LEASE),
    mishaps: redisMishaps((random) => random.pick(servers), 2 * LEASE).map((kind) => ({ ...kind, losesAll: false })),
  };
}

async function ensemble(): Promise<Stage> {
  const group = await startEnsemble({ config: { forceSync: "no" } });
  const lease = 2000;

  async function wipeFollower(random: Random): Promise<void> {
    const leader = await group.leader();
    await random.pick(group.servers.filter((server) => server !== leader)).restart({ wipe: true });
  }

  return {
    store: runningOnZooKeeper(group.servers),
    features: zooKeeper.features,
    lease,
    recover: () => Promise.all(group.servers.map((server) => until(() => server.role(), PATIENCE))),
    mishaps: [
      { title: "crash leader", cutsOff: true, strike: async () => (await group.leader()).restart() },
      {
        title: "freeze leader",
        cutsOff: true,
        strike: async (random) => freeze(await group.leader(), random, 2 * lease),
      },
      { title: "freeze server", cutsOff: true, strike: (random) => freeze(random.pick(group.servers), random, lease) },
      { title: "restart follower empty", cutsOff: true, strike: wipeFollower },
    ],
  };
}

export const setups = { single, sentinel, cluster, quorum: quorumOfThree, zookeeper: ensemble };

export type SetupName = keyof typeof setups;
