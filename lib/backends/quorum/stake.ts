import type { BackendContext, Claim, Resource } from "../../backend.js";
import { type Member, type Request, requestFor } from "./member.js";

export function pathOf({ kind, name }: Resource): string {
  return `${kind}:${name}`;
}

/** What the servers know of one claim, and the requests about it. */
export class Stake {
  /** Its place in every server's line. */
  ticket = 0;
  /** The numbers of its permits, joined by commas. A lock has only "0". */
  slots = "0";
  token = 0;
  /** The highest token that it may use. */
  ceiling = 0;
  lease: number;
  /** From its grant until it is withdrawn or voted on again. */
  held = false;
  /** A release went out and was not answered. */
  maybeReleased = false;
  /** The servers that may have it. */
  readonly touched: Member[] = [];
  private readonly path: string;
  private readonly id: string;

  constructor(
    readonly claim: Claim,
    private readonly owner: BackendContext["owner"],
    private readonly unlabelled: string,
  ) {
    this.path = pathOf(claim.resource);
    this.id = `${owner.id}:${claim.serial}`;
    this.lease = claim.lease;
  }

  touch(member: Member): void {
    if (member.link && !this.touched.includes(member)) this.touched.push(member);
  }

  /** Catches up with the held claim, which may have been passed on or have given permits back. */
  update(lease: number): void {
    const { token, mode, permits } = this.claim;
    this.lease = lease;
    this.token = Math.max(this.token, token);
    if (mode === "permits") this.slots = this.slots.split(",", permits).join(",");
  }

  take(): Request {
    const { mode, queue, permits, limit = 1 } = this.claim;
    // From a random slot, so that simultaneous claims seldom want the same one.
    const share = mode === "permits" ? `${permits} ${limit} ${Math.floor(Math.random() * limit)}` : "1 1 0";
    return requestFor("take", this.path, this.id, `${this.ticket} ${queue ? "wait" : "try"} ${share} ${this.record()}`);
  }

  keep(operation: "renew" | "spread"): Request {
    return requestFor(operation, this.path, this.id, `${this.ticket} ${this.slots} ${this.record()}`);
  }

  retreat(): Request {
    return this.claim.queue
      ? requestFor("retreat", this.path, this.id, `${this.ticket} ${this.claim.tasks}`)
      : this.release();
  }

  release(): Request {
    return requestFor("release", this.path, this.id, String(this.ticket));
  }

  private record(): string {
    const { label, tasks } = this.claim;
    const holder = label === undefined ? this.unlabelled : JSON.stringify([this.owner.host, this.owner.pid, label]);
    return `${this.lease} ${this.token} ${this.ceiling} ${tasks} ${holder}`;
  }
}
