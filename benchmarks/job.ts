// What the runner and its workers say to each other. java/src/main/java/Job.java mirrors it.

export type Library =
  "lock-coordinator" | "redis-semaphore" | "redlock" | "node-redisson" | "redisson" | "curator" | "set-nx" | "no-lock";

export type Primitive =
  "lock" | "fair" | "read-write" | "semaphore" | "multi" | "segmented" | "latch" | "election" | "run-once";

/** `async` is Redisson's; the others are ours. */
export type Api = "lock" | "tryLock" | "acquire" | "withLock" | "async";

export interface Store {
  kind: "redis" | "replica" | "cluster" | "quorum" | "zookeeper";
  urls: string[];
}

export interface Settings {
  autoPipelining?: boolean;
  retryInterval?: number;
  ioThreads?: number;
  interop?: "redisson";
}

/** One client's share of a run. */
export interface Job {
  library: Library;
  settings: Settings;
  store: Store;
  primitive: Primitive;
  api: Api;
  /** The name that each task locks. */
  names: string[];
  /** Permits of a semaphore, segments of a segmented lock, members of a multi-lock. */
  size: number;
  /** A read-write lock's task writes once in this many cycles, or never if it is 0. */
  writeEvery: number;
  /** The section reads `<key>:<segment>` with GET and, unless it is a reader's, counts a sale there with SET. */
  counter?: { url: string; key: string };
  /** The section also lasts this many milliseconds. */
  pause: number;
  /** Node only: a task lets the event loop turn twice between cycles, so that it does not come straight back. */
  rests?: boolean | undefined;
}

export interface Tally {
  /** Sections that ended within the run's time. */
  completed: number;
  /** Sections that wrote to the counter, those that ended late included. */
  writes: number;
  /** Tasks that never got in. Their waits so far are counted. */
  stalled: number;
  /** Waits per bucket; see `bucketOf`. */
  waits: number[];
  worst: number;
  /** Mean time inside a section that pauses. */
  paused: number;
}

/** A worker runs several clients' commands at once, and answers each with one line of JSON. */
export interface Commands {
  /** Connects and makes the job's locks, so that `run` measures neither. */
  prepare(job: Job): void;
  /** Every task cycles until the clock reads `end`. Those still waiting then are seen through. */
  run(end: number): Tally;
  /** The first task locks and stays inside. Gives the time of entry. */
  take(): number;
  /** Gives the time just before the release. */
  give(): number;
  /** Node only: starts the CPU profiler or, given a path, stops it and saves the profile there. */
  profile(path?: string): void;
}

/** After a run's end, a client in which nobody gets in for this long has stalled. */
export const STALL_TIME = 1500;

// The two clocks are read a moment apart, so the pair with the least in between is the truest.
const origin = Math.max(
  ...Array.from({ length: 100 }, () => Number(process.hrtime.bigint()) / 1e6 - performance.now()),
);

/** Milliseconds on the machine's monotonic clock, which all processes share. */
export const now = () => origin + performance.now();

/** Buckets are 1% wide, from a microsecond to beyond a minute. */
export const BUCKETS = 2000;
export const bucketOf = (ms: number) => (Math.log(1 + ms * 1000) * 100) | 0;

export function percentile(waits: number[], share: number): number {
  let rank = Math.ceil(share * waits.reduce((total, count) => total + count, 0));
  const bucket = waits.findIndex((count) => (rank -= count) <= 0);
  return (Math.exp((bucket + 0.5) / 100) - 1) / 1000;
}

export const median = (values: number[]) => {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
};
