import { LOOPBACK } from "../support/ports.js";
import { RedisServer } from "../support/redis-server.js";
import { leftoverKeys, runningOn } from "../support/redis-stores.js";
import type { RunningStore, Store } from "../support/store.js";

export function startServers(count = 3): Promise<RedisServer[]> {
  return Promise.all(Array.from({ length: count }, () => RedisServer.start()));
}

/** A store on independent servers that already run. Its proxies are in their order. */
export function runningOnQuorum(servers: RedisServer[]): RunningStore {
  const stop = async () => {
    await Promise.all(servers.map((server) => server.kill()));
  };
  return {
    ...runningOn({ servers, stop }, (route) => ({ quorum: servers.map((one) => `redis://${LOOPBACK}:${route(one)}`) })),
    leftovers: async (prefix) => (await leftoverKeys(servers, prefix)).filter((key) => key !== `${prefix}:quorum`),
  };
}

export const quorum: Store = {
  title: "a quorum of three",
  features: ["network"],
  start: async () => runningOnQuorum(await startServers()),
};
