import { expect } from "chai";
import fc from "fast-check";
import { failure, gate } from "../support/expect.js";
import { until } from "../support/until.js";

/** What a task asks for. Each primitive reads its own meaning into the number. */
export type Want = number;

export interface Entry {
  want: Want;
  hold?;
}

/** The rules of one primitive, and how to call it. */
export interface Rules {
  title: string;
  ordered?: boolean;
  /** The steps that it has no call for. */
  lacks?: Step["action"][];
  acquire(coordinator, name: string, want: Want, options: { wait?: number; signal?: AbortSignal }): Promise<unknown>;
  /** Whether all of these may be inside together. An entry with no hold is one that asks. */
  compatible(entries: Entry[]): boolean;
  /** Whether a waiter must get in, if that takes more than being compatible with those inside. */
  mustEnter?(entry: Entry, inside: Entry[], otherWaiters: Entry[]): boolean;
  /** Whether the store's view is that of the model. */
  agrees(coordinator, name: string, inside: Entry[], waiting: Entry[]): Promise<unknown>;
}

export const steps = fc.array(
  fc.record({
    action: fc.constantFrom("wait", "wait", "wait", "try", "time out", "re-enter", "release", "release", "abort"),
    process: fc.nat(1),
    want: fc.nat(6),
    pick: fc.nat(5),
  }),
  { minLength: 5, maxLength: 25, size: "max" },
);

export interface Step {
  action: "wait" | "try" | "time out" | "re-enter" | "release" | "abort";
  process: number;
  want: Want;
  pick: number;
}

interface Task extends Entry {
  coordinator;
  controller: AbortController;
  outcome: Promise<unknown>;
  /** Its holds, outermost first. */
  holds: { release(): Promise<void>; token: number; run(fn: () => unknown) }[];
}

/** Applies steps to a real primitive and to two lists, and fails where they differ. */
export class Model {
  readonly #inside: Task[] = [];
  readonly #waiting: Task[] = [];
  readonly #faults: string[] = [];

  constructor(
    readonly rules: Rules,
    readonly coordinators: unknown[],
    readonly name: string,
  ) {}

  async run(sequence: Step[]): Promise<void> {
    for (const step of sequence.filter(({ action }) => !this.rules.lacks?.includes(action))) {
      await this.#apply(step);
      await this.#settle();
    }
    while (this.#inside.length > 0) {
      await this.#release(this.#inside[0], 0);
      await this.#settle();
    }
    expect(this.#waiting, "stranded waiters").to.have.length(0);
  }

  async #apply(step: Step): Promise<void> {
    const holder = this.#inside[step.pick % this.#inside.length];
    const waiter = this.#waiting[step.pick % this.#waiting.length];
    if (step.action === "wait") this.#ask(step).outcome.catch(() => {});
    else if (step.action === "try") await this.#askBriefly(step, 0);
    else if (step.action === "time out") await this.#askBriefly(step, 3);
    else if (step.action === "release" && holder) await this.#release(holder, step.want);
    else if (step.action === "re-enter" && holder) await this.#reenter(holder);
    else if (step.action === "abort" && waiter) {
      remove(this.#waiting, waiter);
      waiter.controller.abort("gave up");
      expect(await failure(waiter.outcome)).to.equal("gave up");
    }
  }

  #ask({ process, want }: Step, wait?: number): Task {
    const [coordinator, controller] = [this.coordinators[process], new AbortController()];
    const asked = this.rules.acquire(coordinator, this.name, want, { wait, signal: controller.signal });
    // The outcome is passed on by hand, so that awaiting it does not make the driver an owner.
    const outcome = new Promise(
      (resolve, reject) => void asked.then((hold) => resolve(this.#enter(task, hold)), reject),
    );
    const task: Task = { want, coordinator, controller, outcome, holds: [] };
    this.#waiting.push(task);
    return task;
  }

  async #askBriefly(step: Step, wait: number): Promise<void> {
    const due = this.#isDue({ want: step.want }, this.#waiting);
    // Where it is due, a short wait could end before a busy machine has answered.
    const task = this.#ask(step, due && wait > 0 ? 10_000 : wait);
    const error = await task.outcome.catch((thrown: unknown) => thrown);
    if (task.hold) return;
    expect(error).to.have.property("code", "ACQUIRE_TIMEOUT");
    expect(due, "refused though it was free").to.equal(false);
    remove(this.#waiting, task);
  }

  #enter(task: Task, hold): void {
    const ahead = this.rules.ordered ? this.#waiting.slice(0, this.#waiting.indexOf(task)) : [];
    if (!this.#waiting.includes(task)) this.#faults.push("a task entered after it gave up");
    remove(this.#waiting, task);
    task.hold = hold;
    task.holds.push(hold);
    this.#inside.push(task);
    if (!this.rules.compatible(this.#inside)) this.#faults.push("too many entered");
    else if (!this.rules.compatible([...this.#inside, ...ahead])) this.#faults.push("a task jumped the queue");
  }

  async #reenter(task: Task): Promise<void> {
    const innermost = task.holds.at(-1)!;
    const nested = await innermost.run(async () =>
      this.rules.acquire(task.coordinator, this.name, task.want, { wait: 0 }),
    );
    expect(nested.token).to.equal(innermost.token);
    task.holds.push(nested);
  }

  async #release(task: Task, which: number): Promise<void> {
    const [hold] = task.holds.splice(which % task.holds.length, 1);
    if (task.holds.length === 0) remove(this.#inside, task);
    await hold.release();
  }

  #isDue(entry: Entry, others: Entry[]): boolean {
    if (this.rules.ordered && others.length > 0) return false;
    return (
      this.rules.compatible([...this.#inside, entry]) && (this.rules.mustEnter?.(entry, this.#inside, others) ?? true)
    );
  }

  async #settle(): Promise<void> {
    await until(async () => {
      if (this.#faults.length > 0) return true;
      const rivals = (task: Task, place: number) =>
        this.rules.ordered ? this.#waiting.slice(0, place) : this.#waiting.filter((other) => other !== task);
      expect(
        this.#waiting.filter((task, place) => this.#isDue(task, rivals(task, place))),
        "due",
      ).to.have.length(0);
      expect(this.#inside.length === 0 && this.#waiting.length > 0, "all wait for nobody").to.equal(false);
      await this.rules.agrees(this.coordinators[2], this.name, this.#inside, this.#waiting);
      return true;
    }, 5000);
    expect(this.#faults).to.eql([]);
  }
}

function remove<T>(list: T[], item: T): void {
  if (list.includes(item)) list.splice(list.indexOf(item), 1);
}

/** Turns a primitive that runs a callback into one that gives a hold. `run` resolves if the callback never ran. */
export function holdOpen(run: (fn: () => Promise<void>) => Promise<unknown>, refusal: () => unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const finish = gate();
    const running = run(() => {
      resolve({ release: () => (finish.open(), running) });
      return finish.opened;
    });
    running.then(() => reject(refusal()), reject);
  });
}
