// Small steps on nodes that several parts of the back end take.
import { posix } from "node:path";
import type { Operation, Reply } from "./batcher.js";
import { decodeNote, type Listing, parseListing, VALUE_GUARD } from "./layout.js";
import { type Link, Refused, toNumber } from "./link.js";
import type { Session } from "./session.js";

/** Like `link.write`, but rejects if it fails for any reason other than the expected ones. */
export async function write(link: Link, operations: Operation[], ...expected: string[]): Promise<Reply> {
  return checked(await link.write(operations), operations, expected);
}

export function checked(reply: Reply, operations: Operation[], expected: string[]): Reply {
  if (!reply.failure || expected.includes(reply.failure)) return reply;
  throw new Refused(reply.failure, operations[reply.results.findIndex(({ err }) => err)]!.path);
}

/** Whether the node was there. */
export async function remove(link: Link, path: string): Promise<boolean> {
  return !(await write(link, [{ type: "remove", path }], "NO_NODE", "NOT_EMPTY")).failure;
}

/** Works upwards, since nodes above the first one that exists may be closed to us. */
export async function createRoot(link: Link, path: string): Promise<void> {
  while ((await write(link, [{ type: "PERSISTENT", path }], "NO_NODE", "NODE_EXISTS")).failure === "NO_NODE") {
    await createRoot(link, posix.dirname(path));
  }
}

/** A resource's children as they are now, even if this server lags behind the leader. */
export async function listLatest(link: Link, path: string): Promise<Listing & { exists: boolean }> {
  await link.barrier();
  const children = await link.list(path);
  return { ...parseListing(children), exists: children !== undefined };
}

/** The leader's clock, which shows only on a node that it has just changed. */
export async function readClock(session: Session, link: Link): Promise<number> {
  const path = `${session.root}/.clock:${session.newTag()}`;
  const { results } = await write(link, [
    { type: "EPHEMERAL", path },
    { type: "set", path },
    { type: "remove", path },
  ]);
  return toNumber(results[1]!.stat!.mtime);
}

/** The run of a `runOnce` job that is still remembered. A record whose time is up is removed. */
export async function rememberedRun(session: Session, link: Link, parent: string, { done }: Listing) {
  if (!done) return undefined;
  const path = `${parent}/${done.node}`;
  const [record, now] = await Promise.all([link.get(path), readClock(session, link)]);
  const endedAt = record ? toNumber(record.stat.ctime) : -Infinity;
  const expiresIn = endedAt + done.remember - now;
  if (expiresIn > 0) return { path, endedAt, expiresIn, note: decodeNote(done, record?.data) };
  await remove(link, path);
  return undefined;
}

/** Replaces a resource's node with a copy whose sequence numbers start at 0, if its queue has drained. */
export async function restartNumbering(link: Link, path: string): Promise<void> {
  const [children = [], parent] = await Promise.all([link.list(path), link.get(path)]);
  const { value } = parseListing(children);
  const records = value ? [`${path}/${VALUE_GUARD}`, `${path}/${value.node}`] : [];
  if (!parent || children.length > records.length) return;
  await link.write([
    ...[...records, path].map((old) => ({ type: "remove", path: old }) as const),
    { type: "PERSISTENT", path, data: parent.data },
    ...records.map((record) => ({ type: "PERSISTENT", path: record }) as const),
  ]);
}
