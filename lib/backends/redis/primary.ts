import { randomUUID } from "node:crypto";
import type { BackendContext } from "../../backend.js";
import type { Link } from "./server.js";
import { Disconnected, type Failed, type Session } from "./session.js";

const INFO_LIFE = 1000;
/** Sentinel promotes a replica before it tells clients, and the old primary sees only that the replica has left. */
const PROMOTION_NOTICE = 2500;
/** Nobody can know what a new server has forgotten. By this age, its former holders have reconnected and been told. */
const SETTLING_TIME = 500;

export interface PrimaryOptions extends Pick<BackendContext, "replicas" | "commandTimeout"> {
  readonly clustered: boolean;
  readonly script: string;
  /** Called about once a second while there is traffic. */
  readonly onBeat: () => void;
}

function field(info: string, name: string): string | undefined {
  return new RegExp(`^${name}:(.*?)\\r?$`, "m").exec(info)?.[1];
}

/** In milliseconds. Redis counts the turns of the wall clock's second, of which the first may have come at once. */
function leastUptime(info: string): number {
  const turns = Number(field(info, "uptime_in_seconds") ?? Infinity);
  const sinceLastTurn = (Number(field(info, "server_time_usec") ?? 0) % 1e6) / 1000;
  return Math.max((turns - 1) * 1000 + sinceLastTurn, 0);
}

/** Resolves to undefined if the server forbids the command. */
function optional<Reply>(reply: Promise<Reply>): Promise<Reply | undefined> {
  return reply.catch((error: Error) => {
    if (error instanceof Disconnected || !/NOPERM|unknown command|not (allowed|supported)/i.test(error.message)) {
      throw error;
    }
    return undefined;
  });
}

/** A session with a primary that has the script loaded, and what it knows of that primary's replicas. */
export class Primary implements Link {
  readonly identity: string;
  readonly publishCommand: "PUBLISH" | "SPUBLISH";
  /** The `maxmemory-policy`, if it can evict a lock. */
  readonly evictionPolicy: string | undefined;
  readonly inDoubtUntil: number;
  private followsReplicas: boolean;
  private hasReplicas = false;
  /** How often a replica has connected. */
  private syncs: number | undefined;
  private expectsReplicaUntil = 0;
  private infoAt = performance.now();
  private wait: Promise<boolean> | undefined;
  private nextWait: Promise<boolean> | undefined;

  static async greet(session: Session, options: PrimaryOptions): Promise<Primary> {
    const [info = "", sha] = await Promise.all([
      optional(session.call<string>("info")),
      session.call<string>("script", "LOAD", options.script),
    ]);
    if (field(info, "loading") === "1") throw new Error("LOADING Redis is loading its data");
    if (field(info, "role") === "slave") throw new Error("READONLY it is a replica; connect to the primary");
    if (field(info, "cluster_enabled") === "1" && !options.clustered) {
      throw new Error("it is a Cluster node; pass an ioredis Cluster as the target");
    }
    return new Primary(session, sha, options, info);
  }

  private constructor(
    private readonly session: Session,
    private readonly sha: string,
    private readonly options: PrimaryOptions,
    info: string,
  ) {
    this.identity = field(info, "run_id") ?? randomUUID();
    this.publishCommand = options.clustered && !field(info, "redis_version")?.startsWith("6.") ? "SPUBLISH" : "PUBLISH";
    const policy = field(info, "maxmemory_policy");
    this.evictionPolicy = policy !== "noeviction" && field(info, "maxmemory") !== "0" ? policy : undefined;
    this.followsReplicas = options.replicas === "auto" && info !== "";
    this.noteReplicas(info);
    // These show that it has had a replica, but not when that left.
    const hadReplica = this.syncs !== 0 && field(info, "repl_backlog_active") === "1";
    const deserted = this.followsReplicas && hadReplica && !this.hasReplicas;
    const doubt = deserted && this.session.viaSentinel ? PROMOTION_NOTICE : SETTLING_TIME - leastUptime(info);
    this.inDoubtUntil = doubt > 0 ? performance.now() + doubt : 0;
  }

  get replicasNeeded(): number {
    if (this.options.replicas !== "auto") return this.options.replicas;
    if (!this.followsReplicas) return 0;
    return this.hasReplicas || (this.expectsReplicaUntil > 0 && performance.now() < this.expectsReplicaUntil) ? 1 : 0;
  }

  evaluate(args: string[], done: (reply: string) => void, failed: Failed): void {
    if (performance.now() - this.infoAt > INFO_LIFE) {
      // Ahead of the script, so that its grants are judged by fresh news.
      void this.countReplicas();
      this.options.onBeat();
    }
    this.session.send(["evalsha", this.sha, ...args], done, (error) => {
      if (!error.message.startsWith("NOSCRIPT")) return failed(error);
      this.session.call("script", "LOAD", this.options.script).then(() => failed(error), failed);
    });
  }

  cork(): void {
    this.session.cork();
  }

  /** WAIT blocks its connection, so one is out at a time and later callers share the next. */
  replicated(): Promise<boolean> {
    if (!this.wait) {
      this.wait = this.waitForReplicas().finally(() => (this.wait = undefined));
      return this.wait;
    }
    const again = (): Promise<boolean> => {
      this.nextWait = undefined;
      return this.replicated();
    };
    return (this.nextWait ??= this.wait.then(again, again));
  }

  scan(cursor: string, pattern: string): Promise<[string, string[]]> {
    return this.session.call("scan", cursor, "MATCH", pattern, "COUNT", "1000");
  }

  abandon(cause: Error): void {
    this.session.end(cause);
  }

  private async waitForReplicas(): Promise<boolean> {
    const needed = this.replicasNeeded;
    const patience = Math.ceil(Math.min(this.options.commandTimeout / 4, 250));
    const reply = this.session.call<number>("wait", String(needed), String(patience));
    const acknowledged = await (this.options.replicas === "auto" ? optional(reply) : reply);
    if (acknowledged === undefined) this.followsReplicas = false;
    else if (acknowledged >= needed) return true;
    await this.countReplicas();
    return this.replicasNeeded === 0;
  }

  private countReplicas(): Promise<void> | undefined {
    this.infoAt = performance.now();
    if (!this.followsReplicas) return undefined;
    // If this fails, so does the script that goes with it.
    return new Promise((resolve) => {
      this.session.send(
        ["info", this.session.viaSentinel ? "default" : "replication"],
        (info: string) => resolve(this.noteReplicas(info)),
        () => resolve(),
      );
    });
  }

  private noteReplicas(info: string): void {
    // One may have come and gone while there was no traffic.
    const syncs = Number(field(info, "sync_full") ?? 0) + Number(field(info, "sync_partial_ok") ?? 0);
    const hadReplicas = this.hasReplicas || syncs !== (this.syncs ?? syncs);
    this.syncs = syncs;
    this.hasReplicas = /^slave\d+:.*state=online/m.test(info);
    if (hadReplicas && !this.hasReplicas && this.session.viaSentinel) {
      this.expectsReplicaUntil = performance.now() + PROMOTION_NOTICE;
    }
  }
}
