import type { Redis } from "ioredis";
import { addressOf } from "./client.js";
import { Connection } from "./connection.js";
import { Primary, type PrimaryOptions } from "./primary.js";
import type { Server, Subscription, TopologyEvents } from "./server.js";
import type { Session } from "./session.js";

/** A real primary, with one connection for commands and one for notices. */
export class NetworkServer implements Server {
  readonly address: string;
  failure: Error | undefined;
  private readonly commands: Connection<Primary>;
  private subscriber: Connection<Session> | undefined;
  /** Requests wait for the subscriber's first try, so that the first waiters are woken as promptly as the rest. */
  private subscriberTried = false;
  private primary: Primary | undefined;
  private readonly subscriptions = new Map<string, Subscription>();
  private readonly heard = new Set<string>();

  constructor(
    private readonly template: Redis,
    private readonly options: Omit<PrimaryOptions, "onBeat">,
    private readonly events: TopologyEvents,
  ) {
    this.address = addressOf(template);
    // A silent subscriber would otherwise never be noticed. Its session ends by itself if the PING fails.
    const onBeat = (): void => void this.subscriber?.link?.call("ping").catch(() => {});
    this.commands = new Connection(template, options.commandTimeout, {
      handshake: (session) => Primary.greet(session, { ...options, onBeat }),
      up: (primary) => this.connected(primary),
      down: (cause) => {
        this.failure = cause;
        events.changed();
      },
    });
  }

  get link(): Primary | undefined {
    return this.subscriberTried ? this.commands.link : undefined;
  }

  subscribe(channel: string, subscription: Subscription): void {
    this.subscriptions.set(channel, subscription);
    const session = this.subscriber?.link;
    if (session) this.listen(session, channel).catch((error) => session.end(error));
  }

  unsubscribe(channel: string): void {
    this.subscriptions.delete(channel);
    this.heard.delete(channel);
    // A fresh session subscribes to what is wanted and nothing else.
    const session = this.subscriber?.link;
    session?.call(this.sharded ? "sunsubscribe" : "unsubscribe", channel).catch((error) => session.end(error));
  }

  hears(channel: string): boolean {
    return this.heard.has(channel);
  }

  close(): void {
    this.commands.close();
    this.subscriber?.close();
  }

  private get sharded(): boolean {
    return this.primary?.publishCommand === "SPUBLISH";
  }

  private connected(primary: Primary): void {
    if (this.primary && this.primary.identity !== primary.identity) this.subscriber?.drop("the primary has changed");
    this.primary = primary;
    this.failure = undefined;
    if (primary.evictionPolicy) {
      this.events.warn(
        `Redis has maxmemory-policy ${primary.evictionPolicy}, so it may evict a held lock when memory is full and ` +
          "let a second holder in. Set maxmemory-policy to noeviction.",
      );
    }
    this.subscriber ??= new Connection(this.template, this.options.commandTimeout, {
      handshake: (session) => this.listenToAll(session),
      up: () => this.subscriberSettled(),
      down: () => {
        const lost = [...this.heard];
        this.heard.clear();
        for (const channel of lost) this.subscriptions.get(channel)?.changed();
        this.subscriberSettled();
      },
    });
    this.events.changed();
  }

  private subscriberSettled(): void {
    this.subscriberTried = true;
    this.events.changed();
  }

  private async listenToAll(session: Session): Promise<Session> {
    session.onMessage = (channel, text) => this.subscriptions.get(channel)?.message(text);
    const asked = new Set<Subscription>();
    for (;;) {
      const missing = [...this.subscriptions].filter(([, subscription]) => !asked.has(subscription));
      if (missing.length === 0) return session;
      for (const [, subscription] of missing) asked.add(subscription);
      await Promise.all(missing.map(([channel]) => this.listen(session, channel)));
    }
  }

  private async listen(session: Session, channel: string): Promise<void> {
    try {
      await session.call(this.sharded ? "ssubscribe" : "subscribe", channel);
    } catch (error) {
      if (!(error as Error).message.startsWith("NOPERM")) throw error;
      return this.events.warn(
        "The Redis user may not subscribe to the coordinator's channels, so waiters are woken up to a second late. " +
          "Allow it the pub/sub commands and the channels under the prefix.",
      );
    }
    const subscription = this.subscriptions.get(channel);
    if (!subscription || !session.isOpen) return;
    this.heard.add(channel);
    subscription.changed();
  }
}
