import type { Counters } from "../backend.js";
import { countOf, type TimeUnit, waitOf, wishFor } from "../engine/arguments.js";
import type { Engine } from "../engine/engine.js";
import type { Target, Terms } from "../engine/request.js";
import { now } from "../engine/schedule.js";
import { countersOf } from "./features.js";
import { type Inspection, inspect } from "./inspection.js";

/** A count that tasks wait on until it reaches zero. A latch that has no count is open. */
export class CountDownLatch {
  readonly name: string;
  readonly #engine: Engine;
  readonly #target: Target;
  readonly #counters: Counters;

  /** @internal */
  constructor(engine: Engine, target: Target) {
    this.name = target.name;
    this.#engine = engine;
    this.#target = target;
    this.#counters = countersOf(engine, target);
  }

  /** Sets the count, unless it is above zero already. */
  async trySetCount(count: number): Promise<boolean> {
    countOf(count, "The count", this.name, 0);
    return this.#engine.request(this.#target, () => this.#counters.trySet(this.#target, count));
  }

  /** Counts once, even if the request has to be sent again. */
  countDown(): Promise<void> {
    return this.#engine.request(this.#target, () => this.#counters.countDown(this.#target));
  }

  async getCount(): Promise<number> {
    return (await this.#read())?.count ?? 0;
  }

  /** Whether the latch opened within `wait`. It waits without limit by default. */
  async await(wait = Infinity, unit?: TimeUnit): Promise<boolean> {
    const target = this.#target;
    const deadline = now() + waitOf(wait, unit, this.name);
    this.#engine.refuseIfClosed(target);
    const state = await this.#read();
    if (!state || now() >= deadline) return !state;
    const { generation } = state;
    const terms: Terms = {
      subject: target,
      targets: [target],
      mode: "shared",
      fair: true,
      tracked: false,
      generation,
      patient: true,
    };
    const hold = await this.#engine.acquire(terms, wishFor(Math.max(deadline - now(), 0)));
    // The grant was the news. Nothing depends on keeping it.
    hold?.release().catch(() => {});
    return hold !== null;
  }

  /** Opens the latch, and resolves to whether it had a count. */
  delete(): Promise<boolean> {
    return this.#engine.request(this.#target, () => this.#counters.deleteLatch(this.#target));
  }

  inspect(): Promise<Inspection> {
    return inspect(this.#engine, this.#target);
  }

  #read(): ReturnType<Counters["readLatch"]> {
    return this.#engine.request(this.#target, () => this.#counters.readLatch(this.#target));
  }
}
