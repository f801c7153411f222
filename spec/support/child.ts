import { fork } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { Coordinator } from "lock-coordinator";
import { Supervised } from "./processes.js";
import type { Access, Options } from "./target.js";
import { until } from "./until.js";

/** What a job is given in the child. */
export interface ChildContext {
  coordinator: Coordinator;
  /** Lasts from one job to the next. */
  // oxlint-disable-next-line typescript/no-explicit-any -- each spec keeps what it likes here
  state: Record<string, any>;
  /** Adds to the parent's `reports`. */
  report: (name: string, value?: unknown) => void;
  sleep: (ms: number) => Promise<void>;
  /** Blocks the event loop for this long, as synchronous work would. */
  block: (ms: number) => void;
}

export interface Report {
  name: string;
  value: unknown;
  /** The `machineTime()` at which the child made it. */
  at: number;
}

export interface ChildOptions extends Options {
  /** Milliseconds by which the child's wall clock is ahead. */
  clockSkew?: number;
}

export type FromChild = { report: Report } | { id: number; value?: unknown; error?: object };

/** A real process with a coordinator of its own. Its `lost` and `warning` events arrive as reports. */
export class Child extends Supervised {
  static readonly #starting: Promise<unknown>[] = [Promise.resolve(), Promise.resolve()];
  readonly reports: Report[] = [];
  readonly #jobs = new Map<number, { resolve(value: never): void; reject(error: Error): void }>();
  #lastJob = 0;

  private constructor(access: Access, options: ChildOptions) {
    super(
      fork(fileURLToPath(new URL("child-main.ts", import.meta.url)), [JSON.stringify({ access, options })], {
        execArgv: ["--import", "tsx"],
        serialization: "advanced",
        silent: true,
      }),
    );
    this.process.on("message", (message: FromChild) => {
      if ("report" in message) return void this.reports.push(message.report);
      const job = this.#jobs.get(message.id)!;
      this.#jobs.delete(message.id);
      if (message.error) job.reject(Object.assign(new Error(), message.error));
      else job.resolve(message.value as never);
    });
    // The jobs of a child that was killed on purpose stay pending, so that a spec need not catch each one.
    void this.exited.then((status) => {
      if (status === "SIGKILL") return;
      for (const job of this.#jobs.values()) job.reject(new Error(`The child ended with ${status}:\n${this.output}`));
    });
  }

  /** Resolves once its coordinator is ready. Two start at a time: dozens would starve the specs that run beside them. */
  static start(access: Access, options: ChildOptions = {}): Promise<Child> {
    const started = Child.#starting.shift()!.then(() => Child.#launch(access, options));
    Child.#starting.push(started.catch(() => {}));
    return started;
  }

  static async #launch(access: Access, options: ChildOptions): Promise<Child> {
    const child = new Child(access, options);
    await child
      .run(({ coordinator }) => coordinator.ready())
      .catch(async (error: unknown) => {
        await child.kill();
        throw error;
      });
    return child;
  }

  /** Runs `job` in the child as a new task. It travels as source text, so it can use only its parameters and globals. */
  run<A extends unknown[], T>(job: (context: ChildContext, ...args: A) => T, ...args: A): Promise<Awaited<T>> {
    return new Promise((resolve, reject) => {
      const id = ++this.#lastJob;
      this.#jobs.set(id, { resolve, reject });
      this.process.send({ id, source: String(job), args });
    });
  }

  /** The first report of this name, once it has come. */
  reported(name: string, timeout?: number): Promise<Report> {
    return until(() => this.reports.find((report) => report.name === name), timeout).catch(() => {
      throw new Error(`The child never reported "${name}", only ${JSON.stringify(this.reports)}\n${this.output}`);
    });
  }

  /** Closes its coordinator, and resolves to its exit status once it has ended by itself. */
  async close(): Promise<number | string> {
    await this.run(({ coordinator }) => coordinator.close());
    this.process.disconnect();
    return this.exited;
  }
}
