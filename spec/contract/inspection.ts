import { hostname } from "node:os";
import { expect } from "chai";
import { collect, queued, times, watch } from "../support/expect.js";
import type { Specs } from "../support/specs.js";

const names = async (coordinator, pattern?: string) =>
  (await collect<{ name: string }>(coordinator.list(pattern))).map(({ name }) => name);

export function inspectionSpecs(spec: Specs): void {
  spec("shows an idle lock as empty", async ({ a }) => {
    expect(await a.getLock("x").inspect()).to.deep.include({ name: "x", kind: "lock", holders: [], waiting: 0 });
    expect(await names(a)).to.eql([]);
  });

  spec("shows who holds a lock, since when and for how long", async ({ a, b }) => {
    const label = 'order 7 | "rush"\n\u0000é 😀 %s';
    const hold = await a.getLock("x").acquire({ label, lease: 60_000 });
    const { holders } = await b.getLock("x").inspect();
    expect(holders).to.have.length(1);
    expect(holders[0]).to.include({ host: hostname(), pid: process.pid, label, token: hold.token, mode: "exclusive" });
    expect(holders[0].since).to.be.closeTo(Date.now(), 15_000);
    expect(holders[0].expiresIn).to.be.within(45_000, 60_001);
  });

  spec("counts waiting tasks, in their own process at once", async ({ a, b }) => {
    await a.getLock("x").lock();
    times(3, () => watch(b.getLock("x").lock()));
    await queued(b.getLock("x"), 3);
    const { holders } = await b.getLock("x").inspect();
    expect(holders.map(({ label }) => label)).to.eql([undefined]);
  });

  spec.slow("counts the waiting tasks of other processes", async ({ a, b, c }) => {
    await a.getLock("x").lock();
    for (const from of [b, b, b, c]) watch(from.getLock("x").lock());
    await queued(a.getLock("x"), 4);
  });

  spec("shows how many permits are held", async ({ a, b }) => {
    await a.getSemaphore("x", { permits: 5 }).acquire(2);
    await a.getSemaphore("x", { permits: 5 }).acquire();
    const { kind, holders } = await b.getSemaphore("x", { permits: 5 }).inspect();
    expect(kind).to.equal("semaphore");
    expect(holders.map(({ permits }) => permits)).to.have.members([2, 1]);
  });

  spec("lists each held primitive once, and keeps kinds of one name apart", async ({ a, b }) => {
    await a.getLock("x").lock();
    await a.getSemaphore("x", { permits: 1 }).acquire({ wait: 0 });
    await a.getLock("released").withLock(() => {});
    const listed = await a.getLeaderElection("x").run(() => collect<{ name; kind; holders }>(b.list()));
    const summary = listed.map(({ kind, name, holders }) => `${kind} ${name} ${holders.length}`);
    expect(summary).to.have.members(["lock x 1", "semaphore x 1", "election x 1"]);
  });

  spec("lists by pattern", async ({ a, b }) => {
    const all = ["order:1", "order:22", "order/3", "user:1", "a.c", "abc", "a(c"];
    await a.getMultiLock(...all).lock();
    expect(await names(b)).to.have.members(all);
    expect(await names(b, "order:*")).to.have.members(["order:1", "order:22"]);
    expect(await names(b, "order*")).to.have.length(3);
    expect(await names(b, "*:?")).to.have.members(["order:1", "user:1"]);
    expect(await names(b, "a.c")).to.eql(["a.c"]);
    expect(await names(b, "a(c")).to.eql(["a(c"]);
    expect(await names(b, "order")).to.eql([]);
  });
}
