import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import {
  aborted,
  expectCode,
  expectRising,
  failure,
  gate,
  mustNotRun,
  queued,
  Room,
  times,
} from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { WATCHDOG } from "../support/timing.js";
import { until } from "../support/until.js";

const election = (coordinator) => coordinator.getLeaderElection("scheduler");

export function electionSpecs(spec: Specs): void {
  spec("names the leader while it leads, and nobody after", async ({ a, b }) => {
    expect(await election(b).getLeader()).to.equal(null);
    const lead = async ({ token }) => ({ token, seen: await election(b).getLeader() });
    const { token, seen } = await election(a).run(lead, { id: "node 1: é" });
    expect(seen).to.eql({ id: "node 1: é", token });
    expect(await election(b).getLeader()).to.equal(null);
    expect((await election(a).run(lead)).seen.id).to.be.a("string").that.is.not.empty;
  });

  spec("has one leader at a time, and a successor after each resignation", async ({ a, b, c }) => {
    const room = new Room();
    const tokens: number[] = [];
    const lead = ({ token }) => room.visit().then(() => tokens.push(token));
    await Promise.all([a, b, c, a, b, c].map((from) => election(from).run(lead)));
    expect(room).to.include({ peak: 1, visits: 6 });
    expectRising(tokens);
  });

  spec("hands over at once, not at the next periodic check", async ({ a, b }) => {
    const gaps: number[] = [];
    for (let round = 0; round < 5; round++) {
      const [leading, resign] = [gate(), gate()];
      const leader = election(a).run(() => (leading.open(), resign.opened));
      await leading.opened;
      const successor = election(b).run(() => performance.now());
      await queued(election(b));
      const resignedAt = performance.now();
      resign.open();
      gaps.push((await successor) - resignedAt);
      await leader;
    }
    expect(Math.min(...gaps)).to.be.below(50);
  });

  spec("resigns when the callback throws, and passes the error on", async ({ a }) => {
    const problem = new Error("no database");
    expect(await failure(election(a).run(() => Promise.reject(problem)))).to.equal(problem);
    expect(await election(a).getLeader()).to.equal(null);
  });

  spec("tells the leader to stop when the signal aborts, and resigns once it has", async ({ a, b }) => {
    const controller = new AbortController();
    let stopping;
    const ends: string[] = [];
    for (const type of ["released", "lost"] as const) a.on(type, () => ends.push(type));
    const lead = async ({ signal }) => {
      controller.abort("deploy");
      // Checked outside, since run() drops what the callback throws after an abort.
      stopping = { reason: await aborted(signal), leading: (await election(b).getLeader()) !== null };
      signal.throwIfAborted();
    };
    expect(await election(a).run(lead, { signal: controller.signal })).to.equal(undefined);
    expect(await election(b).getLeader()).to.equal(null);
    expect(stopping).to.eql({ reason: "deploy", leading: true });
    expect(ends).to.eql(["released"]);
  });

  spec("withdraws a candidate whose signal aborts", async ({ a, b }) => {
    expect(await election(b).run(mustNotRun, { signal: AbortSignal.abort() })).to.equal(undefined);
    await election(a).run(async () => {
      const controller = new AbortController();
      const candidate = election(b).run(mustNotRun, { signal: controller.signal });
      await queued(election(b));
      controller.abort();
      expect(await candidate).to.equal(undefined);
      await queued(election(a), 0);
    });
  });

  spec("campaigns again after a loss, whether the callback returns or throws", async ({ a, b }) => {
    const tokens: number[] = [];
    const reasons: unknown[] = [];
    const result = await election(a).run(async ({ signal, token }) => {
      if (tokens.push(token) === 3) return "third term";
      await election(b).forceUnlock();
      reasons.push(await aborted(signal));
      if (tokens.length === 2) signal.throwIfAborted();
      return "deposed";
    });
    expect(result).to.equal("third term");
    for (const term of [0, 1]) expectCode(reasons[term], "LOCK_LOST");
    expectRising(tokens);
  });

  spec.slow("keeps its leader for many watchdog periods", async ({ open }) => {
    const controller = new AbortController();
    const terms: number[] = [];
    const runs = times(2, (index) =>
      election(open({ watchdogTimeout: WATCHDOG })).run(({ signal }) => (terms.push(index), aborted(signal)), {
        signal: controller.signal,
      }),
    );
    await until(() => terms.length > 0);
    await sleep(3 * WATCHDOG);
    expect(terms).to.have.length(1);
    controller.abort();
    await Promise.all(runs);
  });
}
