import type { Backend, BackendContext } from "../../backend.js";
import { parseAddress } from "./address.js";
import { Changes } from "./changes.js";
import { Claims } from "./claims.js";
import { readContenders, scan, takeSnapshot } from "./inspection.js";
import { resourcePath } from "./layout.js";
import { listLatest, rememberedRun } from "./nodes.js";

/** A claim is an ephemeral sequential node, and its lease is the session. */
export function createZooKeeperBackend(url: string, context: BackendContext): Backend {
  const claims = new Claims(parseAddress(url, context.prefix), context);
  const { session, janitor } = claims;
  const changes = new Changes(session, janitor);

  return {
    title: "ZooKeeper",
    features: new Set(["arrival order", "counters"]),
    tokensPerMs: 0,
    counters: changes,
    keepsClaimsWhileDown: true,

    ready: () => session.run(async () => {}),
    isConnected: () => session.link !== undefined,
    attempt: (claim) => claims.attempt(claim),
    renew: (claim, lease) => claims.renew(claim, lease),
    withdraw: (claim, how) => claims.withdraw(claim, how),
    flush: () => session.link?.flush(),
    scan: () => scan(session),
    close: () => claims.close(),

    inspect(resource) {
      const path = resourcePath(session.root, resource);
      return session.run(async (link) => {
        await claims.publish(link, path);
        const listing = await listLatest(link, path);
        if (listing.exists && listing.queue.length === 0) janitor.visit(path);
        return takeSnapshot(session, link, path, resource.kind, listing);
      });
    },

    evict: (resource, token) =>
      changes.apply(resource, async (listing, path, link) => {
        await claims.publish(link, path);
        const run = await rememberedRun(session, link, path, listing);
        if (run) return token === undefined || run.note.token === token ? [{ type: "remove", path: run.path }] : [];
        const contenders = await readContenders(link, path, resource.kind, listing);
        const victims = contenders.filter((one) => one.holds && (token === undefined || one.token === token));
        return victims.map(({ node }) => ({ type: "remove", path: `${path}/${node}` }));
      }),
  };
}
