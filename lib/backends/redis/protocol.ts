// The text that passes between the back end and scripts-lua/.
import type { Claim, Grant, Mode, Resource, Snapshot, Verdict, Withdrawn } from "../../backend.js";
import { CoordinatorError, invalid } from "../../errors.js";

/** What all the results of one batch share. */
export interface Receipt {
  readonly sentAt: number;
  /** The server's time, in microseconds. */
  readonly micros: number;
}

export interface Operation<Result = unknown> {
  readonly name: string;
  readonly argument: string | number;
  readonly key: string;
  readonly subject: string;
  readonly resource: Resource | undefined;
  /** Set on an attempt. */
  readonly attempting: Claim | undefined;
  /** Its result counts only once replicas have it. */
  readonly grants: boolean;
  read(result: string, receipt: Receipt, operation: Operation): Result;
  resolve(result: Result): void;
  readonly reject: (error: Error) => void;
  /** When it fails with UNAVAILABLE, once something has held it up. */
  deadline: number;
  /** Its deadline has been put off for a grace period. */
  graced: boolean;
  /** An earlier copy may have run. */
  resent: boolean;
}

/** The ping is that of `ready()`, after which a lock can be had at once. */
export const waitsOutGrace = ({ attempting, name }: Operation): boolean => attempting !== undefined || name === "ping";

const isPlainRelease = ({ name, argument }: Operation): boolean => name === "release" && argument === "";

/** The operations of a batch are concurrent, and the script has a quick way for releases that come first. */
export function releasesFirst(batch: Operation[]): Operation[] {
  const releases = batch.length > 1 ? batch.filter(isPlainRelease) : batch;
  if (releases.length === 0 || releases.length === batch.length) return batch;
  return releases.concat(batch.filter((operation) => !isPlainRelease(operation)));
}

/** Neighbours with one name and argument travel as a run: its head, its keys, and its subjects. */
export function appendRuns(args: string[], operations: Operation[]): void {
  for (let start = 0, end = 1; start < operations.length; start = end++) {
    const { name, argument } = operations[start] as Operation;
    while (operations[end]?.name === name && operations[end]?.argument === argument) end++;
    args.push(`${name} ${argument} ${end === operations.length ? "" : end - start}`);
    for (let index = start; index < end; index++) args.push((operations[index] as Operation).key);
    for (let index = start; index < end; index++) args.push((operations[index] as Operation).subject);
  }
}

/** Whether this result lets a task in, or keeps it in. */
export function isGrant(result: string): boolean {
  return result === "renewed" || result === "retaken" || result.startsWith("granted ");
}

const BUSY = { status: "busy" } as const;

export class Records {
  private readonly head: string;
  private readonly unlabelled: string;
  /** Most records end as the one before them did. */
  private last:
    | (Pick<Claim, "mode" | "permits" | "limit" | "lease" | "tasks" | "passes" | "label"> & { entry: string })
    | undefined;
  private tail = "";

  constructor(private readonly owner: { id: string; host: string; pid: number }) {
    this.head = [owner.id, ":"].join("");
    this.unlabelled = JSON.stringify([owner.host, owner.pid]);
  }

  id(claim: Claim): string {
    return `${this.head}${claim.serial};`;
  }

  record(claim: Claim): string {
    const { mode, permits, limit, lease, tasks, passes, label } = claim;
    const { last } = this;
    const entry = this.entry(claim);
    const alike = last?.mode === mode && last.permits === permits && last.limit === limit && last.lease === lease;
    if (!(alike && last.tasks === tasks && last.passes === passes && last.label === label && last.entry === entry)) {
      const holder = label === undefined ? this.unlabelled : JSON.stringify([this.owner.host, this.owner.pid, label]);
      this.last = { mode, permits, limit, lease, tasks, passes, label, entry };
      this.tail = [";", mode, permits, limit ?? 0, lease, tasks, passes, entry, holder].join(" ");
    }
    return this.head + claim.serial + this.tail;
  }

  private entry({ under, generation, queue }: Claim): string {
    if (under) return `under:${this.id(under)}`;
    if (generation !== undefined) return `after:${generation}`;
    return queue ? "wait" : "try";
  }
}

export function grantOf(token: number, micros: number, since: number, lease: number, provisional: boolean): Grant {
  // Every later token is at least the server's time, so those up to it are this grant's to use.
  return { status: "granted", token, since, lease, spareTokens: micros - token, provisional };
}

export function readVerdict(result: string, { micros, sentAt }: Receipt, { attempting }: Operation): Verdict {
  const { lease, permits, resource } = attempting as Claim;
  if (result.startsWith("granted ")) return grantOf(Number(result.slice(8)), micros, sentAt, lease, false);
  if (result === "busy") return BUSY;
  const [word, number] = result.split(" ");
  if (word === "joined" || word === "queued") {
    return { status: "queued", joined: word === "joined", retryIn: Number(number) };
  }
  const name = JSON.stringify(resource.name);
  if (word === "lost") {
    throw new CoordinatorError("LOCK_LOST", `Lock ${name} was lost before its read lock could be taken.`);
  }
  throw invalid(
    number === "0"
      ? `Semaphore ${name} has no limit. Pass { permits } to getSemaphore, or store one with trySetPermits().`
      : `Semaphore ${name} has a limit of ${number}, so a request for ${permits} could never be granted.`,
  );
}

export function readWithdrawn(result: string, _: Receipt, { resent }: Operation): Withdrawn {
  if (result === "absent" || result === "lost") return resent ? "unsure" : "absent";
  return "removed";
}

type HolderRow = [Mode, permits: number, token: number, since: number, expiresIn: number, [string, number, string?]];

export function readSnapshot(result: string): Snapshot {
  const [waiting, value, rows] = JSON.parse(result) as [number, number | null, HolderRow[]];
  const holders = rows.map(([mode, permits, token, micros, expiresIn, [host, pid, label]]) => {
    return { host, pid, label, mode, permits, since: Math.floor(micros / 1000), token, expiresIn };
  });
  return value === null ? { holders, waiting } : { holders, waiting, value };
}

export function failureOf({ resource, key }: Operation, address: string, cause: Error | undefined): CoordinatorError {
  const primitive = resource?.name;
  if (cause?.message.includes("WRONGTYPE")) {
    return new CoordinatorError(
      "WRONG_TYPE",
      `The Redis key ${JSON.stringify(key)}, or one that belongs with it, holds data of another type. ` +
        "Delete it, or use another name or prefix.",
      { primitive, cause },
    );
  }
  cause ??= new Error("it did not answer in time");
  return new CoordinatorError("UNAVAILABLE", `Redis at ${address} is unavailable: ${cause.message}`, {
    primitive,
    cause,
  });
}
