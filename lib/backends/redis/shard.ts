import type { BackendContext } from "../../backend.js";
import { CoordinatorError } from "../../errors.js";
import { deliver } from "./notices.js";
import {
  appendRuns,
  failureOf,
  isGrant,
  type Operation,
  type Receipt,
  releasesFirst,
  waitsOutGrace,
} from "./protocol.js";
import { isRefusal, type Link, type Server, type Topology } from "./server.js";
import { Disconnected } from "./session.js";

/** How long nothing is granted on a new server process, so that holders whose locks vanished are told first. */
const GRACE = 1000;
/** A turn's operations are split into batches of at least this many, so that Node and Redis work at once… */
const SMALL_BATCH = 64;
/** …and at most this many, so that no script runs long. */
const LARGE_BATCH = 512;
/** A check on a waiter is mostly one read, and thousands of them should take few requests. */
const CHECK_WEIGHT = 1 / 4;
const RETRY_PAUSE = 25;

/** Replies that say that the script did not run, and may well do so shortly. */
const PASSING = /^(NOSCRIPT|LOADING|BUSY|MASTERDOWN|NOREPLICAS)|NOREPLICAS/;
const MOVED = /^(MOVED|ASK|TRYAGAIN|CLUSTERDOWN)/;
/** UNBLOCKED ends a WAIT, whose script did run. */
const DEMOTED = /READONLY|^UNBLOCKED/;

/** The keys under one hash tag: it batches their operations, and resends them in order after a passing fault. */
export class Shard {
  /** What every key and channel here starts with. */
  readonly base: string;
  server: Server | undefined;
  graceEnd = 0;
  private readonly channel: string;
  private readonly keys: string[];
  private link: Link | undefined;
  private identity: string | undefined;
  /** Rises when a batch is given up on, so that the server can refuse it should it arrive after all. */
  private connectionNumber = 0;
  private known: Receipt | undefined;
  private outbox: Operation[] = [];
  /** Sent and failed. They go again, ahead of the outbox, once every batch in flight has been answered. */
  private retries: Operation[] = [];
  private trouble: Error | undefined;
  private inFlight = 0;
  private flushDue = false;
  private alone = false;
  private timer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(
    base: string,
    private readonly topology: Topology,
    private readonly context: BackendContext,
    private readonly listens: boolean,
  ) {
    this.base = base;
    this.channel = `${base}to:${context.owner.id}`;
    const keys = [
      `${base}token`,
      `${base}fence:${context.owner.id}`,
      ...(topology.tags.length > 1 ? [`${base}none`] : []),
    ];
    this.keys = [String(keys.length), ...keys];
  }

  get isConnected(): boolean {
    return this.link !== undefined && !this.trouble && performance.now() >= this.graceEnd;
  }

  submit(operation: Operation): void {
    if (this.outbox.push(operation) === SMALL_BATCH / 2) process.nextTick(this.flush);
    if (this.flushDue) return;
    // After a lone operation the next is probably alone too, and need not wait to see.
    if (this.alone && this.inFlight === 0) return this.flush();
    this.flushDue = true;
    // While Redis has work, what the rest of this turn's callbacks ask for can share the call.
    if (this.inFlight === 0) process.nextTick(this.flushWithOthers);
    else setImmediate(this.flush);
  }

  /** Catches up with the topology. */
  update(): void {
    const { listener } = this.context;
    const server = this.topology.serverFor(this.base);
    if (server !== this.server && this.listens) {
      this.server?.unsubscribe(this.channel);
      server?.subscribe(this.channel, { message: (text) => this.heard(text), changed: () => listener.recheck() });
    }
    this.server = server;
    const link = server?.link;
    if (link !== this.link) {
      this.link = link;
      this.known = undefined;
      if (link && this.identity !== undefined) {
        if (link.identity !== this.identity) this.graceEnd = performance.now() + GRACE;
        listener.recheck();
      }
      this.graceEnd = Math.max(this.graceEnd, link?.inDoubtUntil ?? 0);
      this.identity = link?.identity ?? this.identity;
    }
    this.flush();
  }

  close(): void {
    this.closed = true;
    this.flush();
  }

  readonly flush = (): void => {
    this.flushDue = false;
    if (this.outbox.length === 0 && this.retries.length === 0) return;
    const { link } = this;
    if (this.closed) return this.rejectAll();
    if (!link || this.retries.length > 0) return this.holdBack();
    const now = performance.now();
    let operations = this.outbox;
    this.outbox = [];
    this.alone = operations.length === 1 && this.inFlight === 0;
    if (now < this.graceEnd) {
      this.outbox = operations.filter(waitsOutGrace);
      operations = operations.filter((operation) => !waitsOutGrace(operation));
      for (const operation of this.outbox) {
        // Once, or a server that keeps coming back as a new one would hold it up for ever.
        if (!operation.graced) operation.deadline = this.graceEnd + this.context.commandTimeout;
        operation.graced = true;
      }
      this.wakeIn(RETRY_PAUSE);
    }
    const limit = Math.min(Math.max(operations.length / 4, SMALL_BATCH), LARGE_BATCH);
    let start = 0;
    let weight = 0;
    for (let index = 0; index < operations.length; index++) {
      weight += operations[index]?.attempting?.sent ? CHECK_WEIGHT : 1;
      if (weight < limit && index < operations.length - 1) continue;
      this.send(link, operations.slice(start, index + 1), now);
      start = index + 1;
      weight = 0;
    }
  };

  /** A Cluster primary has many shards. The cork is out again before any promise settles, so no task enters behind it. */
  private readonly flushWithOthers = (): void => {
    if (this.topology.tags.length > 1) this.link?.cork?.();
    this.flush();
  };

  private send(link: Link, batch: Operation[], sentAt: number): void {
    const operations = releasesFirst(batch);
    const hearing = this.server?.hears(this.channel) ? "listening" : "polling";
    const args = [...this.keys, `${this.connectionNumber} ${hearing} ${link.publishCommand}`];
    appendRuns(args, operations);
    let grants = false;
    for (const operation of operations) {
      if (operation.attempting) operation.attempting.sent = true;
      grants ||= operation.grants;
    }
    this.inFlight++;
    const failed = (error: Error): void => {
      this.inFlight--;
      this.fail(link, operations, sentAt, error);
    };
    const done = (text: string): void => {
      if (!replicated && !(grants && link.replicasNeeded > 0))
        return this.answered(link, operations, sentAt, text, true);
      (replicated ?? link.replicated()).then(
        (safe) => (safe instanceof Error ? failed(safe) : this.answered(link, operations, sentAt, text, safe, true)),
        failed,
      );
    };
    link.evaluate(args, done, failed);
    // Right behind the script, to save a round trip. The reply is asked again in case replicas have just appeared.
    const replicated = grants && link.replicasNeeded > 0 ? link.replicated().catch((error: Error) => error) : undefined;
  }

  private answered(link: Link, operations: Operation[], sentAt: number, text: string, safe: boolean, waited = false) {
    this.inFlight--;
    if (this.retries.length === 0) this.trouble = undefined;
    const lines = text.split("\n");
    const receipt = { sentAt, micros: Number(lines[operations.length]) };
    if (receipt.micros > 0 && link === this.link) this.known = receipt;
    for (let index = 0; index < operations.length; index++) {
      const operation = operations[index] as Operation;
      const result = lines[index] as string;
      if (result.startsWith("error ")) this.fail(link, [operation], sentAt, new Error(result.slice(6)));
      else if (!safe && isGrant(result)) {
        this.retry([operation], sentAt, new Error(`fewer than ${link.replicasNeeded} replicas acknowledged the write`));
      } else {
        try {
          operation.resolve(operation.read(result, receipt, operation));
        } catch (error) {
          operation.reject(error as Error);
        }
      }
    }
    if (lines.length <= operations.length + 1) return;
    const trusted = (waited ? safe : link.replicasNeeded === 0) && sentAt >= this.graceEnd;
    // After the results have been taken in, so that a release is reported before the grant that it led to.
    queueMicrotask(() => {
      for (const notice of lines.slice(operations.length + 1)) {
        deliver(notice, trusted ? receipt : undefined, false, this.context.listener);
      }
    });
  }

  private heard(text: string): void {
    const trusted = this.isConnected && this.link?.replicasNeeded === 0 && this.retries.length === 0;
    for (const notice of text.split("\n"))
      deliver(notice, trusted ? this.known : undefined, true, this.context.listener);
  }

  private fail(link: Link, operations: Operation[], sentAt: number, error: Error): void {
    if (error instanceof Disconnected) {
      this.connectionNumber++;
      for (const operation of operations) operation.resent = true;
    } else if (MOVED.test(error.message)) this.topology.refresh();
    else if (DEMOTED.test(error.message)) {
      for (const operation of operations) operation.resent = true;
      link.abandon(error);
    } else if (!PASSING.test(error.message)) {
      for (const operation of operations) operation.reject(failureOf(operation, this.address, error));
      return;
    }
    this.retry(operations, sentAt, error);
  }

  private retry(operations: Operation[], sentAt: number, cause: Error): void {
    // The first retry is at once: after NOSCRIPT or a reset, it will do.
    const pause = this.trouble ? RETRY_PAUSE : 0;
    this.trouble = cause;
    for (const operation of operations) {
      operation.deadline ||= sentAt + this.context.commandTimeout;
      this.retries.push(operation);
    }
    if (this.closed) this.rejectAll();
    else this.wakeIn(pause);
  }

  /** Nothing can be sent just now. */
  private holdBack(): void {
    const deadline = performance.now() + this.context.commandTimeout;
    for (let index = this.outbox.length - 1; this.outbox[index]?.deadline === 0; index--) {
      (this.outbox[index] as Operation).deadline = deadline;
    }
    this.wakeIn(RETRY_PAUSE);
  }

  private wakeIn(delay: number): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      const cause = (this.server ?? this.topology.seed).failure ?? this.trouble;
      const now = !this.link && cause && isRefusal(cause) ? Infinity : performance.now();
      const inTime = (operation: Operation): boolean => {
        if (operation.deadline === 0 || operation.deadline > now) return true;
        operation.reject(failureOf(operation, this.address, cause));
        return false;
      };
      this.retries = this.retries.filter(inTime);
      if (!this.isConnected) this.outbox = this.outbox.filter(inTime);
      if (this.inFlight === 0) this.outbox = this.retries.splice(0).concat(this.outbox);
      if (!this.server) this.topology.refresh();
      this.flush();
    }, delay);
  }

  private rejectAll(): void {
    clearTimeout(this.timer);
    for (const { reject, resource } of [...this.retries.splice(0), ...this.outbox.splice(0)]) {
      reject(new CoordinatorError("CLOSED", "The coordinator was closed.", { primitive: resource?.name }));
    }
  }

  private get address(): string {
    return (this.server ?? this.topology.seed).address;
  }
}
