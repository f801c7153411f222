// The measured loop. It reads the clock twice a cycle and allocates nothing.
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { BUCKETS, bucketOf, type Job, now, STALL_TIME, type Tally } from "../job.js";
import type { Cycle, Section } from "./libraries.js";

export function prepareLoad(job: Job, makeCycle: (name: string, section: Section) => Cycle, data?: Redis) {
  const tally: Tally = { completed: 0, writes: 0, stalled: 0, waits: Array(BUCKETS).fill(0), worst: 0, paused: 0 };
  let end = 0;
  let lastEntry = 0;

  function record(wait: number) {
    tally.waits[bucketOf(wait)]!++;
    if (wait > tally.worst) tally.worst = wait;
  }

  async function work(segment: number, writing: boolean, enteredAt: number) {
    const key = `${job.counter?.key}:${segment}`;
    const sold = data && Number(await data.get(key));
    if (job.pause) await sleep(job.pause);
    if (data && writing) {
      await data.set(key, sold! + 1);
      tally.writes++;
    }
    const leftAt = now();
    if (leftAt < end) tally.paused += (leftAt - enteredAt - tally.paused) / ++tally.completed;
  }

  const tasks = job.names.map((name) => {
    const task = {
      askedAt: Number.NaN,
      cycle: makeCycle(name, (segment, writing) => {
        lastEntry = now();
        record(lastEntry - task.askedAt);
        task.askedAt = Number.NaN;
        if (data || job.pause) return work(segment, writing, lastEntry);
        if (lastEntry < end) tally.completed++;
        return undefined;
      }),
    };
    return task;
  });

  async function loop(task: (typeof tasks)[number]) {
    for (let time = now(); time < end; time = now()) {
      task.askedAt = time;
      await task.cycle();
      if (job.rests) await nextTurn().then(() => nextTurn());
    }
  }

  return async function run(until: number): Promise<Tally> {
    end = until;
    let watch: NodeJS.Timeout | undefined;
    const stall = new Promise<void>((resolve) => {
      watch = setInterval(() => now() > Math.max(end, lastEntry) + STALL_TIME && resolve(), 100);
    });
    await Promise.race([Promise.all(tasks.map(loop)), stall]).finally(() => clearInterval(watch));
    for (const { askedAt } of tasks.filter((task) => !Number.isNaN(task.askedAt))) {
      record(now() - askedAt);
      tally.stalled++;
    }
    return tally;
  };
}
