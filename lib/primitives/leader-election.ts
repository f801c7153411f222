import { addAbortListener } from "node:events";
import { functionOf, optionsOf, signalOf, textOf, wishFor } from "../engine/arguments.js";
import type { Engine } from "../engine/engine.js";
import type { TaskHold } from "../engine/hold.js";
import type { Target, Terms } from "../engine/request.js";
import { hasCode } from "../errors.js";
import { runAndRelease, type Section } from "./holding.js";
import { type ForceUnlockOptions, forceUnlock, type Inspection, inspect, tokenOf } from "./inspection.js";

/** Options of an election's `run`. */
export interface CampaignOptions {
  /** What `getLeader()` reports while this candidate leads. The default is `<host>:<pid>`. */
  id?: string | undefined;
  /** Ends the campaign. A leader's `hold.signal` aborts with the same reason, and it resigns once `fn` has ended. */
  signal?: AbortSignal | undefined;
}

/** Who leads, as `getLeader` gives it. */
export interface Leader {
  id: string;
  token: number;
}

/** One leader at a time among any number of candidates. */
export class LeaderElection {
  readonly name: string;
  readonly #engine: Engine;
  readonly #target: Target;

  /** @internal */
  constructor(engine: Engine, target: Target) {
    this.name = target.name;
    this.#engine = engine;
    this.#target = target;
  }

  /**
   * Campaigns, and runs `fn` while leading. If leadership is lost, `hold.signal` aborts, and it campaigns again once
   * `fn` has ended. It settles as `fn` does when that ends by itself, or resolves to undefined after `signal` aborts.
   */
  async run<Result>(fn: Section<Result>, options?: CampaignOptions): Promise<Result | undefined> {
    const target = this.#target;
    const { id, signal } = optionsOf(options, ["id", "signal"], this.name);
    const label = id === undefined ? undefined : textOf(id, "The id", this.name);
    const wish = { ...wishFor(Infinity), label, signal: signalOf(signal, this.name) };
    functionOf(fn, this.name);
    // An unreachable store is an error at first. Later it is an outage to ride out.
    for (let patient = false; !signal?.aborted; patient = true) {
      const terms: Terms = {
        subject: target,
        targets: [target],
        mode: "exclusive",
        fair: true,
        tracked: false,
        patient,
      };
      let hold: TaskHold | undefined;
      try {
        hold = (await this.#engine.acquire(terms, wish)) as TaskHold;
        const result = await this.#lead(hold, fn, signal);
        if (!signal?.aborted) return result;
      } catch (error) {
        if (!signal?.aborted && !hasCode(hold?.loss, "LOCK_LOST")) throw error;
      }
    }
    return undefined;
  }

  async getLeader(): Promise<Leader | null> {
    const [leader] = (await this.inspect()).holders;
    return leader ? { id: leader.label ?? `${leader.host}:${leader.pid}`, token: leader.token } : null;
  }

  /** Deposes the leader, which campaigns again. */
  async forceUnlock(options?: ForceUnlockOptions): Promise<boolean> {
    return forceUnlock(this.#engine, [this.#target], tokenOf(options, this.name));
  }

  inspect(): Promise<Inspection> {
    return inspect(this.#engine, this.#target);
  }

  async #lead<Result>(hold: TaskHold, fn: Section<Result>, signal: AbortSignal | undefined): Promise<Result> {
    const listener = signal && addAbortListener(signal, () => hold.interrupt(signal.reason));
    try {
      return await runAndRelease(this.#engine, hold, fn);
    } finally {
      listener?.[Symbol.dispose]();
    }
  }
}
