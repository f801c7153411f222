import { hostname } from "node:os";
import { expect } from "chai";
import { Coordinator } from "lock-coordinator";
import { freePort } from "../support/ports.js";
import { RedisServer } from "../support/redis-server.js";
import { until } from "../support/until.js";
import { Cli } from "./support.js";

describe("The command line", () => {
  let redis: RedisServer;
  let coordinator: Coordinator;
  let prefix: string;
  let specs = 0;
  const cli = (...args: string[]) => new Cli(args, { COORDINATOR_URL: redis.url, COORDINATOR_PREFIX: prefix });
  const take = (name: string, label?: string) => coordinator.getLock(name).acquire({ label });
  const told = ({ signal }) => until(() => signal.aborted);

  before(async () => (redis = await RedisServer.start()));
  after(() => redis.kill());
  beforeEach(() => (coordinator = new Coordinator(redis.url, { prefix: (prefix = `spec${++specs}`) })));
  afterEach(() => coordinator.close({ timeout: 0 }));

  it("says who holds a lock, since when, and how many wait", async () => {
    const { token } = await take("stock:42", "checkout");
    coordinator.detached(() => coordinator.getFairLock("stock:42").lock()).catch(() => {});
    await until(async () => (await coordinator.getLock("stock:42").inspect()).waiting === 1);
    const [text, data] = await Promise.all([
      cli("inspect", "stock:42").succeeds(),
      cli("inspect", "stock:42", "--json").json(),
    ]);
    expect(text).to.match(/^stock:42 +lock +held +1$/m);
    expect(text).to.match(
      new RegExp(`^\\S+:${process.pid} +exclusive +20\\S+Z +\\d+m?s +\\d+s +${token} +checkout$`, "m"),
    );
    expect(data).to.include({ name: "stock:42", kind: "lock", waiting: 1 });
    expect(data.holders[0]).to.include({ host: hostname(), pid: process.pid, label: "checkout", token });
  });

  it("lists every kind in order, and only what matches", async () => {
    await Promise.all([take("a:10"), take("a:9"), coordinator.getSemaphore("b", { permits: 3 }).acquire(2)]);
    await coordinator.getCountDownLatch("c").trySetCount(4);
    await coordinator.getSegmentedLock("d", { segments: 4 }).acquire();
    await coordinator.getReadWriteLock("e").readLock().lock();
    const [text, matching] = await Promise.all([cli("ls").succeeds(), cli("ls", "a:*", "--json").json()]);
    expect(
      text
        .trimEnd()
        .split("\n")
        .map((line) => line.split(/ {2,}/).slice(0, 3).join()),
    ).to.deep.equal([
      "NAME,KIND,STATE",
      "a:9,lock,held",
      "a:10,lock,held",
      "b,semaphore,2 taken",
      "c,latch,count 4",
      "d,segment,1 held",
      "e,lock,1 reading",
    ]);
    expect(matching.map(({ name }) => name)).to.deep.equal(["a:9", "a:10"]);
  });

  it("finds a name's kind, and asks when there are several", async () => {
    await coordinator.runOnce("job*", () => {}, { remember: 60_000 });
    const [lock, permit] = await Promise.all([take("x"), coordinator.getSemaphore("x", { permits: 1 }).acquire()]);
    const [job] = await Promise.all([
      cli("inspect", "job*", "--json").json(),
      cli("unlock", "x").fails(64, /--kind lock or --kind semaphore/),
    ]);
    expect(job).to.include({ kind: "once" });
    await cli("unlock", "job*").succeeds();
    expect(await coordinator.runOnce("job*", () => {}, { remember: 0 })).to.include({ ran: true });
    expect(await cli("unlock", "x", "--kind", "semaphore").succeeds()).to.equal('Released semaphore "x".\n');
    await told(permit);
    expect(lock.signal.aborted).to.equal(false);
  });

  it("releases only the hold with the given token", async () => {
    const semaphore = coordinator.getSemaphore("api", { permits: 2 });
    const [first, second] = [await semaphore.acquire(), await semaphore.acquire()];
    await Promise.all([
      cli("unlock", "api", "--token", "7").fails(1, /not held with token 7/),
      cli("unlock", "api", "--token", String(first.token)).succeeds(),
    ]);
    await told(first);
    expect((await semaphore.inspect()).holders.map(({ token }) => token)).to.deep.equal([second.token]);
  });

  it("reaches a lock that is shared with Redisson only when told to", async () => {
    await redis.call("HSET", "java", "uuid:1", 1);
    await redis.call("PEXPIRE", "java", 60_000);
    const [text] = await Promise.all([
      cli("inspect", "java", "--redisson").succeeds(),
      cli("unlock", "java").fails(1, /not held/),
      cli("run", "java", "--redisson", "--", "true").fails(75, /busy/),
    ]);
    expect(text).to.include("(another library)");
    await cli("unlock", "java", "--redisson").succeeds();
    expect(await redis.call("EXISTS", "java")).to.equal(0);
  });

  it("escapes control and bidi characters", async () => {
    const name = "a\x1b[2J\n\u202e\\b";
    await take(name, "\x9b\u2066");
    expect(await cli("ls").succeeds())
      .to.include(String.raw`a\x1b[2J\x0a\u202e\\b`)
      .and.include(String.raw`\u009b\u2066`);
    expect(await cli("unlock", name).succeeds()).to.match(/^[ -~]+\n$/);
  });

  it("refreshes with --watch, and is quiet when its reader leaves", async () => {
    const watch = cli("ls", "--watch", "--interval", "100ms");
    await watch.printed(/Nothing is held/);
    await take("late");
    await watch.printed(/^late +lock/m);
    watch.process.stdout!.destroy();
    await watch.succeeds();
  });

  it("says where it looked when it finds nothing", async () => {
    const texts = await Promise.all([cli("ls", "a:*").succeeds(), cli("inspect", "a:1").succeeds()]);
    expect(texts).to.deep.equal([
      `Nothing that matches "a:*" is held or awaited under the prefix "${prefix}".\n`,
      `Nothing named "a:1" is held or awaited under the prefix "${prefix}".\n`,
    ]);
    expect(await cli("inspect", "a:1", "--json").json()).to.deep.include({ holders: [], waiting: 0 });
  });

  it("reads the ordinary ways of typing a URL", async () => {
    await take("x");
    const urls = [`${redis.url}/`, ` ${redis.url.toUpperCase()}/0 `, `${redis.url},`];
    const listings = await Promise.all(urls.map((url) => cli("ls", "--json", "--url", url).json()));
    expect(listings.map(([{ name }]) => name)).to.deep.equal(["x", "x", "x"]);
  });

  it("answers each mistake with one line and no password", async () => {
    const url = `redis://:s3cret@127.0.0.1:${await freePort()}`;
    const lines = await Promise.all([
      new Cli(["ls"]).fails(64, /--url or COORDINATOR_URL/),
      cli("ls", "--url", url).fails(69, /127\.0\.0\.1.*ECONNREFUSED/),
      cli("ls", "--cluster", "--url", url.replace("@", "%@")).fails(64, /Percent-encode/),
      cli("ls", "--password=s3cret").fails(64, /unknown option '--password'/),
      cli(url).fails(64, /unknown command/),
      cli("inspekt", "x").fails(64, /Did you mean inspect/),
      cli("run", "x", "--wait", "30", "--", "true").fails(64, /--wait.*unit/),
      cli("run", "--", "echo", "true").fails(64, /Put -- between/),
      cli("run", "x", "ls", "-l").fails(64, /Put -- between/),
      cli("run", "x", "--", "PGPASSWORD=s3cret", "psql").fails(127, /"PGPASSWORD=…" was not found.*sh -c/),
      cli("ls", "a.txt", "b.txt").fails(64, /Quote it/),
      cli("unlock", "stock:*").fails(1, /Only ls takes a pattern/),
      cli("ls", "--url", url.replace("redis://", "")).fails(64, /must begin with redis:\/\//),
      cli("ls", "--url", `${url},127.0.0.1:1`).fails(64, /each Redis server a whole URL/),
    ]);
    expect(lines.join()).not.to.include("s3cret");
  });
});
