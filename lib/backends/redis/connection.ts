import type { Redis } from "ioredis";
import { Session } from "./session.js";

/** Holders must be back well within the grace period that follows a restart. */
const LONGEST_PAUSE = 200;

export interface ConnectionHooks<Link> {
  /** Readies a new session. If it throws, the session is dropped and another is tried. */
  handshake(session: Session): Promise<Link>;
  up(link: Link): void;
  /** A session was lost, or could not be opened. */
  down(cause: Error): void;
}

/** Keeps one session open until `close`, replacing it whenever it ends. */
export class Connection<Link> {
  /** What the handshake made of the current session, while there is one. */
  link: Link | undefined;
  private session: Session | undefined;
  private pause = 0;
  private retry: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(
    private readonly template: Redis,
    private readonly timeout: number,
    private readonly hooks: ConnectionHooks<Link>,
  ) {
    void this.open();
  }

  drop(reason: string): void {
    this.session?.end(new Error(reason));
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.retry);
    this.drop("the coordinator was closed");
  }

  private async open(): Promise<void> {
    const session = new Session(this.template, this.timeout, (cause) => this.ended(cause));
    this.session = session;
    try {
      await session.open();
      const link = await this.hooks.handshake(session);
      if (this.session !== session) return;
      this.link = link;
    } catch (error) {
      return session.end(error);
    }
    this.pause = 0;
    this.hooks.up(this.link);
  }

  private ended(cause: Error): void {
    this.session = this.link = undefined;
    if (this.closed) return;
    this.pause = Math.min(this.pause * 2 + 5, LONGEST_PAUSE);
    this.retry = setTimeout(() => void this.open(), this.pause);
    this.hooks.down(cause);
  }
}
