// The servers and worker processes of a run. Each starts when it is first needed, and then stays, warm.
import { Redis } from "ioredis";
import { startCluster, startReplicated } from "../spec/support/redis-groups.js";
import { RedisServer } from "../spec/support/redis-server.js";
import { ZooKeeperServer } from "../spec/support/zookeeper-server.js";
import { isJava } from "./contenders.js";
import { delayed } from "./delay.js";
import { type Library, median, now, type Store } from "./job.js";
import { type Client, startJavaWorker, startNodeWorker, type Worker } from "./workers.js";

export interface RunningStore {
  store: Store;
  /** Direct connections to its Redis primaries, for their statistics. */
  admins: Redis[];
}

const urlsOf = (servers: { url: string }[]) => servers.map(({ url }) => url);

/** Known once it has been started. */
export let zooKeeperVersion: string | undefined;

const START: Record<Store["kind"], () => Promise<string[]>> = {
  redis: async () => urlsOf([await RedisServer.start()]),
  replica: async () => urlsOf([(await startReplicated()).primary]),
  cluster: async () => urlsOf((await startCluster({ replicas: 0, nodeTimeout: 60_000 })).servers),
  quorum: async () => urlsOf(await Promise.all([1, 2, 3].map(() => RedisServer.start()))),
  async zookeeper() {
    const server = await ZooKeeperServer.start({ jvm: [] });
    zooKeeperVersion = /version: ([\d.]+)/.exec(await server.ask("srvr"))?.[1];
    return [`${server.url}/bench`];
  },
};

const stores = new Map<string, RunningStore>();

export async function storeOf(kind: Store["kind"], delay = false): Promise<RunningStore> {
  const key = `${kind} ${delay}`;
  if (!stores.has(key)) {
    const direct = delay ? await storeOf(kind) : undefined;
    const urls = direct ? await Promise.all(direct.store.urls.map(delayed)) : await START[kind]();
    const admins = direct?.admins ?? (kind === "zookeeper" ? [] : urls.map((url) => new Redis(url)));
    stores.set(key, { store: { kind, urls }, admins });
  }
  return stores.get(key)!;
}

const pools = new Map<Library | "java", Worker[]>();
const poolOf = (library: Library) => (isJava(library) ? "java" : library);

/** Each Node library has processes of its own, since ours turns on promise hooks for the whole process. */
export function clientsOf(library: Library, count: number): Client[] {
  const pool = pools.get(poolOf(library)) ?? [];
  pools.set(poolOf(library), pool);
  return Array.from({ length: count }, (_, index) =>
    isJava(library) ? (pool[0] ??= startJavaWorker()).client(index) : (pool[index] ??= startNodeWorker()).client(),
  );
}

/** Ends a library's workers, so that its stuck tasks cannot disturb later runs. */
export async function dismiss(library: Library) {
  for (const worker of pools.get(poolOf(library)) ?? []) await worker.stop();
  pools.delete(poolOf(library));
}

export interface ServerStats {
  /** Microseconds of CPU. */
  cpu: number;
  commands: Record<string, { calls: number; time: number }>;
}

export async function serverStats(admins: Redis[]): Promise<ServerStats> {
  const text = (await Promise.all(admins.flatMap((admin) => [admin.info("cpu"), admin.info("commandstats")]))).join();
  const stats: ServerStats = { cpu: 0, commands: {} };
  for (const [, seconds] of text.matchAll(/^used_cpu_(?:sys|user):(.*)$/gm)) stats.cpu += Number(seconds) * 1e6;
  for (const [, name, calls, time] of text.matchAll(/^cmdstat_(?!info|config)(.*):calls=(\d+),usec=(\d+)/gm)) {
    const command = (stats.commands[name!] ??= { calls: 0, time: 0 });
    command.calls += Number(calls);
    command.time += Number(time);
  }
  return stats;
}

/** The median time of a cycle of bare SET NX and DEL, halved, as a worker sees it. */
export async function roundTrip(delay: boolean): Promise<number> {
  const { store } = await storeOf("redis", delay);
  const [client] = clientsOf("set-nx", 1);
  const job = {
    library: "set-nx",
    settings: {},
    primitive: "lock",
    api: "lock",
    size: 1,
    writeEvery: 0,
    pause: 0,
  } as const;
  const times = [];
  for (let repeat = 0; repeat < 3; repeat++) {
    await client!("prepare", { ...job, store, names: ["round-trip"] });
    times.push(200 / (await client!("run", now() + 200)).completed / 2);
  }
  return median(times);
}
