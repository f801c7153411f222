import type { Claim } from "../../backend.js";
import type { CoordinatorError } from "../../errors.js";
import type { Link } from "./link.js";

/** What this process knows about one claim's node. */
export class Ticket {
  readonly claim: Claim;
  /** The path of its resource's node. */
  readonly parent: string;
  state: "new" | "waiting" | "held" | "leaving" = "new";
  /** Set before its node is asked for. With no `node`, the reply is outstanding or was lost. */
  tag: string | undefined;
  node: string | undefined;
  token = 0;
  spareTokens = 0;
  /** Whether an `attempt` is under way, which will report the verdict. */
  asking = false;
  /** Why it was turned away. Its node has been removed. */
  refusal: "busy" | CoordinatorError | undefined;
  /** Whether it was ever seen to wait, so that its node is older than its grant. */
  waited = false;
  heldAt = 0;
  /** When its fixed lease ends. */
  endsAt: number | undefined;
  /** The permits that other processes count for it. */
  permits: number;
  /** The paths of its refunds. */
  refunds: string[] | undefined;
  /** The connection on which its own node is watched. */
  watchedOn: Link | undefined;
  /** Whether its node's data misses its grant or a change of lease. */
  noteIsStale = false;
  notedBehind = 0;
  notedPasses = 0;
  /** Whether a request to remove its node went unanswered. */
  mayBeRemoved = false;

  constructor(claim: Claim, parent: string) {
    this.claim = claim;
    this.parent = parent;
    this.permits = claim.permits;
  }

  get path(): string {
    return `${this.parent}/${this.node}`;
  }

  /** How many tasks wait on it, other than the one that it is queued for or held by. */
  get behind(): number {
    return Math.max(0, this.claim.tasks - 1);
  }

  get needsNote(): boolean {
    return this.noteIsStale || this.behind !== this.notedBehind || this.claim.passes !== this.notedPasses;
  }

  /** Its node is gone. */
  reset(): void {
    this.tag = this.node = undefined;
    this.spareTokens = 0;
    if (this.state !== "leaving") this.state = "new";
  }
}
