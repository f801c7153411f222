import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Failure, Status } from "./failure.js";

/** An exit status, or the signal that a process died of. */
export type Ending = number | NodeJS.Signals;

export type Command = [program: string, ...args: string[]];

/** For what the command leaves running. The lock is still held, so there is no hurry. */
const LEFTOVERS_GRACE = 5000;
const POLL = 5;

/** Whether any process was left to receive it. */
export function signalGroup(group: number | undefined, signal: NodeJS.Signals | 0): boolean {
  try {
    return group !== undefined && process.kill(-group, signal);
  } catch {
    return false;
  }
}

/** A command and everything that it starts, as one process group. */
export class Job {
  readonly #child: ChildProcess;
  #terminated = false;
  #killAt = Infinity;
  #stopped: Promise<void> | undefined;

  constructor([program, ...args]: Command, env: NodeJS.ProcessEnv) {
    this.#child = spawn(program, args, { detached: true, stdio: "inherit", env });
  }

  /** Undefined if it could not be started. */
  get group(): number | undefined {
    return this.#child.pid;
  }

  signal(signal: NodeJS.Signals | 0): boolean {
    this.#terminated ||= signal === "SIGTERM";
    return signalGroup(this.group, signal);
  }

  /** SIGTERM now, and SIGKILL for whatever is left after `grace`. A later call may bring that forward. */
  stop(grace: number): Promise<void> {
    this.#killAt = Math.min(this.#killAt, performance.now() + grace);
    return (this.#stopped ??= this.#terminate());
  }

  /** How the command ended, once its whole group has. */
  async ending(): Promise<Ending> {
    const [status, signal] = await once(this.#child, "exit").catch(({ code }: NodeJS.ErrnoException) => {
      const name = this.#child.spawnfile;
      if (code !== "ENOENT") throw new Failure(`"${name}" cannot be run (${code}).`, Status.CANNOT_RUN);
      // The rest of a command line, or a variable's value, may be a secret.
      const shown = name.replace(/([\s=]).*/s, "$1…");
      const hint = shown === name ? "" : " No shell is used: for a command line, run sh -c '…'.";
      throw new Failure(`The command "${shown}" was not found.${hint}`, Status.NOT_FOUND);
    });
    await (this.#stopped ?? this.stop(LEFTOVERS_GRACE));
    return signal ?? status;
  }

  async #terminate(): Promise<void> {
    // Many programs take a second SIGTERM as an order to skip their clean-up.
    if (!this.#terminated) this.signal("SIGTERM");
    while (this.signal(0)) {
      if (performance.now() >= this.#killAt) return void this.signal("SIGKILL");
      await sleep(POLL);
    }
  }
}
