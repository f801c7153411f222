import type { Backend, BackendContext } from "./backend.js";
import { createQuorumBackend } from "./backends/quorum/index.js";
import { isClient, type RedisClient, templateFromUrl } from "./backends/redis/client.js";
import { createMemoryBackend, createRedisBackend } from "./backends/redis/index.js";
import { createZooKeeperBackend } from "./backends/zookeeper/index.js";
import { invalid } from "./errors.js";

/**
 * Where the locks live: a `redis://`, `rediss://`, `zookeeper://` or `memory://` URL, an ioredis `Redis` or `Cluster`
 * to copy, or independent Redis servers for a Redlock quorum.
 */
export type CoordinatorTarget = string | RedisClient | { readonly quorum: readonly (string | RedisClient)[] };

const CHOICES =
  'Pass a URL such as "redis://localhost:6379", "zookeeper://localhost:2181/locks" or "memory://", ' +
  "an ioredis Redis or Cluster, or { quorum: [url, …] }.";

export function createBackend(target: unknown, context: BackendContext): Backend {
  if (isClient(target)) return createRedisBackend(target, context);
  if (typeof target === "string") {
    const url = target.trim();
    const scheme = /^(\w+):\/\//.exec(url)?.[1]?.toLowerCase();
    if (scheme === "redis" || scheme === "rediss") return createRedisBackend(templateFromUrl(url), context);
    if (scheme === "memory") return createMemoryBackend(url.slice("memory://".length).replace(/\/+$/, ""), context);
    if (scheme === "zookeeper") return createZooKeeperBackend(url, context);
    throw invalid(`The target ${scheme ? `has the unknown scheme "${scheme}://"` : "has no scheme"}. ${CHOICES}`);
  }
  if (typeof target !== "object" || target === null)
    throw invalid(`The target is ${typeof target === "object" ? "null" : typeof target}. ${CHOICES}`);
  if ("quorum" in target) return createQuorumBackend(target.quorum as unknown[], context);
  throw invalid(
    `The target is ${"isOpen" in target ? "a node-redis client" : "an object of an unknown kind"}. ${CHOICES}`,
  );
}
