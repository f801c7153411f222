import type {
  Backend,
  BackendContext,
  Claim,
  Counters,
  Feature,
  Offers,
  Resource,
  Snapshot,
  Verdict,
  Withdrawal,
  Withdrawn,
} from "../../backend.js";
import { invalid } from "../../errors.js";
import type { Keyspace } from "./keyspace.js";
import { type Operation, Records, readSnapshot, readVerdict, readWithdrawn } from "./protocol.js";
import { RedissonWatch, redissonChannel } from "./redisson.js";
import type { Shard } from "./shard.js";

const asText = (result: string): string => result;
const lastToken = ({ passes, token }: Claim): number | "" => (passes > 0 ? token : "");

/** Turns each call into an operation of the script. */
export class RedisBackend implements Backend, Counters, Offers {
  readonly title = "Redis";
  readonly features = new Set<Feature>(["arrival order", "counters", "redisson"]);
  /** Tokens are microseconds of the server's clock. The rest allows for that clock being slower than ours. */
  readonly tokensPerMs = 990;
  readonly counters: Counters = this;
  readonly offers: Offers = this;
  private readonly records: Records;
  private readonly redissonWatches = new Map<string, RedissonWatch>();
  private requests = 0;

  constructor(
    private readonly keyspace: Keyspace,
    private readonly context: BackendContext,
  ) {
    this.records = new Records(context.owner);
  }

  async ready(): Promise<void> {
    const ping = (shard: Shard): Promise<string> => this.submit(shard, undefined, "ping", "", "", asText);
    await Promise.all(this.keyspace.shards.map(ping));
  }

  isConnected(resource: Resource): boolean {
    return this.keyspace.shardOf(resource).isConnected;
  }

  attempt(claim: Claim): Promise<Verdict> {
    if (claim.resource.kind === "redisson") return this.attemptBesideRedisson(claim);
    // All one operation, whose other names tell the script which shortcut to try.
    if (claim.sent) return this.submitAttempt(claim, "check");
    const plain = claim.under === undefined && claim.generation === undefined;
    return this.submitAttempt(claim, claim.mode === "permits" ? "permit" : plain ? "lock" : "acquire");
  }

  renew(claim: Claim, lease: number): Promise<number> {
    const read = (result: string): number => (result === "renewed" ? lease : 0);
    return this.run(claim.resource, "renew", this.records.record(claim), lease, read);
  }

  withdraw(claim: Claim, how?: Withdrawal): Promise<Withdrawn> {
    const { resource } = claim;
    if (how?.remember) return this.run(resource, "renew", this.records.record(claim), how.remember, readWithdrawn);
    if (resource.kind === "redisson") return this.withdrawBesideRedisson(claim);
    return this.run(resource, "release", this.records.id(claim), lastToken(claim), readWithdrawn);
  }

  offer(claim: Claim): Promise<Withdrawn | "offered"> {
    return this.run(claim.resource, "offer", this.records.id(claim), lastToken(claim), (result, ...rest) =>
      result === "offered" ? result : readWithdrawn(result, ...rest),
    );
  }

  retake(claim: Claim): Promise<boolean> {
    return this.run(claim.resource, "retake", this.records.id(claim), "", (result) => result === "retaken");
  }

  flush(resource: Resource): void {
    this.keyspace.shardOf(resource).flush();
  }

  async inspect(resource: Resource): Promise<Snapshot> {
    return this.run(resource, "inspect", "", "", readSnapshot);
  }

  async evict(resource: Resource, token?: number): Promise<boolean> {
    return (await this.once(resource, "force-unlock", token ?? "")) === "yes";
  }

  async *scan(): AsyncIterable<Resource[]> {
    await this.ready();
    yield* this.keyspace.scan();
  }

  close(): Promise<void> {
    this.keyspace.close();
    return Promise.resolve();
  }

  async trySet(resource: Resource, value: number): Promise<boolean> {
    return (await this.once(resource, "try-set", resource.kind === "latch" && value === 0 ? "" : value)) === "yes";
  }

  async setLimit(semaphore: Resource, limit: number): Promise<void> {
    await this.once(semaphore, "set", limit);
  }

  async addToLimit(semaphore: Resource, delta: number, fallback: number | undefined): Promise<void> {
    const result = await this.once(semaphore, "add", `${delta} ${fallback ?? ""}`);
    if (result === "yes") return;
    const problem =
      result === "unset" ? "has no limit to add to. Call setPermits() first" : "cannot have a limit below 0";
    throw invalid(`Semaphore ${JSON.stringify(semaphore.name)} ${problem}.`, semaphore.name);
  }

  async countDown(latch: Resource): Promise<void> {
    await this.once(latch, "count-down", "");
  }

  async deleteLatch(latch: Resource): Promise<boolean> {
    return (await this.once(latch, "delete", "")) === "yes";
  }

  async readLatch(latch: Resource): Promise<{ count: number; generation: string } | undefined> {
    const [count, generation] = (await this.run(latch, "read", "", "", asText)).split(" ");
    return generation === undefined ? undefined : { count: Number(count), generation };
  }

  private async attemptBesideRedisson(claim: Claim): Promise<Verdict> {
    const watch = this.redissonWatch(claim.resource);
    try {
      if (claim.queue && watch.turn) await watch.turn;
      // Before the attempt, since a release may be heard ahead of the reply.
      watch.expect(claim.serial);
      const verdict = await this.submitAttempt(claim, "acquire");
      if (verdict.status === "queued") watch.subscribe();
      else watch.forget(claim.serial);
      return verdict;
    } catch (error) {
      watch.forget(claim.serial);
      throw error;
    }
  }

  private withdrawBesideRedisson(claim: Claim): Promise<Withdrawn> {
    const watch = this.redissonWatch(claim.resource);
    watch.forget(claim.serial);
    let subscribers = 0;
    const withdrawn = this.run(claim.resource, "release", this.records.id(claim), "", (result, ...rest) => {
      subscribers = Number(result.split(" ")[1] ?? 0);
      return readWithdrawn(result, ...rest);
    });
    if (claim.token > 0) watch.standBack(withdrawn.then(() => subscribers));
    return withdrawn;
  }

  private redissonWatch(resource: Resource): RedissonWatch {
    const shard = this.keyspace.shardOf(resource);
    const channel = redissonChannel(this.keyspace.keyOf(resource, shard));
    const watch =
      this.redissonWatches.get(channel) ??
      new RedissonWatch(channel, shard, this.context.listener, () => this.redissonWatches.delete(channel));
    this.redissonWatches.set(channel, watch);
    return watch;
  }

  private submitAttempt(claim: Claim, name: string): Promise<Verdict> {
    return this.run(claim.resource, name, this.records.record(claim), claim.lease, readVerdict, claim);
  }

  private async once(resource: Resource, name: string, argument: string | number): Promise<string> {
    // The receipt outlives every resend, which stop at the command timeout.
    const request = `${this.context.owner.id}.${++this.requests} ${3 * this.context.commandTimeout + 5000}`;
    return this.run(resource, name, request, argument, asText);
  }

  private run<Result>(
    resource: Resource,
    name: string,
    subject: string,
    argument: string | number,
    read: Operation<Result>["read"],
    attempting?: Claim,
  ): Promise<Result> {
    return this.submit(this.keyspace.shardOf(resource), resource, name, subject, argument, read, attempting);
  }

  private submit<Result>(
    shard: Shard,
    resource: Resource | undefined,
    name: string,
    subject: string,
    argument: string | number,
    read: Operation<Result>["read"],
    attempting?: Claim,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      shard.submit({
        name: resource?.kind === "redisson" ? `redisson-${name}` : name,
        argument,
        key: resource ? this.keyspace.keyOf(resource, shard) : `${shard.base}none`,
        subject,
        resource,
        attempting,
        grants: attempting !== undefined || name === "renew" || name === "retake",
        read,
        resolve,
        reject,
        deadline: 0,
        graced: false,
        resent: false,
      });
    });
  }
}
