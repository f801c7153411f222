import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect } from "chai";
import { Supervised } from "../support/processes.js";
import { until } from "../support/until.js";

export const CLI = fileURLToPath(new URL("../../dist/cli.cjs", import.meta.url));

/** One run of the built command. */
export class Cli extends Supervised {
  stdout = "";
  stderr = "";
  /** Waits for the output too, and so for every process that inherited it. */
  readonly ended: Promise<{ status: number | string; stdout: string; stderr: string }>;

  constructor(args: string[], env: Record<string, string> = {}) {
    super(spawn(process.execPath, [CLI, ...args], { env: { PATH: process.env.PATH, ...env } }));
    this.process.stdout!.setEncoding("utf8").on("data", (text) => (this.stdout += text));
    this.process.stderr!.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    this.ended = once(this.process, "close").then(async () => {
      return { status: await this.exited, stdout: this.stdout, stderr: this.stderr };
    });
  }

  printed(pattern: RegExp): Promise<RegExpExecArray> {
    return until(() => pattern.exec(this.stdout));
  }

  async succeeds(): Promise<string> {
    const { status, stdout, stderr } = await this.ended;
    expect({ status, stderr }).to.deep.equal({ status: 0, stderr: "" });
    return stdout;
  }

  async json() {
    return JSON.parse(await this.succeeds());
  }

  /** Every failure is one line. */
  async fails(expected: number, message: RegExp): Promise<string> {
    const { status, stderr } = await this.ended;
    expect(stderr).to.match(/^lock-coordinator: .*\n$/);
    expect(stderr).to.match(message);
    expect(status).to.equal(expected);
    return stderr;
  }
}

/** An orphan that nothing has reaped yet is dead too. */
export function isAlive(pid: number | string): boolean {
  try {
    process.kill(Number(pid), 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
