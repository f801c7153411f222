import type { Holder, Kind, Resource, Snapshot } from "../backend.js";
import { countOf, optionsOf } from "../engine/arguments.js";
import type { Engine } from "../engine/engine.js";
import type { Target } from "../engine/request.js";

/** Who holds something, and how many wait for it. */
export interface Inspection {
  name: string;
  kind: Kind;
  holders: (Holder & { segment?: number })[];
  /** How many tasks are waiting. Those of another process may show a second late. */
  waiting: number;
  /** A semaphore's limit, where it is known. */
  permits?: number;
  /** A latch's count. */
  count?: number;
}

/** Options of `forceUnlock` and `forgetRun`. */
export interface ForceUnlockOptions {
  /** Remove only the hold with this token. */
  token?: number | undefined;
}

export function describe({ name, kind }: Resource, { holders, waiting, value }: Snapshot): Inspection {
  if (kind === "latch") return { name, kind, holders: [], waiting, count: value ?? 0 };
  return value === undefined ? { name, kind, holders, waiting } : { name, kind, holders, waiting, permits: value };
}

export async function inspect(engine: Engine, target: Target): Promise<Inspection> {
  return describe(target, await engine.inspect(target));
}

/** Segments of one lock. A waiter is queued on each segment that it allows, so the longest queue is the best count. */
export async function inspectSegments(engine: Engine, name: string, segments: readonly Target[]): Promise<Inspection> {
  const snapshots = await Promise.all(segments.map((target) => engine.inspect(target)));
  return {
    name,
    kind: "segment",
    holders: snapshots.flatMap(({ holders }, index) =>
      holders.map((holder) => ({ ...holder, segment: segments[index]?.segment })),
    ),
    waiting: snapshots.reduce((most, { waiting }) => Math.max(most, waiting), 0),
  };
}

export function tokenOf(options: ForceUnlockOptions | undefined, name: string): number | undefined {
  const { token } = optionsOf(options, ["token"], name);
  return token === undefined ? undefined : countOf(token, "The token", name, 0, Number.MAX_SAFE_INTEGER);
}

export async function forceUnlock(
  engine: Engine,
  targets: readonly Target[],
  token: number | undefined,
): Promise<boolean> {
  const evictions = targets.map((target) => engine.request(target, (backend) => backend.evict(target, token)));
  return (await Promise.all(evictions)).includes(true);
}
