import { setImmediate as nextTurn } from "node:timers/promises";
import { createMock, type Mock } from "./mock.js";
import type { Link, Server, Subscription, TopologyEvents } from "./server.js";

const SWEEP_EVERY = 1000;

/** One mock for each name. Unnamed ones are emptied and reused, since the mock never forgets a host. */
const named = new Map<string, Promise<Mock>>();
const unused: Promise<Mock>[] = [];

/** `memory://`: the script on ioredis-mock. */
export class MemoryServer implements Server, Link {
  readonly address = "memory://";
  readonly identity = "memory";
  readonly replicasNeeded = 0;
  readonly inDoubtUntil = 0;
  readonly publishCommand = "PUBLISH";
  link: Link | undefined;
  failure: Error | undefined;
  private readonly mock: Promise<Mock>;
  private readonly listeners = new Map<string, (text: string) => void>();
  private evaluations = 0;

  constructor(
    private readonly name: string,
    events: TopologyEvents,
  ) {
    this.mock = (name ? named.get(name) : unused.pop()) ?? createMock();
    if (name) named.set(name, this.mock);
    void this.mock.then(() => {
      this.link = this;
      events.changed();
    });
  }

  evaluate(args: string[], done: (reply: string) => void, failed: (error: Error) => void): void {
    this.run(args).then(done, failed);
  }

  private async run([keyCount = "0", ...args]: string[]): Promise<string> {
    const mock = await this.mock;
    // The mock expires a key only when it is read.
    if (++this.evaluations % SWEEP_EVERY === 0) for (const key of await mock.keys("*")) void mock.exists(key);
    const micros = Math.round((performance.timeOrigin + performance.now()) * 1000);
    const reply = mock.run(args.splice(0, Number(keyCount)), args, String(micros));
    // Its replies are microtasks, with which an awaited loop would starve every timer.
    await nextTurn();
    return reply;
  }

  replicated(): Promise<boolean> {
    return Promise.resolve(true);
  }

  abandon(): void {}

  async scan(): Promise<[string, string[]]> {
    return ["0", await (await this.mock).keys("*")];
  }

  subscribe(channel: string, subscription: Subscription): void {
    // The mock publishes from within the script, where nothing else may run.
    const listener = (text: string): void => void setImmediate(() => subscription.message(text));
    this.listeners.set(channel, listener);
    void this.mock
      .then((mock) => mock.channels.setMaxListeners(0).on(channel, listener))
      .then(() => subscription.changed());
  }

  unsubscribe(channel: string): void {
    const listener = this.listeners.get(channel);
    this.listeners.delete(channel);
    if (listener) void this.mock.then((mock) => mock.channels.off(channel, listener));
  }

  hears(): boolean {
    return true;
  }

  close(): void {
    for (const channel of this.listeners.keys()) this.unsubscribe(channel);
    if (!this.name) void this.mock.then((mock) => mock.flushall().then(() => unused.push(this.mock)));
  }
}
