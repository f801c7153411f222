import { fork } from "node:child_process";
import { join } from "node:path";
import { Supervised } from "../support/processes.js";
import type { TcpProxy } from "../support/proxy.js";
import type { Job } from "./worker/work.js";

/** One process, from its start to its end. */
export class Worker extends Supervised {
  acquisitions = 0;
  /** It has started its tasks. */
  working = false;
  killed = false;

  constructor(
    readonly name: string,
    program: string,
    job: Job,
  ) {
    super(fork(program, [JSON.stringify(job)], { execArgv: ["--import", "tsx"], silent: true }));
    this.process.on("message", (count: number) => {
      this.acquisitions = count;
      this.working = true;
    });
  }

  override kill(): Promise<void> {
    this.killed ||= this.running;
    return super.kill();
  }
}

/** A place in the crew. It has its own proxies, and a new worker after each kill: A1, A2 and so on. */
export class Post {
  readonly workers: Worker[] = [];

  constructor(
    readonly letter: string,
    readonly proxies: TcpProxy[],
    private readonly program: string,
    private readonly folder: string,
    private readonly job: Omit<Job, "journal">,
  ) {
    this.hire();
  }

  get worker(): Worker {
    return this.workers.at(-1)!;
  }

  hire(): void {
    const name = `${this.letter}${this.workers.length + 1}`;
    const job = { ...this.job, seed: `${this.job.seed} ${name}`, journal: join(this.folder, `${name}.jsonl`) };
    this.workers.push(new Worker(name, this.program, job));
  }
}
