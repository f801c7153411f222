// benchmarks/results/results.json: the figures behind the benchmark page.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { arch, cpus, totalmem, type } from "node:os";
import { dirname } from "node:path";
import { isJava } from "./contenders.js";
import type { Reading } from "./footprint.js";
import type { Plan, Row } from "./measure.js";
import { SCENARIOS } from "./scenarios.js";
import { storeOf, zooKeeperVersion } from "./stage.js";
import { fromRoot } from "./workers.js";

export interface Results {
  /** Hardware and versions. */
  setup: Record<string, string>;
  plan: Plan;
  trips?: { direct: number; delayed: number };
  readings: Reading[];
  rows: Row[];
}

const FILE = fromRoot("benchmarks/results/results.json");

const read = (path: string) => readFileSync(fromRoot(path), "utf8");

async function describeSetup(rows: Row[]): Promise<Results["setup"]> {
  const server = await (await storeOf("redis")).admins[0]!.info("server");
  const setup: Results["setup"] = {
    Machine: `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()} on ${arch()}`,
    Node: process.versions.node,
    Redis: /redis_version:(.*)/.exec(server)![1]!,
    ...(zooKeeperVersion && { ZooKeeper: zooKeeperVersion }),
  };
  for (const name of ["ioredis", "redis-semaphore", "redlock", "node-redisson"]) {
    setup[name] = (JSON.parse(read(`node_modules/${name}/package.json`)) as { version: string }).version;
  }
  if (rows.some(({ library }) => isJava(library))) {
    setup.Java = execFileSync("java", ["--version"], { encoding: "utf8" }).split("\n")[0]!;
    const pom = read("benchmarks/java/pom.xml");
    for (const [, name, version] of pom.matchAll(/>(redisson|curator-recipes)<\/artifactId>\s*<version>(.*)</g)) {
      setup[name!] = version!;
    }
  }
  return setup;
}

/** A run replaces the results of the libraries and workloads that it measured, and keeps the rest. */
export async function saveResults(fresh: Omit<Results, "setup">): Promise<Results> {
  const old: Partial<Results> = existsSync(FILE) ? JSON.parse(readFileSync(FILE, "utf8")) : {};
  const isKept = ({ scenario, library }: Row) =>
    SCENARIOS.some(({ id }) => id === scenario) &&
    !fresh.rows.some((row) => row.scenario === scenario && row.library === library);
  const results: Results = {
    setup: { ...old.setup, ...(await describeSetup(fresh.rows)) },
    plan: fresh.plan,
    trips: fresh.trips ?? old.trips,
    readings: [
      ...(old.readings ?? []).filter(({ probe }) => !fresh.readings.some((reading) => reading.probe === probe)),
      ...fresh.readings,
    ],
    rows: [...(old.rows ?? []).filter(isKept), ...fresh.rows],
  };
  mkdirSync(dirname(FILE), { recursive: true });
  // A line for each result keeps changes readable.
  writeFileSync(FILE, `${JSON.stringify(results).replace(/\{"(scenario|probe)"/g, "\n$&")}\n`);
  return results;
}
