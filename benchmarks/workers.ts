// Starts and drives the worker processes, for the benchmarks and the interop specs.
import { execFileSync, spawn } from "node:child_process";
import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { Supervised } from "../spec/support/processes.js";
import type { Commands } from "./job.js";

export const fromRoot = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** Sends one command to one client of a worker. */
export type Client = <Name extends keyof Commands>(
  command: Name,
  ...input: Parameters<Commands[Name]>
) => Promise<ReturnType<Commands[Name]>>;

export class Worker {
  readonly #child;
  readonly #supervised;
  readonly #pending = new Map<number, { resolve(result: never): void; reject(error: Error): void }>();
  #nextId = 0;
  #failure?: Error;

  constructor(program: string, args: string[]) {
    this.#child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
    this.#supervised = new Supervised(this.#child);
    createInterface({ input: this.#child.stdout }).on("line", (line) => {
      const { id, result, error } = JSON.parse(line) as { id: number; result: never; error?: string };
      if (error) this.#pending.get(id)?.reject(new Error(error));
      else this.#pending.get(id)?.resolve(result);
      this.#pending.delete(id);
    });
    const fail = (error: Error) => {
      this.#failure ??= error;
      for (const request of this.#pending.values()) request.reject(this.#failure);
    };
    this.#child.on("error", fail).stdin.on("error", fail);
    this.#child.on("exit", (code, signal) => fail(new Error(`A worker exited with ${signal ?? code}.`)));
  }

  /** A Node worker has one client; the Java worker has as many as are asked for. */
  client(client = 0): Client {
    return (command, ...[input]) =>
      new Promise((resolve, reject) => {
        if (this.#failure) throw this.#failure;
        const id = this.#nextId++;
        this.#pending.set(id, { resolve, reject });
        this.#child.stdin.write(`${JSON.stringify({ id, client, command, input })}\n`);
      });
  }

  stop(): Promise<void> {
    return this.#supervised.kill();
  }
}

const compiled = new Set<string>();

/** Measured code runs on plain Node, with no loader to slow it or to blur its profile. */
export function compile(name: string): string {
  const outfile = fromRoot(`.cache/bench/${name}.mjs`);
  if (!compiled.has(name)) {
    const entryPoints = [fromRoot(`benchmarks/worker/${name}.ts`)];
    buildSync({ entryPoints, outfile, bundle: true, platform: "node", format: "esm", packages: "external" });
    compiled.add(name);
  }
  return outfile;
}

export const startNodeWorker = () => new Worker(process.execPath, [compile("main")]);

export function startJavaWorker(): Worker {
  const project = fromRoot("benchmarks/java");
  const stamp = join(project, "target/built");
  const sources = ["pom.xml", ...readdirSync(join(project, "src/main/java")).map((file) => `src/main/java/${file}`)];
  const changedAt = Math.max(...sources.map((file) => statSync(join(project, file)).mtimeMs));
  if (!existsSync(stamp) || statSync(stamp).mtimeMs < changedAt) {
    console.error("Building the Java worker with Maven.");
    try {
      const goals = ["clean", "compile", "dependency:copy-dependencies"];
      execFileSync("mvn", ["--batch-mode", "--quiet", ...goals], { cwd: project, stdio: ["ignore", 2, 2] });
    } catch (cause) {
      const install = "`apt-get install maven default-jdk-headless` or `brew install maven`";
      throw new Error(`Could not build the Java worker. It needs Maven and JDK 17 or later: ${install}.`, { cause });
    }
    writeFileSync(stamp, "");
  }
  const classPath = ["target/classes", "target/dependency/*"].map((path) => join(project, path)).join(delimiter);
  const quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error";
  return new Worker("java", ["-XX:+UseParallelGC", "-Xms1g", quiet, "-cp", classPath, "Worker"]);
}
