/// <reference types="mocha" />
import type { Feature, RunningStore, Store } from "./store.js";
import type { Access } from "./target.js";
import { World } from "./world.js";

type Body = (world: World) => Promise<unknown>;

export interface Specs {
  /** Like mocha's `it`, in a namespace of its own. */
  (title: string, body: Body): void;
  /** A spec that mostly waits for time to pass. These run side by side, while the others go on. */
  slow(title: string, body: Body): void;
  group(title: string, define: () => void): void;
  has(feature: Feature): boolean;
}

/** Dozens of specs connect at once, which on a busy machine can take longer than the default `commandTimeout`. */
function patient(store: RunningStore): RunningStore {
  function access(namespace: string): Access {
    const { address, options } = store.access(namespace);
    return { address, options: { commandTimeout: 15_000, ...options } };
  }
  return { ...store, access };
}

/** Starts the store around the specs that `define` declares. */
export function describeOn(store: Store, title: string, define: (spec: Specs) => void): void {
  describe(`${title} on ${store.title}`, () => {
    const path: string[] = [];
    const slow: { title: string; body: Body; outcome?: Promise<void> }[] = [];
    let running: RunningStore | undefined;

    async function startSlowSpecs(): Promise<void> {
      for (const spec of slow.filter(({ outcome }) => !outcome)) {
        spec.outcome = World.run(running!, spec.body);
        spec.outcome.catch(() => {});
        // Starting all in one turn would stall the event loop for longer than their short leases allow.
        await new Promise((resolve) => setTimeout(resolve, 25));
      }
    }

    before(async () => {
      running = patient(await store.start());
      // A store in this process does the other specs' work on this event loop, which would hold up renewals.
      if (store.features.includes("network")) await startSlowSpecs();
    });

    after(async () => {
      await Promise.allSettled(slow.flatMap(({ outcome }) => outcome ?? []));
      await running?.stop();
    });

    define(Object.assign((name: string, body: Body) => void it(name, () => World.run(running!, body)), {
      slow: (name: string, body: Body) => void slow.push({ title: [...path, name].join(": "), body }),
      has: (feature: Feature) => store.features.includes(feature),
      group(name: string, defineGroup: () => void) {
        path.push(name);
        describe(name, defineGroup);
        path.pop();
      },
    }));

    describe("over time", () => {
      before(startSlowSpecs);
      for (const spec of slow) it(spec.title, () => spec.outcome);
    });
  });
}
