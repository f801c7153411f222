// npm run bench -- --help
import { Command, InvalidArgumentError, Option } from "commander";
import { type Candidates, isJava, lineUp, titleOf } from "./contenders.js";
import { FOOTPRINT, type Reading, readingTable, verdictsOnReadings } from "./footprint.js";
import { figure, resultTable, verdictTable } from "./format.js";
import { measure, type Plan, type Row } from "./measure.js";
import { writePage } from "./page.js";
import { commandTable, profile } from "./profile.js";
import { saveResults } from "./results.js";
import { describe, SCENARIOS, type Scenario } from "./scenarios.js";
import { roundTrip } from "./stage.js";
import { verdictsOn } from "./verdicts.js";

type Overrides = Partial<Pick<Scenario, "store" | "apis" | "processes" | "tasks" | "nameBytes" | "delayed">>;
type Flags = Partial<Record<"all" | "java" | "write" | "stats" | "profile", true>>;

const positive = (isValid: (value: number) => boolean, kind: string) => (text: string) => {
  if (!isValid(Number(text)) || Number(text) <= 0) throw new InvalidArgumentError(`It must be a ${kind} above 0.`);
  return Number(text);
};
const count = positive(Number.isInteger, "whole number");
const override = (flags: string, text: string) => new Option(flags, text).conflicts("write");

const GROUPS = [...new Set(SCENARIOS.map(({ group }) => group))];
const LIBRARIES = [...new Set(SCENARIOS.flatMap(lineUp).flatMap(([{ role, library }]) => [role, library]))];
const NAMES = [...GROUPS, "footprint", ...SCENARIOS.map(({ id }) => id), ...Object.keys(FOOTPRINT)];

const program = new Command("npm run bench --")
  .description("Measures lock-coordinator beside its peers, on servers that it starts itself.")
  .argument("[workloads...]", `any of these (default: core): ${NAMES.join(", ")}`)
  .option("--all", "every workload unless some are named, and the Java peers")
  .option("--java", "add Redisson and Curator, which need Maven and JDK 17")
  .addOption(new Option("--only <contenders...>", "leave the others out").choices(LIBRARIES))
  .option("--repeats <n>", "interleaved repeats", count, 3)
  .option("--seconds <s>", "length of a repeat; warm-ups scale with it", positive(Number.isFinite, "number"), 0.4)
  .option("--stats", "show Redis's commands per operation")
  .option("--profile", "save and sum up a CPU profile of lock-coordinator")
  .option("--write", "update benchmarks/results/, docs/benchmarks.md and its charts")
  .addOption(
    override("--store <kind>", "run on this store").choices(["redis", "replica", "cluster", "quorum", "zookeeper"]),
  )
  .addOption(override("--apis <names...>", "lock through these").choices(["lock", "tryLock", "acquire", "withLock"]))
  .addOption(override("--processes <n>", "run this many processes").argParser(count))
  .addOption(override("--tasks <n>", "run this many tasks in each").argParser(count))
  .addOption(override("--name-bytes <n>", "use names this long").argParser(count))
  .addOption(override("--delayed", "add about 1 ms to each round trip"))
  .parse();

const {
  all,
  java,
  only,
  repeats,
  seconds,
  stats,
  profile: profiling,
  write,
  ...overrides
} = program.opts<Plan & Flags & Overrides & { only?: string[] }>();
const plan = { repeats, seconds };

const unknown = program.args.find((name) => !NAMES.includes(name));
if (unknown) program.error(`error: there is no workload "${unknown}". Choose from ${NAMES.join(", ")}.`);
const named = program.args.length ? program.args : all ? NAMES : ["core"];
const scenarios = SCENARIOS.filter(({ id, group }) => named.includes(id) || named.includes(group)).map((scenario) => ({
  ...scenario,
  ...overrides,
}));
const probes = Object.keys(FOOTPRINT).filter((name) => named.includes(name) || named.includes("footprint"));

if (scenarios.some(({ store, delayed }) => store === "cluster" && delayed)) {
  program.error("error: a Cluster cannot be delayed, because its clients find their own way to its nodes.");
}
if (scenarios.some(({ handOff, processes }) => handOff && processes !== 2)) {
  program.error("error: a hand-off is measured between exactly two processes.");
}

const isWanted = ([{ role, library }]: Candidates) =>
  only?.includes(library) || ((!only || only.includes(role)) && (!isJava(library) || all || java));

if (!probes.length && !scenarios.flatMap(lineUp).some(isWanted)) {
  program.error("error: none of those contenders takes part in those workloads. The Java peers need --java.");
}

const rows: Row[] = [];
const readings: Reading[] = [];
const startedAt = performance.now();

async function attempt(name: string, work: () => Promise<void>) {
  try {
    await work();
  } catch (error) {
    console.error(`${name} failed: ${(error as Error).message}`);
    process.exitCode = 1;
  }
}

// First, while no other process is about.
for (const probe of probes) {
  await attempt(probe, async () => {
    const found = (await FOOTPRINT[probe]!()).map((reading) => ({ probe, ...reading }));
    console.log(`\n${readingTable(found)}`);
    readings.push(...found);
  });
}

for (const scenario of scenarios) {
  const contenders = lineUp(scenario).filter(isWanted);
  if (!contenders.length) continue;
  console.log(`\n${scenario.id}: ${describe(scenario)}`);
  await attempt(scenario.id, async () => {
    const results = await measure(scenario, contenders, plan);
    const found = results.map(({ row }) => row);
    rows.push(...found);
    console.log(resultTable(scenario, found));
    for (const { row, last } of results) {
      if (stats)
        console.log(`\nRedis under ${titleOf(row)}; a script's time includes its commands':\n${commandTable(last)}`);
      if (row.role !== "ours") continue;
      if (profiling) console.log(`\n${await profile(scenario, row, Math.max(2000, seconds * 1000))}`);
      if (row.stalled || row.miscounted) process.exitCode = 1;
    }
  });
}

const trips = scenarios.some(({ delayed }) => delayed)
  ? { direct: await roundTrip(false), delayed: await roundTrip(true) }
  : undefined;
if (trips)
  console.log(`\nA round trip took ${figure(trips.direct)} ms, and ${figure(trips.delayed)} ms with the delay.`);

// A target is set for its workload as it stands.
const verdicts = [...verdictsOn(Object.keys(overrides).length ? [] : scenarios, rows), ...verdictsOnReadings(readings)];
if (verdicts.length) console.log(`\n${verdictTable(verdicts)}`);
if (write) writePage(await saveResults({ rows, readings, trips, plan }));
console.log(`\nFinished in ${figure((performance.now() - startedAt) / 1000)} s.`);
// The servers and workers end with this process.
process.exit();
