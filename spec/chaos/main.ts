// npm run chaos
import { randomInt } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Argument, InvalidArgumentError, program } from "commander";
import { RedisServer } from "../support/redis-server.js";
import { type SetupName, setups } from "./faults/setups.js";
import { describeProgress, describeViolations, Tally } from "./report.js";
import { playRound, type Progress } from "./round.js";

const SHORT_RUN = 5;
const LONGEST_RUN = 3600;
/** A history is checked this often, which bounds its size. */
const ROUND = 60;
const HISTORIES = fileURLToPath(new URL("../../.cache/chaos/", import.meta.url));

function upTo(most: number, whole = true): (text: string) => number {
  return (text) => {
    const value = Number(text.replace(/[_,]/g, ""));
    if (value > 0 && value <= most && (!whole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Pass a ${whole ? "whole " : ""}number above 0, and ${most} at most.`);
  };
}

program
  .name("npm run chaos --")
  .description("Uses every primitive from several processes while faults strike, and checks the history.")
  .addArgument(new Argument("[setups...]", "all of them by default").choices(Object.keys(setups)))
  .option("--seed <text>", "repeats the choices of an earlier run", String(randomInt(1e9)))
  .option("--seconds <n>", `per set-up: ${SHORT_RUN}, or ${LONGEST_RUN} at most to reach a count`, upTo(1e6, false))
  .option("--acquisitions <n>", "go on until each set-up has had this many", upTo(1e12))
  .option("--faults <n>", "go on until each set-up has had this many", upTo(1e9))
  .option("--workers <n>", "how many processes", upTo(26), 4)
  .option("--pace <n>", "2 halves the workers' pauses, and 0.5 doubles them", upTo(1000, false), 1)
  .parse();

const options = program.opts<{ seed: string; workers: number; pace: number } & Partial<Progress>>();
const names = (program.args.length > 0 ? program.args : Object.keys(setups)) as SetupName[];
const counted = Boolean(options.acquisitions ?? options.faults);
const { seed, acquisitions = 0, faults = 0, seconds = counted ? LONGEST_RUN : SHORT_RUN } = options;

const hasCounts = (progress: Progress) => progress.acquisitions >= acquisitions && progress.faults >= faults;
const isDone = (progress: Progress) => progress.seconds >= seconds || (counted && hasCounts(progress));

let shownAt = performance.now();

function showProgress(text: string): void {
  if (process.stdout.isTTY) process.stdout.write(`${text}\x1b[K\r`);
  else if (performance.now() - shownAt > 15_000) {
    shownAt = performance.now();
    console.log(text);
  }
}

async function run(name: SetupName, ledger: string, total: Tally): Promise<void> {
  const tally = new Tally();
  const stage = await setups[name]();
  try {
    for (let round = 1; !isDone(tally) && tally.violations.size === 0; round++) {
      const folder = mkdtempSync(join(HISTORIES, `${name}-`));
      const isOver = (now: Progress) => {
        const sum = {
          acquisitions: tally.acquisitions + now.acquisitions,
          faults: tally.faults + now.faults,
          seconds: tally.seconds + now.seconds,
        };
        showProgress(`${name}: ${describeProgress(sum)}…`);
        return now.seconds >= ROUND || isDone(sum);
      };
      const namespace = `${name}${round}`;
      const plan = { workers: options.workers, pace: options.pace, seed: `${seed} ${namespace}` };
      const outcome = await playRound({ ...plan, stage, ledger, namespace, folder, isOver });
      for (const sum of [tally, total]) sum.add(outcome);
      const violations = describeViolations(outcome);
      if (violations.length === 0) rmSync(folder, { recursive: true });
      else console.log(`\n${violations.join("\n\n")}\n\nThe history is in ${folder}`);
    }
  } finally {
    await stage.store.stop();
  }
  console.log(`${name}: ${String(tally).replace("\n", process.stdout.isTTY ? "\x1b[K\n" : "\n")}\n`);
  if (tally.violations.size > 0) process.exitCode = 1;
  else if (tally.acquisitions === 0 || !hasCounts(tally)) {
    console.log(`${name} ran out of time before it reached its counts.\n`);
    process.exitCode = 1;
  }
}

console.log(`Seed ${seed}\n`);
mkdirSync(HISTORIES, { recursive: true });
const ledger = await RedisServer.start();
const total = new Tally();
try {
  for (const name of new Set(names)) await run(name, ledger.url, total);
} finally {
  await ledger.kill();
}
console.log(`${process.exitCode ? "FAILED" : "Passed"} with seed ${seed}: ${describeProgress(total)}.`);
