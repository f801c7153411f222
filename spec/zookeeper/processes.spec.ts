import { setTimeout as sleep } from "node:timers/promises";
import { processFaultSuite } from "../contract/suite.js";
import { openCoordinator } from "../support/target.js";
import { zooKeeper } from "../support/zookeeper-store.js";

processFaultSuite({
  ...zooKeeper,
  async start() {
    const store = await zooKeeper.start();
    // A killed process may leave an empty parent. It is for the next coordinator that connects to remove that.
    async function leftovers(namespace: string): Promise<string[]> {
      if ((await store.leftovers(namespace)).length === 0) return [];
      const next = openCoordinator(store.access(namespace));
      await next.ready();
      await sleep(100);
      await next.close();
      return store.leftovers(namespace);
    }
    return { ...store, leftovers };
  },
});
