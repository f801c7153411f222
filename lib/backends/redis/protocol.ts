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
  /** Its name, a space and its argument. */
  readonly verb: string;
  readonly key: string;
  readonly subject: string;
  readonly resource: Resource | undefined;
  /** Set on an attempt, which waits out a grace period. */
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

/** Releases with no argument, which a batch lists first. */
export const PLAIN_RELEASE = "release ";

/** Whether this result lets a task in, or keeps it in. */
export function isGrant(result: string): boolean {
  return result === "renewed" || result === "retaken" || result.startsWith("granted ");
}

const BUSY = { status: "busy" } as const;

export class Records {
  private readonly unlabelled: string;

  constructor(private readonly owner: { id: string; host: string; pid: number }) {
    this.unlabelled = JSON.stringify([owner.host, owner.pid]);
  }

  id(claim: Claim): string {
    return `${this.owner.id}:${claim.serial};`;
  }

  record(claim: Claim): string {
    const { mode, permits, limit = 0, lease, tasks, passes, label } = claim;
    const holder = label === undefined ? this.unlabelled : JSON.stringify([this.owner.host, this.owner.pid, label]);
    return `${this.id(claim)} ${mode} ${permits} ${limit} ${lease} ${tasks} ${passes} ${this.entry(claim)} ${holder}`;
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
