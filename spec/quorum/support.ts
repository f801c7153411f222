import { expect } from "chai";
import type { Coordinator } from "lock-coordinator";
import { type Scenario, scenarios } from "../faults/scenarios.js";
import type { TcpProxy } from "../support/proxy.js";
import type { RedisServer } from "../support/redis-server.js";
import type { Options } from "../support/target.js";
import { until } from "../support/until.js";
import { World } from "../support/world.js";
import { runningOnQuorum, startServers } from "./store.js";

type Spec = (title: string, body: (world: World, servers: RedisServer[]) => Promise<unknown>, count?: number) => void;

/** Specs that each have servers of their own to break. */
export function describeOnOwnServers(title: string, define: (spec: Spec) => void): void {
  const onOwnServers =
    (scenario: Scenario): Spec =>
    (name, body, count) =>
      scenario(name, async ({ atEnd }) => {
        const servers = await startServers(count);
        const store = runningOnQuorum(servers);
        atEnd(() => store.stop());
        await World.run(store, (world) => body(world, servers));
      });
  scenarios(title, (scenario) => define(onOwnServers(scenario)), 4);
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
