// One resource's node and this process's claims under it. Work is done in passes, one at a time, so that claims join
// in order of arrival and one listing serves them all.
import type { Listener, Resource } from "../../backend.js";
import { invalid } from "../../errors.js";
import type { Operation } from "./batcher.js";
import type { Keeper } from "./keeper.js";
import { contenderStem, type Dialect, type Listing, MARK, parseListing } from "./layout.js";
import { type Link, toNumber } from "./link.js";
import { checked, createRoot, rememberedRun, remove, restartNumbering } from "./nodes.js";
import type { Session } from "./session.js";
import { countSpareTokens, spareTokensWanted, takeZxids } from "./spare-tokens.js";
import type { Ticket } from "./ticket.js";
import { blockerOf, countHolders } from "./turns.js";

export interface Surroundings {
  readonly session: Session;
  readonly keeper: Keeper;
  readonly listener: Listener;
}

/** ZooKeeper's counter stops working at 2^31, and only starts again with a new parent. */
const LAST_SEQUENCE = 2_100_000_000;

export class Directory {
  readonly path: string;
  /** In order of arrival. */
  readonly tickets = new Set<Ticket>();
  /** The node whose watch will start the next pass. */
  watched: string | undefined;
  /** How often this process's last hold was passed between its tasks. */
  lastPasses = 0;
  readonly #resource: Resource;
  readonly #around: Surroundings;
  /** A guess, which a failed write corrects. */
  #parent: "missing" | "ours" | "found" = "missing";
  #crowded = false;
  #dialect: Dialect = "mutex";
  #current: Promise<void> | undefined;
  #next: Promise<void> | undefined;

  constructor(path: string, resource: Resource, around: Surroundings) {
    this.path = path;
    this.#resource = resource;
    this.#around = around;
  }

  /** Whether this process made the node, and has seen nobody else in it lately. */
  get isPrivate(): boolean {
    return this.#parent === "ours" && !this.#crowded;
  }

  /** Resolves after a pass that began no earlier than this call. */
  update(since = performance.now()): Promise<void> {
    if (this.#next) return this.#next;
    if (this.#current) {
      const follow = () => {
        this.#next = undefined;
        return this.update(since);
      };
      return (this.#next = this.#current.then(follow, follow));
    }
    const pass = this.#around.session.run((link) => this.#pass(link), since);
    return (this.#current = pass.finally(() => (this.#current = undefined)));
  }

  /** Looks again on behalf of the waiters, if there are any. After a failure, the engine's next attempt does. */
  refresh(): void {
    this.watched = undefined;
    if (this.#select((ticket) => ticket.state === "waiting").length > 0) this.update().catch(() => {});
  }

  #select(test: (ticket: Ticket) => unknown): Ticket[] {
    return [...this.tickets].filter(test);
  }

  async #pass(link: Link): Promise<void> {
    const unanswered = this.#select(({ tag, node }) => tag && !node);
    if (unanswered.length > 0) await this.#find(link, unanswered);
    for (let settled = false; !settled; ) {
      const [first, ...others] = this.#select(wantsToJoin);
      const alone = first !== undefined && (await this.#join(link, first)) && others.length === 0;
      // Nodes made in one transaction would share a czxid, and so a token.
      if (others.length > 0) await Promise.all(others.map((ticket) => this.#join(link, ticket, true)));
      const waiting = this.#select(({ state }) => state === "waiting");
      if (waiting.length === 0) return;
      const listing = alone && winsAlone(first) ? parseListing([first.node!]) : await this.#list(link);
      settled = await this.#judge(link, waiting, listing);
    }
  }

  async #find(link: Link, tickets: Ticket[]): Promise<void> {
    const { queue } = parseListing(await link.list(this.path));
    const nodes = new Map(queue.map(({ tag, node }) => [tag, node]));
    await Promise.all(
      tickets.map(async (ticket) => {
        const node = nodes.get(ticket.tag);
        const found = node && (await link.get(`${this.path}/${node}`));
        if (found) return joined(ticket, node, toNumber(found.stat.czxid));
        ticket.reset();
        if (!ticket.asking) this.#around.listener.wake(ticket.claim.serial);
      }),
    );
  }

  /** Makes the ticket's node. Resolves to true if the write itself showed that it is the only child. */
  async #join(link: Link, ticket: Ticket, alone = false): Promise<boolean> {
    const { session, keeper } = this.#around;
    while (wantsToJoin(ticket)) {
      const tag = (ticket.tag = session.newTag());
      const stem = contenderStem(tag, ticket.claim, this.#dialect);
      const fresh = this.#parent === "missing";
      const operations: Operation[] = [
        { type: "EPHEMERAL_SEQUENTIAL", path: `${this.path}/${stem}`, data: keeper.note(ticket) },
      ];
      if (fresh) operations.unshift({ type: "PERSISTENT", path: this.path, data: MARK });
      // Its result counts the children, which is cheaper than a listing.
      else if (this.isPrivate && !alone) operations.push({ type: "set", path: this.path, data: MARK });

      ticket.claim.sent = true;
      const writing = link.write(operations, { alone });
      const wanted = spareTokensWanted(ticket.claim, this.lastPasses);
      const [reply, zxids] = wanted > 0 ? await Promise.all([writing, takeZxids(link, wanted)]) : [await writing, []];
      if (!reply.failure) {
        ticket.spareTokens = countSpareTokens(reply.zxid, zxids);
        if (fresh) [this.#parent, this.#crowded] = ["ours", false];
        joined(ticket, reply.results[fresh ? 1 : 0]!.path!.slice(this.path.length + 1), reply.zxid);
        return fresh || reply.results[1]?.stat?.numChildren === 1;
      }
      ticket.reset();
      // An ACL is checked first, and so may hide that the parent is there.
      const hidden = fresh && reply.failure === "NO_AUTH" && (await link.list(this.path));
      if (!hidden) checked(reply, operations, ["NO_NODE", "NODE_EXISTS"]);
      this.#parent = reply.failure === "NO_NODE" ? "missing" : "found";
      if (fresh && reply.failure === "NO_NODE") await createRoot(link, session.root);
    }
    return false;
  }

  async #list(link: Link): Promise<Listing> {
    // What lets in a semaphore's or a latch's waiter may happen to any child.
    const watch = this.#resource.kind === "semaphore" || this.#resource.kind === "latch";
    if (watch) this.watched = this.path;
    const children = await link.list(this.path, { watch });
    this.#crowded = children?.length !== 1;
    return parseListing(children);
  }

  /** Grants, refuses or keeps each waiting ticket. Resolves to false if another look is needed at once. */
  async #judge(link: Link, waiting: Ticket[], listing: Listing): Promise<boolean> {
    const { session, keeper, listener } = this.#around;
    const { queue, value, done } = listing;
    const remembered = done !== undefined && (await rememberedRun(session, link, this.path, listing));
    if (session.needsProof) await session.prove(link);

    const holders = countHolders(listing);
    const places = new Map(queue.map(({ node }, place) => [node, place]));
    const foreign = queue.find(({ tag }) => !tag);
    const dismissals: Promise<void>[] = [];
    let firstBlocked: number | undefined;
    for (const ticket of waiting) {
      if (ticket.state !== "waiting") continue;
      const { claim } = ticket;
      const place = places.get(ticket.node!);
      const own = queue[place ?? -1];
      const fault = claim.mode === "permits" ? limitFault(ticket, value?.amount ?? claim.limit) : undefined;
      const isOpen = claim.generation === undefined ? place! < holders : claim.generation !== value?.generation;

      if (!own || fault || remembered) {
        dismissals.push(this.#dismiss(link, ticket, fault ?? (remembered ? "busy" : undefined)));
      } else if (own.sequence > LAST_SEQUENCE) {
        dismissals.push(this.#dismiss(link, ticket, "busy").then(() => restartNumbering(link, this.path)));
      } else if (isOpen) {
        keeper.hold(ticket);
        if (!ticket.asking) listener.granted(claim.serial, keeper.grant(ticket));
      } else if (!claim.queue) {
        dismissals.push(this.#dismiss(link, ticket, "busy"));
      } else if (foreign && foreign.sequence < own.sequence && foreign.dialect !== own.dialect) {
        this.#dialect = foreign.dialect;
        dismissals.push(this.#dismiss(link, ticket, undefined));
      } else {
        ticket.waited = true;
        firstBlocked = Math.min(place!, firstBlocked ?? Infinity);
      }
    }

    // Later waiters of this process cannot enter before its first, and so need no watch yet.
    const watching = firstBlocked === undefined || this.#watchBlocker(link, listing, firstBlocked);
    if (watching === true && dismissals.length === 0) return true;
    const [watched] = await Promise.all([watching, ...dismissals]);
    return watched && this.#select(wantsToJoin).length === 0;
  }

  /** Whether the blocker was still there. */
  async #watchBlocker(link: Link, { queue }: Listing, place: number): Promise<boolean> {
    if (this.#resource.kind === "semaphore" || this.#resource.kind === "latch") return true;
    const path = `${this.path}/${blockerOf(queue, place).node}`;
    if (this.watched === path) return true;
    this.watched = path;
    if (await link.list(path, { watch: true })) return true;
    this.watched = undefined;
    return false;
  }

  /** Takes a ticket out of the queue. With no refusal, it joins again. */
  async #dismiss(link: Link, ticket: Ticket, refusal: Ticket["refusal"]): Promise<void> {
    const { path } = ticket;
    // If the reply is lost, the next pass finds out by the tag whether the node is still there.
    ticket.node = undefined;
    ticket.state = "new";
    await remove(link, path);
    ticket.reset();
    if (ticket.asking) ticket.refusal = refusal;
    else this.#around.listener.wake(ticket.claim.serial);
  }
}

function wantsToJoin({ state, asking, refusal, claim }: Ticket): boolean {
  return state === "new" && asking && !refusal && !claim.under;
}

function joined(ticket: Ticket, node: string, czxid: number): void {
  ticket.node = node;
  ticket.token = czxid;
  if (ticket.state === "new") ticket.state = "waiting";
}

/** Whether being the only child is enough to enter. */
function winsAlone({ claim, node }: Ticket): boolean {
  const fits = claim.mode !== "permits" || claim.permits <= (claim.limit ?? 0);
  return fits && claim.generation === undefined && node !== undefined;
}

function limitFault({ claim: { permits, resource } }: Ticket, limit: number | undefined): Ticket["refusal"] {
  const name = JSON.stringify(resource.name);
  if (limit === undefined) {
    return invalid(
      `Semaphore ${name} has no limit. Pass { permits } to getSemaphore, or call trySetPermits.`,
      resource.name,
    );
  }
  if (limit === 0 || permits <= limit) return undefined;
  return invalid(`Semaphore ${name} has a limit of ${limit}, so it can never give ${permits} permits.`, resource.name);
}
