// Removes what is no longer needed. The client library cannot make container or TTL nodes, which the server would
// remove by itself.
import { randomInt } from "node:crypto";
import { MARK, parseListing } from "./layout.js";
import type { Link } from "./link.js";
import { rememberedRun, remove } from "./nodes.js";
import type { Session } from "./session.js";

export interface Tenants {
  /** Whether this process has claims under this node. */
  inUse(path: string): boolean;
  /** Forgets an unused node, and tells whether it is known to be ours and was last seen empty. */
  vacate(path: string): boolean;
}

/** How long an empty node stays, in case its name is used again. */
const LINGER = 100;
const PATROL_PAGE = 100;
const PAGE_PAUSE = 1000;
const PATROL_PAUSE = 60_000;

export class Janitor {
  readonly #session: Session;
  readonly #tenants: Tenants;
  /** Resources' nodes, and when to look at each. */
  readonly #due = new Map<string, number>();
  readonly #litter = new Set<string>();
  readonly #sweeps = new Set<Promise<unknown>>();
  readonly #reminders = new Set<NodeJS.Timeout>();
  #unpatrolled: string[] = [];
  #sweepTimer: NodeJS.Timeout | undefined;
  #patrolTimer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(session: Session, tenants: Tenants) {
    this.#session = session;
    this.#tenants = tenants;
  }

  /** Removes a resource's node soon, if it is empty by then. */
  visit(path: string): void {
    this.#due.set(path, performance.now() + LINGER);
    this.#schedule();
  }

  /** For a remembered run. One that is remembered for long is left to the patrol. */
  visitAfter(path: string, delay: number): void {
    if (delay >= PATROL_PAUSE || this.#closed) return;
    const timer = setTimeout(() => {
      this.#reminders.delete(timer);
      this.visit(path);
    }, delay);
    this.#reminders.add(timer);
  }

  /** Removes one of this session's own nodes soon, however long the server is out of reach. */
  discard(path: string): void {
    this.#litter.add(path);
    this.#schedule();
  }

  /** Starts looking, slowly and for ever, for what dead processes left behind and for records whose time is up. */
  startPatrol(): void {
    if (!this.#patrolTimer) this.#patrolIn(0);
  }

  stop(): void {
    this.#closed = true;
    for (const timer of [this.#sweepTimer, this.#patrolTimer, ...this.#reminders]) clearTimeout(timer);
  }

  /** Does everything that is outstanding now. */
  async finish(link: Link): Promise<void> {
    await Promise.allSettled([...this.#sweeps, this.#sweep(link, Infinity)]);
  }

  #schedule(): void {
    if (this.#sweepTimer || this.#closed) return;
    this.#sweepTimer = setTimeout(() => {
      this.#sweepTimer = undefined;
      const { link } = this.#session;
      if (link) {
        const sweep = this.#sweep(link, performance.now()).finally(() => this.#sweeps.delete(sweep));
        this.#sweeps.add(sweep);
      }
      if (this.#due.size + this.#litter.size > 0) this.#schedule();
    }, LINGER / 2);
  }

  async #sweep(link: Link, now: number): Promise<void> {
    // What the server refuses is left alone. What a lost connection interrupted is tried again.
    const attempt = (work: Promise<unknown>, again: () => void) => work.catch(() => link.alive || again());
    const litter = [...this.#litter];
    this.#litter.clear();
    await Promise.all(litter.map((path) => attempt(remove(link, path), () => this.discard(path))));

    const visits: Promise<unknown>[] = [];
    for (const [path, due] of this.#due) {
      if (due > now) continue;
      this.#due.delete(path);
      if (this.#tenants.inUse(path)) continue;
      visits.push(attempt(this.#tidy(link, path), () => this.visit(path)));
    }
    await Promise.all(visits);
  }

  async #tidy(link: Link, path: string): Promise<void> {
    if (this.#tenants.vacate(path) && (await remove(link, path))) return;
    const node = await link.get(path);
    if (!node?.data?.equals(MARK)) return;
    if (node.stat.numChildren > 0) {
      if (!path.startsWith(`${this.#session.root}/.once:`)) return;
      const listing = parseListing(await link.list(path));
      if (listing.queue.length > 0 || (await rememberedRun(this.#session, link, path, listing))) return;
    }
    await remove(link, path);
  }

  #patrolIn(delay: number): void {
    if (this.#closed) return;
    this.#patrolTimer = setTimeout(async () => {
      await this.#session.run((link) => this.#patrol(link)).catch(() => {});
      this.#patrolIn(this.#unpatrolled.length > 0 ? PAGE_PAUSE : PATROL_PAUSE);
    }, delay);
  }

  async #patrol(link: Link): Promise<void> {
    const { root } = this.#session;
    if (this.#unpatrolled.length === 0) {
      const nodes = (await link.list(root)) ?? [];
      // Each process starts somewhere else, so that short-lived ones cover it all between them.
      const start = randomInt(nodes.length + 1);
      const paths = [...nodes.slice(start), ...nodes.slice(0, start)].map((node) => `${root}/${node}`);
      this.#unpatrolled = paths.filter((path) => !this.#tenants.inUse(path));
    }
    for (const path of this.#unpatrolled.splice(-PATROL_PAGE)) this.visit(path);
  }
}
