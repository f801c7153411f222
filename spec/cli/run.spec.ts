import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { Coordinator } from "lock-coordinator";
import { TcpProxy } from "../support/proxy.js";
import { RedisServer } from "../support/redis-server.js";
import { until } from "../support/until.js";
import { Cli, isAlive } from "./support.js";

/** A shell whose child ignores SIGTERM. It prints the child's process id. */
const STUBBORN = ["sh", "-c", `trap 'echo told' TERM; sh -c 'trap "" TERM; echo $$; exec sleep 50' & wait; wait`];

describe("lock-coordinator run", () => {
  let redis: RedisServer;
  let coordinator: Coordinator;
  const run = (...args: string[]) => new Cli(["run", ...args], { COORDINATOR_URL: redis.url });

  before(async () => {
    redis = await RedisServer.start();
    coordinator = new Coordinator(redis.url);
  });
  after(async () => {
    await coordinator.close({ timeout: 0 });
    await redis.kill();
  });

  it("holds the lock while the command runs, and passes on its token, arguments, input and status", async () => {
    const lock = coordinator.getLock("plain");
    const cli = run(
      "plain",
      "--",
      "sh",
      "-c",
      'echo "$COORDINATOR_TOKEN $*"; read status; exit $status',
      "sh",
      "$HOME;*",
      "--url",
      "--",
    );
    const [, token, args] = await cli.printed(/(\d+) (.*)\n/);
    expect(args).to.equal("$HOME;* --url --");
    expect((await lock.inspect()).holders[0]).to.include({ token: Number(token), label: "sh" });
    cli.process.stdin!.end("3\n");
    expect(await cli.ended).to.include({ status: 3, stderr: "" });
    expect(await lock.isLocked()).to.equal(false);
  });

  it("exits with 75 while the lock is busy, leaves the queue at a signal, and runs once it is free", async () => {
    const lock = coordinator.getLock("busy");
    const hold = await lock.acquire();
    const [atOnce, brief, interrupted, patient] = ["0", "50ms", "1h", "forever"].map((wait) =>
      run("busy", "--wait", wait, "--", "echo", "ran"),
    );
    await Promise.all([atOnce.fails(75, /busy.*--wait/), brief.fails(75, /still busy/)]);
    await until(async () => (await lock.inspect()).waiting === 2);
    await interrupted.kill("SIGINT");
    expect(await interrupted.ended).to.deep.equal({ status: "SIGINT", stdout: "", stderr: "" });
    expect(atOnce.stdout + brief.stdout + patient.stdout).to.equal("");
    await hold.release();
    expect(await patient.succeeds()).to.equal("ran\n");
  });

  it("lets as many run at once as --permits says", async () => {
    await coordinator.getSemaphore("pool", { permits: 2 }).acquire();
    const second = run("pool", "--permits", "2", "--", "sh", "-c", "echo in; cat");
    await second.printed(/in/);
    await run("pool", "--permits", "2", "--", "true").fails(75, /busy/);
    second.process.stdin!.end();
    await second.succeeds();
  });

  it("passes signals on, and keeps the lock through the command's clean-up", async () => {
    const cli = run(
      "signals",
      "--",
      "sh",
      "-c",
      "trap 'kill $PPID; echo cleaning; read line; exit 5' TERM; echo in; sleep 50 & wait",
    );
    await cli.printed(/in/);
    cli.process.kill("SIGTSTP");
    cli.process.kill("SIGTERM");
    await cli.printed(/cleaning/);
    expect(await coordinator.getLock("signals").isLocked()).to.equal(true);
    cli.process.stdin!.end();
    expect(await cli.ended).to.include({ status: 5 });
  });

  it("dies of the signal that the command died of, after releasing", async () => {
    const die = async (signal: string) => {
      expect(await run(signal, "--", "sh", "-c", `kill -${signal} $$`).ended).to.include({
        status: `SIG${signal}`,
        stderr: "",
      });
      expect(await coordinator.getLock(signal).isLocked()).to.equal(false);
    };
    await Promise.all(["KILL", "PIPE", "USR1"].map(die));
  });

  it("releases when the command cannot be started", async () => {
    await Promise.all([
      run("absent", "--", "echo hi").fails(127, /not found.*sh -c/),
      run("folder", "--", "/").fails(126, /EACCES/),
    ]);
    expect(await coordinator.getMultiLock("absent", "folder").tryAcquire()).not.to.equal(null);
  });

  it("leaves nothing of the command running after the release", async () => {
    const cli = run("background", "--", "sh", "-c", "sleep 50 & echo $!");
    expect(isAlive((await cli.succeeds()).trim())).to.equal(false);
  });

  it("stops the command and its children when the lock is taken away", async () => {
    const cli = run("taken", "--kill-after", "500ms", "--", ...STUBBORN);
    const [pid] = await cli.printed(/\d+/);
    await coordinator.getLock("taken").forceUnlock();
    await cli.fails(70, /Lock "taken" was lost/);
    expect(cli.stdout).to.include("told");
    expect(isAlive(pid)).to.equal(false);
  });

  it("stops a command that freezes or kills `run` with its first act", async () => {
    async function betray(signal: string) {
      const script = `read run; kill -${signal} $run; echo $$; exec sleep 50`;
      const cli = run(`first ${signal}`, "--watchdog", "2s", "--", "sh", "-c", script);
      cli.process.stdin!.write(`${cli.process.pid}\n`);
      const [pid] = await cli.printed(/\d+/);
      await until(() => !isAlive(pid));
      await cli.kill();
    }
    await Promise.all(["STOP", "KILL"].map(betray));
  });

  it("stops the command and releases when the process that watches over it is killed", async () => {
    const cli = run("orphan", "--", "sh", "-c", "echo $$; read line; kill -KILL $PPID; exec sleep 50");
    const [pid] = await cli.printed(/\d+/);
    // The process reports the command's group a moment after starting it.
    await sleep(500);
    cli.process.stdin!.end();
    await cli.fails(74, /watches over the command was killed/);
    expect(isAlive(pid)).to.equal(false);
    expect(await coordinator.getLock("orphan").isLocked()).to.equal(false);
  });

  it("has ended the command before the next holder enters, when it is cut off, killed or frozen", async () => {
    const proxy = await TcpProxy.start(redis.port);
    async function suffer(name: string, url: string, fault: (cli: Cli) => unknown) {
      const cli = run(name, "--url", url, "--watchdog", "4s", "--", ...STUBBORN);
      const [pid] = await cli.printed(/\d+/);
      await fault(cli);
      await coordinator.getLock(name).withLock(() => expect(isAlive(pid), name).to.equal(false));
      await cli.kill();
    }
    await Promise.all([
      suffer("cut off", `redis://127.0.0.1:${proxy.port}`, () => proxy.silence()),
      suffer("killed", redis.url, (cli) => cli.kill()),
      suffer("frozen", redis.url, (cli) => cli.freeze()),
    ]).finally(() => proxy.stop());
  });
});
