import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { isFree, variantsFor } from "../contract/variants.js";
import { aborted, expectCode, failsWith, failure, isTold, queued, watch } from "../support/expect.js";
import type { TcpProxy } from "../support/proxy.js";
import { describeOn } from "../support/specs.js";
import { untilReady } from "../support/target.js";
import { BRIEF, typically, WATCHDOG } from "../support/timing.js";
import { timed, until } from "../support/until.js";
import { quorum } from "./store.js";
import { openOnAll, usingAll } from "./support.js";

/** Lets the next such operation run on each server, and breaks the connection in place of its reply. */
function loseReplies(proxies: TcpProxy[], operation: string): Promise<unknown> {
  return Promise.all(
    proxies.map(async ({ commanders: [link] }) => {
      await link.requests.next(new RegExp(`\r\n${operation} `), () => link.replies.drop());
      await link.replies.next();
      link.cut();
    }),
  );
}

describeOn(quorum, "Broken links", (spec) => {
  for (const { title, get } of variantsFor(spec)) {
    spec.group(title, () => {
      spec("counts an acquire and a release once when their replies are lost", async (world) => {
        const { b } = world;
        const { coordinator, proxies } = await openOnAll(world);
        const [hold] = await Promise.all([get(coordinator).tryAcquire(), loseReplies(proxies, "take")]);
        expect(await isFree(get(b))).to.equal(false);
        await usingAll(coordinator, proxies);
        await Promise.all([hold.release(), loseReplies(proxies, "release")]);
        expect(await isFree(get(b))).to.equal(true);
      });

      spec("gives back a grant that comes after an abort", async (world) => {
        const { b, nothingLeft } = world;
        const { coordinator, proxies } = await openOnAll(world);
        for (const proxy of proxies) proxy.holdReplies();
        const controller = new AbortController();
        const waiter = failure(get(coordinator).acquire({ signal: controller.signal }));
        await until(async () => (await get(b).inspect()).holders.length > 0);
        controller.abort("gone");
        expect(await waiter).to.equal("gone");
        for (const proxy of proxies) proxy.heal();
        await nothingLeft();
      });

      spec.slow("tells a cut-off holder before anyone else enters", async (world) => {
        const { b } = world;
        const { coordinator, proxies } = await openOnAll(world, { watchdogTimeout: WATCHDOG });
        const { signal } = await get(coordinator).acquire();
        for (const proxy of proxies.slice(1)) proxy.silence();
        const next = await get(b).acquire();
        expect(await isTold(signal)).to.equal(true);
        expectCode(signal.reason, "LOCK_LOST");
        for (const proxy of proxies) proxy.heal();
        await next.release();
      });
    });
  }

  spec.slow("does not enter on a grant that was delayed past its lease", async (world) => {
    const { b } = world;
    const { coordinator, proxies } = await openOnAll(world, { commandTimeout: 20_000 });
    for (const proxy of proxies) proxy.holdReplies();
    const late = watch(coordinator.getLock("x").acquire({ lease: BRIEF }));
    await until(() => b.getLock("x").isLocked());
    const hold = await b.getLock("x").acquire();
    for (const proxy of proxies) proxy.heal();
    await queued(b.getLock("x"));
    expect(late.settled).to.equal(false);
    await hold.release();
    expect((await late.promise).token).to.be.above(hold.token);
  });

  spec.slow("ignores a request that arrives after its caller gave up", async (world) => {
    const { b, nothingLeft } = world;
    const { coordinator, proxies } = await openOnAll(world, { commandTimeout: BRIEF });
    const stalled = proxies.flatMap((proxy) => proxy.commanders);
    for (const link of stalled) link.silence();
    await coordinator
      .getLock("x")
      .tryAcquire()
      .then(
        (hold) => hold?.release(),
        (error) => expectCode(error, "UNAVAILABLE"),
      );
    await until(() => proxies.every(({ commanders }) => commanders.some((link) => !stalled.includes(link))));
    await untilReady(coordinator);
    await nothingLeft();
    const answered = Promise.all(stalled.map((link) => link.replies.next()));
    for (const link of stalled) link.heal();
    await answered;
    expect(await b.getLock("x").isLocked()).to.equal(false);
  });

  spec("turns to a server that is back, instead of waiting for a silent one", async (world) => {
    const { coordinator, proxies } = await openOnAll(world, { commandTimeout: 20_000 });
    proxies[0].refuse();
    proxies[1].silence();
    const asked = proxies[2].commanders[0].replies.next(/yes/);
    const entry = coordinator.getLock("x").acquire({ wait: 10_000 });
    await asked;
    proxies[0].heal();
    const hold = await entry;
    proxies[1].heal();
    await hold.release();
  });

  spec("votes again when a supporter falls silent before the token is written back", async (world) => {
    const { a } = world;
    const { coordinator, proxies } = await openOnAll(world, { commandTimeout: 20_000 });
    const earlier = await a.getLock("x").withLock(({ token }) => token);
    proxies[0].refuse();
    const [link] = proxies[1].commanders;
    const silenced = link.requests.next(/\r\nrenew /, () => link.silence());
    const entry = coordinator.getLock("x").acquire({ wait: 10_000 });
    await silenced;
    proxies[0].heal();
    const hold = await entry;
    expect(hold.token).to.be.above(earlier);
    link.heal();
    await hold.release();
  });

  spec("releases on a server that was out of reach once it is back", async (world) => {
    const { nothingLeft } = world;
    const { coordinator, proxies } = await openOnAll(world);
    const hold = await coordinator.getLock("x").acquire({ lease: 3_600_000 });
    proxies[0].refuse();
    await hold.release();
    proxies[0].heal();
    await nothingLeft();
  });

  spec("takes a waiter out of the line of a server that was out of reach", async (world) => {
    const { a, nothingLeft } = world;
    const { coordinator, proxies } = await openOnAll(world);
    const hold = await a.getLock("x").acquire();
    const waiter = coordinator.getLock("x").withLock(() => {});
    await queued(a.getLock("x"));
    proxies[0].refuse();
    await hold.release();
    await waiter;
    proxies[0].heal();
    await nothingLeft();
  });

  spec("does not force out the next holder when a force-unlock is sent twice", async (world) => {
    const { a, b } = world;
    const { coordinator, proxies } = await openOnAll(world);
    const first = await a.getLock("x").acquire();
    const waiter = b.getLock("x").acquire();
    await queued(a.getLock("x"));
    const [forced] = await Promise.all([coordinator.getLock("x").forceUnlock(), loseReplies(proxies, "evict")]);
    expect(forced).to.equal(true);
    await aborted(first.signal);
    await (await waiter).release();
  });

  spec.slow("survives a renewal that fails on two servers of three", async (world) => {
    const { b } = world;
    const { coordinator, proxies } = await openOnAll(world, { watchdogTimeout: 3 * WATCHDOG, commandTimeout: BRIEF });
    const hold = await coordinator.getLock("x").acquire();
    for (const proxy of proxies.slice(1)) proxy.refuse();
    await failsWith("UNAVAILABLE", hold.extend(3 * WATCHDOG));
    for (const proxy of proxies) proxy.heal();
    await usingAll(coordinator, proxies);
    await loseReplies(proxies.slice(1), "renew");
    expect(await b.getLock("x").tryLock(3 * WATCHDOG + 500)).to.equal(false);
    await hold.release();
  });

  spec("wakes a waiter within 500 ms though its subscribers were cut just before", async (world) => {
    const { a } = world;
    const { coordinator, proxies } = await openOnAll(world);
    const delay = await typically(async () => {
      await until(() => proxies.every((proxy) => proxy.subscribers.length > 0));
      const hold = await a.getLock("x").acquire();
      const waiter = coordinator.getLock("x").withLock(() => {});
      await queued(a.getLock("x"));
      for (const proxy of proxies) proxy.subscribers[0].cut();
      return timed(() => Promise.all([hold.release(), waiter]));
    });
    expect(delay).to.be.below(500);
  });

  spec.slow("lets every waiter in though no wake-up arrives", async (world) => {
    const { a } = world;
    const { coordinator, proxies } = await openOnAll(world, { commandTimeout: 20_000 });
    const pool = (from) => from.getSemaphore("x", { permits: 2 });
    const hold = await pool(a).acquire(2);
    const waiters = [1, 2].map((permits) => pool(coordinator).withPermit(() => sleep(1), { permits, wait: 15_000 }));
    await queued(pool(a), 2);
    for (const proxy of proxies) proxy.subscribers[0].silence();
    await hold.release();
    await Promise.all(waiters);
  });
});
