// A Node worker: one client, driven by lines of JSON on its standard input.
import { writeFileSync } from "node:fs";
import { Session } from "node:inspector/promises";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { type Commands, type Job, now } from "../job.js";
import { type Cycle, LIBRARIES, type Section } from "./libraries.js";
import { prepareLoad } from "./load.js";

const connections = new Map<string, unknown>();

function connectOnce<T>(identity: unknown, connect: () => T): T {
  const key = JSON.stringify(identity);
  if (!connections.has(key)) connections.set(key, connect());
  return connections.get(key) as T;
}

let run: ReturnType<typeof prepareLoad>;
let holding: { cycle: Cycle; done?: Promise<unknown>; enter?: (time: number) => void; leave?: () => void };
const profiler = new Session();

const stayInside: Section = () => {
  holding.enter!(now());
  return new Promise((resolve) => (holding.leave = resolve));
};

const commands: { [Name in keyof Commands]: (input: never) => Promise<ReturnType<Commands[Name]>> } = {
  async prepare(job: Job) {
    const { library, store, settings, counter } = job;
    const makeCycle = await connectOnce([library, store, settings], () => LIBRARIES[library]!(store, settings));
    const data = counter && connectOnce(counter.url, () => new Redis(counter.url));
    await data?.ping();
    run = prepareLoad(job, (name, section) => makeCycle(job, name, section), data);
    holding = { cycle: makeCycle(job, job.names[0]!, stayInside) };
  },

  run: (end: number) => run(end),

  take: () =>
    new Promise((resolve, reject) => {
      holding.enter = resolve;
      holding.done = holding.cycle();
      holding.done.catch(reject);
    }),

  async give() {
    const releasedAt = now();
    holding.leave!();
    await holding.done;
    // Answering at once would wake the runner in the middle of the hand-off.
    await sleep(1);
    return releasedAt;
  },

  async profile(path?: string) {
    if (path) {
      writeFileSync(path, JSON.stringify((await profiler.post("Profiler.stop")).profile));
      return profiler.disconnect();
    }
    profiler.connect();
    await profiler.post("Profiler.enable");
    await profiler.post("Profiler.setSamplingInterval", { interval: 250 });
    await profiler.post("Profiler.start");
  },
};

createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { id, command, input } = JSON.parse(line) as { id: number; command: keyof Commands; input: never };
    commands[command](input).then(
      (result) => console.log(JSON.stringify({ id, result })),
      (error) => console.log(JSON.stringify({ id, error: String(error) })),
    );
  })
  .on("close", () => process.exit());
