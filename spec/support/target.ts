import { createRequire } from "node:module";
import type * as IORedis from "ioredis";
import { Coordinator } from "lock-coordinator";
import { until } from "./until.js";

type Target = ConstructorParameters<typeof Coordinator>[0];

export type Options = NonNullable<ConstructorParameters<typeof Coordinator>[1]>;

/** A target as plain data, so that it can be sent to another process. `library` is "ioredis" unless given. */
export type Address =
  | string
  | { quorum: string[] }
  | { redis: IORedis.RedisOptions; library?: Library }
  | { cluster: { host: string; port: number }[]; options?: IORedis.ClusterOptions; library?: Library };

export type Library = "ioredis" | "ioredis5";

/** Everything that `new Coordinator` needs. */
export interface Access {
  address: Address;
  options?: Options;
}

const require = createRequire(import.meta.url);

/** Clients are made with `lazyConnect`: a coordinator only copies them, so there is nothing to close. */
export function toTarget(address: Address): Target {
  if (typeof address === "string" || "quorum" in address) return address;
  const { Redis, Cluster } = require(address.library ?? "ioredis") as typeof IORedis;
  if ("cluster" in address) return new Cluster(address.cluster, { lazyConnect: true, ...address.options });
  return new Redis({ lazyConnect: true, ...address.redis });
}

export function openCoordinator(access: Access, options?: Options): Coordinator {
  return new Coordinator(toTarget(access.address), { ...access.options, ...options });
}

/** On a busy machine, connecting can take longer than the short `commandTimeout` of a spec. */
export async function untilReady(coordinator: Coordinator): Promise<void> {
  await until(() => coordinator.ready().then(() => true));
}
