// One round: workers start, faults strike, the faults stop, the workers finish, and the history is checked.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { openCoordinator } from "../support/target.js";
import { until } from "../support/until.js";
import { type History, historyOf, NETWORK, readJournals } from "./checker/history.js";
import { type Aftermath, check } from "./checker/properties.js";
import { Post, type Worker } from "./crew.js";
import { runLane } from "./faults/schedule.js";
import type { Stage } from "./faults/setups.js";
import { workerLane } from "./faults/workers.js";
import { type Fault, Journal } from "./journal.js";
import { Ledger } from "./ledger.js";
import { Random } from "./random.js";

export interface Progress {
  acquisitions: number;
  faults: number;
  seconds: number;
}

export interface Plan {
  stage: Stage;
  /** The URL of the Redis that holds the counters. */
  ledger: string;
  namespace: string;
  seed: string;
  /** Where the journals go. */
  folder: string;
  workers: number;
  pace: number;
  /** Asked several times a second. */
  isOver(progress: Progress): boolean;
  /** How long the workers have to finish, and then the store to empty. */
  patience?: number;
  /** These three are for trying out the checker. */
  program?: string;
  activities?: string[];
  faultless?: boolean;
}

export type Outcome = ReturnType<typeof check> & { history: History; aftermath: Aftermath; seconds: number };

const WORKER = fileURLToPath(new URL("worker/main.ts", import.meta.url));

function hireCrew(plan: Plan): Promise<Post[]> {
  const { stage, ledger, namespace, seed, pace } = plan;
  const job = { ledger, namespace, seed, pace, activities: plan.activities, features: stage.features };
  return Promise.all(
    Array.from({ length: plan.workers }, async (_, index) => {
      const { proxies, address, options } = await stage.store.proxied(namespace);
      const access = { address, options: { ...options, watchdogTimeout: stage.lease, commandTimeout: 1000 } };
      return new Post(String.fromCharCode(65 + index), proxies, plan.program ?? WORKER, plan.folder, {
        ...job,
        access,
      });
    }),
  );
}

/** Resolves, once everything has recovered, to how many seconds the faults went on for. */
async function inflict(plan: Plan, crew: Post[], faults: Fault[]): Promise<number> {
  const stop = new AbortController();
  const lanes = [{ ...plan.stage, calm: 4000 }, ...crew.map((post) => workerLane(post, plan.stage.lease))];
  const running = (plan.faultless ? [] : lanes).map((lane, index) =>
    runLane(lane, new Random(`${plan.seed} lane ${index}`), faults, stop.signal).finally(() => stop.abort()),
  );
  const ended = Promise.allSettled(running);
  const began = performance.now();
  const seconds = () => (performance.now() - began) / 1000;
  const acquisitions = () => crew.flatMap(({ workers }) => workers).reduce((sum, one) => sum + one.acquisitions, 0);
  while (!stop.signal.aborted) {
    await sleep(100);
    if (plan.isOver({ acquisitions: acquisitions(), faults: faults.length, seconds: seconds() })) stop.abort();
  }
  await ended;
  await Promise.all(running);
  return seconds();
}

/** Resolves to the names of the workers that did not finish and exit by themselves. */
async function dismiss(workers: Worker[], patience: number): Promise<string[]> {
  for (const worker of workers) if (worker.running) worker.process.send("finish");
  await until(() => workers.every(({ running }) => !running), patience).catch(() => {});
  const stuck = workers.filter(({ running }) => running);
  await Promise.all(stuck.map((worker) => worker.kill()));
  return stuck.map(({ name }) => name);
}

/** What killed workers left must go by itself, except a latch's count, which is stored on purpose. */
async function findLeftovers({ stage: { store }, namespace }: Plan, patience: number): Promise<string[]> {
  const deadline = performance.now() + patience;
  for (;;) {
    const leftovers = await store.leftovers(namespace);
    if (leftovers.length === 0 || performance.now() > deadline) return leftovers;
    // On ZooKeeper it takes a live coordinator to remove the empty nodes of a dead one.
    await using coordinator = openCoordinator(store.access(namespace));
    for await (const { kind, name } of coordinator.list()) {
      if (kind === "latch") await coordinator.getCountDownLatch(name).delete();
    }
    await sleep(300);
  }
}

export async function playRound(plan: Plan): Promise<Outcome> {
  const { folder, patience = 30_000 } = plan;
  mkdirSync(folder, { recursive: true });
  const faults: Fault[] = [];
  const beating = new Journal(join(folder, `${NETWORK}.jsonl`)).startBeating();
  const ledger = new Ledger(plan.ledger, plan.namespace);
  const crew = await hireCrew(plan);
  try {
    await until(() => crew.every(({ worker }) => worker.working || !worker.running), 60_000);
    const seconds = await inflict(plan, crew, faults);
    const workers = crew.flatMap((post) => post.workers);
    const stuck = await dismiss(workers, patience);
    const crashes = workers
      .filter(({ killed, process }) => !killed && process.exitCode !== 0)
      .map(({ name, output }) => `${name} crashed:\n${output}`);
    const leftovers = await findLeftovers(plan, patience);
    const aftermath = { stuck, crashes, leftovers, accounts: await ledger.accounts() };
    writeFileSync(join(folder, "faults.json"), JSON.stringify(faults, null, 1));
    const history = historyOf(readJournals(folder), faults);
    return { ...check(history, aftermath), history, aftermath, seconds };
  } finally {
    clearInterval(beating);
    ledger.client.disconnect();
    await Promise.all(crew.flatMap(({ worker, proxies }) => [worker.kill(), ...proxies.map((proxy) => proxy.stop())]));
  }
}
