// What the library costs a program that holds many locks, has many waiters, or merely imports it.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { RedisServer } from "../spec/support/redis-server.js";
import { figure, table } from "./format.js";
import { median } from "./job.js";
import type { Verdict } from "./verdicts.js";
import type { Probes } from "./worker/probes.js";
import { compile } from "./workers.js";

export interface Reading {
  probe: string;
  what: string;
  value: number;
  unit: string;
  /** The target, if there is one. */
  under?: number;
}

async function probe<Name extends keyof Probes>(name: Name, ...numbers: Parameters<Probes[Name]>) {
  const server = await RedisServer.start();
  const args = ["--expose-gc", compile("probes"), name, server.url, ...numbers.map(String)];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 90_000 }).finally(() =>
    server.kill(),
  );
  return JSON.parse(stdout) as Awaited<ReturnType<Probes[Name]>>;
}

export const FOOTPRINT: Record<string, () => Promise<Omit<Reading, "probe">[]>> = {
  async held() {
    const { cpu, pause, script, heap } = await probe("held", 100_000);
    return [
      { what: "100,000 held locks: CPU", value: cpu, unit: "% of a core", under: 2 },
      { what: "100,000 held locks: longest event-loop pause", value: pause, unit: "ms", under: 10 },
      { what: "100,000 held locks: longest script", value: script, unit: "ms", under: 10 },
      { what: "100,000 held locks: heap for each", value: heap, unit: "bytes", under: 1000 },
    ];
  },

  async waiters() {
    const few = await probe("waiters", 10, 0);
    const crowds = { "one name": await probe("waiters", 10_000, 0), "a name each": await probe("waiters", 10, 10_000) };
    return [
      { what: "10 waiters: hand-off", value: few.handOff, unit: "ms" },
      ...Object.entries(crowds).flatMap(([names, { requests, handOff }]) => [
        { what: `10,000 waiters, ${names}: requests`, value: requests, unit: "a second", under: 10 },
        // A quarter is allowed for the noise between two processes.
        {
          what: `10,000 waiters, ${names}: hand-off`,
          value: handOff / few.handOff,
          unit: "times that of 10",
          under: 1.25,
        },
      ]),
    ];
  },

  async import() {
    const times = [];
    for (let repeat = 0; repeat < 7; repeat++) times.push((await probe("import")).time);
    return [{ what: "Importing the package after ioredis", value: median(times), unit: "ms", under: 15 }];
  },

  async promises() {
    const { plain, owning, bystanding, storage } = await probe("promises");
    return [
      { what: "A promise, before any lock is used", value: plain, unit: "ns" },
      { what: "Added by ownership tracking, in a task that holds a lock", value: owning, unit: "ns" },
      { what: "Added by ownership tracking, in any other task", value: bystanding, unit: "ns" },
      { what: "Added by AsyncLocalStorage, for comparison", value: storage, unit: "ns" },
    ];
  },
};

export const readingTable = (readings: Reading[]) =>
  table(readings.map(({ what, value, unit }) => ({ what, value, unit })));

export const verdictsOnReadings = (readings: Reading[]): Verdict[] =>
  readings.flatMap(({ what, value, unit, under }) =>
    under
      ? { subject: what, target: `under ${figure(under)} ${unit}`, measured: figure(value), met: value < under }
      : [],
  );
