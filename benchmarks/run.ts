// One timed run of one contender.
import { setTimeout as sleep } from "node:timers/promises";
import type { Contender } from "./contenders.js";
import { BUCKETS, bucketOf, now, percentile, STALL_TIME, type Tally } from "./job.js";
import { type Scenario, WRITE_EVERY } from "./scenarios.js";
import { clientsOf, type ServerStats, serverStats, storeOf } from "./stage.js";
import type { Client } from "./workers.js";

export interface Sample {
  throughput: number;
  p50: number;
  p99: number;
  worst: number;
  /** Mean time inside a section that pauses. */
  paused: number;
  /** Microseconds of Redis CPU per operation. */
  serverCpu: number;
  stalled: boolean;
  /** Sales that the counters lack: two holders were inside at once. */
  miscounted: number;
  operations: number;
  commands: ServerStats["commands"];
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

let runs = 0;

/** Two clients pass the lock back and forth. The holder keeps it for a random while, so that no poll is in step. */
async function handOffs(clients: Client[], end: number): Promise<Tally> {
  const tally: Tally = { completed: 0, writes: 0, stalled: 0, waits: Array(BUCKETS).fill(0), worst: 0, paused: 0 };
  let [holder, waiter] = clients as [Client, Client];
  await holder("take");
  do {
    const entry = waiter("take");
    await sleep(4 + Math.random() * 10);
    const releasedAt = await holder("give");
    const enteredAt = await Promise.race([entry, sleep(STALL_TIME)]);
    const gap = (enteredAt ?? now()) - releasedAt;
    if (gap < 0) throw new Error("A waiter entered before the holder had released.");
    tally.waits[bucketOf(gap)]!++;
    tally.worst = Math.max(tally.worst, gap);
    if (!enteredAt) return { ...tally, stalled: 1 };
    tally.completed++;
    [holder, waiter] = [waiter, holder];
  } while (now() < end);
  await holder("give");
  return tally;
}

export async function timedRun(scenario: Scenario, { library, api, settings }: Contender, ms: number): Promise<Sample> {
  const { primitive, size, pause, shared, rests } = scenario;
  const { store, admins } = await storeOf(scenario.store, scenario.delayed);
  const data = scenario.stock ? await storeOf("redis", scenario.delayed) : undefined;
  const [processes, tasks] = library === "no-lock" ? [1, size] : [scenario.processes, scenario.tasks];
  const run = runs++;
  const counter = data && { url: data.store.urls[0]!, key: `sold:${run}` };
  const job = { library, api, settings, store, primitive, size, pause, rests, counter, writeEvery: WRITE_EVERY };

  // Fresh names keep a stalled run out of the next, but would make Curator create its parent nodes in every run.
  const stem = store.kind === "zookeeper" ? library : `${run}`;
  const namesOf = (process: number) =>
    Array.from({ length: tasks }, (_, task) =>
      (shared ? stem : `${stem}-${process}-${task}`).padStart(scenario.nameBytes, "n"),
    );

  const clients = clientsOf(library, processes);
  await Promise.all(clients.map((client, process) => client("prepare", { ...job, names: namesOf(process) })));
  await Promise.all(admins.map((admin) => admin.config("RESETSTAT")));
  const before = await serverStats(admins);
  const end = now() + ms;
  const tallies = await Promise.all(
    scenario.handOff ? [handOffs(clients, end)] : clients.map((client) => client("run", end)),
  );
  const elapsed = now() - (end - ms);
  const after = await serverStats(admins);

  const keys = Array.from({ length: size }, (_, segment) => `${counter?.key}:${segment}`);
  const sold = data ? sum((await data.admins[0]!.mget(keys)).map(Number)) : 0;
  const total = (field: Exclude<keyof Tally, "waits">) => sum(tallies.map((tally) => tally[field]));
  const waits = Array.from({ length: BUCKETS }, (_, bucket) => sum(tallies.map((tally) => tally.waits[bucket]!)));
  const worst = Math.max(...tallies.map((tally) => tally.worst));
  return {
    // Tasks with a name each move in waves, so cutting at `end` would rob a slow contender of its last wave. On one
    // name, the time after `end` is mostly pollers' sleep, which would rob them instead.
    throughput: 1000 * (shared ? total("completed") / ms : sum(waits) / elapsed),
    p50: Math.min(worst, percentile(waits, 0.5)),
    p99: Math.min(worst, percentile(waits, 0.99)),
    worst,
    paused: sum(tallies.map((tally) => tally.paused * tally.completed)) / (total("completed") || 1),
    serverCpu: (after.cpu - before.cpu) / sum(waits),
    stalled: total("stalled") > 0,
    miscounted: total("writes") - sold,
    operations: sum(waits),
    commands: after.commands,
  };
}
