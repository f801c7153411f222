// Looks after nodes once they exist: keeps their data true for `inspect`, and notices when a holder's node is removed.
import type { BackendContext, Grant } from "../../backend.js";
import type { Janitor } from "./janitor.js";
import { encodeNote, refundNode } from "./layout.js";
import type { Link } from "./link.js";
import { write } from "./nodes.js";
import type { Session } from "./session.js";
import type { Ticket } from "./ticket.js";

/** Most holds end sooner than this, and so never cost a watch. */
const SETTLING_TIME = 20;
const SETTLED_AT_ONCE = 500;
/** A lease's end may move by this much without being written down. */
const LEASE_TOLERANCE = 20;

export class Keeper {
  readonly #session: Session;
  readonly #janitor: Janitor;
  readonly #context: BackendContext;
  readonly #gone: (ticket: Ticket) => void;
  readonly #unsettled = new Set<Ticket>();
  #timer: NodeJS.Timeout | undefined;

  constructor(session: Session, janitor: Janitor, context: BackendContext, gone: (ticket: Ticket) => void) {
    this.#session = session;
    this.#janitor = janitor;
    this.#context = context;
    this.#gone = gone;
  }

  /** The data for a ticket's node. */
  note(ticket: Ticket, { outlivesNode = false } = {}): Buffer {
    const { claim, endsAt } = ticket;
    const { host, pid } = this.#context.owner;
    const held = ticket.state === "held";
    const now = performance.now();
    ticket.notedBehind = ticket.behind;
    ticket.notedPasses = claim.passes;
    return encodeNote({
      host,
      pid,
      label: claim.label,
      timeout: this.#session.timeout,
      lease: held ? endsAt && Math.round(endsAt - now) : this.#fixed(claim.lease),
      age: held || outlivesNode ? Math.round(now - ticket.heldAt) : undefined,
      behind: ticket.notedBehind || undefined,
      token: outlivesNode || claim.under || claim.passes > 0 ? ticket.token + claim.passes : undefined,
    });
  }

  hold(ticket: Ticket): void {
    const lease = this.#fixed(ticket.claim.lease);
    ticket.state = "held";
    ticket.heldAt = performance.now();
    ticket.endsAt = lease && ticket.heldAt + lease;
    // Once a limit has been lowered, only its data shows that a permit's holder is not a waiter.
    ticket.noteIsStale = ticket.waited || ticket.claim.mode === "permits";
    this.settleSoon(ticket);
  }

  grant({ token, spareTokens }: Ticket): Grant {
    const { sureUntil } = this.#session;
    // After a stall, the proof may itself be out of date. The grant then lies in the past, and the engine confirms it.
    const since = Math.min(performance.now(), sureUntil - 1);
    const lease = Math.floor(sureUntil - since) || 1;
    return { status: "granted", token, since, lease, spareTokens, provisional: false };
  }

  /** Whether it is still held. Unless something has changed, this costs no request of its own. */
  async renew(link: Link, ticket: Ticket, lease: number): Promise<boolean> {
    const fixed = this.#fixed(lease);
    const endsAt = fixed && performance.now() + fixed;
    if (Math.abs((endsAt ?? 0) - (ticket.endsAt ?? 0)) > LEASE_TOLERANCE) {
      ticket.endsAt = endsAt;
      ticket.noteIsStale = true;
    }
    await this.settle(link, ticket);
    if (this.#session.needsProof) await this.#session.prove(link);
    return ticket.state === "held";
  }

  settleSoon(ticket: Ticket): void {
    this.#unsettled.add(ticket);
    this.#timer ??= setTimeout(() => this.#settleAll(), SETTLING_TIME);
  }

  async settle(link: Link, ticket: Ticket): Promise<void> {
    if (ticket.state !== "held" && ticket.state !== "waiting") return;
    const held = ticket.state === "held";
    await Promise.all([
      ticket.needsNote && this.#annotate(link, ticket),
      held && ticket.watchedOn !== link && this.#watch(link, ticket),
      held && ticket.claim.permits < ticket.permits && this.#refund(link, ticket),
    ]);
  }

  forget(ticket: Ticket): void {
    this.#unsettled.delete(ticket);
    for (const path of ticket.refunds ?? []) this.#janitor.discard(path);
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#unsettled.clear();
  }

  /** The interface does not say which leases are the watchdog's. One of the same length lasts no longer anyway. */
  #fixed(lease: number): number | undefined {
    return lease === this.#context.watchdogTimeout ? undefined : lease;
  }

  // A few at a time, so that heartbeats and callers are not kept waiting. A new connection starts it all again.
  async #settleAll(): Promise<void> {
    const oldEnough = performance.now() - SETTLING_TIME / 2;
    const tickets = [...this.#unsettled].filter(({ heldAt }) => heldAt < oldEnough);
    for (const ticket of tickets) this.#unsettled.delete(ticket);
    for (let link; tickets.length > 0 && (link = this.#session.link); ) {
      await Promise.allSettled(tickets.splice(0, SETTLED_AT_ONCE).map(this.settle.bind(this, link)));
    }
    this.#timer = this.#unsettled.size > 0 ? setTimeout(() => this.#settleAll(), SETTLING_TIME) : undefined;
  }

  async #watch(link: Link, ticket: Ticket): Promise<void> {
    if (await link.list(ticket.path, { watch: true })) ticket.watchedOn = link;
    else if (ticket.state === "held") this.#gone(ticket);
  }

  async #annotate(link: Link, ticket: Ticket): Promise<void> {
    ticket.noteIsStale = false;
    await link.write([{ type: "set", path: ticket.path, data: this.note(ticket) }]).catch((error: unknown) => {
      ticket.noteIsStale = true;
      throw error;
    });
  }

  // A node of its own, so that a listing shows it and the holder's node keeps its name and czxid.
  async #refund(link: Link, ticket: Ticket): Promise<void> {
    const { permits } = ticket.claim;
    const path = `${ticket.parent}/${refundNode(ticket.tag!, permits)}`;
    const refunds = (ticket.refunds ??= []);
    if (!refunds.includes(path)) refunds.push(path);
    const whileHeld = { type: "check", path: ticket.path } as const;
    await write(link, [whileHeld, { type: "EPHEMERAL", path }], "NO_NODE", "NODE_EXISTS");
    if (permits >= ticket.permits) return;
    ticket.permits = permits;
    for (const outdated of refunds.splice(0, refunds.indexOf(path))) this.#janitor.discard(outdated);
  }
}
