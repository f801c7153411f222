import type { Listener } from "../../backend.js";
import type { Server } from "./server.js";
import type { Shard } from "./shard.js";

/** How long a process that released stands back while others wait. A Java thread takes a few milliseconds to come. */
const STAND_BACK = 20;
/** Announces a release that Java's waiters get a head start on, since busy Node.js processes would outrun them. */
const HANG_BACK = "2";
const HEAD_START = 5;
/** Unused subscriptions are kept a moment, since a busy lock is soon awaited again. */
const LINGER = 1000;

export function redissonChannel(key: string): string {
  return `redisson_lock__channel:${key.includes("{") ? key : `{${key}}`}`;
}

/**
 * A lock shared with Redisson has no queue: every release is published, and all waiters race. This wakes our waiters,
 * and keeps a process that has just released from winning every race.
 */
export class RedissonWatch {
  private readonly waiting = new Set<number>();
  private server: Server | undefined;
  /** Resolves when it is this process's turn to ask again. */
  turn: Promise<void> | undefined;
  private releases = 0;
  private onRelease: (() => void) | undefined;
  private idle: NodeJS.Timeout | undefined;

  constructor(
    private readonly channel: string,
    private readonly shard: Shard,
    private readonly listener: Listener,
    private readonly onIdle: () => void,
  ) {}

  expect(serial: number): void {
    this.waiting.add(serial);
  }

  forget(serial: number): void {
    this.waiting.delete(serial);
    this.idle ??= setTimeout(() => {
      this.idle = undefined;
      if (this.waiting.size > 0) return;
      if (this.turn) return this.forget(serial);
      this.server?.unsubscribe(this.channel);
      this.onIdle();
    }, LINGER).unref();
  }

  /** `heard` resolves to the number of subscribers that were told of this process's release. */
  standBack(heard: Promise<number>): void {
    const own = this.server?.hears(this.channel) ? 1 : 0;
    const afterAnotherHolder = this.releases + 2;
    const turn = heard
      .then((subscribers) => (subscribers > own ? this.untilRelease(afterAnotherHolder) : undefined))
      .catch(() => {})
      .then(() => {
        if (this.turn === turn) this.turn = undefined;
      });
    this.turn = turn;
  }

  private untilRelease(count: number): Promise<void> {
    this.subscribe();
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, STAND_BACK);
      this.onRelease = () => {
        if (this.releases < count) return;
        clearTimeout(timer);
        resolve();
      };
    });
  }

  subscribe(): void {
    if (this.server === this.shard.server) return;
    this.server?.unsubscribe(this.channel);
    this.server = this.shard.server;
    const wakeAll = (): void => this.waiting.forEach((serial) => this.listener.wake(serial));
    const race = (): void => {
      this.onRelease?.();
      wakeAll();
    };
    let previous: string | undefined;
    this.server?.subscribe(this.channel, {
      changed: wakeAll,
      message: (text) => {
        const hangsBack = previous === HANG_BACK;
        previous = text;
        if (text === HANG_BACK) return;
        this.releases++;
        if (hangsBack) setTimeout(race, HEAD_START).unref();
        else race();
      },
    });
  }
}
