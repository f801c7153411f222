import { createRequire } from "node:module";
import { join } from "node:path";
import { inspect } from "node:util";
import { expect } from "chai";
import type * as IORedis from "ioredis";
import { isFree } from "../contract/variants.js";
import { failsWith } from "../support/expect.js";
import { freePort, LOOPBACK } from "../support/ports.js";
import { scratchFolder } from "../support/processes.js";
import { startReplicated } from "../support/redis-groups.js";
import { BRIEF, SLACK } from "../support/timing.js";
import { timed, until } from "../support/until.js";
import { scenarios } from "./scenarios.js";
import { expectPushedWakeUp, useEverything } from "./workout.js";

const SECRET = "hunter2";

function expectNoSecret(...things: unknown[]): void {
  expect(inspect(things, { depth: 20, showHidden: true })).not.to.include(SECRET);
}

for (const library of ["ioredis", "ioredis5"]) {
  const { Redis, Cluster } = createRequire(import.meta.url)(library) as typeof IORedis;

  scenarios(`Redis, a client of ${library} as the target`, (scenario) => {
    scenario("runs every primitive with all the unusual settings at once", async ({ redis, create, warnings }) => {
      const server = await redis();
      const settings = { keyPrefix: "app:", db: 3, stringNumbers: true, enableAutoPipelining: true };
      const template = new Redis(server.port, server.host, { ...settings, lazyConnect: true });
      const [a, b] = [create(template), create(template)];
      await useEverything(a, b);
      await expectPushedWakeUp(server, a, b);
      expect(warnings).to.eql([]);
    });

    scenario("never uses, changes or closes the client", async ({ redis, create, atEnd }) => {
      const server = await redis();
      const [idle, live] = [new Redis(server.url, { lazyConnect: true }), new Redis(server.url)];
      atEnd(() => live.disconnect());
      const id = await live.client("ID");
      const state = () => [idle, live].map((client) => [client.status, inspect(client.options), client.eventNames()]);
      const [before, written] = [state(), live.stream.bytesWritten];
      const [a, b] = [create(idle), create(live)];
      await useEverything(a, b);
      await Promise.all([a.close(), b.close()]);
      expect([state(), live.stream.bytesWritten]).to.eql([before, written]);
      expect(await live.client("ID")).to.equal(id);
    });

    scenario("connects through a Unix socket", async ({ redis, create }) => {
      const path = join(scratchFolder(), "s");
      await redis({ args: ["--unixsocket", path] });
      expect(await isFree(create(new Redis({ path, lazyConnect: true })).getLock("x"))).to.equal(true);
    });

    scenario("never shows a password", async ({ redis, create }) => {
      const guarded = await redis({ args: ["--requirepass", "right", "--cluster-enabled", "yes"] });
      const noAuth = await redis({ args: ["--rename-command", "AUTH", ""] });
      const nobody = await freePort();
      const lazy = { lazyConnect: true, password: SECRET };
      const sentinels = [{ host: LOOPBACK, port: guarded.port }];
      const cases: [target: string | IORedis.Redis | IORedis.Cluster, cause: RegExp][] = [
        [`redis://:${SECRET}@${LOOPBACK}:${guarded.port}`, /WRONGPASS/],
        [`redis://${LOOPBACK}:${guarded.port}?password=${SECRET}`, /WRONGPASS/],
        [`redis://:${SECRET}@${LOOPBACK}:${nobody}`, /ECONNREFUSED/],
        [new Redis(guarded.port, LOOPBACK, { ...lazy, username: "nobody" }), /WRONGPASS/],
        [new Redis(noAuth.port, LOOPBACK, lazy), /unknown command/],
        [new Redis({ ...lazy, name: "main", sentinels, sentinelPassword: SECRET }), /Sentinel/],
        [new Cluster(sentinels, { lazyConnect: true, redisOptions: { password: SECRET } }), /WRONGPASS/],
        [new Cluster([`redis://:${SECRET}@${LOOPBACK}:${guarded.port}`], { lazyConnect: true }), /WRONGPASS/],
        [new Cluster([`redis://:${SECRET}@${LOOPBACK}?port=${nobody}`], { lazyConnect: true }), /Cluster 127/],
      ];
      const check = async ([target, cause]: (typeof cases)[0]) => {
        const coordinator = create(target, { commandTimeout: 1000 });
        const lock = coordinator.getLock("x");
        await until(async () => expect((await failsWith("UNAVAILABLE", coordinator.ready())).message).to.match(cause));
        expectNoSecret(await failsWith("UNAVAILABLE", lock.tryLock()), coordinator, lock);
      };
      await Promise.all(cases.map(check));
    });
  });
}

scenarios("Redis, a target that cannot work", (scenario) => {
  scenario("says at once that a password is wrong or missing", async ({ redis, create }) => {
    const { port } = await redis({ args: ["--requirepass", "right"] });
    for (const [login, cause] of Object.entries({ ":wrong@": /WRONGPASS/, "": /NOAUTH/ })) {
      const refused = failsWith(
        "UNAVAILABLE",
        create(`redis://${login}${LOOPBACK}:${port}`, { commandTimeout: 50_000 }).ready(),
      );
      expect(await timed(refused)).to.be.below(10_000);
      expect((await refused).message).to.match(cause);
    }
  });

  scenario("names an unreachable server, and works once it is up", async ({ redis, create }) => {
    const port = await freePort();
    const coordinator = create(`redis://${LOOPBACK}:${port}`, { commandTimeout: 500 });
    const refused = failsWith("UNAVAILABLE", coordinator.getLock("x").lock());
    expect(await timed(refused)).to.be.below(500 + SLACK);
    expect(await refused).to.include({ primitive: "x" });
    expect((await refused).message).to.include(`${LOOPBACK}:${port}`);
    await until(async () =>
      expect((await failsWith("UNAVAILABLE", coordinator.ready())).cause).to.include({ code: "ECONNREFUSED" }),
    );
    await redis({ port });
    await until(() => isFree(coordinator.getLock("x")));
  });

  scenario("names a bad database, and never falls back to database 0", async ({ redis, create }) => {
    const server = await redis();
    const { message } = await failsWith("UNAVAILABLE", create(`${server.url}/99`).getLock("x").lock());
    expect(message).to.match(/DB index/);
    expect(await server.call("DBSIZE")).to.equal(0);
  });

  scenario("says that a server is a replica, or a Cluster node", async ({ redis, own, create }) => {
    const [replica] = (await own(startReplicated())).replicas;
    const node = await redis({ args: ["--cluster-enabled", "yes"] });
    expect((await failsWith("UNAVAILABLE", create(replica!.url, { commandTimeout: BRIEF }).ready())).message).to.match(
      /replica.*primary/,
    );
    expect((await failsWith("UNAVAILABLE", create(node.url).ready())).message).to.match(/pass an ioredis Cluster/);
  });

  scenario(
    "names a key of the wrong type, leaves it alone, and serves the rest of its batch",
    async ({ redis, open }) => {
      const server = await redis();
      const a = await open(server.url);
      await server.call("RPUSH", "coordinator:lock:list", "data");
      await server.call("SET", "coordinator:lock:text", "data");
      await server.call("HSET", "coordinator:semaphore:hash", "field", "data");
      await server.call("RPUSH", "coordinator:value:latch:list", "data");
      await server.call("SET", "bare", "data");
      const wrong = [
        a.getLock("list").lock(),
        a.getLock("list").forceUnlock(),
        a.getFairLock("text").tryLock(),
        a.getLock("text").forceUnlock(),
        a.getSemaphore("hash", { permits: 1 }).acquire(),
        a.getCountDownLatch("list").countDown(),
        a.getLock("bare", { interop: "redisson" }).forceUnlock(),
      ].map((call) => failsWith("WRONG_TYPE", call));
      expect(await isFree(a.getLock("fine"))).to.equal(true);
      expect((await Promise.all(wrong))[0]!.message).to.include('"coordinator:lock:list"');
      expect(await server.call("MGET", "coordinator:lock:text", "bare")).to.eql(["data", "data"]);
      expect(await server.call("LRANGE", "coordinator:lock:list", 0, -1)).to.eql(["data"]);
    },
  );
});

scenarios("Redis, URLs", (scenario) => {
  scenario("takes the ordinary ways of typing one", async ({ redis, create }) => {
    const password = "p@ss:w/rd #1%";
    const server = await redis({ args: ["--requirepass", password], access: { password } });
    await server.call("ACL", "SETUSER", "app", "on", ">a@b:c", "~*", "&*", "+@all");
    const [login, at] = [`:${encodeURIComponent(password)}`, `${LOOPBACK}:${server.port}`];
    const databases = {
      [`redis://${login}@${at}`]: 0,
      [`redis://default${login}@${at}/`]: 0,
      [`  REDIS://${login}@${at}/1\n`]: 1,
      [`redis://${login}@${at}/2/`]: 2,
      [`redis://${login}@${at}?db=3`]: 3,
      [`redis://${login}@localhost:${server.port}/4?family=4`]: 4,
      [`redis://app:a@b:c@${at}/5`]: 5,
      [`redis://${at}/6?password=${encodeURIComponent(password)}`]: 6,
    };
    for (const [url, database] of Object.entries(databases)) {
      await server.call("FLUSHALL");
      await create(url)
        .getLock("x")
        .withLock(() => {});
      expect(Object.keys(await server.info("keyspace")), url).to.eql([`db${database}`]);
    }
  });

  scenario("refuses one that it would misread, without repeating it", async ({ create }) => {
    const at = `${LOOPBACK}:${await freePort()}`;
    for (const url of [
      "redis://",
      `${SECRET}@${at}`,
      `http://:${SECRET}@${at}`,
      `redis://:${SECRET}@${LOOPBACK}:99999`,
      `redis://:${SECRET}#1@${at}`,
      `redis://:${SECRET}/1@${at}`,
      `redis://:${SECRET}%@${at}`,
      `redis://:${SECRET}%ff@${at}`,
      `redis://:${SECRET}@${at}/locks`,
      `redis://:${SECRET}@${at}?db=locks`,
      `redis://:${SECRET}@${at},${at}`,
    ]) {
      expectNoSecret(await failsWith("INVALID_ARGUMENT", () => create(url)));
    }
  });
});
