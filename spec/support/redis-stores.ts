import { LOOPBACK } from "./ports.js";
import { TcpProxy } from "./proxy.js";
import { type ClusterGroup, type RedisGroup, type SentinelGroup, startCluster, startSentinel } from "./redis-groups.js";
import { RedisServer } from "./redis-server.js";
import type { RunningStore, Store } from "./store.js";
import { type Address, type Library, openCoordinator } from "./target.js";

const features = ["arrival order", "counters", "redisson", "network"] as const;

const EXPIRING = ["alive", "fence", "done"];

/** Gives the port by which a client reaches a server: its own, or its proxy's. */
type Route = (server: RedisServer) => number;

const direct: Route = (server) => server.port;

function natMap(servers: RedisServer[], route: Route) {
  if (route === direct) return undefined;
  return Object.fromEntries(servers.map((one) => [`${LOOPBACK}:${one.port}`, { host: LOOPBACK, port: route(one) }]));
}

export function sentinelAddress({ name, sentinels, servers }: SentinelGroup, route = direct): Address {
  const seeds = sentinels.map(({ host, port }) => ({ host, port }));
  return { redis: { name, sentinels: seeds, natMap: natMap(servers, route) } };
}

export function clusterAddress({ servers }: ClusterGroup, route = direct): Address {
  const seeds = servers.map((server) => ({ host: LOOPBACK, port: route(server) }));
  return { cluster: seeds, options: { natMap: natMap(servers, route) } };
}

/** The keys under a prefix, other than token counters and the records that expire by themselves. */
export async function leftoverKeys(servers: RedisServer[], prefix: string): Promise<string[]> {
  const left = new Set<string>();
  for (const server of servers.filter(({ running }) => running)) {
    if ((await server.info("replication")).role !== "master") continue;
    for (const key of await server.call<string[]>("KEYS", `${prefix}:*`)) {
      const kind = /^:(?:\{.*?\}:)?([^:]*)/.exec(key.slice(prefix.length))![1]!;
      const expires = EXPIRING.includes(kind) && (await server.call<number>("PTTL", key)) !== -1;
      if (kind !== "token" && !expires) left.add(key);
    }
  }
  return [...left];
}

/** A store on servers that already run. Its proxies are in the order of `group.servers`. */
export function runningOn(group: RedisGroup, address: (route: Route) => Address): RunningStore {
  return {
    access: (prefix) => ({ address: address(direct), options: { prefix } }),
    async proxied(prefix) {
      const proxies = await Promise.all(group.servers.map((server) => TcpProxy.start(server.port)));
      const route: Route = (server) => proxies[group.servers.indexOf(server)]!.port;
      return { address: address(route), options: { prefix }, proxies };
    },
    leftovers: (prefix) => leftoverKeys(group.servers, prefix),
    stop: () => group.stop(),
  };
}

/** One server, named by its URL, or by a client of `library`. */
export function singleRedis(library?: Library): Store {
  return {
    title: library ? `Redis through a client of ${library}` : "Redis",
    features,
    async start() {
      const server = await RedisServer.start();
      return runningOn({ servers: [server], stop: () => server.kill() }, (route) =>
        library ? { library, redis: { host: LOOPBACK, port: route(server) } } : `redis://${LOOPBACK}:${route(server)}`,
      );
    },
  };
}

export const sentinelRedis: Store = {
  title: "Redis Sentinel",
  features,
  async start() {
    const group = await startSentinel({ downAfter: 60_000 });
    return runningOn(group, (route) => sentinelAddress(group, route));
  },
};

export const clusterRedis: Store = {
  title: "Redis Cluster",
  features,
  async start() {
    const group = await startCluster({ nodeTimeout: 15_000 });
    return runningOn(group, (route) => clusterAddress(group, route));
  },
};

export const memory: Store = {
  title: "memory://",
  features: ["arrival order", "counters", "redisson"],
  async start() {
    // One name for all, since each name compiles the script, which stalls the specs that run beside it.
    const access = (prefix: string) => ({ address: "memory://specs", options: { prefix } });
    return {
      access,
      proxied: () => Promise.reject(new Error("memory:// has no connection to put a proxy in.")),
      async leftovers(namespace) {
        const coordinator = openCoordinator(access(namespace));
        const names = [];
        for await (const { name } of coordinator.list()) names.push(name);
        await coordinator.close();
        return names;
      },
      async stop() {},
    };
  },
};
