import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { aborted, failsWith, failure, gate, mustNotRun, times } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { WATCHDOG } from "../support/timing.js";
import { until } from "../support/until.js";

const remember = 60_000;

export function runOnceSpecs(spec: Specs): void {
  spec("runs in one of many callers, and answers the others while it runs", async ({ a, b, keepsData }) => {
    keepsData();
    const finish = gate<string>();
    const answers = [];
    const calls = times(6, async (index) => {
      answers.push(await (index % 2 ? a : b).runOnce("report", () => finish.opened, { remember }));
    });
    await until(() => answers.length === 5);
    finish.open("sent");
    await Promise.all(calls);
    expect(answers).to.eql([...times(5, () => ({ ran: false })), { ran: true, value: "sent" }]);
  });

  spec("remembers a success after its process has gone", async ({ a, b, keepsData }) => {
    keepsData();
    await b.ready();
    const { value } = await a.runOnce("report", ({ token }) => token, { remember });
    expect(value).to.satisfy(Number.isSafeInteger);
    expect(await a.runOnce("report", mustNotRun, { remember })).to.eql({ ran: false });
    await a.close();
    expect(await b.runOnce("report", mustNotRun, { remember })).to.eql({ ran: false });
    expect(await b.runOnce("another", () => 1, { remember })).to.eql({ ran: true, value: 1 });
  });

  spec("lets the next caller run after a failure", async ({ a, b }) => {
    const problem = new Error("mail server down");
    expect(await failure(a.runOnce("report", () => Promise.reject(problem), { remember }))).to.equal(problem);
    expect(await b.runOnce("report", () => 2, { remember: 0 })).to.eql({ ran: true, value: 2 });
    expect(await a.runOnce("report", () => 3, { remember: 0 })).to.eql({ ran: true, value: 3 });
  });

  spec("runs again after forgetRun, which also stops a running job", async ({ a, b }) => {
    expect(await b.forgetRun("report")).to.equal(false);
    const { value: token } = await a.runOnce("report", (hold) => hold.token, { remember });
    const listed = [];
    for await (const { kind, holders } of b.list()) listed.push([kind, holders[0].token, holders[0].pid]);
    expect(listed).to.eql([["once", token, process.pid]]);
    expect(await b.forgetRun("report", { token: token - 1 })).to.equal(false);
    expect(await b.forgetRun("report")).to.equal(true);

    const forgotten = (hold) => b.forgetRun("report", { token: hold.token }).then(() => aborted(hold.signal));
    await failsWith("LOCK_LOST", a.runOnce("report", forgotten, { remember }));
    expect(await b.runOnce("report", () => 3, { remember: 0 })).to.eql({ ran: true, value: 3 });
  });

  spec("does not run again inside itself", async ({ a }) => {
    const job = () => a.runOnce("report", mustNotRun, { remember: 0 });
    expect(await a.runOnce("report", job, { remember: 0 })).to.eql({ ran: true, value: { ran: false } });
  });

  spec.slow("runs a cron job once that three processes fire 300 ms apart", async ({ a, b, c, keepsData }) => {
    keepsData();
    let runs = 0;
    const job = () => sleep(100, runs++);
    await Promise.all(
      [a, b, c].map((from, index) => sleep(300 * index).then(() => from.runOnce("cron", job, { remember }))),
    );
    expect(runs).to.equal(1);
  });

  spec.slow("remembers from the end of a long job, and then forgets", async ({ open, b }) => {
    let endedAt = 0;
    const job = async () => {
      await sleep(2 * WATCHDOG);
      expect(await b.runOnce("report", mustNotRun, { remember })).to.eql({ ran: false });
      endedAt = performance.now();
    };
    await open({ watchdogTimeout: WATCHDOG }).runOnce("report", job, { remember: 2000 });
    await until(async () => (await b.runOnce("report", () => {}, { remember: 0 })).ran);
    expect(performance.now() - endedAt).to.be.at.least(1990);
  });
}
