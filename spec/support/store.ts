import type { TcpProxy } from "./proxy.js";
import type { Access } from "./target.js";

export type Feature =
  /** Fair and read-write locks, and semaphores that serve in order. */
  | "arrival order"
  /** Stored limits and latches. */
  | "counters"
  /** `interop: "redisson"`. */
  | "redisson"
  /** Other processes and proxies can reach it. */
  | "network"
  /** Whatever dies or freezes costs the server's timeout, whatever its lease was. */
  | "sessions";

/** Something that the contract suite can run on. */
export interface Store {
  readonly title: string;
  readonly features: readonly Feature[];
  start(): Promise<RunningStore>;
}

/** A namespace is a word of letters and digits. Coordinators of different namespaces must not see each other. */
export interface RunningStore {
  access(namespace: string): Access;
  /** The same through new proxies, one for each server, which the caller stops. */
  proxied(namespace: string): Promise<Access & { proxies: TcpProxy[] }>;
  /** What the store keeps in this namespace, other than per-namespace records and those that expire by themselves. */
  leftovers(namespace: string): Promise<string[]>;
  stop(): Promise<void>;
}
