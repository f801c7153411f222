import { EventEmitter, once } from "node:events";
import { readFile } from "node:fs";
import { Agent, createServer, get } from "node:http";
import type { AddressInfo } from "node:net";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { runInThisContext } from "node:vm";
import { expect } from "chai";
import Fastify from "fastify";
import ts from "typescript";
import { aborted, elsewhere, failsWith, gate, Room, times } from "../support/expect.js";
import { LOOPBACK } from "../support/ports.js";
import { singleRedis } from "../support/redis-stores.js";
import { describeOn } from "../support/specs.js";

/** A queue such as p-queue, which starts the next job from the code that ended the last. */
function jobQueue() {
  const jobs: (() => unknown)[] = [];
  return { add: (job: () => unknown) => jobs.push(job), startNext: () => jobs.shift()!() };
}

describeOn(singleRedis(), `Ownership in Node ${process.versions.node}`, (spec) => {
  spec.group("stays with the task", () => {
    spec("across awaits of timers, I/O, thenables and rejections", async ({ a }) => {
      const lock = a.getLock("x");
      await lock.lock();
      // oxlint-disable-next-line unicorn/no-thenable -- it stands for a Bluebird promise
      const thenable = { then: (resolve: () => void) => setTimeout(resolve, 1) };
      for (const pause of [
        () => sleep(1),
        () => lock.isLocked(),
        () => thenable,
        () => null,
        () => elsewhere(() => {}),
      ]) {
        await pause();
        expect(lock.isHeldByCurrentTask(), String(pause)).to.equal(true);
      }
      await Promise.reject(new Error("caught")).catch(() => {});
      await lock.unlock();
    });

    spec("in what it calls, awaited or not", async ({ a }) => {
      const lock = a.getLock("x");
      await lock.lock();
      const seen = gate<boolean>();
      void sleep(1).then(() => seen.open(lock.isHeldByCurrentTask()));
      expect(await seen.opened).to.equal(true);
    });

    spec("along then, catch and finally on an acquisition", async ({ a }) => {
      const lock = a.getLock("x");
      expect(await lock.lock().then(() => lock.getHoldCount())).to.equal(1);
      await lock.unlock();
      await lock
        .lock()
        .finally(() => {})
        .catch(() => {});
      await lock.unlock();
      expect(await lock.tryLock().then((got) => got && lock.unlock().then(() => "unlocked"))).to.equal("unlocked");
    });

    spec("through a plain function that returns the acquisition", async ({ a }) => {
      const lockStock = () => a.getLock("x").lock();
      await lockStock();
      await a.getLock("x").unlock();
    });

    spec("when it awaits its acquisition a second time", async ({ a }) => {
      const lock = a.getLock("x");
      const acquisition = lock.lock();
      await acquisition;
      await lock.lock();
      await acquisition;
      expect(await lock.tryLock()).to.equal(true);
      expect(lock.getHoldCount()).to.equal(3);
    });

    spec("when a helper unlocks for it", async ({ a }) => {
      const lock = a.getLock("x");
      await lock.lock();
      await sleep(1).then(() => lock.unlock());
      expect(lock.getHoldCount()).to.equal(0);
      await failsWith("NOT_OWNER", lock.unlock());
    });

    spec("in code compiled to __awaiter and a transpiled await using", async ({ a }) => {
      const source = `(async (lock) => {
        const counts = [];
        await lock.lock();
        { await using hold = await lock.acquire(); await null; counts.push(lock.getHoldCount()); }
        counts.push(lock.getHoldCount());
        await lock.unlock();
        return [...counts, lock.getHoldCount()];
      })`;
      const compiled = ts.transpile(source, { target: ts.ScriptTarget.ES2016 });
      expect(compiled).to.include("__awaiter");
      expect(await runInThisContext(compiled)(a.getLock("x"))).to.eql([2, 1, 0]);
    });
  });

  spec.group("does not reach", () => {
    spec("the caller before it awaits, or after a failed attempt", async ({ a, b }) => {
      const pending = a.getLock("x").lock();
      await elsewhere(() => pending.then(() => {}));
      expect(a.getLock("x").isHeldByCurrentTask()).to.equal(false);
      expect(await b.getLock("x").tryLock()).to.equal(false);
      expect(b.getLock("x").isHeldByCurrentTask()).to.equal(false);
    });

    spec("the caller of withLock", async ({ a }) => {
      const lock = a.getLock("x");
      const [entered, leave] = [gate(), gate()];
      const work = lock.withLock(() => (entered.open(), leave.opened));
      await entered.opened;
      expect(await lock.tryLock()).to.equal(false);
      leave.open();
      await work;
    });

    spec("timer and I/O callbacks", async ({ a }) => {
      const lock = a.getLock("x");
      await lock.lock();
      const starters = [
        (callback: () => void) => setTimeout(callback, 1),
        (callback: () => void) => setImmediate(callback),
        (callback: () => void) => readFile(import.meta.filename, callback),
      ];
      for (const start of starters) {
        const owned = await new Promise((resolve) => start(() => resolve(lock.isHeldByCurrentTask())));
        expect(owned, String(start)).to.equal(false);
      }
    });

    spec("the next tick of an interval", async ({ a }) => {
      const lock = a.getLock("x");
      const attempts: Promise<boolean>[] = [];
      const done = gate();
      const interval = setInterval(() => attempts.push((async () => await lock.tryLock())()) === 4 && done.open(), 5);
      await done.opened;
      clearInterval(interval);
      expect((await Promise.all(attempts)).filter(Boolean)).to.have.length(1);
    });

    spec("the next request on a keep-alive socket", async ({ a }) => {
      const lock = a.getLock("x");
      const server = createServer(async (request, response) => {
        response.end(`${await lock.tryLock()} ${request.socket.remotePort}`);
      });
      await once(server.listen(0, LOOPBACK), "listening");
      const agent = new Agent({ keepAlive: true, maxSockets: 1 });
      const where = { agent, host: LOOPBACK, port: (server.address() as AddressInfo).port };
      const ask = async () => text((await once(get(where), "response"))[0]);
      const [first, second] = [await ask(), await ask()];
      agent.destroy();
      server.close();
      expect(first).to.match(/^true \d+$/);
      expect(second).to.equal(first.replace("true", "false"));
    });

    spec("back out of an async helper, Promise.all or Promise.race, where the Hold still works", async ({ a }) => {
      const lock = a.getLock("x");
      const ways = [
        async () => lock.lock(),
        async () => await lock.lock(),
        () => Promise.race([lock.lock(), gate<never>().opened]),
      ];
      for (const take of [...ways, () => Promise.all([lock.lock(), sleep(1)]).then(([hold]) => hold)]) {
        const hold = await take();
        await failsWith("NOT_OWNER", lock.unlock());
        expect(
          hold.run(() => lock.getHoldCount()),
          String(take),
        ).to.equal(1);
        await hold.release();
      }
    });

    spec("across a generator's yield", async ({ a }) => {
      const lock = a.getLock("x");
      async function* rows() {
        const hold = await lock.acquire();
        yield lock.isHeldByCurrentTask();
        yield lock.isHeldByCurrentTask();
        await hold.release();
      }
      const seen = [];
      for await (const inGenerator of rows()) seen.push(inGenerator, lock.isHeldByCurrentTask());
      expect(seen).to.eql([true, false, false, false]);
    });

    spec("the reader of a stream that it writes to", async ({ a }) => {
      const lock = a.getLock("x");
      const stream = new PassThrough();
      const reader = text(stream).then(() => lock.isHeldByCurrentTask());
      await lock.lock();
      stream.end("row");
      expect(await reader).to.equal(false);
    });

    spec("a batch that runs in a later tick, as DataLoader's does", async ({ a }) => {
      const lock = a.getLock("x");
      await lock.lock();
      expect(await new Promise((resolve) => process.nextTick(() => resolve(lock.isHeldByCurrentTask())))).to.equal(
        false,
      );
    });

    spec("a Fastify handler from an async hook, unless it is passed the Hold", async ({ a }) => {
      const lock = a.getLock("x");
      const app = Fastify();
      app.addHook("preHandler", async (request) => void Object.assign(request, { hold: await lock.acquire() }));
      app.get("/", async (request) => [lock.getHoldCount(), request["hold"].run(() => lock.getHoldCount())]);
      expect((await app.inject("/")).json()).to.eql([0, 1]);
      await app.close();
    });

    spec("a listener of its signal, whoever caused the loss", async ({ a, b }) => {
      const [x, y] = [a.getLock("x"), a.getLock("y")];
      const { signal } = await elsewhere(() => x.acquire());
      let owned;
      signal.addEventListener("abort", () => (owned = y.isHeldByCurrentTask()));
      await y.lock();
      await b.getLock("x").forceUnlock();
      await aborted(signal);
      expect(owned).to.equal(false);
    });

    spec("the next holder from the task that released", async ({ a }) => {
      const [x, other] = [a.getLock("x"), a.getLock("other")];
      const hold = await elsewhere(() => x.acquire());
      const waiters = times(3, () => x.withLock(() => other.isHeldByCurrentTask()));
      await other.lock();
      await hold.release();
      expect(await Promise.all(waiters)).to.eql([false, false, false]);
    });
  });

  spec.group("does reach", () => {
    spec("a listener that the owner fires, unless it is detached", async ({ a }) => {
      const lock = a.getLock("x");
      const seen: boolean[] = [];
      const emitter = new EventEmitter().on("sold", () => seen.push(lock.isHeldByCurrentTask()));
      await lock.lock();
      emitter.emit("sold");
      a.detached(() => emitter.emit("sold"));
      expect([...seen, lock.isHeldByCurrentTask()]).to.eql([true, false, true]);
    });

    spec("a job that a shared queue starts from the owner's code, unless it opts out", async ({ a }) => {
      const queue = jobQueue();
      queue.add(() => a.getLock("x").tryLock());
      queue.add(() => a.detached(() => a.getLock("x").tryLock()));
      queue.add(() => a.getLock("x", { reentrant: false }).tryLock());
      await a.getLock("x").lock();
      expect([await queue.startNext(), await queue.startNext(), await queue.startNext()]).to.eql([true, false, false]);
    });

    spec("everyone who awaits one acquisition's promise", async ({ a }) => {
      const lock = a.getLock("x");
      const acquisition = lock.lock();
      const join = async () => (await acquisition, lock.isHeldByCurrentTask());
      expect(await Promise.all(times(2, () => elsewhere(join)))).to.eql([true, true]);
    });
  });

  spec.group("run and detached", () => {
    spec("restore the caller's holds after a throw", async ({ a }) => {
      const [x, y] = [a.getLock("x"), a.getLock("y")];
      const foreign = await elsewhere(() => y.acquire());
      await x.lock();
      const fail = () => expect.fail("boom");
      expect(() => a.detached(fail)).to.throw("boom");
      expect(() => foreign.run(fail)).to.throw("boom");
      expect([x.getHoldCount(), y.getHoldCount()]).to.eql([1, 0]);
    });

    spec("make joined tasks take turns, like any branches of the owner", async ({ a }) => {
      const lock = a.getLock("x");
      const hold = await lock.acquire();
      const room = new Room();
      await Promise.all(times(4, () => elsewhere(() => hold.run(() => lock.withLock(() => room.visit())))));
      expect(room).to.include({ peak: 1, visits: 4 });
    });

    spec("let a helper that is passed the Hold call another such helper", async ({ a }) => {
      const lock = a.getLock("x");
      const helper = (hold, fn) => hold.run(() => lock.withLock(fn, { wait: 1000 }));
      const hold = await elsewhere(() => lock.acquire());
      expect(await helper(hold, () => helper(hold, () => lock.getHoldCount()))).to.equal(3);
    });

    spec("give no ownership through a hold that was released", async ({ a, b }) => {
      const hold = await a.getLock("x").acquire();
      await hold.release();
      await b.getLock("x").lock();
      expect(await hold.run(() => a.getLock("x").tryLock())).to.equal(false);
    });
  });

  spec.group("between branches of one owner", () => {
    spec("a branch can time out or abort while it waits for its turn", async ({ a }) => {
      const lock = a.getLock("x");
      await lock.lock();
      const leave = gate();
      const first = lock.withLock(() => leave.opened);
      expect(await lock.tryLock()).to.equal(false);
      await failsWith("ACQUIRE_TIMEOUT", lock.acquire({ wait: 10 }));
      const next = lock.withLock(() => lock.getHoldCount());
      leave.open();
      await first;
      expect(await next).to.equal(2);
    });

    spec("a waiting branch is told of a loss", async ({ a, b }) => {
      const lock = a.getLock("x");
      await lock.lock();
      const first = failsWith(
        "LOCK_LOST",
        lock.withLock(({ signal }) => aborted(signal)),
      );
      const second = failsWith(
        "LOCK_LOST",
        lock.withLock(() => expect.fail("It entered a lost lock.")),
      );
      await b.getLock("x").forceUnlock();
      await Promise.all([first, second]);
    });

    spec("branches that outlive the outer hold still exclude each other and strangers", async ({ a, b }) => {
      const room = new Room();
      const visit = (from) => from.getLock("x").withLock(() => room.visit(() => sleep(2)));
      const visits = await a.getLock("x").withLock(() => times(3, () => visit(a)));
      await Promise.all([...visits, visit(a), visit(b)]);
      expect(room).to.include({ peak: 1, visits: 5 });
    });
  });
});
