import { expect } from "chai";
import { type Dated, historyOf } from "./checker/history.js";
import { check } from "./checker/properties.js";
import { BEAT, type Fault, type Span } from "./journal.js";

interface Script {
  askedAt?: number;
  queuedAt?: number;
  decidedAt?: number;
  from: number;
  to: number;
  toldAt?: number;
  token: number;
  stall?: Span;
  killedAt?: number;
}

/** The journal of a worker that lives for ten seconds, and holds one lock once. */
function journalOf({ from, to, toldAt = Infinity, stall, killedAt = 10_000, ...entry }: Script): Dated[] {
  const beats = Array.from({ length: 10_000 / BEAT }, (_, index) => index * BEAT)
    .filter((at) => !stall || at <= stall.from || at >= stall.to)
    .map((at): Dated => ({ type: "beat", began: at, at }));
  const notes: Dated[] = [
    { type: "enter", at: from, id: 1, resource: "x", mode: "exclusive", askedAt: from, decidedAt: from, ...entry },
    { type: "told", at: toldAt, id: 1 },
    { type: "leave", at: to, id: 1 },
    { type: "closed", at: 10_000 },
  ];
  return [...notes, ...beats].filter(({ at }) => at <= killedAt).sort((a, b) => a.at - b.at);
}

/** The verdicts on A, given that B is inside from 5,000 to 5,500 with token 2. */
function verdicts(a: Script, faults: Fault[] = []): string[] {
  const journals = { A: journalOf(a), B: journalOf({ askedAt: 4000, from: 5000, to: 5500, token: 2 }) };
  const { findings } = check(historyOf(journals, faults), { accounts: [], leftovers: [], stuck: [], crashes: [] });
  return findings.map(({ property, excuse }) => `${property}: ${excuse ?? "violation"}`);
}

describe("The chaos checker's excuses", () => {
  const holder = { from: 1000, to: 7000, token: 1 };
  const stall = { from: 3000, to: 6000 };
  const restart = { title: "restart", from: 3500, to: 3900, losesRecent: true, losesAll: true };
  const silence = { title: "silence", from: 3000, to: 6000, worker: "A", cutsOff: true };
  const breach = ["exclusion: violation"];

  it("excuse a holder that was told before the next entered, and not after", () => {
    expect(verdicts({ ...holder, toldAt: 4999 })).to.eql(["exclusion: told"]);
    expect(verdicts({ ...holder, toldAt: 5001 })).to.eql(breach);
  });

  it("end a killed worker's hold at its last sign of life", () => {
    expect(verdicts({ ...holder, killedAt: 4990 })).to.eql([]);
    expect(verdicts({ ...holder, killedAt: 5100 })).to.eql(breach);
  });

  it("excuse a frozen holder only if it is told as it wakes", () => {
    expect(verdicts({ ...holder, stall, toldAt: 5999 })).to.eql(["exclusion: frozen"]);
    expect(verdicts({ ...holder, stall, toldAt: 6100 })).to.eql(breach);
    expect(verdicts({ ...holder, stall, to: 5999 })).to.eql(breach);
  });

  it("do not excuse a holder that froze too late to have missed its warning", () => {
    expect(verdicts({ ...holder, stall: { from: 4990, to: 6000 }, toldAt: 5999 })).to.eql(breach);
  });

  it("excuse a late entry only if it was decided before the freeze", () => {
    const late = { ...holder, askedAt: 1000, from: 5998, toldAt: 5999, stall };
    expect(verdicts({ ...late, decidedAt: 3001 })).to.eql(["rising tokens: frozen"]);
    expect(verdicts({ ...late, decidedAt: 5997 })).to.eql(["rising tokens: violation"]);
  });

  it("excuse a holder whose server lost data only if it was out of reach then", () => {
    expect(verdicts(holder, [restart, silence])).to.eql(["exclusion: out of reach while its server lost data"]);
    expect(verdicts(holder, [restart])).to.eql(breach);
    expect(verdicts(holder, [silence])).to.eql(breach);
    expect(verdicts(holder, [restart, { ...silence, worker: "B" }])).to.eql(breach);
    expect(verdicts(holder, [restart, { ...silence, to: 3700 }])).to.eql(breach);
    expect(verdicts(holder, [{ ...restart, losesAll: false }, silence])).to.eql(breach);
    expect(verdicts({ ...holder, from: 4000 }, [restart, silence])).to.eql(breach);
  });

  it("excuse a lost place only if the waiter was away or the queue was lost", () => {
    const waiter = { askedAt: 2000, queuedAt: 2010, from: 7000, to: 7100, token: 3 };
    expect(verdicts(waiter)).to.eql(["fair order: violation"]);
    expect(verdicts(waiter, [{ ...silence, worker: "B" }])).to.eql(["fair order: violation"]);
    expect(verdicts(waiter, [silence])).to.eql(["fair order: out of reach"]);
    expect(verdicts(waiter, [restart])).to.eql(["fair order: data lost"]);
  });
});
