import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { Coordinator } from "lock-coordinator";
import { Child } from "../support/child.js";
import { aborted, expectCode, expectRising, failsWith, queued, Room, times } from "../support/expect.js";
import { freePort, LOOPBACK } from "../support/ports.js";
import { TcpProxy } from "../support/proxy.js";
import { BRIEF } from "../support/timing.js";
import { until } from "../support/until.js";
import { type Ensemble, startEnsemble, ZooKeeperServer, zooKeeperUrl } from "../support/zookeeper-server.js";
import { openPlainClient, runningOnZooKeeper } from "../support/zookeeper-store.js";

const cleanUps: (() => unknown)[] = [];

function open(url: string, options = {}): Coordinator {
  const coordinator = new Coordinator(url, options).on("warning", () => {});
  cleanUps.push(() => coordinator.close({ timeout: 0 }));
  return coordinator;
}

async function cleanUp(): Promise<void> {
  for (const step of cleanUps.splice(0).reverse()) await step();
}

describe("A ZooKeeper server", () => {
  let server: ZooKeeperServer;

  before(async () => (server = await ZooKeeperServer.start({ config: { forceSync: "no" } })));
  afterEach(cleanUp);
  after(() => server.kill());

  it("is found by any ordinary way of writing its URL", async () => {
    const at = `${LOOPBACK}:${server.port}`;
    const roots = {
      [`zookeeper://${at}`]: "/coordinator",
      [`zookeeper://${at}/`]: "/coordinator",
      [`zookeeper://localhost:${server.port}/a/b/c/`]: "/a/b/c",
      [`zookeeper://${at}, ${at}/my%20locks`]: "/my locks",
      [`zookeeper://[::ffff:${LOOPBACK}]:${server.port}//замки`]: "/замки",
    };
    const plain = await openPlainClient([server]);
    cleanUps.push(plain.close);
    for (const [url, root] of Object.entries(roots)) {
      const nodes = await open(url)
        .getLock("x")
        .withLock(() => plain.children(`${root}/x`));
      expect(nodes, url).to.have.length(1);
    }
  });

  it("is not looked for when the URL is wrong", async () => {
    const at = `${LOOPBACK}:${server.port}`;
    const faults = {
      "": "lacks a host",
      [`${at},/x`]: "lacks a host",
      [`${LOOPBACK}:port`]: "in place of a host and port",
      [`${LOOPBACK}:70000`]: "70000",
      [`${at}/a/../b`]: '".."',
      [`${at}/100%`]: "%25",
      [`${at}/zookeeper`]: "keeps for itself",
      [`${at}/x?timeout=5`]: "query",
      [`me:hun/ter2@${at}/x`]: "password",
    };
    for (const [rest, fault] of Object.entries(faults)) {
      const { message } = await failsWith("INVALID_ARGUMENT", () => open(`zookeeper://${rest}`));
      expect(message).to.include(fault).and.not.include("ter2");
    }
  });

  it("is named with the cause when it refuses, stays silent or is something else", async () => {
    const silent = await TcpProxy.start(server.port);
    silent.silence();
    const stranger = createServer((socket) => socket.on("error", () => {}).write(Buffer.from([0, 0, 0, 1, 0])));
    const strangerPort = await freePort();
    await once(stranger.listen(strangerPort, LOOPBACK), "listening");
    cleanUps.push(
      () => silent.stop(),
      () => stranger.close(),
    );
    const causes = {
      [await freePort()]: "ECONNREFUSED",
      [silent.port]: "no answer",
      [strangerPort]: "could not be read",
    };
    await Promise.all(
      Object.entries(causes).map(async ([port, cause]) => {
        const coordinator = open(`zookeeper://${LOOPBACK}:${port}`, { commandTimeout: BRIEF });
        const { message } = await failsWith("UNAVAILABLE", coordinator.ready());
        expect(message).to.include(`${LOOPBACK}:${port}`).and.include(cause);
      }),
    );
  });

  it("does not hold up close() by going silent", async () => {
    const proxy = await TcpProxy.start(server.port);
    cleanUps.push(() => proxy.stop());
    const coordinator = open(zooKeeperUrl([proxy]), { commandTimeout: BRIEF });
    await coordinator.getLock("silent").withLock(() => {});
    proxy.silence();
    await coordinator.close();
    proxy.heal();
    await until(() => proxy.links.length === 0);
  });

  it("is reached past others in the list that are silent or down", async () => {
    const silent = await TcpProxy.start(server.port);
    silent.silence();
    cleanUps.push(() => silent.stop());
    const url = zooKeeperUrl([silent, { port: await freePort() }, server]);
    await Promise.all(
      times(6, (index) =>
        open(url)
          .getLock(`n${index}`)
          .withLock(() => {}),
      ),
    );
  });

  it("may crash and come back without costing a hold or a place, even with thousands of them", async () => {
    const [a, b] = times(2, () => open(`${server.url}/restart`));
    // Their watches come to more than the 1 MB that the server takes in one request.
    const names = times(1200, (index) => `${index}`.padEnd(1000, "x"));
    const all = await a.getMultiLock(...names).acquire();
    for (const name of [names[0], names.at(-1)!]) await a.getLock(name).inspect();
    const hold = await a.getLock("x").acquire();
    const next = b.getLock("x").acquire();
    await queued(b.getLock("x"));
    await server.restart();
    expect(await b.getLock(names[0]).tryLock()).to.equal(false);
    await hold.release();
    expect((await next).token).to.be.above(hold.token);
    await all.release();
  });

  it("may keep a session through a long outage, and is then relieved of its lost holds", async () => {
    const watchdogTimeout = 2000;
    const lock = open(`${server.url}/long`, { watchdogTimeout, commandTimeout: 500 }).getLock("x");
    const hold = await until(() => lock.acquire());
    await server.kill();
    await aborted(hold.signal);
    await sleep(2 * watchdogTimeout + 2000);
    await server.restart();
    expect(await open(`${server.url}/long`).getLock("x").tryLock(10_000)).to.equal(true);
  });

  for (const wipe of [false, true]) {
    it(`may be down past the session's end and come back ${wipe ? "with no" : "with its"} data`, async () => {
      const [a, b] = times(2, () => open(`${server.url}/outage-${wipe}`, { watchdogTimeout: 4000 }));
      const names = times(1000, (index) => `n${index}`);
      const hold = await a.getMultiLock(...names).acquire();
      const waiters = Promise.all(names.map((name) => b.getLock(name).withLock(() => hold.signal.aborted)));
      for (const name of [names[0], names.at(-1)!]) await queued(a.getLock(name));
      await Promise.all(names.map((name) => queued(a.getLock(name))));
      // After its node, a waiter needs a listing and a watch to know that it is queued.
      for (let trip = 0; trip < 2; trip++) await b.getLock("other").isLocked();
      await server.kill();
      await failsWith("UNAVAILABLE", b.getLock("other").tryLock());
      expectCode(await aborted(hold.signal), "LOCK_LOST");
      // Members that were renewed last may outlive the outage.
      await Promise.all([failsWith("LOCK_LOST", hold.release()), server.restart({ wipe })]);
      expect(await waiters).not.to.include(false);
      await a.getLock("other").withLock(() => {});
    });
  }
});

describe("A ZooKeeper ensemble", () => {
  let ensemble: Ensemble;

  before(async () => (ensemble = await startEnsemble({ config: { forceSync: "no" } })));
  afterEach(cleanUp);
  after(() => ensemble.stop());

  it("shows through one server what was just done through another", async () => {
    const [a, b, c] = ensemble.servers.map(({ url }) => open(`${url}/fresh`));
    for (let round = 0; round < 30; round++) {
      const hold = await a.getLock("x").acquire();
      expect((await b.getLock("x").inspect()).holders.map(({ token }) => token)).to.eql([hold.token]);
      await hold.release();
      expect(await c.getLock("x").isLocked()).to.equal(false);
    }
  });

  it("loses no hold and lets no two in when its leader is killed under load", async () => {
    const coordinators = times(4, () => open(`${ensemble.url}/load`, { commandTimeout: 20_000 }));
    const lost: unknown[] = [];
    for (const coordinator of coordinators) coordinator.on("lost", (event) => lost.push(event));
    const kept = await Promise.all(coordinators.map((from, index) => from.getLock(`kept${index}`).acquire()));
    const [lock, pool] = [new Room(), new Room()];
    const tokens: number[] = [];
    let deadline = performance.now() + 40_000;
    let rejoining: Promise<void> | undefined;
    async function repeat(work: () => Promise<unknown>): Promise<void> {
      for (let round = 0; round < 20_000 && performance.now() < deadline; round++) {
        await work();
        await rejoining;
      }
    }
    const load = coordinators.flatMap((from) => [
      ...[from.getLock("x"), from.getLock("x"), from.getFairLock("x")].map((one) =>
        repeat(() => one.withLock(({ token }) => lock.visit(() => sleep(1, tokens.push(token))))),
      ),
      repeat(() => from.getSemaphore("x", { permits: 2 }).withPermit(() => pool.visit(() => sleep(2)))),
    ]);
    const progress = (from = lock.visits) => until(() => lock.visits > from + 50, 30_000);

    try {
      await progress();
      const leader = await ensemble.leader();
      await leader.kill();
      await progress();
      // Before 3.9.3, a server that rejoins under load can crash over and over.
      await (rejoining = leader.restart());
      await progress();
      await (await ensemble.leader()).kill();
      await progress();
    } finally {
      deadline = 0;
      await Promise.all(load);
      await Promise.all(ensemble.servers.filter(({ running }) => !running).map((server) => server.restart()));
    }

    expect(lost).to.eql([]);
    expect(lock.peak).to.equal(1);
    expect(pool.peak).to.be.at.most(2);
    expectRising(tokens);
    for (const hold of kept) await hold.release();
    await until(async () => expect(await runningOnZooKeeper(ensemble.servers).leftovers("load")).to.eql([]));
  });

  it("keeps a hold through a stall of most of its timeout", async () => {
    const child = await Child.start({ address: `${ensemble.url}/stall` }, { watchdogTimeout: 10_000 });
    cleanUps.push(() => child.kill());
    const kept = await child.run(({ coordinator, block, sleep }) =>
      coordinator.getLock("x").withLock(async ({ signal }) => {
        block(7000);
        await sleep(4000);
        return !signal.aborted;
      }),
    );
    expect(kept).to.equal(true);
  });

  it("cannot keep a hold alive through a follower that has lost the others", async () => {
    const leader = await ensemble.leader();
    const follower = ensemble.servers.find((server) => server !== leader)!;
    const others = ensemble.servers.filter((server) => server !== follower);
    const hold = await open(`${follower.url}/alone`, { watchdogTimeout: 1500 }).getLock("x").acquire();
    for (const server of others) server.freeze();
    cleanUps.push(() => others.forEach((server) => server.resume()));
    expectCode(await aborted(hold.signal), "LOCK_LOST");
    // It has yet to notice, and still answers reads and pings.
    expect(await follower.role()).to.equal("follower");
  });
});
