// A killed or frozen process renews no lease and cannot stop its command. So a second, small process runs the command,
// and stops it when this one falls silent.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { Failure, Status } from "./failure.js";
import { type Command, type Ending, signalGroup } from "./job.js";

export const PASSED_ON = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"] as const;

export interface Assignment {
  command: Command;
  env: NodeJS.ProcessEnv;
  lease: number;
}

/** Any order, even an empty one, is a heartbeat. */
export interface Order {
  start?: Assignment;
  signal?: NodeJS.Signals;
  stopWithin?: number;
}

/** The first report is empty, and says that the guardian is listening. */
export interface Report {
  group?: number | undefined;
  ending?: Ending;
  failure?: Pick<Failure, "message" | "status">;
}

export class Guardian {
  readonly #process: ChildProcess;
  readonly #died: Promise<never>;
  #group: number | undefined;

  constructor() {
    this.#process = fork(join(__dirname, "guardian.cjs"), {
      detached: true,
      execArgv: [],
      env: { ...process.env, NODE_OPTIONS: "" },
    });
    this.#died = once(this.#process, "exit").then(() => {
      throw new Failure(
        "The process that watches over the command was killed, so the command was stopped.",
        Status.ERROR,
      );
    });
    this.#died.catch(() => {});
  }

  async ready(): Promise<void> {
    await Promise.race([once(this.#process, "message"), this.#died]);
  }

  /** How the command ended, once its whole group has. */
  async run(start: Assignment): Promise<Ending> {
    const ended = new Promise<Ending>((resolve, reject) => {
      this.#process.on("message", ({ group, ending, failure }: Report) => {
        this.#group = group;
        if (failure) reject(new Failure(failure.message, failure.status));
        else if (ending !== undefined) resolve(ending);
      });
    });
    this.tell({ start });
    const heartbeat = setInterval(() => this.tell({}), start.lease / 20);
    try {
      return await Promise.race([ended, this.#died]);
    } finally {
      clearInterval(heartbeat);
      this.dismiss();
    }
  }

  tell(order: Order): void {
    this.#process.send(order, () => {});
  }

  dismiss(): void {
    // The group is known only until it has been reported to have ended.
    signalGroup(this.#group, "SIGKILL");
    this.#group = undefined;
    this.#process.kill("SIGKILL");
  }
}
