// What the batching layer needs from one Redis primary, real or in memory.

/** A live connection. Its methods fail with `Disconnected` once it has ended. */
export interface Link {
  /** Differs between two server processes, and whenever that cannot be ruled out. */
  readonly identity: string;
  /** How many replicas must have a grant before it counts. */
  readonly replicasNeeded: number;
  /** It has just started, or may just have been replaced as the primary, so nothing is granted before this instant. */
  readonly inDoubtUntil: number;
  readonly publishCommand: "PUBLISH" | "SPUBLISH";
  /** Runs the script, and calls back later. The arguments start with the number of keys. */
  evaluate(args: string[], done: (reply: string) => void, failed: (error: Error) => void): void;
  /** What is sent until the tick queue has drained goes out in one write. */
  cork?(): void;
  /** Whether enough replicas have everything that was sent before this call. */
  replicated(): Promise<boolean>;
  /** Ends the connection, after a reply that shows that this server is no longer the primary. */
  abandon(cause: Error): void;
  scan(cursor: string, pattern: string): Promise<[cursor: string, keys: string[]]>;
}

export interface Subscription {
  message(text: string): void;
  /** It has started or stopped hearing, so messages may have been missed. */
  changed(): void;
}

export interface Server {
  readonly address: string;
  readonly link: Link | undefined;
  /** Why there is no link. */
  readonly failure: Error | undefined;
  subscribe(channel: string, subscription: Subscription): void;
  unsubscribe(channel: string): void;
  hears(channel: string): boolean;
  close(): void;
}

/** Which server has which keys. */
export interface Topology {
  /** The hash tags that names are spread over. A single server has only "". */
  readonly tags: readonly string[];
  /** The tag for keys that must share a slot with this key and channel. Undefined if no slot has both. */
  tagBeside(key: string, channel: string): string | undefined;
  /** Undefined until it is known. */
  serverFor(key: string): Server | undefined;
  /** Stands in for the server in messages while there is none. */
  readonly seed: Pick<Server, "address" | "failure">;
  /** A reply suggests that the keys have moved. */
  refresh(): void;
  close(): void;
}

export interface TopologyEvents {
  /** A server came up, failed to, or took over some keys. */
  changed(): void;
  warn(message: string): void;
}

/** A set-up that waiting will not mend, such as a wrong password. */
export function isRefusal({ message }: Error): boolean {
  return /WRONGPASS|NOAUTH|NOPERM|invalid password|DB index|Cluster node|certificate|unknown command/.test(message);
}

export function singleTopology(server: Server): Topology {
  return {
    tags: [""],
    tagBeside: () => "",
    serverFor: () => server,
    seed: server,
    refresh() {},
    close: () => server.close(),
  };
}
