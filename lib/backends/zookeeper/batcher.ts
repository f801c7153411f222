// Packs the writes of one turn of the event loop into few transactions, so that they share a request and a disk sync.
import type { Stat } from "node-zookeeper-client";

export interface Operation {
  /** The types in capitals create a node. */
  readonly type: "PERSISTENT" | "EPHEMERAL" | "EPHEMERAL_SEQUENTIAL" | "remove" | "set" | "check";
  readonly path: string;
  readonly data?: Buffer | undefined;
}

/** What a transaction did. `failure` is ZooKeeper's name for why it did nothing. */
export interface Reply {
  readonly zxid: number;
  readonly results: readonly { path?: string; stat?: Stat; err?: number }[];
  readonly failure: string | undefined;
}

interface Write {
  readonly operations: Operation[];
  resolve(reply: Reply): void;
  reject(error: unknown): void;
}

// Small enough that the server works on one while the next is put together, and far below its 1 MB limit.
const MOST_WRITES = 64;
const MOST_CHARACTERS = 100_000;

export class Batcher {
  readonly #commit: (operations: Operation[]) => Promise<Reply>;
  #writes: Write[] = [];
  #characters = 0;

  constructor(commit: (operations: Operation[]) => Promise<Reply>) {
    this.#commit = commit;
  }

  write(operations: Operation[], alone: boolean): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const write = { operations, resolve, reject };
      if (alone) return this.#send([write]);
      if (this.#writes.push(write) === 1) setImmediate(() => this.flush());
      for (const { path, data } of operations) this.#characters += path.length + (data?.length ?? 0);
      if (this.#writes.length >= MOST_WRITES || this.#characters >= MOST_CHARACTERS) this.flush();
    });
  }

  flush(): void {
    const writes = this.#writes;
    this.#writes = [];
    this.#characters = 0;
    this.#send(writes);
  }

  #send(writes: Write[]): void {
    if (writes.length === 0) return;
    this.#commit(writes.flatMap(({ operations }) => operations)).then(
      (reply) => this.#shareOut(writes, reply),
      (error: unknown) => writes.forEach((write) => write.reject(error)),
    );
  }

  #shareOut(writes: Write[], { zxid, results, failure }: Reply): void {
    let end = 0;
    for (const [index, write] of writes.entries()) {
      const own = results.slice(end, (end += write.operations.length));
      if (!failure) write.resolve({ zxid, results: own, failure });
      else if (own.some(({ err }) => err)) return this.#retryAround(writes, index, { zxid, results: own, failure });
    }
  }

  // The server stops at the first failure and undoes the rest. Halving what it has not yet looked at keeps a batch
  // full of failures from taking a round trip for each.
  #retryAround(writes: Write[], culprit: number, reply: Reply): void {
    const middle = Math.ceil((culprit + 1 + writes.length) / 2);
    // After others, it may have failed over a change of theirs that has now been undone.
    if (culprit === 0) writes[0]!.resolve(reply);
    this.#send(writes.slice(0, culprit));
    if (culprit > 0) this.#send([writes[culprit]!]);
    this.#send(writes.slice(culprit + 1, middle));
    this.#send(writes.slice(middle));
  }
}
