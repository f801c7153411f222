import type { Holder, Kind, Resource, Snapshot } from "../../backend.js";
import { type Member, requestFor } from "./member.js";
import { count } from "./poll.js";
import { type Quorum, Undecided } from "./quorum.js";
import { pathOf } from "./stake.js";

/** A vote that is older than this, and has no majority, is not waiting for one. */
const VOTE_LIFE = 1000;
const RESOURCE_KEY = /^(?:line:)?(lock|segment|semaphore|election|once):(.+)$/s;

type HolderRow = [string, string, number, number, number, number, number, [string, number, string?]];
type Report = [waiters: [id: string, tasks: number][], holders: HolderRow[]];

/** One server's record of a claim. */
interface Sighting extends Holder {
  id: string;
  tasks: number;
  age: number;
}

function groupById<Item extends { id: string }>(items: Item[]): Item[][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) groups.set(item.id, [...(groups.get(item.id) ?? []), item]);
  return [...groups.values()];
}

/** What the servers say of a resource. A claim counts if it has a majority, or may have with those that are silent. */
async function survey(quorum: Quorum, resource: Resource) {
  const answers = await quorum.ask(resource, requestFor("inspect", pathOf(resource)));
  const reports = answers.flatMap((answer) => (typeof answer === "string" ? [JSON.parse(answer) as Report] : []));
  const enough = quorum.majority - (answers.length - count(answers));
  const mode = resource.kind === "semaphore" ? "permits" : "exclusive";
  const claims = groupById(
    reports.flatMap(([, rows]) =>
      rows.map(([id, slots, token, tasks, since, age, expiresIn, [host, pid, label]]): Sighting => {
        return { id, tasks, age, host, pid, label, mode, permits: slots.split(",").length, since, token, expiresIn };
      }),
    ),
  ).sort((one, other) => other.length - one.length);
  const held = claims.filter((sightings) => sightings.length >= enough).slice(0, mode === "permits" ? undefined : 1);
  const waiters = groupById(reports.flatMap(([line]) => line.map(([id, tasks]) => ({ id, tasks }))));
  return { claims, held, waiters: waiters.filter((sightings) => sightings.length >= enough), enough };
}

/** A server that missed a write-back or a renewal has an older token and lease. */
function latest(sightings: Sighting[]): Sighting {
  return sightings.reduce((best, next) => (next.token > best.token ? next : best));
}

export async function inspect(quorum: Quorum, resource: Resource): Promise<Snapshot> {
  const { held, waiters, enough } = await survey(quorum, resource);
  const ids = new Set(held.map((sightings) => latest(sightings).id));
  let waiting = 0;
  for (const [waiter] of waiters) if (waiter && !ids.has(waiter.id)) waiting += waiter.tasks;
  const holders = held.map((sightings): Holder => {
    const { id: _id, age: _age, tasks, ...holder } = latest(sightings);
    waiting += Math.max(tasks - 1, 0);
    const leases = sightings.map(({ expiresIn }) => expiresIn).sort((one, other) => other - one);
    return { ...holder, since: Math.min(...sightings.map(({ since }) => since)), expiresIn: leases[enough - 1] ?? 0 };
  });
  return { holders: holders.sort((one, other) => one.token - other.token), waiting };
}

/** It also clears what a dead claim left on a minority, which could otherwise veto a grant after a restart. */
export async function evict(quorum: Quorum, resource: Resource, token: number | undefined): Promise<boolean> {
  const { claims, held } = await survey(quorum, resource);
  const doomed = claims.filter((sightings) => {
    const claim = latest(sightings);
    return (held.includes(sightings) || claim.age > VOTE_LIFE) && (token === undefined || token === claim.token);
  });
  await Promise.all(
    doomed.map((sightings) => quorum.ask(resource, requestFor("evict", pathOf(resource), latest(sightings).id))),
  );
  return doomed.some((sightings) => held.includes(sightings));
}

/** Whatever is held is on a majority, so any majority has it all. */
export async function* scan(quorum: Quorum): AsyncIterable<Resource[]> {
  const answers = [...(await quorum.ask(undefined, requestFor("ping")))];
  let scanned = 0;
  for (const [seat, member] of quorum.members.entries()) {
    if (typeof answers[seat] !== "string") continue;
    try {
      yield* scanOne(member);
      if (++scanned === quorum.majority) return;
    } catch (error) {
      answers[seat] = error as Error;
    }
  }
  throw quorum.failure(undefined, new Undecided(answers));
}

async function* scanOne(member: Member): AsyncIterable<Resource[]> {
  const { root, bareRoot, link } = member;
  if (!link) throw member.failure ?? new Error("it is not connected");
  const resourceAt = (key: string): Resource[] => {
    if (!key.startsWith(root)) return [{ kind: "lock", name: key.slice(bareRoot?.length) }];
    const [, kind, name] = RESOURCE_KEY.exec(key.slice(root.length)) ?? [];
    return name ? [{ kind: kind as Kind, name }] : [];
  };
  const pattern = `${(bareRoot ?? root).replace(/[\\*?[\]]/g, "\\$&")}*`;
  let cursor = "0";
  do {
    const [next, keys] = await link.scan(cursor, pattern);
    cursor = next;
    yield keys.flatMap(resourceAt);
  } while (cursor !== "0");
}
