import type { Hold, TaskHold } from "../engine/hold.js";
import { runAsOwner } from "../engine/ownership.js";
import { settleAll } from "./holding.js";
import type { SingleLock } from "./single-lock.js";

/** A hold on every member of a multi-lock. Its `token` is the highest of theirs, and losing one aborts its signal. */
export interface MultiHold extends Hold {
  /** Each member's fencing token, by name. */
  readonly tokens: Readonly<Record<string, number>>;
}

export class JointHold implements MultiHold {
  readonly token: number;
  #tokens: Record<string, number> | undefined;
  #signal: AbortSignal | undefined;
  readonly #holds: readonly TaskHold[];
  readonly #members: readonly SingleLock[];

  constructor(holds: readonly TaskHold[], members: readonly SingleLock[]) {
    this.#holds = holds;
    this.#members = members;
    this.token = holds.reduce((highest, { token }) => Math.max(highest, token), 0);
  }

  get tokens(): Record<string, number> {
    return (this.#tokens ??= Object.fromEntries(this.#holds.map(({ token }, at) => [this.#members[at]?.name, token])));
  }

  get loss(): unknown {
    return this.#holds.find((hold) => hold.loss)?.loss;
  }

  get signal(): AbortSignal {
    if (this.#signal) return this.#signal;
    const controller = new AbortController();
    for (const hold of this.#holds) hold.onLoss((error) => controller.abort(error));
    return (this.#signal = controller.signal);
  }

  release(): Promise<void> {
    return settleAll(this.#holds.map((hold) => hold.release()));
  }

  extend(lease: number): Promise<void> {
    return settleAll(this.#holds.map((hold) => hold.extend(lease)));
  }

  run<Result>(fn: () => Result): Result {
    return runAsOwner(this.#holds, fn);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}
