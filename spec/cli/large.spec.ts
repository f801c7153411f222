import { expect } from "chai";
import { Coordinator } from "lock-coordinator";
import { RedisServer } from "../support/redis-server.js";
import { Cli } from "./support.js";

// LOCKS=100000 runs it at full size.
const LOCKS = Number(process.env.LOCKS ?? 3000);
const OTHER_KEYS = 10 * LOCKS;

const FILL = "for i = ARGV[1], ARGV[1] + 999 do redis.call('SET', 'data:' .. i, i) end";

describe("Listing many locks among other keys", () => {
  let redis: RedisServer;
  let coordinator: Coordinator;
  before(async () => {
    redis = await RedisServer.start();
    coordinator = new Coordinator(redis.url, { watchdogTimeout: 600_000, commandTimeout: 60_000 });
  });
  after(async () => {
    await coordinator.close({ timeout: 0 });
    await redis.kill();
  });

  it("finds them all in small steps", async () => {
    for (let first = 0; first < OTHER_KEYS; first += 1000) await redis.call("EVAL", FILL, 0, first);
    await Promise.all(Array.from({ length: LOCKS }, (_, index) => coordinator.getLock(`order:${index}`).acquire()));
    await redis.call("CONFIG", "RESETSTAT");

    const listed = await new Cli(["ls", "--json", "--url", redis.url]).json();
    expect(listed.map(({ name }) => name)).to.deep.equal(Array.from({ length: LOCKS }, (_, index) => `order:${index}`));

    // Counted, not timed: a busy machine stretches any command.
    const stats = await redis.info("commandstats");
    const calls = (command: string) => Number(/calls=(\d+)/.exec(stats[`cmdstat_${command}`] ?? "")?.[1] ?? 0);
    expect(calls("keys")).to.equal(0);
    expect((LOCKS + OTHER_KEYS) / calls("scan"), "keys a SCAN").to.be.below(1100);
    expect(LOCKS / calls("evalsha"), "locks a script").to.be.at.most(256);
  });
});
