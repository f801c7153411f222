import { join } from "node:path";
import { LOOPBACK } from "./ports.js";
import { scratchFolder } from "./processes.js";
import { RedisServer } from "./redis-server.js";
import { until } from "./until.js";

export interface RedisGroup {
  /** Every server that holds data, whatever its role is now. */
  readonly servers: RedisServer[];
  stop(): Promise<void>;
}

export interface Replicated extends RedisGroup {
  /** The roles at the start. */
  readonly primary: RedisServer;
  readonly replicas: RedisServer[];
}

export interface SentinelGroup extends RedisGroup {
  readonly name: string;
  readonly sentinels: RedisServer[];
  primary(): Promise<RedisServer>;
  /** Has Sentinel promote a replica, and returns it. The old primary, if it lives, is demoted some seconds later. */
  failover(): Promise<RedisServer>;
}

export interface ClusterGroup extends RedisGroup {
  primaries(): Promise<RedisServer[]>;
  /** Promotes this primary's replica, and returns it. TAKEOVER does not wait for the primary, which may be dead. */
  failover(primary: RedisServer, how?: "FORCE" | "TAKEOVER"): Promise<RedisServer>;
}

const SLOTS = 16_384;

function startMany(count: number, start: () => Promise<RedisServer>): Promise<RedisServer[]> {
  return Promise.all(Array.from({ length: count }, start));
}

async function killAll(servers: RedisServer[]): Promise<void> {
  await Promise.all(servers.map((server) => server.kill()));
}

async function isPrimary(server: RedisServer): Promise<boolean> {
  return server.running && (await server.info("replication")).role === "master";
}

/** Resolves once the primary streams its writes to this many replicas, which may take a second after their sync. */
export async function untilReplicating(primary: RedisServer, replicas: number): Promise<void> {
  await until(async () => {
    const info = await primary.info("replication");
    const acknowledging = Object.values(info).filter((value) => /state=online,offset=[1-9]/.test(value));
    return acknowledging.length >= replicas;
  });
}

export async function startReplicated({ replicas: count = 1, args = [] as string[] } = {}): Promise<Replicated> {
  const primary = await RedisServer.start({ args });
  const follow = ["--replicaof", LOOPBACK, String(primary.port)];
  const replicas = await startMany(count, () => RedisServer.start({ args: [...args, ...follow] }));
  await untilReplicating(primary, count);
  const servers = [primary, ...replicas];
  return { primary, replicas, servers, stop: () => killAll(servers) };
}

/** `downAfter` is how long a primary may be silent before Sentinel replaces it unasked. */
export async function startSentinel({
  replicas = 1,
  sentinels: count = 1,
  downAfter = 5000,
  args = [] as string[],
} = {}): Promise<SentinelGroup> {
  const name = "main";
  const { primary: first, servers } = await startReplicated({ replicas, args });
  const config = [
    `sentinel monitor ${name} ${LOOPBACK} ${first.port} ${Math.floor(count / 2) + 1}`,
    `sentinel down-after-milliseconds ${name} ${downAfter}`,
    `sentinel failover-timeout ${name} 5000`,
  ];
  const sentinels = await startMany(count, () => RedisServer.start({ config, args: ["--sentinel"] }));
  const ask = <T>(...words: string[]) => sentinels[0]!.call<T>("SENTINEL", ...words, name);
  await until(async () => (await ask<unknown[]>("REPLICAS")).length === replicas);

  async function primary(): Promise<RedisServer> {
    const [, port] = await ask<string[]>("GET-MASTER-ADDR-BY-NAME");
    return servers.find((server) => server.port === Number(port))!;
  }

  async function failover(): Promise<RedisServer> {
    const old = await primary();
    // Sentinel refuses until it has seen a healthy replica, and while an earlier failover lasts.
    await until(async () => (await primary()) !== old || (await ask("FAILOVER")), 30_000);
    await until(async () => (await primary()) !== old, 30_000);
    return primary();
  }

  return { name, servers, sentinels, primary, failover, stop: () => killAll([...sentinels, ...servers]) };
}

/** `replicas` is per primary. `nodeTimeout` is how long a primary may be silent before it is replaced unasked. */
export async function startCluster({
  primaries: count = 3,
  replicas = 1,
  nodeTimeout = 5000,
  args = [] as string[],
} = {}): Promise<ClusterGroup> {
  const servers = await startMany(count * (1 + replicas), () => {
    const state = ["--cluster-config-file", join(scratchFolder(), "nodes.conf")];
    const timeout = ["--cluster-node-timeout", String(nodeTimeout)];
    return RedisServer.start({ args: ["--cluster-enabled", "yes", ...state, ...timeout, ...args] });
  });
  const first = servers.slice(0, count);

  for (const [index, server] of servers.entries()) {
    await server.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1);
    if (index >= count) continue;
    const [from, to] = [index, index + 1].map((edge) => Math.floor((edge * SLOTS) / count)) as [number, number];
    await server.call("CLUSTER", "ADDSLOTS", ...Array.from({ length: to - from }, (_, offset) => from + offset));
  }
  // Introducing every pair is quicker than gossip.
  for (const [index, server] of servers.entries()) {
    await Promise.all(servers.slice(0, index).map(({ port }) => server.call("CLUSTER", "MEET", LOOPBACK, port)));
  }
  await Promise.all(
    servers.slice(count).map(async (replica, index) => {
      const id = await first[index % count]!.call("CLUSTER", "MYID");
      await until(() => replica.call("CLUSTER", "REPLICATE", id));
    }),
  );
  for (const server of servers) await until(async () => /cluster_state:ok/.test(await server.call("CLUSTER", "INFO")));
  await Promise.all(first.map((primary) => untilReplicating(primary, replicas)));

  async function primaries(): Promise<RedisServer[]> {
    const roles = await Promise.all(servers.map(isPrimary));
    return servers.filter((_, index) => roles[index]);
  }

  async function failover(primary: RedisServer, how?: "FORCE" | "TAKEOVER"): Promise<RedisServer> {
    const heir = await until(async () => {
      for (const server of servers.filter((other) => other !== primary && other.running)) {
        if (Number((await server.info("replication")).master_port) === primary.port) return server;
      }
      return undefined;
    });
    // A replica gives up a manual failover after 5 s, so ask again.
    await until(async () => {
      if (await isPrimary(heir)) return true;
      await heir.call("CLUSTER", "FAILOVER", ...(how ? [how] : []));
      return until(() => isPrimary(heir), 6000);
    }, 30_000);
    return heir;
  }

  return { servers, primaries, failover, stop: () => killAll(servers) };
}
