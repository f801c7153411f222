import { startCluster } from "../support/redis-groups.js";
import { RedisServer } from "../support/redis-server.js";
import { itSharesTheLock, useSides } from "./sharing.js";

const STORES = {
  "one server": { kind: "redis", start: async () => [await RedisServer.start()] },
  Cluster: { kind: "cluster", start: async () => (await startCluster({ replicas: 0, nodeTimeout: 60_000 })).servers },
};

// Redisson names its channel differently once the lock's name has a brace.
const NAMES = {
  "a plain name": (unique) => `bestellung:größe:${unique}`,
  "a name with braces": (unique) => `orders:{${unique}}:stock`,
};

for (const [title, { kind, start }] of Object.entries(STORES)) {
  describe(`a lock shared with Redisson on ${title}`, () => {
    let servers;
    before(async () => (servers = await start()));
    const sides = useSides("redisson", () => ({
      store: { kind, urls: servers.map(({ url }) => url) },
      settings: { interop: "redisson" },
      primitive: "lock",
    }));
    after(() => Promise.all(servers.map((server) => server.kill())));

    for (const [naming, nameOf] of Object.entries(NAMES))
      describe(`with ${naming}`, () => itSharesTheLock(sides, nameOf));
  });
}
