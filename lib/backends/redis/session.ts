import type { Redis } from "ioredis";
import { bareCopy } from "./client.js";
import { sendDirectly } from "./direct.js";

/** The connection ended before the reply came, so the command may or may not have run. */
export class Disconnected extends Error {}

/** The last stretch of a silence is timed apart, so that replies that piled up behind a stalled loop are read. */
const LAST_LOOK = 20;

export type Failed = (error: Error) => void;

/** A cause that is safe to show: ioredis attaches the failed command to its errors, AUTH's password included. */
export function withoutSecrets(error: unknown): Error {
  const { message, code } = error as NodeJS.ErrnoException;
  const text = (message || code || String(error)).replace(/, with args beginning with.*/s, "");
  return Object.assign(new Error(text), code && { code });
}

/** One connection, from its opening to its first fault. It ends when the server is silent for `timeout`. */
export class Session {
  readonly client: Redis;
  private readonly pending: Failed[] = [];
  private heardAt = 0;
  private watch: NodeJS.Timeout | undefined;
  private ended: Disconnected | undefined;

  constructor(
    template: Redis,
    private timeout: number,
    private readonly onEnd: (cause: Error) => void,
  ) {
    this.client = bareCopy(template, Math.max(timeout, 1000));
    // Any error ends it: after a failed SELECT, for one, ioredis would carry on in database 0.
    this.client.on("error", (error) => this.end(error));
    this.client.on("end", () => this.end(new Error("the connection was closed")));
  }

  get isOpen(): boolean {
    return !this.ended;
  }

  async open(): Promise<void> {
    const { timeout } = this;
    // TLS and Sentinel take several round trips.
    this.timeout = Math.max(timeout, 1000);
    await this.watched(this.client.connect());
    this.timeout = timeout;
    clearTimeout(this.watch);
    this.watch = undefined;
  }

  /** Rejects with `Disconnected`, or with the server's own error. */
  call<Reply>(command: string, args: string[] = []): Promise<Reply> {
    return this.ended ? Promise.reject(this.ended) : this.watched(this.client.call(command, args) as Promise<Reply>);
  }

  /** A quicker `call`, for a reply that is text. It calls back later, in the order of sending. */
  send(command: string, args: string[], done: (reply: string) => void, failed: Failed): void {
    const { ended } = this;
    if (ended) return queueMicrotask(() => failed(ended));
    this.track<Buffer>(
      (resolve, reject) => sendDirectly(this.client, command, args, resolve, reject),
      (reply) => done(reply.toString()),
      failed,
    );
  }

  end(error: unknown): void {
    if (this.ended) return;
    const cause = withoutSecrets(error);
    this.ended = Object.assign(new Disconnected(cause.message), cause);
    clearTimeout(this.watch);
    // Disconnecting a client that has ended would start a timer that nothing stops.
    if (this.client.status !== "end") this.client.disconnect();
    const { ended } = this;
    // After `onEnd`, so that those who hear of it see that the link has gone.
    for (const failed of this.pending.splice(0)) queueMicrotask(() => failed(ended));
    this.onEnd(cause);
  }

  /** `start` sends a request, and calls one of its two arguments later. */
  private track<Reply>(
    start: (resolve: (reply: Reply) => void, reject: Failed) => unknown,
    done: (reply: Reply) => void,
    failed: Failed,
  ): void {
    start(
      (reply) => this.heard(failed) && done(reply),
      (error) => {
        if (error.name !== "ReplyError") this.end(error);
        else if (this.heard(failed)) failed(withoutSecrets(error));
      },
    );
    if (this.pending.push(failed) === 1) this.heardAt = performance.now();
    this.watch ??= setTimeout(this.suspect, this.timeout);
  }

  private watched<Reply>(reply: Promise<Reply>): Promise<Reply> {
    return new Promise((done, failed) => this.track((resolve, reject) => reply.then(resolve, reject), done, failed));
  }

  /** False if the session ended first. */
  private heard(failed: Failed): boolean {
    if (this.ended) return false;
    if (this.pending[0] === failed) this.pending.shift();
    else this.pending.splice(this.pending.indexOf(failed), 1);
    if (this.pending.length > 0) this.heardAt = performance.now();
    return true;
  }

  private readonly suspect = (): void => {
    const { heardAt } = this;
    const left = heardAt + this.timeout - performance.now();
    if (this.pending.length === 0) this.watch = undefined;
    else if (left > 0) this.watch = setTimeout(this.suspect, left);
    else {
      this.watch = setTimeout(() => {
        if (this.pending.length === 0 || this.heardAt !== heardAt) this.suspect();
        else this.end(new Error(`no reply for ${this.timeout} ms`));
      }, LAST_LOOK);
    }
  };
}
