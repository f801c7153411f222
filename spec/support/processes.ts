import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

// Runs until its input closes, which the system does for us however this process ends, even by SIGKILL.
const JANITOR = `
  pids=" "
  while read -r verb pid; do
    if [ "$verb" = watch ]; then pids="$pids$pid "; else pids="\${pids%% $pid *} \${pids#* $pid }"; fi
  done
  kill -9 $pids
  rm -rf "$1"
`;

let janitor: { input: Socket; folder: string } | undefined;

function hireJanitor(): NonNullable<typeof janitor> {
  const folder = mkdtempSync(join(tmpdir(), "lock-coordinator-"));
  const shell = spawn("sh", ["-c", JANITOR, "janitor", folder], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  shell.unref();
  return { input: (shell.stdin as Socket).unref(), folder };
}

/** An empty folder that is removed when this process ends. */
export function scratchFolder(): string {
  janitor ??= hireJanitor();
  return mkdtempSync(join(janitor.folder, "scratch-"));
}

/** A child process that cannot outlive this one. */
export class Supervised {
  readonly process: ChildProcess;
  /** Resolves to the exit code or the signal's name. */
  readonly exited: Promise<number | string>;
  running = true;
  /** The end of what it wrote to piped stdout and stderr. */
  output = "";

  constructor(child: ChildProcess) {
    const { input } = (janitor ??= hireJanitor());
    this.process = child;
    if (child.pid) input.write(`watch ${child.pid}\n`);
    for (const stream of [child.stdout, child.stderr]) {
      stream?.on("data", (chunk) => (this.output = (this.output + chunk).slice(-8000)));
    }
    this.exited = new Promise((resolve) => {
      child.on("error", (error) => {
        this.output += error.message;
        if (child.pid) return;
        this.running = false;
        resolve("not started");
      });
      child.once("exit", (code, signal) => {
        this.running = false;
        input.write(`forget ${child.pid}\n`);
        resolve(code ?? String(signal));
      });
    });
  }

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    this.process.kill(signal);
    this.resume();
    await this.exited;
  }

  freeze(): void {
    this.process.kill("SIGSTOP");
  }

  resume(): void {
    this.process.kill("SIGCONT");
  }
}
