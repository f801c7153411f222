import { LOOPBACK } from "../support/ports.js";
import { RedisServer } from "../support/redis-server.js";
import { leftoverKeys, runningOn } from "../support/redis-stores.js";
import type { RunningStore, Store } from "../support/store.js";
import { until } from "../support/until.js";

/** Old enough for a new coordinator to use at once, so that its first requests go to all of them. */
async function startSettled(): Promise<RedisServer> {
  const server = await RedisServer.start();
  await until(async () => {
    const { uptime_in_seconds, server_time_usec } = await server.info("server");
    return Number(uptime_in_seconds) + (Number(server_time_usec) % 1e6) / 1e6 > 1.5;
  });
  return server;
}

export function startServers(count = 3): Promise<RedisServer[]> {
  return Promise.all(Array.from({ length: count }, startSettled));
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
