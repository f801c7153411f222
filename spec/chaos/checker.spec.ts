import { fileURLToPath } from "node:url";
import { expect } from "chai";
import { scratchFolder } from "../support/processes.js";
import { RedisServer } from "../support/redis-server.js";
import { historyOf, readJournals } from "./checker/history.js";
import { check, type Finding, type Property } from "./checker/properties.js";
import { setups } from "./faults/setups.js";
import { describeViolations } from "./report.js";
import { type Outcome, playRound } from "./round.js";

const BROKEN = fileURLToPath(new URL("worker/broken.ts", import.meta.url));
const ACTIVITIES = [
  "hot name",
  "many names",
  "fixed lease",
  "re-entry",
  "election",
  "fair",
  "semaphore",
  "count down",
  "runOnce",
  "multi",
];

/** What broken.ts does wrong, the property that must catch it, and what the finding must name. */
const FLAWS: [string, Property, RegExp][] = [
  ["a lock that excludes only its own process", "exclusion", /^hot-/],
  ["a holder that is never told", "exclusion", /^leased/],
  ["a semaphore with too many permits", "permits", /^pool/],
  ["tokens that fall", "rising tokens", /^order/],
  ["two leaders with one token", "no lost update", /^leader/],
  ["a fair lock that polls", "fair order", /^fair/],
  ["a job that is not remembered", "run once", /^job/],
  ["a latch that counts twice", "latch", /^latch-/],
  ["a lock whose owner waits for itself", "everyone finishes", /stuck in: .*re-entry/],
  ["a key that stays in the store", "nothing left", /value:semaphore:pool/],
  ["an error that the contract does not name", "no surprise", /A slip in the code/],
];

const isCaught = (findings: Finding[], property: Property, name: RegExp) =>
  findings.some((one) => one.property === property && !one.excuse && name.test(one.resource ?? one.message));

describe("The chaos checker, on real workers with broken locks", () => {
  let outcome: Outcome;

  before(async () => {
    const [stage, ledger] = await Promise.all([setups.single(), RedisServer.start()]);
    const folder = scratchFolder();
    const seenAtTheEnd = ["no lost update", "everyone finishes", "nothing left"];
    let lookAt = 2;

    function isOver({ seconds }): boolean {
      if (seconds < lookAt) return false;
      // Looking stalls the proxies, which excuses the workers for a second.
      lookAt = seconds + 3;
      const soFar = historyOf(readJournals(folder), []);
      const { findings } = check(soFar, { accounts: [], leftovers: [], stuck: [], crashes: [] });
      const isShown = ([, property, name]) => seenAtTheEnd.includes(property) || isCaught(findings, property, name);
      return seconds > 40 || FLAWS.every(isShown);
    }

    const plan = { stage, ledger: ledger.url, namespace: "broken", seed: "1", folder, workers: 2, pace: 1, isOver };
    outcome = await playRound({
      ...plan,
      patience: 1000,
      program: BROKEN,
      activities: ACTIVITIES,
      faultless: true,
    }).finally(() => Promise.all([stage.store.stop(), ledger.kill()]));
  });

  for (const [flaw, property, name] of FLAWS) {
    it(`catches ${flaw}`, () => {
      expect(isCaught(outcome.findings, property, name)).to.equal(true);
    });
  }

  it("draws both holders on a timeline", () => {
    const drawing = describeViolations(outcome).find((text) => text.startsWith("VIOLATION of exclusion"));
    expect(drawing)
      .to.match(/^> A1 +\|.*█.*\| exclusive, token \d+/m)
      .and.match(/^> B1 +\|.*█/m);
  });
});
