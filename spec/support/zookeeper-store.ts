import { once } from "node:events";
import { promisify } from "node:util";
import zookeeper, { type Stat } from "node-zookeeper-client";
import { TcpProxy } from "./proxy.js";
import type { RunningStore, Store } from "./store.js";
import { killAll, ZooKeeperServer, zooKeeperUrl } from "./zookeeper-server.js";

/** A plain client, for looking at what is stored and for playing another program. */
export async function openPlainClient(servers: ZooKeeperServer[]) {
  const hosts = servers.filter(({ running }) => running).map(({ host, port }) => `${host}:${port}`);
  const client = zookeeper.createClient(hosts.join(","), { spinDelay: 50 });
  client.connect();
  await once(client, "connected");
  const call = <T>(method: keyof typeof client, ...args: unknown[]) =>
    promisify(client[method] as (...args: unknown[]) => void).apply(client, args as []) as Promise<T>;

  const children = (path: string) =>
    call<string[]>("getChildren", path).catch((error: { name: string }) => {
      if (error.name === "NO_NODE") return [];
      throw error;
    });

  /** The paths of everything below `path`. */
  async function tree(path: string): Promise<string[]> {
    const paths = (await children(path)).map((child) => `${path}/${child}`);
    return [...paths, ...(await Promise.all(paths.map(tree))).flat()];
  }

  return {
    children,
    tree,
    stat: (path: string) => call<Stat | null>("exists", path),
    read: async (path: string) => String(await call<Buffer>("getData", path)),
    /** Makes the missing parents too, each with this data. */
    put: (path: string, data = "") => call<string>("mkdirp", path, Buffer.from(data)),
    createSequential: (path: string) => call<string>("create", path, zookeeper.CreateMode.EPHEMERAL_SEQUENTIAL),
    remove: (path: string) => call<void>("remove", path),
    close: () => client.close(),
  };
}

/** A store on servers that already run. A namespace is a root. Its proxies are in the order of `servers`. */
export function runningOnZooKeeper(servers: ZooKeeperServer[]): RunningStore {
  return {
    access: (namespace) => ({ address: `${zooKeeperUrl(servers)}/${namespace}` }),
    async proxied(namespace) {
      const proxies = await Promise.all(servers.map((server) => TcpProxy.start(server.port)));
      return { address: `${zooKeeperUrl(proxies)}/${namespace}`, proxies };
    },
    async leftovers(namespace) {
      const client = await openPlainClient(servers);
      const paths = await client.tree(`/${namespace}`).finally(client.close);
      // A remembered run expires by itself, and takes its parent with it.
      const remembered = paths.filter((path) => /\/done=[^/]*$/.test(path));
      return paths.filter((path) => !remembered.some((record) => `${record}/`.startsWith(`${path}/`)));
    },
    stop: () => killAll(servers),
  };
}

export const zooKeeper: Store = {
  title: "ZooKeeper",
  features: ["arrival order", "counters", "network", "sessions"],
  // Killing a process loses nothing that it wrote, so the specs need not wait for the disk.
  start: async () => runningOnZooKeeper([await ZooKeeperServer.start({ config: { forceSync: "no" } })]),
};
