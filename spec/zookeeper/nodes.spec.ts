import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import fc from "fast-check";
import {
  aborted,
  collect,
  expectCode,
  expectRising,
  failsWith,
  queued,
  Room,
  times,
  watch,
} from "../support/expect.js";
import { until } from "../support/until.js";
import { describeOnServer } from "./support.js";

const after = (text: string, marker: string) => text.split(marker).at(-1)!;

/** Each of Curator's recipes: how it names a writer's node, and the text by which it sorts any node. */
const RECIPES = {
  mutex: { stem: "lock-", key: (node: string) => after(node, "lock-") },
  "read-write lock": { stem: "__WRIT__", key: (node: string) => after(after(node, "__READ__"), "__WRIT__") },
};

describeOnServer("Nodes", (spec, backstage) => {
  const curator = (path: string, stem: string) =>
    backstage.plain.createSequential(`${path}/_c_${crypto.randomUUID()}-${stem}`);

  const zxid = async () => Number(/^Zxid: (\w+)/m.exec(await backstage.server.ask("srvr"))![1]);

  spec("keeps an ordinary name as it is, with the czxid as the token", async ({ a, namespace }) => {
    const names = ["order:42", "{a}.b c", "заказ", "注文", ...times(200, (index) => `n${index}`)];
    const holds = await Promise.all(names.map((name) => a.getLock(name).acquire()));
    expect(await backstage.plain.children(`/${namespace}`)).to.have.members(names);
    for (const [index, name] of names.entries()) {
      const [node] = await backstage.plain.tree(`/${namespace}/${name}`);
      expect(Number((await backstage.plain.stat(node))!.czxid.readBigUInt64BE())).to.equal(holds[index].token);
    }
  });

  spec("keeps any two names apart, and lists them as they were given", async ({ a, b }) => {
    const characters = Array.from("a/.%\0\n\x7f\x9f😀\ue000\uffff");
    const piece = fc.constantFrom(...characters, "%2E", "%2F", ".semaphore:");
    const drawn = fc.sample(fc.string({ unit: piece, minLength: 1, maxLength: 4 }), { seed: 1, numRuns: 300 });
    const names = [...new Set([...drawn, ".", "..", "\x01".repeat(1024), "😀".repeat(256)])];
    await a.getSemaphore("a", { permits: 1 }).acquire();
    expect(await Promise.all(names.map((name) => a.getLock(name).tryLock()))).not.to.include(false);
    const listed = await collect<{ name; kind }>(b.list());
    expect(listed.filter(({ kind }) => kind === "lock").map(({ name }) => name)).to.have.members(names);
  });

  spec("gives claims of one turn rising tokens, in the order of their calls", async ({ a }) => {
    const entries: { index: number; token: number }[] = [];
    await Promise.all(
      times(100, (index) => a.getFairLock("x").withLock(({ token }) => entries.push({ index, token }))),
    );
    expect(entries.map(({ index }) => index)).to.eql(times(100, (index) => index));
    expectRising(entries.map(({ token }) => token));
  });

  spec("passes a busy lock between tasks on tokens that no other process gets", async ({ a, b, c }) => {
    const tokens: number[] = [];
    const room = new Room();
    let releasing = false;
    let passes = 0;
    async function work(from): Promise<void> {
      for (let round = 0; round < 20; round++) {
        const hold = await from.getLock("x").acquire();
        if (releasing) passes++;
        await room.visit(() => nextTurn(tokens.push(hold.token)));
        // Lasts for the microtasks of this turn, which is too short for any request.
        releasing = true;
        process.nextTick(() => (releasing = false));
        await hold.release();
      }
    }
    const before = await zxid();
    await Promise.all([a, b, c].flatMap((from) => times(16, () => work(from))));
    expect(room.peak).to.equal(1);
    expectRising(tokens);
    expect(tokens[0]).to.be.above(before);
    expect(tokens.at(-1)).to.be.below(await zxid());
    expect(passes).to.be.above(0);
  });

  spec("lets no claim fail because another in its batch did", async ({ a, b }) => {
    const names = times(300, (index) => `n${index}`);
    const taken = (index: number) => index % 3 === 0 || index > 250;
    await a.getMultiLock(...names.filter((_, index) => taken(index))).lock();
    const got = await Promise.all(names.map((name) => b.getLock(name).tryLock()));
    expect(got).to.eql(names.map((_, index) => !taken(index)));
  });

  spec("leaves another program's data alone", async ({ a, b, namespace, keepsData }) => {
    keepsData();
    const { plain } = backstage;
    await plain.put(`/${namespace}/x/settings`, "mine");
    await plain.put(`/${namespace}/empty`);
    for (const name of ["x", "x", "empty"]) await a.getLock(name).withLock(() => {});
    await a.getLock("x").lock();
    expect(await b.getLock("x").forceUnlock()).to.equal(true);
    await Promise.all([a.close(), b.close()]);
    expect(await plain.tree(`/${namespace}`)).to.have.members(
      ["x", "x/settings", "empty"].map((node) => `/${namespace}/${node}`),
    );
    expect(await plain.read(`/${namespace}/x`)).to.equal("mine");
  });

  spec("says so when another program's ephemeral node has the lock's name", async ({ a, namespace }) => {
    await backstage.plain.put(`/${namespace}`);
    const path = await backstage.plain.createSequential(`/${namespace}/x`);
    await failsWith("WRONG_TYPE", a.getLock(after(path, "/")).lock());
    await backstage.plain.remove(path);
  });

  spec(
    "tells a holder whose node is deleted by hand, and does not make it again",
    async ({ a, namespace, nothingLeft }) => {
      const hold = await a.getLock("x").acquire();
      await backstage.plain.remove((await backstage.plain.tree(`/${namespace}/x`))[0]);
      expectCode(await aborted(hold.signal), "LOCK_LOST");
      await nothingLeft();
    },
  );

  spec("queues a waiter again whose node was deleted by hand", async ({ a, b, c, namespace }) => {
    const hold = await a.getLock("x").acquire();
    const [holder] = await backstage.plain.tree(`/${namespace}/x`);
    const robbed = watch(b.getLock("x").acquire());
    await queued(a.getLock("x"));
    await backstage.plain.remove((await backstage.plain.tree(`/${namespace}/x`)).find((path) => path !== holder)!);
    const next = c.getLock("x").acquire();
    await queued(a.getLock("x"));
    await hold.release();
    await next;
    await queued(a.getLock("x"));
    expect(robbed.settled).to.equal(false);
    await (await next).release();
    await robbed.promise;
  });

  spec("wakes one waiter for one release", async ({ a, namespace, openProxied }) => {
    const hold = await a.getLock("x").acquire();
    const waiters = await Promise.all(times(6, () => openProxied()));
    const entries = [];
    for (const { coordinator } of waiters) {
      entries.push(watch(coordinator.getLock("x").acquire()));
      await queued(a.getLock("x"), entries.length);
    }
    const roundTrip = () => Promise.all(waiters.map(({ coordinator }) => coordinator.getLock("other").isLocked()));
    await roundTrip();
    // Of all that the server sends to a waiter, only a notification has a whole path in it.
    const notified = waiters.map(({ proxies }) => watch(proxies[0].links[0].replies.next(new RegExp(namespace))));
    await hold.release();
    await entries[0].promise;
    await roundTrip();
    expect(notified.map(({ settled }) => settled)).to.eql([true, false, false, false, false, false]);
  });

  spec("makes a writer that queued before a downgrade wait for the reader", async ({ a, b }) => {
    const lock = a.getReadWriteLock("x");
    const write = await lock.writeLock().lock();
    const next = watch(b.getReadWriteLock("x").writeLock().acquire());
    await queued(lock.writeLock());
    const read = await lock.readLock().lock();
    await write.release();
    const { holders, waiting } = await b.getLock("x").inspect();
    expect([holders.map(({ mode }) => mode), waiting, next.settled]).to.eql([["shared"], 1, false]);
    await read.release();
    expect((await next.promise).token).to.be.above(read.token);
  });

  spec("leaves no node for thousands of names that were each locked once", async ({ a, nothingLeft }) => {
    await Promise.all(
      times(100, async (task) => {
        for (let index = 0; index < 30; index++) await a.getLock(`${task}:${index}`).withLock(() => {});
      }),
    );
    await nothingLeft();
  });

  spec(
    "clears away what dead processes left, and runs that are no longer remembered",
    async ({ a, open, namespace }) => {
      await a.runOnce("x", () => {}, { remember: 200 });
      await a.runOnce("y", () => {}, { remember: 60_000 });
      await a.close();
      await backstage.plain.put(`/${namespace}/abandoned`, "lock-coordinator 1");
      await sleep(200);
      open();
      await until(async () => expect(await backstage.plain.children(`/${namespace}`)).to.eql([".once:y"]));
    },
  );

  spec("keeps prefixes apart under one root", async ({ open, keepsData }) => {
    keepsData();
    const tries = ["coordinator", "a", "a/b", "a", ""].map((prefix) => () => open({ prefix }).getLock("x").tryLock());
    const got = [];
    for (const attempt of tries) got.push(await attempt());
    expect(got).to.eql([true, true, true, false, false]);
  });

  spec.slow("renews many holds and checks many queues with one heartbeat", async ({ a, openProxied }) => {
    const { coordinator, proxies } = await openProxied({ watchdogTimeout: 12_000 });
    const [held, awaited] = ["held", "awaited"].map((stem) => times(300, (index) => `${stem}${index}`));
    await a.getMultiLock(...awaited).lock();
    const holds = await Promise.all(held.map((name) => coordinator.getLock(name).acquire()));
    for (const name of awaited) watch(coordinator.getLock(name).acquire());
    for (const name of [awaited.at(-1)!, held.at(-1)!]) await until(() => coordinator.getLock(name).isLocked());
    await sleep(1500);
    const { requests } = proxies[0].links[0];
    const before = requests.bytes;
    await sleep(3000);
    // A few heartbeats of 40 bytes, where one request for each claim would be 30,000.
    expect(requests.bytes - before).to.be.within(1, 2000);
    expect(holds.filter(({ signal }) => signal.aborted)).to.eql([]);
  });

  for (const [recipe, { stem, key }] of Object.entries(RECIPES)) {
    spec(`is sorted into its true place by Curator's ${recipe}`, async ({ a, b, c, namespace }) => {
      const path = `/${namespace}/x`;
      const arrivals: string[] = [];
      async function expectLast(): Promise<void> {
        await until(async () => {
          const nodes = await backstage.plain.children(path);
          const newest = nodes.filter((node) => !arrivals.includes(node));
          expect(newest).to.have.length(1);
          expect(nodes.sort((x, y) => (key(x) < key(y) ? -1 : 1))).to.eql([...arrivals, ...newest]);
          return arrivals.push(...newest);
        });
      }

      const first = await a.getLock("x").acquire();
      await expectLast();
      const foreign = await curator(path, stem);
      await expectLast();
      const reader = watch(b.getReadWriteLock("x").readLock().acquire());
      await expectLast();
      const writer = watch(c.getFairLock("x").acquire());
      await expectLast();
      const last = await curator(path, stem);
      await expectLast();

      await first.release();
      const { holders, waiting } = await a.getLock("x").inspect();
      expect(holders).to.have.length(1);
      expect(holders[0]).to.include({ host: "", pid: 0, mode: "exclusive" });
      expect([waiting, reader.settled]).to.eql([3, false]);
      await backstage.plain.remove(foreign);
      const read = await reader.promise;
      expect(writer.settled).to.equal(false);
      await read.release();
      await writer.promise;
      await backstage.plain.remove(last);
    });
  }

  spec(
    "reads beside Curator's readers, and keeps writers out until they leave",
    async ({ a, namespace, keepsData }) => {
      keepsData();
      await backstage.plain.put(`/${namespace}/x`);
      const foreign = await curator(`/${namespace}/x`, "__READ__");
      await a
        .getReadWriteLock("x")
        .readLock()
        .withLock(() => {}, { wait: 0 });
      expect(await a.getLock("x").tryLock()).to.equal(false);
      await backstage.plain.remove(foreign);
      expect(await a.getLock("x").tryLock()).to.equal(true);
    },
  );
});
