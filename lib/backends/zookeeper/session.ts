// Keeps one session going over any number of connections, and starts another when the server has ended it.
import { randomBytes, randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { BackendContext } from "../../backend.js";
import { CoordinatorError } from "../../errors.js";
import { type Address, describeServer } from "./address.js";
import { type Credentials, Expired, type Library, Link, LinkLost, Refused } from "./link.js";
import { Liveness } from "./liveness.js";

export interface SessionListener {
  /** There is a new connection. It has none of the old one's watches. */
  connected(): void;
  /** The session's ephemeral nodes are gone. */
  expired(): void;
  changed(path: string): void;
  /** Whether anything depends on the session staying alive. */
  inUse(): boolean;
}

const LONGEST_TIMER = 2 ** 31 - 1;
const BEATS_PER_TIMEOUT = 16;
const LONGEST_PAUSE = 500;
/** What a request is given to reconnect when its time ran out while the event loop was blocked. */
const LAST_CHANCE = 100;

export class Session {
  readonly root: string;
  /** The session timeout: the one asked for, until the server has answered with its own. */
  timeout: number;
  /** Counts the sessions that have expired. */
  expiries = 0;
  link: Link | undefined;
  readonly #servers: Address["servers"];
  readonly #askedTimeout: number;
  readonly #commandTimeout: number;
  readonly #listener: SessionListener;
  readonly #liveness = new Liveness();
  readonly #waiting = new Set<(outcome: Link | Error) => void>();
  readonly #stop = new AbortController();
  readonly #nonce = randomBytes(8).toString("hex");
  #tags = 0;
  #credentials: Credentials | undefined;
  /** The connection in use, or the one being made. */
  #newest: Link | undefined;
  #connectedAt = 0;
  #lastHeard = 0;
  #lastLoss: LinkLost | undefined;
  #fatal: CoordinatorError | undefined;

  constructor({ servers, root }: Address, context: BackendContext, listener: SessionListener) {
    this.root = root;
    this.#servers = servers;
    this.#askedTimeout = this.timeout = Math.min(context.watchdogTimeout, LONGEST_TIMER);
    this.#commandTimeout = Math.min(context.commandTimeout, LONGEST_TIMER);
    this.#listener = listener;
    import("node-zookeeper-client").then(
      (library) => this.#stayConnected(library),
      (cause: unknown) => {
        const message = 'The ZooKeeper back end needs its client library. Run "npm install node-zookeeper-client".';
        this.#fail(new CoordinatorError("UNSUPPORTED", message, { cause }));
      },
    );
  }

  /** The session lasts until this instant at least. */
  get sureUntil(): number {
    return this.#liveness.until;
  }

  /** Whether so little of the session is proven that `prove` should come before a grant or a renewal. */
  get needsProof(): boolean {
    return this.sureUntil - performance.now() < this.timeout / 2;
  }

  /** A name that nobody else uses, ever. */
  newTag(): string {
    return `+${this.#nonce}.${++this.#tags}`;
  }

  /** Runs `step`, from the start again whenever the connection is lost, so it must be safe to repeat. */
  async run<T>(step: (link: Link) => Promise<T>, since = performance.now()): Promise<T> {
    let deadline: number | undefined;
    for (;;) {
      const link = this.link ?? (await this.#nextLink((deadline ??= this.#deadline(since))));
      try {
        return await step(link);
      } catch (error) {
        if (error instanceof Refused) throw explain(error);
        if (!(error instanceof LinkLost)) throw error;
        if (this.link === link) [this.link, this.#lastLoss] = [undefined, error];
        if (performance.now() > (deadline ??= this.#deadline(since))) throw this.#fatal ?? this.#unavailable();
      }
    }
  }

  async prove(link: Link): Promise<void> {
    await link.barrier();
    if (!this.#liveness.willLapse || performance.now() - this.#connectedAt < this.timeout / 2) return;
    // Reconnecting proves a whole timeout at once.
    const loss = new LinkLost("the heartbeat fell behind");
    link.drop(loss);
    throw loss;
  }

  /** Lets `last` use the connection, and then ends the session. A silent server is given up on as at any other time. */
  async close(last: (link: Link) => Promise<unknown>): Promise<void> {
    const { link } = this;
    this.#fail(new CoordinatorError("CLOSED", "The coordinator is closed."));
    if (!link) return this.#newest?.drop(new LinkLost("closed"));
    await last(link).catch(() => {});
    await link.closeSession();
  }

  async #stayConnected(library: Library): Promise<void> {
    const { signal } = this.#stop;
    const servers = this.#servers;
    for (let turn = randomInt(servers.length), failures = 0; !signal.aborted; turn++) {
      try {
        const link = await this.#open(library, servers[turn % servers.length]!);
        failures = 0;
        this.#lastLoss = await this.#serve(link);
      } catch (error) {
        this.#lastLoss = error as LinkLost;
        this.#newest?.drop(this.#lastLoss);
        if (error instanceof Expired) this.#forgetSession();
        if (++failures % servers.length > 0) continue;
        const pause = Math.min((10 * failures) / servers.length, this.timeout / 20, LONGEST_PAUSE);
        await sleep(pause * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
      }
    }
  }

  async #open(library: Library, server: Address["servers"][number]): Promise<Link> {
    const sentAt = performance.now();
    // With other servers to turn to, a silent one is left in time to save both the request and the session.
    const hasty = Math.min(this.#commandTimeout / 2, Math.max(this.timeout / 8, 250));
    const link: Link = new Link(library, {
      server,
      credentials: this.#credentials,
      sessionTimeout: this.#askedTimeout,
      patience: this.#servers.length > 1 ? hasty : this.#commandTimeout,
      changed: (path) => this.#listener.changed(path),
      answered: (at, committed) => {
        this.#lastHeard = performance.now();
        if (this.link === link) this.#liveness.answered(at, committed);
      },
    });
    this.#newest = link;
    const { timeout, ...credentials } = await link.opened;
    this.#credentials = credentials;
    this.timeout = timeout;
    // This server may lag behind the last one. It also settles what became of writes that were never answered.
    await link.barrier();
    this.#liveness.opened(sentAt, timeout, { standalone: await isStandalone(link) });
    return link;
  }

  async #serve(link: Link): Promise<LinkLost> {
    this.link = link;
    this.#connectedAt = performance.now();
    const beat = () => (this.#listener.inUse() ? link.barrier() : link.get("/")).catch(() => {});
    const heartbeat = setInterval(beat, this.timeout / BEATS_PER_TIMEOUT);
    this.#listener.connected();
    for (const resume of this.#waiting) resume(link);
    const loss = await link.ended;
    clearInterval(heartbeat);
    this.link = undefined;
    return loss;
  }

  #forgetSession(): void {
    this.#credentials = undefined;
    this.expiries++;
    this.#listener.expired();
  }

  #deadline(since: number): number {
    return Math.max(Math.max(since, this.#lastHeard) + this.#commandTimeout, performance.now() + LAST_CHANCE);
  }

  #nextLink(deadline: number): Promise<Link> {
    return new Promise((resolve, reject) => {
      if (this.#fatal) return reject(this.#fatal);
      const resume = (outcome: Link | Error) => {
        clearTimeout(timer);
        this.#waiting.delete(resume);
        if (outcome instanceof Link) resolve(outcome);
        else reject(outcome);
      };
      const timer = setTimeout(() => resume(this.#unavailable()), Math.max(0, deadline - performance.now()));
      this.#waiting.add(resume);
    });
  }

  #fail(error: CoordinatorError): void {
    this.#fatal ??= error;
    this.link = undefined;
    this.#stop.abort();
    for (const resume of this.#waiting) resume(error);
  }

  #unavailable(): CoordinatorError {
    const loss = this.#lastLoss ?? new LinkLost(`no answer for ${this.#commandTimeout} ms`);
    const message = `ZooKeeper at ${this.#servers.map(describeServer).join(",")} is unavailable: ${loss.message}.`;
    return new CoordinatorError("UNAVAILABLE", message, { cause: loss.cause ?? loss });
  }
}

/** An ensemble lists its members in this node. A server that hides or lacks it is taken to be part of one. */
async function isStandalone(link: Link): Promise<boolean> {
  const config = await link.get("/zookeeper/config").catch((error: unknown) => {
    if (!(error instanceof Refused)) throw error;
  });
  return config?.stat.dataLength === 0;
}

function explain(refusal: Refused): CoordinatorError {
  const [code, advice] =
    refusal.reason === "NO_CHILDREN_FOR_EPHEMERALS"
      ? (["WRONG_TYPE", " Another program's ephemeral node is in the way: choose another name or root."] as const)
      : (["UNAVAILABLE", refusal.reason === "NO_AUTH" ? " Choose a root that its ACL leaves open." : ""] as const);
  return new CoordinatorError(code, `ZooKeeper refused a request: ${refusal.message}.${advice}`, { cause: refusal });
}
