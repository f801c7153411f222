// Attempts, renews and withdraws this process's claims, and passes on what the server says about them.
import { posix } from "node:path";
import type { BackendContext, Claim, Listener, Verdict, Withdrawal, Withdrawn } from "../../backend.js";
import { BusyMap } from "../../collections/busy-map.js";
import { CoordinatorError } from "../../errors.js";
import type { Address } from "./address.js";
import type { Operation } from "./batcher.js";
import { Directory } from "./directory.js";
import { Janitor } from "./janitor.js";
import { Keeper } from "./keeper.js";
import { contenderStem, doneNode, parseContender, resourcePath } from "./layout.js";
import type { Link } from "./link.js";
import { remove, write } from "./nodes.js";
import { Session } from "./session.js";
import { Ticket } from "./ticket.js";

/** How soon a claim asks again while its resource's sequence numbers are being restarted. */
const RENUMBERING_PAUSE = 100;

export class Claims {
  readonly session: Session;
  readonly janitor: Janitor;
  readonly keeper: Keeper;
  readonly listener: Listener;
  readonly #tickets = new BusyMap<number, Ticket>();
  readonly #directories = new BusyMap<string, Directory>();

  constructor(address: Address, context: BackendContext) {
    this.listener = context.listener;
    this.session = new Session(address, context, {
      connected: () => this.#connected(),
      expired: () => this.#expired(),
      changed: (path) => this.#changed(path),
      inUse: () => this.#tickets.size > 0,
    });
    this.janitor = new Janitor(this.session, {
      inUse: (path) => Boolean(this.#directories.get(path)?.tickets.size),
      vacate: (path) => {
        const directory = this.#directories.get(path);
        this.#directories.delete(path);
        return directory?.isPrivate ?? false;
      },
    });
    this.keeper = new Keeper(this.session, this.janitor, context, (ticket) => this.#evicted(ticket));
  }

  async attempt(claim: Claim): Promise<Verdict> {
    const ticket = this.#tickets.get(claim.serial) ?? this.#open(claim);
    const before = ticket.node;
    ticket.asking = true;
    ticket.refusal = undefined;
    try {
      await this.#advance(ticket);
    } finally {
      ticket.asking = false;
      if (!ticket.tag) this.#forget(ticket);
    }

    if (ticket.state === "held") return this.keeper.grant(ticket);
    if (ticket.state === "waiting") return { status: "queued", joined: ticket.node !== before, retryIn: Infinity };
    const refusal = ticket.refusal as Ticket["refusal"];
    if (refusal instanceof Error) throw refusal;
    // Its node was removed as soon as it was there.
    if (!refusal) return this.attempt(claim);
    const mustWait = claim.queue && claim.resource.kind !== "once";
    return mustWait ? { status: "queued", joined: true, retryIn: RENUMBERING_PAUSE } : { status: "busy" };
  }

  async renew(claim: Claim, lease: number): Promise<number> {
    const calledAt = performance.now();
    const ticket = this.#tickets.get(claim.serial);
    if (ticket?.state !== "held") return 0;
    const held = await this.session.run((link) => this.keeper.renew(link, ticket, lease));
    return held ? Math.max(1, Math.floor(this.session.sureUntil - calledAt)) : 0;
  }

  async withdraw(claim: Claim, { remember }: Withdrawal = {}): Promise<Withdrawn> {
    const ticket = this.#tickets.get(claim.serial);
    if (!ticket) return "absent";
    const directory = this.#directories.get(ticket.parent)!;
    const wasHeld = ticket.state === "held";
    if (wasHeld) directory.lastPasses = claim.passes;
    ticket.state = "leaving";
    if (ticket.tag && !ticket.node) await directory.update();
    const result = await this.session.run((link) => this.#remove(link, ticket, remember));
    this.#forget(ticket);
    // A waiter may have kept the watch for those behind it.
    if (!wasHeld) directory.refresh();
    return result;
  }

  /** Writes down what is not yet stored about this process's claims under a node. */
  async publish(link: Link, path: string): Promise<void> {
    const tickets = this.#directories.get(path)?.tickets ?? [];
    await Promise.all([...tickets].map((ticket) => this.keeper.settle(link, ticket)));
  }

  close(): Promise<void> {
    this.keeper.stop();
    this.janitor.stop();
    return this.session.close((link) => this.janitor.finish(link));
  }

  #open(claim: Claim): Ticket {
    const path = resourcePath(this.session.root, claim.resource);
    let directory = this.#directories.get(path);
    if (!directory) this.#directories.set(path, (directory = new Directory(path, claim.resource, this)));
    const ticket = new Ticket(claim, directory.path);
    directory.tickets.add(ticket);
    this.#tickets.set(claim.serial, ticket);
    return ticket;
  }

  #forget(ticket: Ticket): void {
    if (this.#tickets.get(ticket.claim.serial) !== ticket) return;
    const { tickets } = this.#directories.get(ticket.parent)!;
    ticket.state = "leaving";
    tickets.delete(ticket);
    this.#tickets.delete(ticket.claim.serial);
    this.keeper.forget(ticket);
    if (tickets.size === 0) this.janitor.visit(ticket.parent);
  }

  #advance(ticket: Ticket): Promise<unknown> | undefined {
    const { claim, state } = ticket;
    const directory = this.#directories.get(ticket.parent)!;
    if (state === "held") return this.session.run((link) => this.keeper.renew(link, ticket, claim.lease));
    if (claim.under) return this.session.run((link) => this.#downgrade(link, ticket, claim.under!));
    if (state !== "waiting" || !directory.watched || !this.session.link) return directory.update();
    this.keeper.settleSoon(ticket);
    return undefined;
  }

  // The reader's node takes the writer's number, as in Curator, and so stays ahead of all who queued behind the writer.
  async #downgrade(link: Link, ticket: Ticket, under: Claim): Promise<void> {
    const writer = this.#tickets.get(under.serial);
    if (writer?.state === "held") {
      const { dialect, node } = parseContender(writer.node!)!;
      ticket.tag ??= this.session.newTag();
      ticket.node = contenderStem(ticket.tag, ticket.claim, dialect) + node.slice(-10);
      ticket.token = under.token;
      ticket.claim.sent = true;
      const create: Operation = { type: "EPHEMERAL", path: ticket.path, data: this.keeper.note(ticket) };
      const { failure } = await write(link, [{ type: "check", path: writer.path }, create], "NO_NODE", "NODE_EXISTS");
      if (this.session.needsProof) await this.session.prove(link);
      if (failure !== "NO_NODE") return this.keeper.hold(ticket);
    }
    if (ticket.node) await remove(link, ticket.path);
    ticket.reset();
    const { name } = under.resource;
    const message = `Write lock ${JSON.stringify(name)} was lost before its read lock could be taken.`;
    throw new CoordinatorError("LOCK_LOST", message, { primitive: name });
  }

  async #remove(link: Link, ticket: Ticket, remember: number | undefined): Promise<Withdrawn> {
    const missing = ticket.mayBeRemoved ? "unsure" : "absent";
    if (!ticket.node) return missing;
    const operations: Operation[] = [{ type: "remove", path: ticket.path }];
    if (remember) {
      const path = `${ticket.parent}/${doneNode(remember, ticket.tag!)}`;
      operations.push({ type: "PERSISTENT", path, data: this.keeper.note(ticket, { outlivesNode: true }) });
    }
    ticket.mayBeRemoved = true;
    if ((await write(link, operations, "NO_NODE")).failure) return missing;
    if (remember) this.janitor.visitAfter(ticket.parent, remember);
    return "removed";
  }

  #lose(ticket: Ticket, reason: string): void {
    this.#forget(ticket);
    this.listener.lost(ticket.claim.serial, reason);
  }

  #evicted(ticket: Ticket): void {
    this.#lose(ticket, "its node was removed, by forceUnlock() or by hand");
  }

  #changed(path: string): void {
    const directory = this.#directories.get(path) ?? this.#directories.get(posix.dirname(path));
    if (!directory) return;
    for (const ticket of directory.tickets) if (ticket.state === "held" && ticket.path === path) this.#evicted(ticket);
    if (directory.watched === path) directory.refresh();
  }

  #connected(): void {
    for (const directory of this.#directories.values()) directory.refresh();
    for (const ticket of this.#tickets.values()) if (ticket.state === "held") this.keeper.settleSoon(ticket);
    this.janitor.startPatrol();
    if (this.#tickets.size > 0) this.listener.recheck();
  }

  #expired(): void {
    for (const ticket of this.#tickets.values()) {
      const { state, asking, claim } = ticket;
      ticket.reset();
      if (state === "held") this.#lose(ticket, "its ZooKeeper session expired");
      else if (state === "waiting" && !asking) this.listener.wake(claim.serial);
    }
  }
}
