import type { Redis } from "ioredis";
import { corkForTick } from "../cork.js";
import { bareCopy } from "./client.js";
import { encode, takeOver } from "./wire.js";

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

interface Pending {
  readonly name: string | undefined;
  done(reply: unknown): void;
  readonly failed: Failed;
}

/** One connection, from its opening to its first fault. It ends when the server is silent for `timeout`. */
export class Session {
  /** Set it before subscribing. */
  onMessage: ((channel: string, text: string) => void) | undefined;
  private readonly client: Redis;
  private readonly pending: Pending[] = [];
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

  get viaSentinel(): boolean {
    return Boolean(this.client.options.sentinels);
  }

  async open(): Promise<void> {
    const { timeout } = this;
    // TLS and Sentinel take several round trips.
    this.timeout = Math.max(timeout, 1000);
    await new Promise((done, failed) => {
      this.expect({ name: undefined, done, failed });
      const end = (error: Error): void => this.end(error);
      takeOver(this.client, {
        returnReply: (reply) => this.received(reply),
        returnError: (error) => this.answered()?.failed(withoutSecrets(error)),
        returnFatalError: end,
      }).then(() => this.answered()?.done(undefined), end);
    });
    this.timeout = timeout;
    clearTimeout(this.watch);
    this.watch = undefined;
  }

  /** Rejects with `Disconnected`, or with the server's own error. */
  call<Reply>(...command: string[]): Promise<Reply> {
    return new Promise((done, failed) => this.send(command, done, failed));
  }

  /** A quicker `call`. It calls back later, in the order of sending, while the socket is being read. */
  send<Reply>(command: string[], done: (reply: Reply) => void, failed: Failed): void {
    const { ended } = this;
    if (ended) return queueMicrotask(() => failed(ended));
    this.client.stream.write(encode(command));
    this.expect({ name: command[0], done, failed });
  }

  cork(): void {
    corkForTick(this.client.stream);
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
    for (const { failed } of this.pending.splice(0)) queueMicrotask(() => failed(ended));
    this.onEnd(cause);
  }

  private expect(request: Pending): void {
    if (this.pending.push(request) === 1) this.heardAt = performance.now();
    this.watch ??= setTimeout(this.suspect, this.timeout);
  }

  private received(reply: unknown): void {
    if (this.ended) return;
    const words = reply as [kind: string, channel: string, text: string];
    const kind = this.onMessage && words[0];
    if (kind === "message" || kind === "smessage") this.onMessage?.(words[1], words[2]);
    // A server drops the subscriptions of a slot that it gives away.
    else if (kind === "sunsubscribe" && this.pending[0]?.name !== kind) this.end(new Error("MOVED a channel's slot"));
    else this.answered()?.done(reply);
  }

  private answered(): Pending | undefined {
    if (this.pending.length > 1) this.heardAt = performance.now();
    return this.pending.shift();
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
