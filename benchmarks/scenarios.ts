// What is measured, and what each result should reach.
import type { Api, Primitive, Store } from "./job.js";

export type Metric = "throughput" | "p50" | "p99" | "worst";

export interface Target {
  metric: Metric;
  /** Ours over theirs: at least this for throughput, at most this for a wait. */
  ratio: number;
  /** A library's best, the limit, or our own result in another scenario. By default, the best of all peers. */
  against?: { library: "redisson" | "redlock" } | { scenario: string } | "limit";
  or?: Target;
}

export interface Scenario {
  id: string;
  /** Plain `npm run bench` runs "core". In "variations", a peer runs only with its best settings. */
  group: "core" | "targets" | "variations";
  store: Store["kind"];
  primitive: Primitive;
  apis: Api[];
  processes: number;
  tasks: number;
  /** Whether all tasks want one name, or each its own. */
  shared: boolean;
  nameBytes: number;
  /** Whether about a millisecond is added to each round trip. */
  delayed: boolean;
  /** Whether the section is a GET and a SET, whose total is checked. */
  stock: boolean;
  pause: number;
  size: number;
  /** Measures from a release to the entry in the other process, in place of a loop's waits. */
  handOff: boolean;
  /** For a warm-up in which each release is a hand-off. */
  rests?: boolean;
  /** Runs this many times as long, for scenarios that are slow to reach their pace. */
  stretch: number;
  /** Leaves the peers out. */
  alone: boolean;
  targets: Target[];
}

type Shape = Omit<Scenario, "id" | "group">;

const sequential: Shape = {
  store: "redis",
  primitive: "lock",
  apis: ["lock"],
  processes: 1,
  tasks: 1,
  shared: false,
  nameBytes: 20,
  delayed: false,
  stock: false,
  pause: 0,
  size: 1,
  handOff: false,
  stretch: 1,
  alone: false,
  targets: [],
};
const spread: Shape = { ...sequential, tasks: 256 };
const hot: Shape = { ...sequential, processes: 4, tasks: 16, shared: true };
const stock: Shape = { ...hot, stock: true };
// Each process gets only its share of the time in which to reach its pace.
const stretch = 3;
const handOff: Shape = { ...sequential, processes: 2, shared: true, handOff: true };
const slowSale: Shape = { ...stock, tasks: 32, pause: 10, stretch: 2, alone: true };

const faster = (ratio: number, against?: Target["against"]): Target => ({ metric: "throughput", ratio, against });
const shorter = (metric: Metric, ratio: number): Target => ({ metric, ratio });

const stockTargets = [{ ...faster(2), or: faster(0.9, "limit") }, shorter("p99", 0.1)];
const handOffTargets = [shorter("p50", 0.5)];
const twiceRedisson = [faster(2, { library: "redisson" })];
const otherApis: Partial<Shape> = { apis: ["lock", "tryLock", "acquire", "withLock"], alone: true };

const GROUPS: Record<Scenario["group"], Record<string, Shape>> = {
  core: {
    sequential: { ...sequential, targets: [faster(0.9)] },
    spread: { ...spread, targets: [faster(2.5)] },
    hot: { ...hot, targets: [faster(50)] },
    stock: { ...stock, stretch, targets: stockTargets },
    "stock-wide": { ...stock, processes: 8, tasks: 1, stretch, targets: [faster(0.8), shorter("worst", 0.5)] },
    "hand-off": { ...handOff, targets: handOffTargets },
    "segments-1": slowSale,
    "segments-20": { ...slowSale, primitive: "segmented", size: 20, targets: [faster(18, { scenario: "segments-1" })] },
  },
  targets: {
    "spread-semaphore": { ...spread, primitive: "semaphore", size: 5, targets: [faster(2.5)] },
    "stock-1ms": { ...stock, delayed: true, targets: stockTargets },
    "hand-off-fair": { ...handOff, primitive: "fair", targets: handOffTargets },
    "hand-off-semaphore": { ...handOff, primitive: "semaphore", targets: handOffTargets },
    "stock-fair": { ...stock, primitive: "fair", targets: twiceRedisson },
    "stock-read-write": { ...stock, primitive: "read-write", targets: twiceRedisson },
    "hot-semaphore": {
      ...hot,
      primitive: "semaphore",
      size: 5,
      pause: 2,
      targets: [faster(0.9, "limit"), shorter("p99", 0.2)],
    },
    "spread-quorum": { ...spread, store: "quorum", targets: [faster(1, { library: "redlock" })] },
    "stock-quorum": { ...stock, store: "quorum", targets: [faster(2, { library: "redlock" })] },
    "spread-zookeeper": { ...spread, store: "zookeeper", stretch: 2, targets: [faster(2)] },
    "stock-zookeeper": { ...stock, store: "zookeeper", targets: [faster(1)] },
  },
  variations: {
    "spread-apis": { ...spread, ...otherApis },
    "stock-apis": { ...stock, ...otherApis },
    "spread-16": { ...spread, tasks: 16 },
    // Each release comes from a callback of its own, as in a server.
    "spread-timers": { ...spread, pause: 1 },
    "spread-4096": { ...spread, tasks: 4096, stretch: 2 },
    "hot-4096": { ...hot, tasks: 1024, alone: true },
    "spread-long-names": { ...spread, nameBytes: 500 },
    "sequential-1ms": { ...sequential, delayed: true },
    "hand-off-1ms": { ...handOff, delayed: true },
    "spread-1ms": { ...spread, delayed: true },
    "spread-replica": { ...spread, store: "replica" },
    "stock-replica": { ...stock, store: "replica" },
    "spread-cluster": { ...spread, store: "cluster" },
    "stock-cluster": { ...stock, store: "cluster" },
    "sequential-quorum": { ...sequential, store: "quorum" },
    "sequential-zookeeper": { ...sequential, store: "zookeeper" },
    "spread-fair": { ...spread, primitive: "fair" },
    "spread-read-write": { ...spread, primitive: "read-write" },
    "spread-multi": { ...spread, primitive: "multi", size: 3 },
    "spread-latch": { ...spread, primitive: "latch" },
    "spread-segmented": { ...spread, primitive: "segmented", size: 20 },
    "spread-election": { ...spread, primitive: "election" },
    "spread-run-once": { ...spread, primitive: "run-once" },
  },
};

export const SCENARIOS = Object.entries(GROUPS).flatMap(([group, shapes]) =>
  Object.entries(shapes).map(([id, shape]) => ({ id, group, ...shape }) as Scenario),
);

export const WRITE_EVERY = 10;

const STORES: Record<Store["kind"], string> = {
  redis: "one Redis",
  replica: "Redis with a replica",
  cluster: "a Cluster of three",
  quorum: "a quorum of three",
  zookeeper: "one ZooKeeper",
};

export function describe(scenario: Scenario): string {
  const { primitive, size, processes, tasks, pause, nameBytes } = scenario;
  const titles: Record<Primitive, string> = {
    lock: "Lock",
    fair: "Fair lock",
    "read-write": `Read-write lock (one write in ${WRITE_EVERY})`,
    semaphore: `Semaphore of ${size}`,
    multi: `Multi-lock of ${size}`,
    segmented: `Lock of ${size} segments`,
    latch: "Latch (set, then counted down)",
    election: "Election (won, then resigned)",
    "run-once": "runOnce",
  };
  const inside = [scenario.stock && "GET and SET", pause && `${pause} ms`].filter(Boolean).join(" and ") || "nothing";
  return [
    `${titles[primitive]} on ${STORES[scenario.store]}`,
    `${processes} × ${tasks} tasks`,
    scenario.shared ? "one name" : "a name per task",
    scenario.handOff ? "from a release to the entry in the other process" : `${inside} inside`,
    nameBytes !== sequential.nameBytes && `${nameBytes}-byte names`,
    scenario.delayed && "1 ms added to each round trip",
  ]
    .filter(Boolean)
    .join(", ");
}
