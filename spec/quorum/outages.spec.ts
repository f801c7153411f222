import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { aborted, expectCode, expectRising, failsWith, queued, Room, times, watch } from "../support/expect.js";
import { untilReady } from "../support/target.js";
import { BRIEF, typically, WATCHDOG } from "../support/timing.js";
import { timed, until } from "../support/until.js";
import { describeOnOwnServers, keptOn } from "./support.js";

describeOnOwnServers("A quorum with servers out", (spec) => {
  for (const fault of ["kill", "freeze"] as const) {
    spec(
      `grants within 200 ms after a ${fault} of one of three, to old and new coordinators`,
      async ({ open, keepsData }, servers) => {
        keepsData();
        const connected = times(5, () => open());
        await Promise.all(connected.map((coordinator) => coordinator.ready()));
        await servers[0][fault]();
        expect(await typically((round) => timed(() => connected[round].getLock(`old ${round}`).acquire()))).to.be.below(
          200,
        );
        expect(await typically((round) => timed(() => open().getLock(`new ${round}`).acquire()))).to.be.below(200);
        expect(await connected[1].getLock("old 0").tryLock()).to.equal(false);
        expect((await connected[1].getLock("old 0").inspect()).holders).to.have.length(1);
        await servers[0].kill();
      },
    );
  }

  spec(
    "keeps a crowd apart, with rising tokens, while one server after another freezes",
    async ({ a, b, c, nothingLeft }, servers) => {
      const [room, pool] = [new Room(), new Room()];
      const tokens: number[] = [];
      const deadline = performance.now() + 20_000;
      let busy = true;
      const crowd = times(6, async (task) => {
        const from = [a, b, c][task % 3];
        const permits = 1 + (task % 2);
        while (busy && performance.now() < deadline) {
          await from.getLock("x").withLock(({ token }) => room.visit().then(() => tokens.push(token)));
          await from.getSemaphore("x", { permits: 3 }).withPermit(() => pool.visit(undefined, permits), { permits });
        }
      });
      for (const server of servers) {
        const visits = room.visits;
        server.freeze();
        await until(() => room.visits > visits + 30).finally(() => server.resume());
      }
      busy = false;
      await Promise.all(crowd);
      expect(room.peak).to.equal(1);
      expect(pool.peak).to.be.at.most(3);
      expectRising(tokens);
      // Before closing, since the last server is still catching up.
      await nothingLeft();
    },
  );

  spec(
    "works with two of five gone, and not with three",
    async ({ open }, servers) => {
      const coordinator = open({ commandTimeout: BRIEF });
      const lock = coordinator.getLock("x");
      await Promise.all([servers[0].kill(), servers[3].kill()]);
      await untilReady(coordinator);
      await lock.withLock(() => {});
      await servers[4].kill();
      expect((await failsWith("UNAVAILABLE", lock.tryLock())).message).to.include("3 of 5");
      await servers[4].restart();
    },
    5,
  );

  for (const fault of ["kill", "freeze"] as const) {
    spec(
      `tells holders and refuses callers after a ${fault} of two of three, and recovers`,
      async ({ open }, servers) => {
        const coordinator = open({ watchdogTimeout: WATCHDOG, commandTimeout: BRIEF });
        await untilReady(coordinator);
        const hold = await coordinator.getLock("x").acquire();
        const waiter = watch(coordinator.detached(() => coordinator.getLock("x").withLock(({ token }) => token)));
        await queued(coordinator.getLock("x"));
        const gone = servers.slice(1);
        for (const server of gone) await server[fault]();

        const other = coordinator.getLock("y");
        const calls = [other.tryLock(), other.acquire(), other.inspect(), other.forceUnlock()];
        for (const error of await Promise.all(calls.map((call) => failsWith("UNAVAILABLE", call)))) {
          for (const { port } of gone) expect(error.message).to.include(String(port));
          expect(error.cause).to.be.instanceOf(Error);
        }
        expectCode(await aborted(hold.signal), "LOCK_LOST");
        await sleep(1000);
        expect(waiter.settled).to.equal(false);

        for (const server of gone) await (fault === "kill" ? server.restart() : server.resume());
        expect(await waiter.promise).to.be.above(hold.token);
      },
    );
  }

  spec(
    "spreads a hold that began on a bare majority, so that it outlives one of those servers",
    async ({ open, b, namespace }, servers) => {
      const key = `${namespace}:lock:x`;
      await servers[2].call("SET", key, "0".repeat(32), "PX", 60_000);
      const hold = await open({ watchdogTimeout: WATCHDOG }).getLock("x").acquire();
      await servers[2].call("DEL", key);
      await keptOn(servers, key, [1, 1, 1]);
      await servers[0].kill();
      expect(await b.getLock("x").tryLock(WATCHDOG + 500)).to.equal(false);
      await hold.release();
    },
  );

  spec("hides SCRIPT FLUSH from its callers", async ({ a, b, nothingLeft }, servers) => {
    const hold = await a.getLock("x").acquire();
    const waiter = b.getLock("x").withLock(() => "entered");
    await queued(a.getLock("x"));
    for (const step of [() => hold.extend(60_000), () => hold.release(), () => a.getLock("y").withLock(() => {})]) {
      await Promise.all(servers.map((server) => server.call("SCRIPT", "FLUSH")));
      await step();
    }
    expect(await waiter).to.equal("entered");
    await nothingLeft();
  });

  spec(
    "does not close before a server that needs a new connection has heard of a release",
    async ({ a, namespace }, servers) => {
      const hold = await a.getLock("x").acquire();
      await keptOn(servers, `${namespace}:lock:x`, [1, 1, 1]);
      await servers[0].call("SCRIPT", "FLUSH");
      await hold.release();
      await a.close();
      await keptOn(servers, `${namespace}:lock:x`, [0, 0, 0]);
    },
  );

  spec("renews and releases, and grants nothing, while memory is full", async ({ a }, servers) => {
    const hold = await a.getLock("x").acquire();
    await Promise.all(servers.map((server) => server.call("CONFIG", "SET", "maxmemory", "1")));
    expect((await failsWith("UNAVAILABLE", a.getLock("y").tryLock())).message).to.include("OOM");
    await hold.extend(60_000);
    await hold.release();
  });
});
