import { execFile } from "node:child_process";
import { expect } from "chai";
import { freePort, LOOPBACK } from "./support/ports.js";
import { RedisServer } from "./support/redis-server.js";
import { ZooKeeperServer } from "./support/zookeeper-server.js";
import { openPlainClient } from "./support/zookeeper-store.js";

const PASSWORD = "open,sesame";

function start(variables = {}, ...args) {
  const env = { ...process.env, REDIS_URL: "", COORDINATOR_URL: "", ...variables };
  const command = ["--import", "tsx", "benchmarks/flash-sale/main.ts", ...args];
  return new Promise((resolve) => {
    execFile(process.execPath, command, { env }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

function expectExactSale({ code, stdout, stderr }) {
  expect({ code, stderr }).to.deep.equal({ code: 0, stderr: "" });
  expect(stdout).to.match(/^no lock +\d+ +[1-9]\d* /m);
  expect(stdout).to.match(/^getLock +200 +0 +\d+ +\d+ ms$/m);
  expect(stdout).to.match(/^getSegmentedLock +200 +0 +\d+ +\d+ ms$/m);
}

describe("npm start", function () {
  this.timeout(60_000);
  let guarded;
  let servers = [];
  const urlWith = (password) => `redis://:${password}@${LOOPBACK}:${guarded.port}`;

  before(async () => {
    guarded = await RedisServer.start({ args: ["--requirepass", PASSWORD], access: { password: PASSWORD } });
  });
  afterEach(() => Promise.all(servers.splice(0).map((server) => server.kill())));
  after(() => guarded.kill());

  it("runs on memory:// with no set-up, and says so", async () => {
    const run = await start();
    expectExactSale(run);
    expect(run.stdout).to.include("on memory://");
  });

  it("runs in several processes on REDIS_URL, and leaves the server as it was", async () => {
    await guarded.call("MSET", "stock", 7, "coordinator:token", 8);
    const run = await start({ REDIS_URL: urlWith(PASSWORD) });
    expectExactSale(run);
    expect(run.stdout).to.include(`on ${guarded.url}, in 4 processes`).and.not.include("sesame");
    expect(await guarded.info("commandstats")).to.have.property("cmdstat_evalsha");
    expect(await guarded.call("DBSIZE")).to.equal(2);
    expect(await guarded.call("MGET", "stock", "coordinator:token")).to.deep.equal(["7", "8"]);
  });

  it("runs on a quorum given as an argument", async () => {
    servers = await Promise.all([1, 2, 3].map(() => RedisServer.start()));
    const run = await start({}, servers.map(({ url }) => url).join(", "));
    expectExactSale(run);
    expect(run.stdout).to.include("a quorum");
    for (const server of servers) expect(await server.call("KEYS", "*")).to.deep.equal([]);
  });

  it("runs on ZooKeeper given as COORDINATOR_URL", async () => {
    servers = [await ZooKeeperServer.start({ config: { forceSync: "no" } })];
    expectExactSale(await start({ COORDINATOR_URL: `${servers[0].url}/shop` }));
    const client = await openPlainClient(servers);
    expect(await client.tree("/shop").finally(client.close)).to.deep.equal([]);
  });

  const mistakes = {
    "a wrong password": [async () => urlWith("hunter2"), /password/i],
    "an unreachable server": [async () => `redis://:hunter2@${LOOPBACK}:${await freePort()}`, /ECONNREFUSED/],
    "a URL with no scheme": [async () => `:hunter2@${LOOPBACK}:${guarded.port}`, /redis:\/\//],
  };
  for (const [mistake, [url, cause]] of Object.entries(mistakes)) {
    it(`explains ${mistake} in one line, without the password`, async () => {
      const { code, stdout, stderr } = await start({ REDIS_URL: await url() });
      expect({ code, stdout }).to.deep.equal({ code: 1, stdout: "" });
      expect(stderr)
        .to.match(/^.+\n$/)
        .and.match(cause)
        .and.not.include("hunter2");
    });
  }
});
