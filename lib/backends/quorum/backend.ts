import type { Redis } from "ioredis";
import type {
  Backend,
  BackendContext,
  Claim,
  Feature,
  Resource,
  Snapshot,
  Verdict,
  Withdrawal,
  Withdrawn,
} from "../../backend.js";
import { BusyMap } from "../../collections/busy-map.js";
import { hasCode, invalid } from "../../errors.js";
import { Claims } from "./claims.js";
import { evict, inspect, scan } from "./inspection.js";
import { requestFor } from "./member.js";
import { Quorum } from "./quorum.js";
import { Stake } from "./stake.js";

/** Each permit is voted on by its number, so a request grows with its weight. */
const MOST_PERMITS = 10_000;
/** How long `ready` waits for a slow minority, which may turn out to be a server that was named twice. */
const ROLL_CALL = 250;
/** How long `close` waits for a minority that has yet to hear of a release, and would keep the lock for its lease. */
const LAST_CALL = 1000;

export class QuorumBackend implements Backend {
  readonly title = "a Redlock quorum";
  readonly features = new Set<Feature>();
  readonly tokensPerMs = 0;
  readonly counters = undefined;
  private readonly quorum: Quorum;
  private readonly claims: Claims;
  private readonly stakes = new BusyMap<number, Stake>();
  private readonly unlabelled: string;

  constructor(
    templates: readonly Redis[],
    private readonly context: BackendContext,
  ) {
    const { listener, owner } = context;
    const warned = new Set<string>();
    this.unlabelled = JSON.stringify([owner.host, owner.pid]);
    this.quorum = new Quorum(templates, context, {
      missed: () => listener.recheck(),
      notice: (text) => this.heard(text),
      heardToken: (token) => this.claims.heardToken(token),
      warn(message) {
        if (!warned.has(message)) listener.warn(message);
        warned.add(message);
      },
    });
    this.claims = new Claims(this.quorum, context);
  }

  async ready(): Promise<void> {
    const { quorum } = this;
    await Promise.all([this.claims.loading, quorum.ask(undefined, requestFor("ping"))]);
    await quorum.until(() => !quorum.isUp || quorum.allTried, ROLL_CALL);
    await quorum.persist(undefined, async () => this.isConnected() || quorum.unreachable());
  }

  isConnected(): boolean {
    return this.quorum.canGrantAt(performance.now());
  }

  async attempt(claim: Claim): Promise<Verdict> {
    const { serial, resource } = claim;
    const problem = claim.mode === "permits" && problemWithPermits(claim);
    if (problem) throw invalid(`Semaphore ${JSON.stringify(resource.name)} ${problem}.`, resource.name);
    const stake = this.stakes.get(serial) ?? new Stake(claim, this.context.owner, this.unlabelled);
    let verdict: Verdict | undefined;
    try {
      return (verdict = await this.quorum.persist(resource, () => this.claims.attempt(stake)));
    } finally {
      // Whatever is kept here is withdrawn in the end.
      if (claim.sent && verdict?.status !== "busy") this.stakes.set(serial, stake);
      else this.stakes.delete(serial);
    }
  }

  async renew(claim: Claim, lease: number): Promise<number> {
    const stake = this.stakes.get(claim.serial);
    if (!stake) return 0;
    stake.update(lease);
    return (await this.quorum.persist(claim.resource, () => this.claims.renew(stake))) ? lease : 0;
  }

  async withdraw(claim: Claim, how?: Withdrawal): Promise<Withdrawn> {
    const stake = this.stakes.get(claim.serial);
    if (!stake) return "absent";
    let comesAgain = false;
    try {
      if (how?.remember) return (await this.renew(claim, how.remember)) > 0 ? "removed" : "absent";
      stake.held = false;
      return await this.quorum.persist(claim.resource, () => this.claims.release(stake));
    } catch (error) {
      comesAgain = hasCode(error, "UNAVAILABLE");
      throw error;
    } finally {
      if (!comesAgain) this.stakes.delete(claim.serial);
    }
  }

  flush(): void {
    for (const member of this.quorum.members) member.flush();
  }

  inspect(resource: Resource): Promise<Snapshot> {
    return inspect(this.quorum, resource);
  }

  evict(resource: Resource, token?: number): Promise<boolean> {
    return evict(this.quorum, resource, token);
  }

  scan(): AsyncIterable<Resource[]> {
    return scan(this.quorum);
  }

  async close(): Promise<void> {
    const { quorum } = this;
    const isDone = (): boolean => quorum.members.every((member) => member.isUpToDate);
    await quorum.until(isDone, Math.min(this.context.commandTimeout, LAST_CALL));
    quorum.close();
  }

  private heard(notice: string): void {
    const [event, serial, delay, token] = notice.split(" ");
    // So that the woken claim proposes a token that needs no second round.
    this.claims.heardToken(Number(token));
    if (event === "wake") this.context.listener.wake(Number(serial), Number(delay));
    else if (event === "lost") this.context.listener.lost(Number(serial), "it was force-unlocked");
  }
}

function problemWithPermits({ permits, limit }: Claim): string | undefined {
  if (!limit) return "has no limit. Pass { permits } to getSemaphore";
  if (permits > limit) return `has a limit of ${limit}, so a request for ${permits} could never be granted`;
  if (permits > MOST_PERMITS) return `is on a quorum, where one request takes ${MOST_PERMITS} permits at most`;
  return undefined;
}
