// npm run soak -- [--minutes 10]: the endurance checks at full size. It exits with 1 if any fails.
import { parseArgs } from "node:util";
import { expect } from "chai";
import { bytesPerWaiter, CROWDS, freshNames, outage, timeOutCost } from "./endurance.js";

const NAMES_PER_MINUTE = 100_000;
const WAITERS = 100_000;

const minutes = Number(parseArgs({ options: { minutes: { type: "string", default: "10" } } }).values.minutes);
if (!(minutes > 0 && minutes < Infinity)) {
  console.error("--minutes must be a number above 0, such as 10.");
  process.exit(2);
}

async function check(title: string, run: () => Promise<object>): Promise<void> {
  console.log(`${title}…`);
  try {
    console.log(`  passed ${JSON.stringify(await run())}`);
  } catch (error) {
    console.log("  FAILED", error);
    process.exitCode = 1;
  }
}

const names = Math.max(minutes * NAMES_PER_MINUTE, 1_000_000);
await check(`${names} names over ${minutes} minutes`, () =>
  freshNames(names, minutes * 60_000, undefined, (done) => {
    if (done % 100_000 === 0) console.log(`  ${done} names`);
  }),
);

await check("A server that is down for 60 s", () => outage(60_000, 30_000, 3000));

for (const [title, get] of Object.entries(CROWDS)) {
  await check(`${WAITERS} waiters on a ${title}`, async () => {
    const bytes = await bytesPerWaiter(get, WAITERS);
    const few = await timeOutCost(get, WAITERS / 10);
    const many = await timeOutCost(get, WAITERS);
    // In quadratic time, each would cost ten times as much.
    expect(many.micros, "microseconds for each waiter").to.be.below(3 * few.micros);
    return { bytes, microsEachOfATenth: Math.round(few.micros), microsEach: Math.round(many.micros) };
  });
}
