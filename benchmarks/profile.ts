// Where the time goes, in Node and in Redis.
import { readFileSync } from "node:fs";
import type { Profiler } from "node:inspector";
import { basename } from "node:path";
import type { Contender } from "./contenders.js";
import { table } from "./format.js";
import { type Sample, timedRun } from "./run.js";
import type { Scenario } from "./scenarios.js";
import { clientsOf } from "./stage.js";
import { fromRoot } from "./workers.js";

export const commandTable = ({ commands, operations }: Sample) =>
  table(
    Object.entries(commands)
      .sort(([, a], [, b]) => b.time - a.time)
      .map(([command, { calls, time }]) => ({
        command,
        "calls per operation": calls / operations,
        "µs per operation": time / operations,
      })),
  );

/** Profiles the first process in a run of its own, since the profiler slows it. */
export async function profile(scenario: Scenario, contender: Contender, ms: number): Promise<string> {
  const [client] = clientsOf(contender.library, 1);
  const path = fromRoot(`.cache/bench/${scenario.id}-${contender.api}.cpuprofile`);
  await client!("profile");
  await timedRun(scenario, contender, ms);
  await client!("profile", path);

  const { nodes, samples = [] } = JSON.parse(readFileSync(path, "utf8")) as Profiler.Profile;
  const shares = new Map<string, number>();
  for (const { callFrame, hitCount = 0 } of nodes) {
    const { functionName, url, lineNumber } = callFrame;
    const place = `${functionName || "(anonymous)"} ${url && `${basename(url)}:${lineNumber + 1}`}`;
    shares.set(place, (shares.get(place) ?? 0) + (100 * hitCount) / samples.length);
  }
  const top = [...shares].sort(([, a], [, b]) => b - a).slice(0, 25);
  return `${table(top.map(([place, share]) => ({ function: place, "% self": share })))}\nSaved ${path}`;
}
