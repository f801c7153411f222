// Who holds a resource and who waits, from the nodes alone, so that any process can tell.
import type { Holder, Kind, Resource, Snapshot } from "../../backend.js";
import { decodeNote, type Listing, resourceOf } from "./layout.js";
import { type Link, toNumber } from "./link.js";
import { readClock, rememberedRun } from "./nodes.js";
import type { Session } from "./session.js";
import { countHolders } from "./turns.js";

const PAGE = 200;

/** Every contender that is still there, with what its node says. */
export async function readContenders(link: Link, path: string, kind: Kind, listing: Listing) {
  // A latch has only waiters.
  const holders = kind === "latch" ? 0 : countHolders(listing);
  const nodes = await Promise.all(listing.queue.map(({ node }) => link.get(`${path}/${node}`)));
  return listing.queue.flatMap((contender, place) => {
    const found = nodes[place];
    if (!found) return [];
    const note = decodeNote(contender, found.data);
    const holds = place < holders || (kind === "semaphore" && note.age !== undefined);
    return { ...contender, note, holds, stat: found.stat, token: note.token ?? toNumber(found.stat.czxid) };
  });
}

export async function takeSnapshot(session: Session, link: Link, path: string, kind: Kind, listing: Listing) {
  const run = await rememberedRun(session, link, path, listing);
  if (run) {
    const { host = "", pid = 0, label, age = 0, token = 0 } = run.note;
    const since = run.endedAt - age;
    const holder: Holder = { host, pid, label, mode: "exclusive", permits: 1, since, token, expiresIn: run.expiresIn };
    return { holders: [holder], waiting: 0 };
  }
  const contenders = await readContenders(link, path, kind, listing);
  const held = contenders.filter(({ holds }) => holds);
  const now = held.some(({ note }) => note.lease !== undefined) ? await readClock(session, link) : 0;

  const holders = held.map(({ note, stat, mode, permits, token }): Holder => {
    const { host = "", pid = 0, label, age, lease, timeout = session.timeout } = note;
    const changed = toNumber(stat.mtime);
    const since = age === undefined ? toNumber(stat.ctime) : changed - age;
    const expiresIn = lease === undefined ? timeout : Math.max(0, changed + lease - now);
    return { host, pid, label, mode, permits, since, token, expiresIn };
  });
  const waiting = contenders.reduce((sum, { holds, note }) => sum + (holds ? 0 : 1) + (note.behind ?? 0), 0);
  const snapshot: Snapshot = { holders, waiting };
  if (listing.value) snapshot.value = listing.value.amount;
  return snapshot;
}

export async function* scan(session: Session): AsyncIterable<Resource[]> {
  const nodes = await session.run(async (link) => {
    await link.barrier();
    return (await link.list(session.root)) ?? [];
  });
  for (let start = 0; start < nodes.length; start += PAGE) {
    yield nodes.slice(start, start + PAGE).flatMap((node) => resourceOf(node) ?? []);
  }
}
