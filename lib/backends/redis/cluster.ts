import slotOf from "cluster-key-slot";
import type { Cluster, Redis } from "ioredis";
import { addressOf } from "./client.js";
import { NetworkServer } from "./network-server.js";
import type { PrimaryOptions } from "./primary.js";
import type { Server, Topology, TopologyEvents } from "./server.js";
import { withoutSecrets } from "./session.js";

const SLOTS = 16384;
/** Part of the stored layout. A script stays in one slot, so fewer tags make larger batches and more spread wider. */
const TAGS = 64;
const REFRESH_PAUSE = 100;

/** The smallest number whose slot is in each of `ranges` equal ranges of slots, as a hash tag. */
function tagsCovering(ranges: number): string[] {
  const tags = Array.from({ length: ranges }, () => "");
  for (let number = 0, missing = ranges; missing > 0; number++) {
    const range = Math.floor((slotOf(String(number)) * ranges) / SLOTS);
    if (tags[range]) continue;
    tags[range] = `{${number}}:`;
    missing--;
  }
  return tags;
}

let tagOfEverySlot: string[] | undefined;

/**
 * ioredis's Cluster only finds the primaries. Requests go over connections of our own, because WAIT must follow its
 * script on one connection, and because a script must never be sent after an ASK to a slot that is half moved.
 */
export class ClusterTopology implements Topology {
  readonly tags = tagsCovering(TAGS);
  readonly seed: { address: string; failure: Error | undefined };
  private readonly cluster: Cluster;
  private readonly servers = new Map<string, Server>();
  private refreshing: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(
    template: Cluster,
    private readonly options: Omit<PrimaryOptions, "onBeat">,
    private readonly events: TopologyEvents,
  ) {
    const { startupNodes } = template as unknown as { startupNodes: unknown[] };
    const seeds = startupNodes.map((node) =>
      typeof node === "object"
        ? addressOf({ options: node } as Redis)
        : String(node as string).replace(/^.*@|^\w+:\/\/|[/?].*$/gs, ""),
    );
    this.seed = { address: `Cluster ${seeds.join(", ")}`, failure: undefined };
    this.cluster = template.duplicate([], {
      lazyConnect: false,
      enableReadyCheck: false,
      shardedSubscribers: false,
      clusterRetryStrategy: () => REFRESH_PAUSE * 2,
      slotsRefreshTimeout: 500,
      // Finds a failover that left the old primary reachable, even when there is no traffic.
      slotsRefreshInterval: 5000,
      redisOptions: { ...template.options.redisOptions, disconnectTimeout: 0 },
    });
    this.cluster.on("refresh", () => this.adoptSlots());
    this.cluster.on("node error", (error) => this.failed(error));
    this.cluster.on("error", (error: Error & { lastNodeError?: Error }) => {
      if (!this.seed.failure) this.failed(error.lastNodeError ?? error);
    });
  }

  tagBeside(key: string, channel: string): string | undefined {
    tagOfEverySlot ??= tagsCovering(SLOTS);
    return slotOf(key) === slotOf(channel) ? tagOfEverySlot[slotOf(key)] : undefined;
  }

  serverFor(key: string): Server | undefined {
    return this.servers.get(this.cluster.slots[slotOf(key)]?.[0] ?? "");
  }

  refresh(): void {
    if (this.closed) return;
    this.refreshing ??= setTimeout(() => {
      this.refreshing = undefined;
      this.cluster.refreshSlotsCache();
    }, REFRESH_PAUSE);
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.refreshing);
    this.cluster.disconnect();
    for (const server of this.servers.values()) server.close();
  }

  private failed(error: unknown): void {
    this.seed.failure = withoutSecrets(error);
    this.events.changed();
  }

  private adoptSlots(): void {
    if (this.closed) return;
    this.seed.failure = undefined;
    const owners = new Set(this.cluster.slots.map((nodes) => nodes[0]));
    for (const [address, server] of this.servers) {
      if (owners.has(address)) continue;
      this.servers.delete(address);
      server.close();
    }
    for (const node of this.cluster.nodes("all")) {
      const address = addressOf(node);
      if (owners.has(address) && !this.servers.has(address)) this.servers.set(address, this.connect(node));
    }
    this.events.changed();
  }

  private connect(node: Redis): Server {
    return new NetworkServer(node, this.options, {
      warn: (message) => this.events.warn(message),
      changed: () => {
        this.refresh();
        this.events.changed();
      },
    });
  }
}
