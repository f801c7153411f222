import type { Cluster, Redis } from "ioredis";
import type { Backend, BackendContext } from "../../backend.js";
import { invalid } from "../../errors.js";
import { RedisBackend } from "./backend.js";
import { ClusterTopology } from "./cluster.js";
import { Keyspace } from "./keyspace.js";
import { SCRIPT } from "./lua.generated.js";
import { MemoryServer } from "./memory-server.js";
import { NetworkServer } from "./network-server.js";
import { singleTopology, type Topology, type TopologyEvents } from "./server.js";

export function createRedisBackend(template: Redis | Cluster, context: BackendContext): Backend {
  const { replicas, commandTimeout, prefix } = context;
  const cluster = template.isCluster ? (template as Cluster) : undefined;
  const keyPrefix = String(template.options.keyPrefix || cluster?.options.redisOptions?.keyPrefix || "");
  if (cluster && /^[^{]*\{\}/.test(keyPrefix + prefix)) {
    throw invalid('On Cluster a prefix cannot contain "{}", which turns hash tags off.');
  }
  const options = { replicas, commandTimeout, clustered: cluster !== undefined, script: SCRIPT };
  const connect = (events: TopologyEvents): Topology =>
    cluster
      ? new ClusterTopology(cluster, options, events)
      : singleTopology(new NetworkServer(template as Redis, options, events));
  return new RedisBackend(new Keyspace(connect, keyPrefix, context), context);
}

/** Coordinators with one name share their state. With no name, each is alone. */
export function createMemoryBackend(name: string, context: BackendContext): Backend {
  const connect = (events: TopologyEvents): Topology => singleTopology(new MemoryServer(name, events));
  return new RedisBackend(new Keyspace(connect, "", context), context);
}
