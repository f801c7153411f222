import { expect } from "chai";
import type { Coordinator } from "lock-coordinator";
import type { TcpProxy } from "../support/proxy.js";
import type { RedisServer } from "../support/redis-server.js";
import type { Options } from "../support/target.js";
import { until } from "../support/until.js";
import { World } from "../support/world.js";
import { runningOnQuorum, startServers } from "./store.js";

/** The body of a spec that has servers of its own to break. */
export function onOwnServers(body: (world: World, servers: RedisServer[]) => Promise<unknown>, count = 3) {
  return async (): Promise<void> => {
    const servers = await startServers(count);
    const store = runningOnQuorum(servers);
    try {
      await World.run(store, (world) => body(world, servers));
    } finally {
      await store.stop();
    }
  };
}

/** `ready()` needs only a majority. This resolves once requests go to every server. */
export async function usingAll(coordinator: Coordinator, proxies: TcpProxy[]): Promise<void> {
  await until(async () => {
    let answered = 0;
    for (const { commanders } of proxies) void commanders[0].replies.next(/\[\[\],\[\]\]/).then(() => answered++);
    await coordinator.getLock("idle").inspect();
    return answered === proxies.length;
  });
}

export async function openOnAll(world: World, options?: Options) {
  const opened = await world.openProxied(options);
  await usingAll(opened.coordinator, opened.proxies);
  return opened;
}

/** Resolves once exactly these servers have the key, as in [1, 1, 0]. */
export async function keptOn(servers: RedisServer[], key: string, expected: number[]): Promise<void> {
  await until(async () => expect(await Promise.all(servers.map((one) => one.call("EXISTS", key)))).to.eql(expected));
}

/** The middle of five tries, so that one stall of a busy machine decides nothing. */
export async function typically(measure: (round: number) => Promise<number>): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < 5; round++) times.push(await measure(round));
  return times.sort((one, other) => one - other)[2];
}
