import { randomBytes } from "node:crypto";
import { expect } from "chai";
import type { Coordinator } from "lock-coordinator";
import { Child, type ChildOptions } from "./child.js";
import type { TcpProxy } from "./proxy.js";
import type { RunningStore } from "./store.js";
import { type Access, openCoordinator, type Options, untilReady } from "./target.js";
import { until } from "./until.js";

/** One spec's namespace in a store, and all that it opens there. Its members may be destructured. */
export class World {
  readonly namespace = `n${randomBytes(6).toString("hex")}`;
  readonly warnings: Error[] = [];
  readonly #store: RunningStore;
  readonly #cleanUps: (() => Promise<unknown>)[] = [];
  readonly #named: Coordinator[] = [];
  #keeps = false;

  private constructor(store: RunningStore) {
    this.#store = store;
  }

  /** Runs a spec, closes what it opened, and checks that the store has nothing left. */
  static async run(store: RunningStore, spec: (world: World) => Promise<unknown>): Promise<void> {
    const world = new World(store);
    try {
      await spec(world);
    } finally {
      for (const cleanUp of world.#cleanUps.reverse()) await cleanUp();
    }
    if (!world.#keeps) await world.nothingLeft();
  }

  /** `a`, `b` and `c` stand for three processes. Each is opened when first used. */
  get a(): Coordinator {
    return (this.#named[0] ??= this.open());
  }

  get b(): Coordinator {
    return (this.#named[1] ??= this.open());
  }

  get c(): Coordinator {
    return (this.#named[2] ??= this.open());
  }

  get access(): Access {
    return this.#store.access(this.namespace);
  }

  readonly open = (options?: Options, access = this.access): Coordinator => {
    const coordinator = openCoordinator(access, options);
    coordinator.on("warning", (warning) => this.warnings.push(warning));
    this.#cleanUps.push(() => coordinator.close({ timeout: 0 }));
    return coordinator;
  };

  /** A connected coordinator that reaches each server through a proxy. */
  readonly openProxied = async (options?: Options): Promise<{ coordinator: Coordinator; proxies: TcpProxy[] }> => {
    const { proxies, ...access } = await this.#store.proxied(this.namespace);
    for (const proxy of proxies) this.#cleanUps.push(() => proxy.stop());
    const coordinator = this.open(options, access);
    await untilReady(coordinator);
    return { coordinator, proxies };
  };

  readonly child = async (options?: ChildOptions): Promise<Child> => {
    const child = await Child.start(this.access, options);
    this.#cleanUps.push(() => child.kill());
    return child;
  };

  readonly nothingLeft = async (): Promise<void> => {
    await until(async () => expect(await this.#store.leftovers(this.namespace), "left in the store").to.eql([]));
  };

  /** Says that this spec stores something on purpose, such as a limit. */
  readonly keepsData = (): void => {
    this.#keeps = true;
  };
}
