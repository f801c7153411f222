import { spawn } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { freePort, LOOPBACK } from "./ports.js";
import { scratchFolder, Supervised } from "./processes.js";
import { findOrInstall, onPath } from "./programs.js";
import { until } from "./until.js";

export interface ZooKeeperOptions {
  /** Lines of zoo.cfg, which override the defaults. */
  config?: Record<string, string | number | boolean>;
  /** Arguments for the JVM. The default starts quickly: a benchmark passes `[]`. */
  jvm?: string[];
}

export interface Ensemble {
  readonly servers: ZooKeeperServer[];
  /** Has no path: add a root to it. */
  readonly url: string;
  /** Waits until one of the running servers leads. */
  leader(): Promise<ZooKeeperServer>;
  stop(): Promise<void>;
}

const DEFAULTS = {
  tickTime: 100,
  // An election that goes wrong, as one now and then does, is not tried again for this many ticks.
  initLimit: 30,
  syncLimit: 30,
  maxSessionTimeout: 60_000,
  maxClientCnxns: 0,
  clientPortAddress: LOOPBACK,
  "admin.enableServer": false,
  "4lw.commands.whitelist": "*",
};

const QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

const CLASS_PATHS = [
  ["/usr/share/java/zookeeper.jar", "/usr/share/java/slf4j-simple.jar"],
  ["/opt/homebrew/opt/zookeeper/libexec/*"],
  ["/usr/local/opt/zookeeper/libexec/*"],
];

/** The command that runs one of ZooKeeper's classes, less the name of the class. */
export function zooKeeperProgram(): { java: string; classPath: string } {
  const find = () => {
    const java = onPath("java");
    const jars = CLASS_PATHS.find((paths) => paths.every((path) => existsSync(path.replace("*", ""))));
    return java && jars ? { java, classPath: jars.join(":") } : undefined;
  };
  return findOrInstall("ZooKeeper", find, { apt: "zookeeper", brew: "zookeeper" });
}

export function zooKeeperUrl(servers: { port: number }[]): string {
  return `zookeeper://${servers.map(({ port }) => `${LOOPBACK}:${port}`).join(",")}`;
}

/** A real ZooKeeper on a loopback port, alone or in an ensemble. */
export class ZooKeeperServer {
  readonly host = LOOPBACK;
  readonly port: number;
  /** Has no path: add a root to it. */
  readonly url: string;
  readonly folder = scratchFolder();
  readonly #jvm: string[];
  #server!: Supervised;

  constructor(port: number, { config, jvm = QUICK_START }: ZooKeeperOptions, id = 1) {
    this.port = port;
    this.url = zooKeeperUrl([this]);
    this.#jvm = jvm;
    const dataDir = join(this.folder, "data");
    const settings = Object.entries({ ...DEFAULTS, ...config, clientPort: port, dataDir });
    mkdirSync(dataDir);
    writeFileSync(join(dataDir, "myid"), `${id}\n`);
    writeFileSync(join(this.folder, "zoo.cfg"), settings.map(([key, value]) => `${key}=${value}\n`).join(""));
  }

  static async start(options: ZooKeeperOptions = {}): Promise<ZooKeeperServer> {
    const server = new ZooKeeperServer(await freePort(), options);
    await server.restart();
    return server;
  }

  get running(): boolean {
    return this.#server?.running ?? false;
  }

  get pid(): number | undefined {
    return this.#server.process.pid;
  }

  /** The end of its log. */
  get output(): string {
    return this.#server.output;
  }

  /** Sends a four-letter command, such as "srvr" or "mntr". */
  ask(command: string): Promise<string> {
    const socket = connect(this.port, LOOPBACK);
    socket.setTimeout(2000, () => socket.destroy(new Error(`No answer to "${command}".`))).write(command);
    return text(socket);
  }

  /** "standalone", "leader" or "follower", or undefined while it serves nobody. */
  async role(): Promise<string | undefined> {
    return /^Mode: (\w+)/m.exec(await this.ask("srvr").catch(() => ""))?.[1];
  }

  /** A crash. */
  async kill(): Promise<void> {
    await this.#server?.kill();
  }

  freeze(): void {
    this.#server.freeze();
  }

  resume(): void {
    this.#server.resume();
  }

  /** Kills it if it runs, starts it on the same ports, and waits until it serves. It keeps its data unless wiped. */
  async restart({ wipe = false, tries = 3 } = {}): Promise<void> {
    await this.kill();
    if (wipe) rmSync(join(this.folder, "data", "version-2"), { recursive: true });
    const { java, classPath } = zooKeeperProgram();
    const properties = [
      "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
      "-Dorg.slf4j.simpleLogger.log.org.apache.zookeeper.server.NIOServerCnxn=error",
      "-Dzookeeper.preAllocSize=4096",
      // Debian's version can corrupt its data when it catches up by transactions under load (ZOOKEEPER-4394).
      "-Dzookeeper.forceSnapshotSync=true",
    ];
    // With no other servers in its configuration, this class runs a standalone server.
    const main = ["org.apache.zookeeper.server.quorum.QuorumPeerMain", join(this.folder, "zoo.cfg")];
    const server = new Supervised(spawn(java, [...this.#jvm, ...properties, "-cp", classPath, ...main]));
    this.#server = server;
    try {
      await until(async () => !server.running || (await this.role()), 20_000);
    } catch (cause) {
      // One that rejoins under load may get stuck, for the same reason.
      if (tries > 1) return this.restart({ tries: tries - 1 });
      throw new Error(`ZooKeeper did not start:\n${server.output}`, { cause });
    }
    if (!server.running) throw new Error(`ZooKeeper did not start:\n${server.output}`);
  }
}

export async function killAll(servers: ZooKeeperServer[]): Promise<void> {
  await Promise.all(servers.map((server) => server.kill()));
}

/** Three servers. Each has a port set, a data folder and a `myid`. `ports` chooses the ports for clients. */
export async function startEnsemble(options: ZooKeeperOptions & { ports?: number[] } = {}): Promise<Ensemble> {
  const ports = options.ports ?? [await freePort(), await freePort(), await freePort()];
  const config = { ...options.config };
  for (let id = 1; id <= ports.length; id++)
    config[`server.${id}`] = `${LOOPBACK}:${await freePort()}:${await freePort()}`;
  const servers = ports.map((port, index) => new ZooKeeperServer(port, { ...options, config }, index + 1));
  const stop = () => killAll(servers);
  await Promise.all(servers.map((server) => server.restart())).catch(async (error: unknown) => {
    await stop();
    throw error;
  });

  async function findLeader(): Promise<ZooKeeperServer | undefined> {
    const roles = await Promise.all(servers.map((server) => server.role()));
    return servers[roles.indexOf("leader")];
  }

  return { servers, url: zooKeeperUrl(servers), leader: () => until(findLeader, 60_000), stop };
}
