// What must hold whenever a lock is shared with a Java library.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { type Job, median, now } from "../../benchmarks/job.js";
import { type Client, startJavaWorker, startNodeWorker } from "../../benchmarks/workers.js";
import { RedisServer } from "../support/redis-server.js";

export type Side = "Java" | "Node";

export const DIRECTIONS = [
  ["Java", "Node"],
  ["Node", "Java"],
] as const;

const LONG_ENOUGH_TO_ENTER = 400;
// A missed wake-up would cost the rest of a 30 s lease, or wait for a check that comes once a second.
const PROMPT = 100;
/** A waiter that loses every race to quicker rivals waits for hundreds. */
const FEW_HOLDS = 40;

export interface Sides {
  /** Readies one of a side's two clients to use a lock. */
  open(side: Side, name: string, job?: Partial<Job>, index?: number): Promise<Client>;
  readonly counters: RedisServer;
}

/** Runs a JVM with two clients and two Node processes for the enclosing suite. */
export function useSides(library: Job["library"], setting: () => Pick<Job, "store" | "settings" | "primitive">): Sides {
  let workers, counters;
  const stop = () => Promise.all(workers.map((worker) => worker.stop()));
  const start = () => (workers = [startJavaWorker(), startNodeWorker(), startNodeWorker()]);

  before(async function () {
    this.timeout(600_000);
    start();
    counters = await RedisServer.start();
  });
  afterEach(async function () {
    // A failed spec may leave a client stuck inside a command.
    if (this.currentTest.state === "failed") await stop().then(start);
  });
  after(() => Promise.all([stop(), counters.kill()]));

  return {
    async open(side, name, job, index = 0) {
      const client = side === "Java" ? workers[0].client(index) : workers[1 + index].client();
      const plain = { api: "lock", names: [name], size: 1, writeEvery: 1, pause: 0 } as const;
      await client("prepare", {
        ...plain,
        ...setting(),
        library: side === "Java" ? library : "lock-coordinator",
        ...job,
      });
      return client;
    },
    get counters() {
      return counters;
    },
  };
}

export async function expectToWait(holder: Client, waiter: Client) {
  await holder("take");
  const entry = waiter("take");
  await Promise.race([entry, sleep(LONG_ENOUGH_TO_ENTER)]);
  const releasedAt = await holder("give");
  expect(await entry, "the waiter's entry").to.be.above(releasedAt);
  await waiter("give");
}

/** `nameOf` turns a unique word into the lock's name. */
export function itSharesTheLock(sides: Sides, nameOf = (unique: string) => unique, load: Partial<Job> = {}) {
  it("counts exactly while Java and Node processes increment one counter", async () => {
    const name = nameOf(randomUUID());
    const job = { names: Array(4).fill(name), counter: { url: sides.counters.url, key: name }, ...load };
    const writes = { Java: 0, Node: 0 };
    const clients = await Promise.all(
      DIRECTIONS[0].flatMap((side) => [0, 1].map(async (index) => [side, await sides.open(side, name, job, index)])),
    );
    for (let round = 0; round < 30 && Math.min(writes.Java, writes.Node) < 100; round++) {
      const end = now() + 1000;
      await Promise.all(
        clients.map(async ([side, client]) => {
          const tally = await client("run", end);
          expect(tally.stalled, "stalled tasks").to.equal(0);
          writes[side] += tally.writes;
        }),
      );
      await Promise.all(clients.map(([side], index) => sides.open(side, name, job, index % 2)));
    }
    expect(Number(await sides.counters.call("GET", `${name}:0`))).to.equal(writes.Java + writes.Node);
    expect(Math.min(writes.Java, writes.Node), JSON.stringify(writes)).to.be.at.least(100);
  });

  for (const [first, second] of DIRECTIONS) {
    const openBoth = (name = nameOf(randomUUID())) => Promise.all([sides.open(first, name), sides.open(second, name)]);

    it(`keeps ${second} out while ${first} holds it`, async () => {
      await expectToWait(...(await openBoth()));
    });

    it(`wakes ${second} as soon as ${first} releases it`, async () => {
      const [holder, waiter] = await openBoth();
      const gaps = [];
      while (gaps.length < 9) {
        await holder("take");
        const entry = waiter("take");
        await sleep(50);
        const releasedAt = await holder("give");
        gaps.push((await entry) - releasedAt);
        await waiter("give");
      }
      expect(median(gaps), `gaps of ${gaps.map(Math.round).join(", ")} ms`).to.be.within(0, PROMPT);
    });

    it(`lets ${second} in while ${first} wants it without pause`, async () => {
      const name = nameOf(randomUUID());
      const busy = { names: Array(4).fill(name), pause: 5, counter: { url: sides.counters.url, key: name } };
      const crowd = await Promise.all([0, 1].map((index) => sides.open(first, name, busy, index)));
      const guest = await sides.open(second, name);
      const holds = async () => Number(await sides.counters.call("GET", `${name}:0`));
      const end = now() + 7000;
      const runs = Promise.all(crowd.map((client) => client("run", end)));
      const overtaken: number[] = [];
      while (overtaken.length < 9) {
        await sleep(50);
        const before = await holds();
        expect(await guest("take"), `entry after ${overtaken.join(", ")} other holds`).to.be.below(end);
        overtaken.push((await holds()) - before);
        await guest("give");
      }
      expect(median(overtaken), `waits of ${overtaken.join(", ")} holds`).to.be.at.most(FEW_HOLDS);
      for (const { completed, stalled } of await runs)
        expect({ ran: completed > 0, stalled }).to.eql({ ran: true, stalled: 0 });
    });
  }
}
