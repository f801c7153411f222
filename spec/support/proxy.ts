import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { freePort, LOOPBACK } from "./ports.js";

/** One direction of a link. What passes keeps its order. */
export class Flow {
  /** "hold" keeps the bytes until `pass()`, and "drop" loses them. */
  #mode: "pass" | "hold" | "drop" = "pass";
  #latency = 0;
  #timer: NodeJS.Timeout | undefined;
  #traps: { pattern: RegExp; action: () => void }[] = [];
  /** A null chunk is the sender's close. */
  readonly #queue: { chunk: Buffer | null; due: number }[] = [];
  readonly #to: Socket;
  /** How many bytes have come in, whatever became of them. */
  bytes = 0;

  constructor(from: Socket, to: Socket) {
    this.#to = to;
    from.on("data", (chunk: Buffer) => this.#receive(chunk));
    from.on("close", () => this.#enqueue(null));
    to.on("close", () => clearTimeout(this.#timer));
  }

  hold(): void {
    this.#mode = "hold";
  }

  drop(): void {
    this.#mode = "drop";
  }

  delay(ms: number): void {
    this.#latency = ms;
  }

  /** Back to normal. What was held goes through. */
  pass(): void {
    this.#mode = "pass";
    this.#latency = 0;
    this.#drain();
  }

  /** Runs `action` when the next matching chunk comes in, before it is forwarded, and then resolves. */
  next(pattern = /^/, action = () => {}): Promise<void> {
    return new Promise((resolve) => this.#traps.push({ pattern, action: () => resolve(action()) }));
  }

  #receive(chunk: Buffer): void {
    this.bytes += chunk.length;
    const sprung = this.#traps.filter(({ pattern }) => pattern.test(chunk.toString()));
    this.#traps = this.#traps.filter((trap) => !sprung.includes(trap));
    for (const { action } of sprung) action();
    if (this.#mode !== "drop") this.#enqueue(chunk);
  }

  #enqueue(chunk: Buffer | null): void {
    this.#queue.push({ chunk, due: performance.now() + this.#latency });
    this.#drain();
  }

  #drain(): void {
    clearTimeout(this.#timer);
    while (this.#mode !== "hold" && this.#queue[0] && !this.#to.destroyed) {
      const early = this.#queue[0].due - performance.now();
      if (early > 0) {
        this.#timer = setTimeout(() => this.#drain(), early);
        return;
      }
      const { chunk } = this.#queue.shift()!;
      if (chunk) this.#to.write(chunk);
      else this.#to.end();
    }
  }
}

/** One client connection through the proxy. */
export class Link {
  readonly requests: Flow;
  readonly replies: Flow;
  /** Whether the client has subscribed to a Redis channel on it. */
  subscriber = false;
  readonly #sockets: Socket[];

  constructor(client: Socket, server: Socket) {
    this.#sockets = [client, server];
    for (const socket of this.#sockets) socket.setNoDelay().on("error", () => {});
    this.requests = new Flow(client, server);
    this.replies = new Flow(server, client);
    void this.requests.next(/\r\n[ps]?subscribe\r\n/i, () => (this.subscriber = true));
  }

  /** Whether the client still has it open. */
  get open(): boolean {
    return !this.#sockets[0]!.destroyed;
  }

  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Nothing gets through in either direction, not even a close, until `heal()`. */
  silence(): void {
    this.requests.hold();
    this.replies.hold();
  }

  heal(): void {
    this.requests.pass();
    this.replies.pass();
  }
}

/** A loopback TCP proxy that breaks on request. Its faults also apply to connections made later, until `heal()`. */
export class TcpProxy {
  readonly host = LOOPBACK;
  readonly port: number;
  /** The loopback port that new connections are forwarded to. */
  upstream: number;
  #faults: ((link: Link) => void)[] = [];
  readonly #links = new Set<Link>();
  readonly #listener = createServer((client) => this.#accept(client));

  private constructor(port: number, upstream: number) {
    this.port = port;
    this.upstream = upstream;
  }

  static async start(upstream: number): Promise<TcpProxy> {
    const proxy = new TcpProxy(await freePort(), upstream);
    await once(proxy.#listener.listen(proxy.port, LOOPBACK), "listening");
    return proxy;
  }

  get links(): Link[] {
    return [...this.#links].filter((link) => link.open);
  }

  get subscribers(): Link[] {
    return this.links.filter((link) => link.subscriber);
  }

  get commanders(): Link[] {
    return this.links.filter((link) => !link.subscriber);
  }

  /** Applies a fault to every connection, present and future. */
  each(fault: (link: Link) => void): void {
    this.#faults.push(fault);
    for (const link of this.#links) fault(link);
  }

  /** Breaks the present connections. New ones work. */
  cut(): void {
    for (const link of this.#links) link.cut();
  }

  /** Breaks the present connections, and answers new ones with ECONNREFUSED. */
  refuse(): void {
    this.#listener.close();
    this.cut();
  }

  silence(): void {
    this.each((link) => link.silence());
  }

  /** Delays what the server sends. */
  delay(ms: number): void {
    this.each((link) => link.replies.delay(ms));
  }

  holdReplies(): void {
    this.each((link) => link.replies.hold());
  }

  /** Follow it with `cut()`: a client cannot make sense of a stream with a gap. */
  dropReplies(): void {
    this.each((link) => link.replies.drop());
  }

  heal(): void {
    this.#faults = [];
    for (const link of this.#links) link.heal();
    if (!this.#listener.listening) this.#listener.listen(this.port, LOOPBACK);
  }

  async stop(): Promise<void> {
    this.refuse();
  }

  #accept(client: Socket): void {
    const server = connect(this.upstream, LOOPBACK);
    const link = new Link(client, server);
    this.#links.add(link);
    let sides = 2;
    for (const socket of [client, server]) socket.on("close", () => --sides || this.#links.delete(link));
    for (const fault of this.#faults) fault(link);
  }
}
