import { crc32 } from "node:zlib";
import type { BackendContext, Kind, Resource } from "../../backend.js";
import { CoordinatorError, invalid } from "../../errors.js";
import { redissonChannel } from "./redisson.js";
import type { Topology, TopologyEvents } from "./server.js";
import { Shard } from "./shard.js";

const RESOURCE_KEY = /^(?:\{\d+\}:)?(?:(lock|segment|semaphore|election|once|latch)|value:(latch)):(.+)$/s;

/** Where each resource lives: its key, and the shard that reaches it. */
export class Keyspace {
  readonly shards: Shard[];
  private readonly root: string;
  private readonly topology: Topology;
  private readonly besideRedisson = new Map<string, Shard>();
  private readonly warned = new Set<string>();

  constructor(
    connect: (events: TopologyEvents) => Topology,
    private readonly keyPrefix: string,
    private readonly context: BackendContext,
  ) {
    this.root = `${keyPrefix}${context.prefix}${context.prefix && ":"}`;
    this.topology = connect({
      changed: () => this.allShards().forEach((shard) => shard.update()),
      warn: (message) => {
        if (!this.warned.has(message)) context.listener.warn(message);
        this.warned.add(message);
      },
    });
    this.shards = this.topology.tags.map((tag) => this.openShard(tag, true));
  }

  keyOf({ kind, name }: Resource, shard: Shard): string {
    return kind === "redisson" ? this.keyPrefix + name : `${shard.base}${kind}:${name}`;
  }

  shardOf({ kind, name }: Resource): Shard {
    const { shards } = this;
    if (shards.length === 1) return shards[0] as Shard;
    if (kind !== "redisson") return shards[crc32(name) % shards.length] as Shard;
    const key = this.keyPrefix + name;
    const tag = this.topology.tagBeside(key, redissonChannel(key));
    if (tag === undefined) {
      throw invalid("On Cluster, Redisson needs a name with no braces, or with a whole hash tag such as {42}.", name);
    }
    const shard = this.besideRedisson.get(tag) ?? this.openShard(tag, false);
    this.besideRedisson.set(tag, shard);
    return shard;
  }

  /** Call it once every shard has a server. */
  async *scan(): AsyncIterable<Resource[]> {
    const pattern = `${this.root.replace(/[\\*?[\]]/g, "\\$&")}*`;
    for (const server of new Set(this.shards.map((shard) => shard.server))) {
      let cursor = "0";
      do {
        let keys: string[];
        try {
          if (!server?.link) throw server?.failure ?? new Error("it is not connected");
          [cursor, keys] = await server.link.scan(cursor, pattern);
        } catch (cause) {
          const message = `Redis at ${server?.address} could not be listed: ${(cause as Error).message}`;
          throw new CoordinatorError("UNAVAILABLE", message, { cause });
        }
        yield keys.flatMap((key) => this.resourceAt(key));
      } while (cursor !== "0");
    }
  }

  close(): void {
    for (const shard of this.allShards()) shard.close();
    this.topology.close();
  }

  private resourceAt(key: string): Resource[] {
    const [, kind, latch, name] = (key.startsWith(this.root) && RESOURCE_KEY.exec(key.slice(this.root.length))) || [];
    return name ? [{ kind: (kind ?? latch) as Kind, name }] : [];
  }

  private allShards(): Shard[] {
    return [...this.shards, ...this.besideRedisson.values()];
  }

  private openShard(tag: string, listens: boolean): Shard {
    // A tag in the prefix would outweigh one that has to match Redisson's key.
    const shard = new Shard(
      listens ? this.root + tag : this.root.replace(/[{}]/g, "") + tag,
      this.topology,
      this.context,
      listens,
    );
    // One that is opened later has missed what the others saw.
    if (!listens) shard.graceEnd = Math.max(...this.shards.map(({ graceEnd }) => graceEnd));
    shard.update();
    return shard;
  }
}
