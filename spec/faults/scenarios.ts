/// <reference types="mocha" />
import { Coordinator } from "lock-coordinator";
import { TcpProxy } from "../support/proxy.js";
import { RedisServer, type RedisServerOptions } from "../support/redis-server.js";
import { leftoverKeys } from "../support/redis-stores.js";
import { type Address, type Options, toTarget, untilReady } from "../support/target.js";
import { until } from "../support/until.js";

/** The servers and coordinators of one scenario, which ends them all. Its members may be destructured. */
export class Stage {
  readonly warnings: string[] = [];
  readonly #cleanUps: (() => unknown)[] = [];

  static async run<Result>(body: (stage: Stage) => Promise<Result>): Promise<Result> {
    const stage = new Stage();
    try {
      return await body(stage);
    } finally {
      for (const cleanUp of stage.#cleanUps.reverse()) await cleanUp();
    }
  }

  readonly atEnd = (cleanUp: () => unknown): void => void this.#cleanUps.push(cleanUp);

  readonly own = async <Running extends { stop(): Promise<void> }>(starting: Promise<Running>): Promise<Running> => {
    const running = await starting;
    this.atEnd(() => running.stop());
    return running;
  };

  readonly redis = async (options?: RedisServerOptions): Promise<RedisServer> => {
    const server = await RedisServer.start(options);
    this.atEnd(() => server.kill());
    return server;
  };

  /** A coordinator that may not have connected yet. */
  readonly create = (target: ConstructorParameters<typeof Coordinator>[0], options?: Options): Coordinator => {
    const coordinator = new Coordinator(target, options);
    coordinator.on("warning", ({ message }) => this.warnings.push(message));
    this.atEnd(() => coordinator.close({ timeout: 0 }));
    return coordinator;
  };

  readonly open = async (address: Address, options?: Options): Promise<Coordinator> => {
    const coordinator = this.create(toTarget(address), options);
    await untilReady(coordinator);
    return coordinator;
  };

  /** A server with two coordinators: `a` reaches it through `proxy`, and `b` directly. `options` are for `a`. */
  readonly proxied = async (options?: Options) => {
    const server = await this.redis();
    const proxy = await this.own(TcpProxy.start(server.port));
    const [a, b] = await Promise.all([
      this.open(`redis://${proxy.host}:${proxy.port}`, options),
      this.open(server.url),
    ]);
    return { server, proxy, a, b };
  };
}

export type Scenario = (title: string, body: (stage: Stage) => Promise<unknown>) => void;

/** Specs that break servers of their own. They mostly wait, so the next few start while one runs. */
export function scenarios(title: string, define: (scenario: Scenario) => void, atOnce = 12): void {
  describe(title, () => {
    const all: { body: Parameters<Scenario>[1]; outcome?: Promise<unknown> }[] = [];
    define((name, body) => {
      const index = all.push({ body }) - 1;
      it(name, () => {
        for (const next of all.slice(index, index + atOnce)) {
          next.outcome ??= Stage.run(next.body);
          next.outcome.catch(() => {});
        }
        return all[index]!.outcome;
      });
    });
    after(() => Promise.allSettled(all.flatMap(({ outcome }) => outcome ?? [])));
  });
}

export async function nothingLeft(...servers: RedisServer[]): Promise<void> {
  await until(async () => {
    const left = await leftoverKeys(servers, "coordinator");
    if (left.length > 0) throw new Error(`Left in Redis: ${left.slice(0, 10).join(", ")}`);
    return true;
  });
}

export async function isBefore7(server: RedisServer): Promise<boolean> {
  return (await server.info("server")).redis_version!.startsWith("6.");
}
