// Who takes part in a scenario, and the settings among which a peer's best is sought.
import type { Api, Library, Primitive, Settings, Store } from "./job.js";
import type { Scenario } from "./scenarios.js";

export type Role = "ours" | "peer" | "limit";

export interface Contender {
  role: Role;
  library: Library;
  api: Api;
  settings: Settings;
}

/** A contender for each of its library's settings. The first has the defaults. */
export type Candidates = [Contender, ...Contender[]];

interface Peer {
  library: Library;
  api?: Api;
  stores: Store["kind"][];
  primitives: Primitive[];
  settings: (scenario: Scenario) => Settings[];
}

const pipelining = ({ tasks }: Scenario): Settings[] => (tasks > 1 ? [{}, { autoPipelining: true }] : [{}]);

const polling = (intervals: number[]) => (scenario: Scenario) =>
  pipelining(scenario).flatMap((settings) => [
    settings,
    ...(scenario.shared ? intervals : []).map((retryInterval) => ({ ...settings, retryInterval })),
  ]);

const REDIS: Store["kind"][] = ["redis", "replica", "cluster"];

const redisson: Peer = {
  library: "redisson",
  stores: REDIS,
  primitives: ["lock", "fair", "read-write", "semaphore", "multi", "latch"],
  settings: () => [{}, { ioThreads: 1 }],
};

const PEERS: Peer[] = [
  {
    library: "redis-semaphore",
    stores: [...REDIS, "quorum"],
    primitives: ["lock", "semaphore"],
    settings: polling([1, 50]),
  },
  { library: "redlock", stores: [...REDIS, "quorum"], primitives: ["lock", "multi"], settings: polling([1, 10, 50]) },
  { library: "node-redisson", stores: ["redis"], primitives: ["lock"], settings: pipelining },
  redisson,
  { ...redisson, api: "async" },
  { library: "curator", stores: ["zookeeper"], primitives: ["lock", "read-write"], settings: () => [{}] },
];

export const isJava = (library: Library) => library === "redisson" || library === "curator";

function limitOf(scenario: Scenario): Contender[] {
  const { shared, stock, pause, primitive, store, tasks } = scenario;
  const limit = { role: "limit", api: "lock" } as const;
  if (shared)
    return (stock || pause) && primitive !== "read-write" ? [{ ...limit, library: "no-lock", settings: {} }] : [];
  const bare = primitive === "lock" && REDIS.includes(store);
  return bare ? [{ ...limit, library: "set-nx", settings: tasks > 1 ? { autoPipelining: true } : {} }] : [];
}

export function lineUp(scenario: Scenario): Candidates[] {
  const ours = scenario.apis.map(
    (api): Candidates => [{ role: "ours", library: "lock-coordinator", api, settings: {} }],
  );
  if (scenario.alone) return ours;
  const peers = PEERS.filter(
    ({ stores, primitives }) => stores.includes(scenario.store) && primitives.includes(scenario.primitive),
  ).map(
    ({ library, api = "lock", settings }) =>
      settings(scenario).map((one) => ({ role: "peer", library, api, settings: one })) as Candidates,
  );
  return [...ours, ...peers, ...limitOf(scenario).map((limit): Candidates => [limit])];
}

const TITLES: Partial<Record<Library, string>> = {
  redisson: "Redisson",
  curator: "Curator",
  "set-nx": "limit: SET NX and DEL",
  "no-lock": "limit: no lock",
};

export function titleOf({ library, api, settings }: Contender): string {
  const details = [
    api !== "lock" && api,
    settings.autoPipelining && "pipelined",
    settings.retryInterval && `retry ${settings.retryInterval} ms`,
    settings.ioThreads && `${settings.ioThreads} I/O thread`,
  ].filter(Boolean);
  return (TITLES[library] ?? library) + (details.length ? ` (${details.join(", ")})` : "");
}
