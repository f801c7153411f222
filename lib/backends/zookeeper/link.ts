// One connection, and everything that has to be known about the client library. The library reconnects, queues and
// restores watches by itself, and each of those can hang for good. So a client serves one connection and no more.
import type { Socket } from "node:net";
import type * as ZooKeeper from "node-zookeeper-client";
import { corkForTick } from "../cork.js";
import { Batcher, type Operation, type Reply } from "./batcher.js";
import type { Server } from "./address.js";

export type Library = typeof ZooKeeper;

export interface Credentials {
  readonly sessionId: Buffer;
  readonly sessionPassword: Buffer;
}

export interface LinkOptions {
  readonly server: Server;
  readonly credentials: Credentials | undefined;
  readonly sessionTimeout: number;
  /** How long the server may keep a request waiting in silence. */
  readonly patience: number;
  /** A watched node was deleted, or its children changed. */
  readonly changed: (path: string) => void;
  /** `committed` means that the answer came from the leader, by way of a quorum. */
  readonly answered: (sentAt: number, committed: boolean) => void;
}

/** The connection ended, and a request may or may not have taken effect. */
export class LinkLost extends Error {}

/** The server has said that the session is over. */
export class Expired extends LinkLost {}

/** The server would not do it, for the reason that ZooKeeper calls `reason`. */
export class Refused extends Error {
  readonly reason: string;

  constructor(reason: string, path: string) {
    super(`${reason} at ${path}`);
    this.reason = reason;
  }
}

/** The library has no public way to drop a connection, or to tell the zxid of a write. */
interface ConnectionManager {
  servers: Server[];
  socket: Socket;
  zxid: Buffer;
  connect(): void;
  onSocketData(chunk: Buffer): void;
}

type Failure = Error | ZooKeeper.Exception | null | undefined;

/** A write that changes nothing, but goes through the leader and takes a zxid like any other. */
export const NOTHING: Operation[] = [{ type: "check", path: "/" }];

const LOOKS_PER_PATIENCE = 8;

export function toNumber(long: Buffer): number {
  return long.readUInt32BE(0) * 2 ** 32 + long.readUInt32BE(4);
}

export class Link {
  /** Resolves to the session that the server has opened or resumed. */
  readonly opened: Promise<Credentials & { timeout: number }>;
  readonly ended: Promise<LinkLost>;
  readonly #library: Library;
  readonly #options: LinkOptions;
  readonly #client: ZooKeeper.Client;
  readonly #manager: ConnectionManager;
  readonly #batcher = new Batcher((operations) => this.#commit(operations));
  readonly #pending = new Set<(error: Error) => void>();
  readonly #silenceTimer: NodeJS.Timeout;
  readonly #watcher = (event: ZooKeeper.Event) => this.#options.changed(event.path);
  #socket: Socket | undefined;
  #quietLooks = 0;
  #barrier: Promise<void> | undefined;
  #loss: LinkLost | undefined;
  #end!: (loss: LinkLost) => void;

  constructor(library: Library, options: LinkOptions) {
    const { server, credentials, sessionTimeout, patience } = options;
    const client = library.createClient("unused", { sessionTimeout, ...credentials });
    this.#library = library;
    this.#options = options;
    this.#client = client;
    this.#manager = (client as unknown as { connectionManager: ConnectionManager }).connectionManager;
    this.ended = new Promise((resolve) => (this.#end = resolve));
    this.opened = new Promise((resolve, reject) => {
      this.#pending.add(reject);
      client.once("connected", () => {
        this.#pending.delete(reject);
        const timeout = client.getSessionTimeout();
        resolve({ sessionId: client.getSessionId(), sessionPassword: client.getSessionPassword(), timeout });
      });
    });
    client.once("expired", () => this.drop(new Expired("the session expired")));

    // Its own parser cannot read an IPv6 address.
    this.#manager.servers = [server];
    client.connect();
    this.#manager.connect = () => {};
    process.nextTick(() => this.#adopt(this.#manager.socket));

    // Looks are counted, not timed, so that a blocked event loop is not taken for a silent server.
    this.#silenceTimer = setInterval(() => {
      this.#quietLooks = this.#pending.size > 0 ? this.#quietLooks + 1 : 0;
      if (this.#quietLooks > LOOKS_PER_PATIENCE) this.drop(new LinkLost(`no answer for ${Math.round(patience)} ms`));
    }, patience / LOOKS_PER_PATIENCE);
  }

  get alive(): boolean {
    return !this.#loss;
  }

  /** A node's children, or undefined if there is no such node. A watch reports its deletion too, but not its data. */
  list(path: string, { watch = false } = {}): Promise<string[] | undefined> {
    return this.#read(path, (done) =>
      watch ? this.#client.getChildren(path, this.#watcher, done) : this.#client.getChildren(path, done),
    );
  }

  get(path: string): Promise<{ data: Buffer | undefined; stat: ZooKeeper.Stat } | undefined> {
    return this.#read(path, (done) => this.#client.getData(path, (error, data, stat) => done(error, { data, stat })));
  }

  /** Applies all of the operations or none. Writes of one turn of the event loop travel together, unless `alone`. */
  write(operations: Operation[], { alone = false } = {}): Promise<Reply> {
    return this.#batcher.write(operations, alone);
  }

  /** Reads that follow it see all that any client had done before it. */
  barrier(): Promise<void> {
    if (this.#barrier) return this.#barrier;
    queueMicrotask(() => (this.#barrier = undefined));
    return (this.#barrier = this.write(NOTHING).then(() => {}));
  }

  /** Sends the writes of this turn without waiting for more. */
  sendBatch(): void {
    this.#batcher.flush();
  }

  flush(): void {
    this.sendBatch();
    if (this.#socket?.writableCorked) this.#socket.uncork();
  }

  /** Ends the session too, if the server can be reached. */
  async closeSession(): Promise<void> {
    // The server answers by closing the connection, so this request always ends as a loss.
    await this.#request(false, () => this.#client.close()).catch(() => {});
  }

  /** Ends the connection, but not the session. */
  drop(loss: LinkLost): void {
    if (this.#loss) return;
    this.#loss = loss;
    clearInterval(this.#silenceTimer);
    // Only an error makes the library clear its own timer.
    this.#socket?.destroy(loss);
    for (const reject of this.#pending) reject(loss);
    this.#pending.clear();
    this.#end(loss);
  }

  #adopt(socket: Socket): void {
    this.#socket = socket;
    if (this.#loss) socket.destroy(this.#loss);
    socket.on("error", (cause: NodeJS.ErrnoException) =>
      this.drop(new LinkLost(cause.message || cause.code, { cause })),
    );
    socket.prependListener("close", () => this.drop(new LinkLost("the server closed the connection")));
    // The library throws at any error code that is newer than it is, and at what is not ZooKeeper's protocol.
    socket.removeAllListeners("data").on("data", (chunk: Buffer) => {
      this.#quietLooks = 0;
      try {
        this.#manager.onSocketData(chunk);
      } catch (cause) {
        this.drop(new LinkLost(`its answer could not be read (${String(cause)})`, { cause }));
      }
    });
  }

  #read<T>(path: string, send: (done: (error: Failure, value: T) => void) => void): Promise<T | undefined> {
    return this.#request(false, (settle) =>
      send((error, value) => {
        if (!error || error.name === "NO_NODE") settle(null, error ? undefined : value);
        else settle(new Refused(error.name, path), undefined);
      }),
    );
  }

  #commit(operations: Operation[]): Promise<Reply> {
    return this.#request<Reply>(true, (settle) => {
      const transaction = this.#client.transaction();
      for (const { type, path, data } of operations) {
        if (type === "check") transaction.check(path);
        else if (type === "remove") transaction.remove(path);
        else if (type === "set") transaction.setData(path, data ?? null);
        else transaction.create(path, data, this.#library.CreateMode[type]);
      }
      transaction.commit((error, results: Reply["results"] | undefined) => {
        // A write's reply carries the write's own zxid, which is the czxid of every node that it made.
        const reply = { zxid: toNumber(this.#manager.zxid), results: results ?? [], failure: error?.name };
        const ofOneOperation = results && error?.name !== "SESSION_EXPIRED";
        settle(!error || ofOneOperation ? null : new Refused(error.name, operations[0]!.path), reply);
      });
    });
  }

  #request<T>(commits: boolean, send: (settle: (refusal: Refused | null, value: T) => void) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#loss) return reject(this.#loss);
      const sentAt = performance.now();
      corkForTick(this.#socket!);
      send((refusal, value) => {
        if (refusal && /^(SESSION_EXPIRED|CONNECTION_LOSS)$/.test(refusal.reason))
          this.drop(new LinkLost(refusal.reason));
        if (this.#loss) return reject(this.#loss);
        this.#pending.delete(reject);
        this.#options.answered(sentAt, commits && !refusal);
        if (refusal) reject(refusal);
        else resolve(value);
      });
      this.#pending.add(reject);
    });
  }
}
