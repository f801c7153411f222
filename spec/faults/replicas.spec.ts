import { expect } from "chai";
import type { Hold } from "lock-coordinator";
import { isFree } from "../contract/variants.js";
import { aborted, expectCode, failsWith, queued, watch } from "../support/expect.js";
import { freePort } from "../support/ports.js";
import { TcpProxy } from "../support/proxy.js";
import { startReplicated, untilReplicating } from "../support/redis-groups.js";
import type { RedisServer } from "../support/redis-server.js";
import { BRIEF, WATCHDOG } from "../support/timing.js";
import { until } from "../support/until.js";
import { isBefore7, nothingLeft, scenarios } from "./scenarios.js";
import { useEverything } from "./workout.js";

const patient = { commandTimeout: 30_000 };

const following = ({ host, port }: { host: string; port: number }) => ({ args: ["--replicaof", host, String(port)] });

/** Resolves once a coordinator has asked in vain for an acknowledgement, and has asked again. */
async function askedAgain(primary: RedisServer): Promise<void> {
  const before = await primary.callsOf("wait");
  await until(async () => (await primary.callsOf("wait")) > before + 1);
}

scenarios("Redis, replicas", (scenario) => {
  scenario("counts a grant only once a replica has it", async ({ own, open }) => {
    const { primary, replicas } = await own(startReplicated());
    const a = await open(primary.url, patient);
    replicas[0]!.freeze();
    const entries = [
      a.getLock("x").acquire(),
      a.getFairLock("fair").acquire(),
      a.getReadWriteLock("read").readLock().acquire(),
      a.getSemaphore("x", { permits: 2 }).acquire(),
      a.getLock("shared", { interop: "redisson" }).acquire(),
    ].map((entry) => watch<Hold>(entry));
    await askedAgain(primary);
    expect(entries.filter(({ settled }) => settled)).to.eql([]);
    replicas[0]!.resume();
    await Promise.all(entries.map(({ promise }) => promise));
    const keys = ["lock:x", "lock:fair", "lock:read", "semaphore:x"].map((key) => `coordinator:${key}`);
    expect(await replicas[0]!.call("EXISTS", ...keys, "shared")).to.equal(5);
  });

  for (const where of ["another", "the same"]) {
    scenario(`counts a hand-off to ${where} process only once a replica has it`, async ({ own, open }) => {
      const { primary, replicas } = await own(startReplicated());
      const a = await open(primary.url, patient);
      const b = where === "another" ? await open(primary.url, patient) : a;
      const hold = await a.getFairLock("x").acquire();
      const next = watch(b.detached(() => b.getFairLock("x").acquire()));
      await queued(a.getFairLock("x"));
      replicas[0]!.freeze();
      await hold.release();
      await askedAgain(primary);
      expect(next.settled).to.equal(false);
      replicas[0]!.resume();
      expect((await next.promise).token).to.be.above(hold.token);
    });
  }

  scenario("tells a holder whose renewals reach the primary alone", async ({ own, open }) => {
    const { primary, replicas } = await own(startReplicated());
    const hold = await (await open(primary.url, { watchdogTimeout: WATCHDOG })).getLock("x").acquire();
    const before = await primary.callsOf("wait");
    replicas[0]!.freeze();
    expectCode(await aborted(hold.signal), "LOCK_LOST");
    expect(await primary.callsOf("wait")).to.be.above(before);
    await nothingLeft(primary);
  });

  scenario("gives back a grant that no replica acknowledges", async ({ own, open }) => {
    const { primary, replicas } = await own(startReplicated());
    const a = await open(primary.url, { commandTimeout: BRIEF, watchdogTimeout: 600_000 });
    replicas[0]!.freeze();
    const { message } = await failsWith("UNAVAILABLE", a.getLock("x").acquire());
    expect(message).to.match(/replicas? acknowledged/);
    await nothingLeft(primary);
  });

  scenario("starts to wait for a replica that joins, and stops when it dies", async ({ redis, open }) => {
    const primary = await redis();
    const a = await open(primary.url);
    const replica = await redis(following(primary));
    await until(async () => (await isFree(a.getLock("x"))) && (await primary.callsOf("wait")) > 0);
    await replica.kill();
    expect(await isFree(a.getLock("x"))).to.equal(true);
    const waits = await primary.callsOf("wait");
    expect(await isFree(a.getLock("x"))).to.equal(true);
    expect(await primary.callsOf("wait")).to.equal(waits);
  });

  scenario("sends no WAIT to a server with no replicas", async ({ redis, open }) => {
    const server = await redis();
    await useEverything(await open(server.url), await open(server.url));
    expect(await server.callsOf("wait")).to.equal(0);
  });

  for (const command of ["WAIT", "INFO"]) {
    scenario(`works without replicas' consent where ${command} is forbidden`, async ({ own, open, warnings }) => {
      const { primary, replicas } = await own(startReplicated());
      await primary.call("ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all", `-${command}`);
      replicas[0]!.freeze();
      const url = primary.url.replace("//", "//app:secret@");
      await useEverything(await open(url), await open(url));
      expect([await primary.callsOf("wait"), warnings]).to.eql([0, []]);
    });
  }

  scenario("waits for nobody with replicas: 0", async ({ own, open }) => {
    const { primary, replicas } = await own(startReplicated());
    replicas[0]!.freeze();
    await useEverything(await open(primary.url, { replicas: 0 }), await open(primary.url, { replicas: 0 }));
    expect(await primary.callsOf("wait")).to.equal(0);
  });

  scenario("grants nothing with replicas: 2 until there are two", async ({ own, redis, open }) => {
    const { primary } = await own(startReplicated());
    const a = await open(primary.url, { replicas: 2, commandTimeout: BRIEF });
    expect((await failsWith("UNAVAILABLE", a.getLock("x").tryLock())).message).to.match(/fewer than 2 replicas/);
    const second = await redis(following(primary));
    await untilReplicating(primary, 2);
    await a.getLock("y").acquire();
    expect(await second.call("EXISTS", "coordinator:lock:y")).to.equal(1);
  });

  scenario("grants nothing with replicas: 1 where WAIT is forbidden", async ({ own, open }) => {
    const { primary } = await own(startReplicated());
    await primary.call("ACL", "SETUSER", "default", "-wait");
    const a = await open(primary.url, { replicas: 1 });
    expect((await failsWith("UNAVAILABLE", a.getLock("x").tryLock())).message).to.match(/NOPERM.*wait/);
    await nothingLeft(primary);
  });

  scenario("names NOREPLICAS under min-replicas-to-write, except on Redis 6, and recovers", async ({ redis, open }) => {
    const primary = await redis();
    const a = await open(primary.url, { commandTimeout: BRIEF });
    await primary.call("CONFIG", "SET", "min-replicas-to-write", 1);
    // Redis 6 does not hold scripts to this setting.
    if (await isBefore7(primary)) return void expect(await isFree(a.getLock("x"))).to.equal(true);
    expect((await failsWith("UNAVAILABLE", a.getLock("x").tryLock())).message).to.match(/NOREPLICAS/);
    await redis(following(primary));
    await until(() => isFree(a.getLock("x")));
  });

  scenario("rides out a demotion that interrupts its WAIT", async ({ own, open }) => {
    const { primary, replicas } = await own(startReplicated());
    const a = await open(primary.url, patient);
    replicas[0]!.freeze();
    const entry = watch(a.getLock("x").acquire());
    await until(async () => (await primary.info("clients")).blocked_clients === "1");
    await primary.call("REPLICAOF", primary.host, await freePort());
    await primary.call("REPLICAOF", "NO", "ONE");
    replicas[0]!.resume();
    await (await entry.promise).release();
    await nothingLeft(primary);
  });

  scenario("loses a hold to a promoted replica that lacks it, and tells its holder", async ({ own, open }) => {
    const { primary, replicas } = await own(startReplicated());
    const address = await own(TcpProxy.start(primary.port));
    const url = `redis://${address.host}:${address.port}`;
    await replicas[0]!.call("REPLICAOF", "NO", "ONE");
    const [a, b] = await Promise.all([open(url, { watchdogTimeout: 600_000 }), open(url, patient)]);
    const { signal, token } = await a.getLock("x").acquire();
    const next = b.getLock("x").withLock((hold) => ({ told: signal.aborted, rose: hold.token > token }));
    await queued(a.getLock("x"));
    address.upstream = replicas[0]!.port;
    await primary.kill();
    expect(await next).to.eql({ told: true, rose: true });
  });
});
