// Changes that depend on what is stored, and must count once: stored values and evictions.
import type { Counters, Resource } from "../../backend.js";
import { CoordinatorError, invalid } from "../../errors.js";
import type { Operation } from "./batcher.js";
import type { Janitor } from "./janitor.js";
import { type Listing, MARK, resourcePath, VALUE_GUARD, valueNode } from "./layout.js";
import type { Link } from "./link.js";
import { createRoot, listLatest, write } from "./nodes.js";
import type { Session } from "./session.js";

/** The operations to apply, if any. They must fail if what they were worked out from has changed. */
type Plan = (listing: Listing, path: string, link: Link) => Operation[] | Promise<Operation[]>;

export class Changes implements Counters {
  readonly #session: Session;
  readonly #janitor: Janitor;
  /** The last change to each node. This process's changes take turns, or they would keep undoing each other's plans. */
  readonly #latest = new Map<string, Promise<unknown>>();

  constructor(session: Session, janitor: Janitor) {
    this.#session = session;
    this.#janitor = janitor;
  }

  async trySet(resource: Resource, amount: number): Promise<boolean> {
    if (resource.kind === "latch" && amount === 0) return !(await this.readLatch(resource));
    return this.apply(resource, ({ value }, path) => (value ? [] : this.#store(path, value, amount)));
  }

  async setLimit(semaphore: Resource, limit: number): Promise<void> {
    await this.apply(semaphore, ({ value }, path) => this.#store(path, value, limit));
  }

  async addToLimit(semaphore: Resource, delta: number, fallback: number | undefined): Promise<void> {
    const refusal = (fault: string) => invalid(`Semaphore ${JSON.stringify(semaphore.name)} ${fault}.`, semaphore.name);
    await this.apply(semaphore, ({ value }, path) => {
      const limit = value?.amount ?? fallback;
      if (limit === undefined) throw refusal("has no limit to add to. Call setPermits first");
      if (limit + delta < 0) throw refusal(`has a limit of ${limit}, which cannot be lowered by ${-delta}`);
      return this.#store(path, value, limit + delta);
    });
  }

  async countDown(latch: Resource): Promise<void> {
    await this.apply(latch, ({ value }, path) =>
      value && value.amount > 1 ? this.#store(path, value, value.amount - 1) : erase(path, value),
    );
  }

  deleteLatch(latch: Resource): Promise<boolean> {
    return this.apply(latch, ({ value }, path) => erase(path, value));
  }

  async readLatch(latch: Resource): ReturnType<Counters["readLatch"]> {
    const { value } = await this.#session.run((link) => listLatest(link, resourcePath(this.#session.root, latch)));
    return value && { count: value.amount, generation: value.generation };
  }

  /** Whether the plan had anything to do. */
  apply(resource: Resource, plan: Plan): Promise<boolean> {
    const path = resourcePath(this.#session.root, resource);
    const since = performance.now();
    const start = () => this.#applyOnce(path, plan, since);
    const change = (this.#latest.get(path)?.then(start, start) ?? start()).finally(() => {
      if (this.#latest.get(path) === change) this.#latest.delete(path);
      this.#janitor.visit(path);
    });
    this.#latest.set(path, change);
    return change;
  }

  // The change makes a receipt as it goes, which tells after a lost reply whether it was applied.
  async #applyOnce(path: string, plan: Plan, since: number): Promise<boolean> {
    const session = this.#session;
    const receipt = `${session.root}/.receipt:${session.newTag()}`;
    let unansweredIn: number | undefined;

    const step = async (link: Link): Promise<boolean> => {
      if (unansweredIn !== undefined) {
        if (unansweredIn !== session.expiries) throw receiptExpired();
        if (await link.get(receipt)) return true;
      }
      for (;;) {
        const listing = await listLatest(link, path);
        const operations = await plan(listing, path, link);
        if (operations.length === 0) return false;
        if (!listing.exists) operations.unshift({ type: "PERSISTENT", path, data: MARK });
        unansweredIn = session.expiries;
        const { failure } = await write(
          link,
          [...operations, { type: "EPHEMERAL", path: receipt }],
          "NO_NODE",
          "NODE_EXISTS",
        );
        if (!failure) return true;
        unansweredIn = undefined;
        if (failure === "NO_NODE" && !listing.exists) await createRoot(link, session.root);
      }
    };
    return session.run(step, since).finally(() => unansweredIn !== undefined && this.#janitor.discard(receipt));
  }

  // A value is its node's name, so removing the old one fails if it has changed.
  #store(path: string, old: Listing["value"], amount: number): Operation[] {
    return [
      old ? { type: "remove", path: `${path}/${old.node}` } : { type: "PERSISTENT", path: `${path}/${VALUE_GUARD}` },
      { type: "PERSISTENT", path: `${path}/${valueNode(amount, old?.generation ?? this.#session.newTag())}` },
    ];
  }
}

function erase(path: string, value: Listing["value"]): Operation[] {
  return value ? [value.node, VALUE_GUARD].map((node) => ({ type: "remove", path: `${path}/${node}` })) : [];
}

function receiptExpired(): CoordinatorError {
  const message = "The ZooKeeper session expired before a change was confirmed. It may or may not have been made.";
  return new CoordinatorError("UNAVAILABLE", message);
}
