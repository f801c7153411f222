import type { Redis } from "ioredis";
import type { BackendContext } from "../../backend.js";
import { QUORUM_SCRIPT } from "../redis/lua.generated.js";
import { NetworkServer } from "../redis/network-server.js";
import type { Link } from "../redis/server.js";

/** A turn's requests are split, so that Node and Redis work at once and no script runs long. */
const BATCH = 128;
/** The pause before a server that refused the greeting is tried on a new connection. */
const REFUSAL_PAUSE = 200;
/** How long a server that lost its data has no vote, so that holders whose locks vanished are told first. */
export const GRACE = 1000;

/** One operation of scripts-lua/quorum/. As one text, it is built once for all the servers. */
export type Request = string;

export function requestFor(operation: string, path = "", id = "", details = ""): Request {
  return `${operation} ${id} ${details}\n${path}`;
}

export type Answer = string | Error;

export interface MemberEvents {
  /** It came up, went down or failed to connect. */
  changed(member: Member): void;
  /** Notices or data may have been lost. */
  missed(): void;
  notice(text: string): void;
  heardToken(token: number): void;
  warn(message: string): void;
}

interface Pending {
  readonly request: Request;
  readonly answer: (answer: Answer) => void;
}

/** One server of a quorum. It batches requests and keeps their order. Only releases outlive their connection. */
export class Member {
  /** What its keys and channels start with. */
  readonly root: string;
  /** What a lock's key starts with, when that is the redlock package's bare name. */
  readonly bareRoot: string | undefined;
  /** The connection, once the server has been greeted on it. */
  link: Link | undefined;
  identity: string | undefined;
  /** It has not answered since it last kept the others waiting. */
  late = false;
  /** When this coordinator found that the server had lost its data. */
  forgotAt = -Infinity;
  private readonly server: NetworkServer;
  private greeted: Link | undefined;
  private connections = 0;
  private inFlight = 0;
  private header: string[] = [];
  private outbox: Pending[] = [];
  private readonly owed: Request[] = [];
  private refusal: Error | undefined;
  private born: number | undefined;
  private clockOffset = -Infinity;

  constructor(
    template: Redis,
    private readonly context: BackendContext,
    private readonly events: MemberEvents,
  ) {
    const { prefix, commandTimeout, owner } = context;
    const keyPrefix = String(template.options.keyPrefix || "");
    this.root = `${keyPrefix}${prefix || "lock-coordinator:"}:`;
    this.bareRoot = prefix ? undefined : keyPrefix;
    this.server = new NetworkServer(
      template,
      { script: QUORUM_SCRIPT, replicas: 0, commandTimeout, clustered: false },
      { changed: () => this.update(), warn: (message) => events.warn(message) },
    );
    this.server.subscribe(`${this.root}to:${owner.id}`, {
      message: (text) => events.notice(text),
      changed: () => events.missed(),
    });
  }

  get address(): string {
    return this.server.address;
  }

  /** Why there is no link, once a connection has failed. */
  get failure(): Error | undefined {
    return this.link ? undefined : (this.server.failure ?? this.refusal);
  }

  /** Its yes counts for nothing before this instant. */
  get graceEnd(): number {
    return Math.max(this.forgotAt + GRACE, this.link?.inDoubtUntil ?? 0);
  }

  /** Whether it has answered everything, and is owed no release. */
  get isUpToDate(): boolean {
    return this.inFlight + this.outbox.length + this.owed.length === 0;
  }

  /** A lower bound on the server's time, in microseconds. */
  microsAt(now: number): number {
    return Math.floor(now * 1000 + this.clockOffset);
  }

  /** For how long the server has kept all that it was told. */
  ageAt(now: number): number {
    return Math.min(this.microsAt(now) / 1000 - (this.born ?? Infinity), now - this.forgotAt);
  }

  send(request: Request, answer: Pending["answer"]): void {
    if (!this.link) return answer(this.failure ?? new Error("it did not answer in time"));
    const waiting = this.outbox.push({ request, answer });
    // While the server has work, what the rest of this turn's callbacks ask for can share the call.
    if (waiting === 1 && this.inFlight > 0) setImmediate(this.flush);
    else if (waiting === 1 || waiting === BATCH / 4) process.nextTick(this.flush);
  }

  /** Sends this release first thing on the next connection. */
  owe(release: Request): void {
    if (this.link) this.send(release, (answer) => answer instanceof Error && !this.link && this.owe(release));
    else this.owed.push(release);
  }

  readonly flush = (): void => {
    const { link, outbox } = this;
    if (!link || outbox.length === 0) return;
    this.outbox = [];
    for (let at = 0; at < outbox.length; at += BATCH) this.evaluate(link, outbox.slice(at, at + BATCH));
  };

  close(): void {
    this.flush();
    this.server.close();
    this.drop(new Error("the coordinator was closed"));
  }

  private update(): void {
    const { link } = this.server;
    if (link !== this.greeted) {
      this.drop(this.server.failure ?? new Error("the connection was closed"));
      this.greeted = link;
      if (link) this.greet(link);
    }
    if (!this.link) this.events.changed(this);
  }

  private greet(link: Link): void {
    const { id } = this.context.owner;
    const reconnected = this.connections > 0;
    const bare = this.bareRoot === undefined ? "" : `=${this.bareRoot}`;
    this.header = ["2", `${this.root}quorum`, `${this.root}fence:${id}`, id, String(this.connections++), bare];
    const answer = (identity: Answer): void => {
      if (link !== this.server.link) return;
      if (identity instanceof Error) {
        this.refusal = identity;
        setTimeout(() => link.abandon(identity), REFUSAL_PAUSE).unref();
        return this.events.changed(this);
      }
      this.refusal = undefined;
      this.identity = identity;
      this.link = link;
      for (const release of this.owed.splice(0)) this.owe(release);
      this.events.changed(this);
      if (reconnected) this.events.missed();
    };
    this.evaluate(link, [{ request: requestFor("hello"), answer }]);
  }

  private evaluate(link: Link, batch: Pending[]): void {
    const args = this.header.slice();
    for (const { request } of batch) args.push(request);
    this.inFlight++;
    link.evaluate(
      args,
      (text) => this.answered(link, batch, text.split("\n")),
      (error: Error) => {
        this.inFlight--;
        // Even after NOSCRIPT: a later batch may get through, so only a new connection puts requests back in order.
        this.abandon(link, error);
        for (const { answer } of batch) answer(error);
      },
    );
  }

  private answered(link: Link, batch: Pending[], lines: string[]): void {
    this.inFlight--;
    const [micros, token, born] = (lines[batch.length] as string).split(" ").map(Number) as [number, number, number];
    const now = performance.now();
    const forgot = this.born !== undefined && born !== this.born;
    if (forgot) this.forgotAt = now;
    this.born = born;
    this.late = false;
    this.clockOffset = micros - now * 1000;
    this.events.heardToken(token);
    batch.forEach(({ answer }, index) => {
      const line = lines[index] as string;
      if (!line.startsWith("error ")) return answer(line);
      const error = new Error(line.slice(6));
      if (line.includes("READONLY")) this.abandon(link, error);
      answer(error);
    });
    if (forgot) this.events.missed();
  }

  private abandon(link: Link, cause: Error): void {
    if (link === this.link) link.abandon(cause);
  }

  private drop(cause: Error): void {
    this.link = undefined;
    for (const { answer } of this.outbox.splice(0)) answer(cause);
  }
}
