// scripts-lua/shortcuts/ restates rules of the general path. Here both forms of the script run the same batches.
import { expect } from "chai";
import fc from "fast-check";
import { Redis } from "ioredis";
import { assembleLua } from "../tools/lua.js";
import { RedisServer } from "./support/redis-server.js";

const PROCESSES = ["a", "b", "c"];
const LEASE = 600_000;

const step = fc.record({
  verb: fc.constantFrom("take", "take", "take", "try", "release", "release", "release", "renew", "check", "check"),
  heavy: fc.constantFrom(false, false, true),
  tasks: fc.integer({ min: 1, max: 2 }),
  which: fc.nat(3),
});
const batch = fc.record({
  process: fc.constantFrom(...PROCESSES),
  steps: fc.array(step, { minLength: 1, maxLength: 3 }),
});
const batches = fc.array(batch, { minLength: 20, maxLength: 40 });

const KINDS = {
  "a lock": { name: "lock:x", operation: "lock", share: () => "exclusive 1 0" },
  "a read-write lock": { name: "lock:x", operation: "lock", share: (heavy) => `${heavy ? "exclusive" : "shared"} 1 0` },
  "a semaphore": { name: "semaphore:x", operation: "permit", share: (heavy) => `permits ${heavy ? 2 : 1} 3` },
  "a semaphore with a stored limit": {
    name: "semaphore:x",
    operation: "permit",
    share: (heavy) => `permits ${heavy ? 2 : 1} 5`,
    stored: "2 first",
  },
};

/** Tokens and instants differ between the two runs, and so may a waiter's pause by a millisecond. */
const timeless = (text: string) => text.replace(/\d{13,}/g, "T").replace(/^(joined|queued) \d+/gm, "$1");

/** Turns steps into operations, each about a new claim or about one of the process's own. */
function planner({ operation, share }) {
  const claims = Object.fromEntries(PROCESSES.map((process) => [process, [] as string[]]));
  let serial = 0;
  return (process: string, { verb, heavy, tasks, which }): [head: string, subject: string] => {
    const own = claims[process];
    const index = which % own.length;
    if (verb === "take" || verb === "try" || own.length === 0) {
      const record = `${process}:${++serial}; ${share(heavy)} ${LEASE} ${tasks} 0 ${verb === "try" ? "try" : "wait"} ["",1]`;
      own.push(record);
      return [`${operation} ${LEASE}`, record];
    }
    return verb === "release" ? ["release ", own.splice(index, 1)[0].split(" ")[0]] : [`${verb} ${LEASE}`, own[index]];
  };
}

describe("The script's shortcuts", () => {
  let server: RedisServer;
  let redis: Redis;
  let subscriber: Redis;
  let scripts: string[];
  let runs = 0;

  before(async () => {
    server = await RedisServer.start();
    [redis, subscriber] = [new Redis(server.url), new Redis(server.url)];
    const forms = [assembleLua("main"), assembleLua("main", (included) => !included.startsWith("shortcuts/"))];
    scripts = await Promise.all(forms.map((form) => redis.script("LOAD", form) as Promise<string>));
  });
  after(() => {
    for (const client of [redis, subscriber]) client.disconnect();
    return server.kill();
  });

  /** What a line stores, whether it is a string or a hash. */
  async function stored(base: string, name: string) {
    const key = base + name;
    const sole = (await redis.type(key)) === "string" && (await redis.get(key))!;
    const { "#": totals = "", ...fields } = sole ? {} : await redis.hgetall(key);
    const claims = (sole ? [sole] : Object.values(fields)).map(timeless).sort();
    const [queue, leases] = await Promise.all([
      redis.lrange(`${base}queue:${name}`, 0, -1),
      redis.zrange(`${base}leases:${name}`, "0", "-1"),
    ]);
    const lives = await Promise.all(
      [key, `${base}queue:${name}`, `${base}leases:${name}`].map((one) => redis.pttl(one)),
    );
    expect(lives, "keys that never expire").not.to.include(-1);
    const isAlone = claims.length <= 1;
    // Either form may drop a leaver's gap sooner than the other.
    const waiters = queue.filter((id) => id in fields);
    const counts = totals.split(" ");
    expect(Number(counts[5] ?? 0), "gaps").to.equal(queue.length - waiters.length);
    return { claims, waiters, leases: isAlone ? [] : leases.sort(), counts: isAlone ? [] : counts.slice(0, 5) };
  }

  async function play(script: string, kind, plan: { process: string; steps: object[] }[]) {
    const base = `run${++runs}:`;
    const next = planner(kind);
    const history: unknown[] = [];
    const notices: string[] = [];
    const listen = (channel: string, text: string) => notices.push(`${channel.at(-1)} ${text}`);
    await subscriber.on("message", listen).subscribe(...PROCESSES.map((process) => `${base}to:${process}`));
    if (kind.stored) await redis.set(`${base}value:${kind.name}`, kind.stored);
    for (const { process, steps } of plan) {
      // As if each had just checked in, so that a slow machine lets none of them die.
      await Promise.all(PROCESSES.map((one) => redis.set(`${base}alive:${one}`, "listening", "PX", 60_000)));
      const operations = steps.map((one) => next(process, one as never));
      const args = operations.flatMap(([head, subject]) => [`${head} 1`, base + kind.name, subject]);
      const keys = [`${base}token`, `${base}fence:${process}`];
      const lines = String(await redis.evalsha(script, 2, ...keys, "0 listening PUBLISH", ...args)).split("\n");
      await subscriber.ping();
      const told = [...notices.splice(0), ...lines.slice(operations.length + 1)].join("\n");
      history.push({
        operations,
        results: lines.slice(0, operations.length).map(timeless),
        granted: told.match(/(\w )?granted \d+/g)?.sort(),
        ...(await stored(base, kind.name)),
      });
    }
    await subscriber.off("message", listen).unsubscribe();
    return history;
  }

  for (const [title, kind] of Object.entries(KINDS)) {
    it(`answer, notify and store as the general path does, for ${title}`, async () => {
      const property = fc.asyncProperty(batches, async (plan) => {
        const [quick, general] = [await play(scripts[0], kind, plan), await play(scripts[1], kind, plan)];
        quick.forEach((outcome, index) => expect(outcome).to.eql(general[index]));
      });
      await fc.assert(property, { seed: 1, numRuns: 25, endOnFailure: true });
    });
  }
});
