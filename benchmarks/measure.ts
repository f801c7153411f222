// One scenario: warm every contender up, find each peer's best settings, then take the medians of interleaved repeats.
import { type Candidates, type Contender, isJava } from "./contenders.js";
import { median } from "./job.js";
import { timedRun, type Sample } from "./run.js";
import type { Scenario } from "./scenarios.js";
import { dismiss } from "./stage.js";

export interface Plan {
  repeats: number;
  seconds: number;
}

export interface Row extends Contender, Omit<Sample, "operations" | "commands"> {
  scenario: string;
}

/** Orders results from the best to the worst. */
export const byMerit = (scenario: Scenario) => (a: Pick<Row, "p50" | "throughput">, b: typeof a) =>
  scenario.handOff ? a.p50 - b.p50 : b.throughput - a.throughput;

const warmed = new Set<string>();
const stalledIn = new Set<string>();

async function run(scenario: Scenario, contender: Contender, ms: number): Promise<Sample> {
  const sample = await timedRun(scenario, contender, ms);
  // Stuck Java tasks are parked and cost nothing, whereas a new JVM would be cold.
  if (sample.stalled && !isJava(contender.library)) {
    await dismiss(contender.library);
    for (const key of warmed) if (key.startsWith(`${contender.library} `)) warmed.delete(key);
  }
  return sample;
}

/** Compilers need thousands of calls in each process, which a busy lock is slow to give. */
async function warmUp(scenario: Scenario, contender: Contender, ms: number): Promise<void> {
  const { library, api, settings } = contender;
  const { store, primitive, stock, shared, tasks, handOff } = scenario;
  const java = isJava(library);
  const processes = java ? 1 : scenario.processes;
  const isNew = (...what: unknown[]) => warmed.size < warmed.add([library, ...what].join(" ")).size;
  const countNew = (...what: unknown[]) =>
    Array.from({ length: processes }, (_, index) => isNew(index, ...what)).filter(Boolean).length;
  const quick = { ...scenario, handOff: false, pause: 0, delayed: false };

  const isCold = countNew() > 0;
  const unfamiliar = countNew(api, store, primitive, stock, settings.autoPipelining);
  const length = java && isCold ? 20 : 2 * unfamiliar;
  if (length) await run({ ...quick, processes, tasks: 16, shared: false }, contender, length * ms);

  // Waiting and waking, and a lone task's requests, take other paths.
  const way = [api, store, primitive, stock, shared, tasks === 1, handOff];
  const attempt = [library, ...way].join(" ");
  if (!(shared || tasks === 1) || stalledIn.has(attempt) || countNew(...way) === 0) return;
  // First, so that what is compiled next covers the branches that only a slow hand-off takes.
  if (handOff) await run(scenario, contender, 3 * ms);
  const busy = handOff ? { ...quick, stock: true, rests: true } : quick;
  if (!(await run(busy, contender, 16 * ms)).stalled || java) return;
  // Its processes have been replaced, and must not be measured cold.
  stalledIn.add(attempt);
  console.error(`${library} stalled in its warm-up, and is warmed up without contention.`);
  await warmUp(scenario, contender, ms);
}

async function choose(scenario: Scenario, candidates: Candidates, ms: number): Promise<Contender[]> {
  const trials = [];
  for (const contender of candidates) {
    await warmUp(scenario, contender, ms / scenario.stretch);
    const trial = await run(scenario, contender, ms * (isJava(contender.library) ? 0.6 : 0.4));
    trials.push({ ...trial, contender });
    if (trial.stalled) break;
  }
  const ranked = trials.sort(byMerit(scenario)).map(({ contender }) => contender);
  const [defaults] = candidates;
  if (scenario.group === "variations") return ranked.slice(0, 1);
  if (scenario.group === "targets" && isJava(defaults.library)) return ranked.slice(0, 1);
  // The best of the rest runs even if it lost its trial, which is too short to be sure.
  return [defaults, ...ranked.filter((contender) => contender !== defaults).slice(0, 1)];
}

export async function measure(scenario: Scenario, lineUp: Candidates[], plan: Plan) {
  const ms = plan.seconds * 1000 * scenario.stretch;
  const entries: { contender: Contender; samples: Sample[] }[] = [];
  for (const candidates of lineUp) {
    for (const contender of await choose(scenario, candidates, ms)) entries.push({ contender, samples: [] });
  }
  for (let repeat = 0; repeat < plan.repeats; repeat++) {
    for (const { contender, samples } of repeat % 2 ? entries.toReversed() : entries) {
      if (samples.at(-1)?.stalled) continue;
      await warmUp(scenario, contender, ms / scenario.stretch);
      samples.push(await run(scenario, contender, ms));
    }
  }
  return entries.map(({ contender, samples }) => {
    const middle = (field: "throughput" | "p50" | "p99" | "worst" | "paused" | "serverCpu") =>
      Number(median(samples.map((sample) => sample[field])).toPrecision(4));
    const row: Row = {
      scenario: scenario.id,
      ...contender,
      throughput: middle("throughput"),
      p50: middle("p50"),
      p99: middle("p99"),
      worst: middle("worst"),
      paused: middle("paused"),
      serverCpu: middle("serverCpu"),
      stalled: samples.some(({ stalled }) => stalled),
      miscounted: samples.reduce((total, { miscounted }) => total + Math.abs(miscounted), 0),
    };
    return { row, last: samples.at(-1)! };
  });
}
