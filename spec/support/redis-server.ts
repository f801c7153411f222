import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { Redis, type RedisOptions } from "ioredis";
import { freePort, LOOPBACK } from "./ports.js";
import { scratchFolder, Supervised } from "./processes.js";
import { redisServerProgram } from "./programs.js";
import { until } from "./until.js";

export interface RedisServerOptions {
  port?: number;
  /** More arguments, such as `["--requirepass", "secret"]`. */
  args?: string[];
  /** Lines of its configuration file. */
  config?: string[];
  /** What `call` needs to get in, such as a password. */
  access?: Pick<RedisOptions, "username" | "password" | "tls">;
}

const QUICK_AND_VOLATILE = ['save ""', "repl-diskless-sync-delay 0", "repl-ping-replica-period 1"];

/** A real Redis on a loopback port. */
export class RedisServer {
  readonly host = LOOPBACK;
  readonly port: number;
  readonly url: string;
  readonly #options: RedisServerOptions;
  readonly #configFile = join(scratchFolder(), "redis.conf");
  #server!: Supervised;

  private constructor(port: number, options: RedisServerOptions) {
    this.port = port;
    this.url = `redis://${LOOPBACK}:${port}`;
    this.#options = options;
  }

  static async start(options: RedisServerOptions = {}): Promise<RedisServer> {
    const server = new RedisServer(options.port ?? (await freePort()), options);
    await server.#launch();
    return server;
  }

  get running(): boolean {
    return this.#server.running;
  }

  get pid(): number | undefined {
    return this.#server.process.pid;
  }

  /** Sends one command on a connection of its own. */
  async call<T = string>(command: string, ...args: (string | number)[]): Promise<T> {
    const client = new Redis({
      ...this.#options.access,
      host: this.host,
      port: this.port,
      protocol: 2,
      enableReadyCheck: false,
      retryStrategy: () => null,
      commandTimeout: 10_000,
    }).on("error", () => {});
    try {
      return (await client.call(command, ...args)) as T;
    } finally {
      client.disconnect();
    }
  }

  /** The fields of one section of INFO. */
  async info(section: string): Promise<Record<string, string>> {
    const lines = (await this.call("INFO", section)).matchAll(/^([^#:\r\n]+):(.*)$/gm);
    return Object.fromEntries([...lines].map(([, field, value]) => [field, value]));
  }

  /** How often it has run a command, in scripts or not. */
  async callsOf(command: string): Promise<number> {
    return Number(/calls=(\d+)/.exec((await this.info("commandstats"))[`cmdstat_${command}`] ?? "")?.[1] ?? 0);
  }

  /** An orderly shutdown. */
  stop(): Promise<void> {
    return this.#server.kill("SIGTERM");
  }

  /** A crash. It is also the quickest way to end a server that has replicas. */
  kill(): Promise<void> {
    return this.#server.kill();
  }

  freeze(): void {
    this.#server.freeze();
  }

  resume(): void {
    this.#server.resume();
  }

  /** Kills it if it runs, and starts it on the same port with no data. `args` are added for this run alone. */
  async restart(args: string[] = []): Promise<void> {
    await this.kill();
    await this.#launch(args);
  }

  async #launch(moreArgs: string[] = []): Promise<void> {
    const { args = [], config = QUICK_AND_VOLATILE } = this.#options;
    // Sentinel and Cluster state outlives a restart, as it would in production. The data does not.
    if (!this.#server) writeFileSync(this.#configFile, `${config.join("\n")}\n`);
    const where = ["--bind", this.host, "--port", String(this.port), "--dir", scratchFolder()];
    const server = new Supervised(spawn(redisServerProgram(), [this.#configFile, ...where, ...args, ...moreArgs]));
    this.#server = server;
    await until(async () => !server.running || (await isListening(this.port)));
    if (!server.running) throw new Error(`Redis did not start:\n${server.output}`);
  }
}

export function isListening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, LOOPBACK, () => {
      socket.destroy();
      resolve(true);
    }).on("error", () => resolve(false));
  });
}
