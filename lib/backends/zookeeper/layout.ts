// The names and contents of nodes: format version 1. Other versions of this library, and Curator, depend on them.
import type { Claim, Kind, Mode, Resource } from "../../backend.js";

/** The data of a resource's node, when this library made it. No other is ever removed or written to. */
export const MARK = Buffer.from("lock-coordinator 1");

/** Exists along with a stored value, so that only one of two first writers succeeds. */
export const VALUE_GUARD = "value";

/**
 * Curator's mutex sorts by the text after "lock-", and its read-write lock by the text after "__READ__" or
 * "__WRIT__". No sequential name can end in both. Each dialect sorts correctly for one recipe and ahead of everything
 * for the other, since "+" and "-" come before the digits. That is right too, unless one of that recipe's nodes is
 * really ahead, and then the claim queues again in the other dialect.
 */
export type Dialect = "mutex" | "read-write";

export interface Contender {
  readonly node: string;
  /** What the node's maker knows it by. Undefined for another library's node. */
  readonly tag: string | undefined;
  readonly sequence: number;
  readonly dialect: Dialect;
  readonly mode: Mode;
  readonly permits: number;
  readonly limit: number | undefined;
}

/** What the names of a resource's children say. */
export interface Listing {
  /** In order of arrival. */
  readonly queue: Contender[];
  /** A semaphore's stored limit, or a latch's count. */
  value?: { node: string; amount: number; generation: string };
  /** A `runOnce` job that succeeded when this node was made. */
  done?: { node: string; tag: string; remember: number };
}

/** The data of a contender's node. Its times count from the node's last change. */
export interface Note {
  host: string;
  pid: number;
  label?: string | undefined;
  /** The session timeout. */
  timeout: number;
  /** What is left of a fixed lease. */
  lease?: number | undefined;
  /** How long it has been held. */
  age?: number | undefined;
  /** How many more tasks of its process wait behind it. */
  behind?: number | undefined;
  /** In place of the node's czxid. */
  token?: number | undefined;
}

// ZooKeeper refuses these in a path, and every character that takes two UTF-16 units.
const ILLEGAL = String.raw`/\p{Cc}\u{d800}-\u{f8ff}\u{fff0}-\u{10ffff}`;
const ILLEGAL_NAME = new RegExp(String.raw`^\.\.?$|[${ILLEGAL}]`, "u");
const NEEDS_ESCAPE = new RegExp(`[%${ILLEGAL}]`, "gu");
const OTHER_KIND = /^\.(segment|semaphore|latch|election|once):/;
const CONTENDER = /^(?:(\+[\da-f]+\.\d+)-(?:(\d+)of(\d*))?)?.*(lock-|__READ__|__WRIT__)(\d{10})$/;

export function isLegalName(name: string): boolean {
  return !ILLEGAL_NAME.test(name);
}

/** A leading dot is escaped as well: those names are this library's own. */
export function escapeName(name: string): string {
  return name.toWellFormed().replace(NEEDS_ESCAPE, encodeURIComponent).replace(/^\./, "%2E");
}

export function resourcePath(root: string, { kind, name }: Resource): string {
  return `${root}/${kind === "lock" ? "" : `.${kind}:`}${escapeName(name)}`;
}

/** Undefined for a child of the root that no resource maps to. */
export function resourceOf(node: string): Resource | undefined {
  const [head = "", kind = "lock"] = OTHER_KIND.exec(node) ?? [];
  try {
    const resource = { kind: kind as Kind, name: decodeURIComponent(node.slice(head.length)) };
    return resourcePath("", resource) === `/${node}` ? resource : undefined;
  } catch {
    return undefined;
  }
}

/** A contender's name, up to its sequence number. */
export function contenderStem(tag: string, { mode, permits, limit }: Claim, dialect: Dialect): string {
  const role = mode === "permits" ? `${permits}of${limit ?? ""}` : mode === "shared" ? "__READ__" : "__WRIT__";
  return dialect === "mutex" ? `${tag}-${role}-lock-` : `${tag}-${role}`;
}

/** Says that a contender has given back all but this many permits. */
export function refundNode(tag: string, permits: number): string {
  return `kept=${permits}=${tag}`;
}

export function valueNode(amount: number, generation: string): string {
  return `value=${amount}=${generation}`;
}

export function doneNode(remember: number, tag: string): string {
  return `done=${remember}=${tag}`;
}

export function parseContender(node: string): Contender | undefined {
  const [, tag, permits, limit, ending, sequence] = CONTENDER.exec(node) ?? [];
  if (!sequence) return undefined;
  return {
    node,
    tag,
    sequence: Number(sequence),
    dialect: ending === "lock-" ? "mutex" : "read-write",
    mode: permits ? "permits" : node.includes("__READ__") ? "shared" : "exclusive",
    permits: Number(permits ?? 1),
    limit: limit ? Number(limit) : undefined,
  };
}

export function parseListing(children: readonly string[] = []): Listing {
  const listing: Listing = { queue: [] };
  const kept = new Map<string | undefined, number>();
  for (const node of children) {
    const contender = parseContender(node);
    if (contender) {
      listing.queue.push(contender);
      continue;
    }
    const [, record, digits, id = ""] = /^(\w+)=(\d+)=(.+)$/.exec(node) ?? [];
    const amount = Number(digits);
    if (record === "value") listing.value = { node, amount, generation: id };
    else if (record === "done") listing.done = { node, tag: id, remember: amount };
    else if (record === "kept") kept.set(id, Math.min(amount, kept.get(id) ?? amount));
  }
  for (const [index, contender] of listing.queue.entries()) {
    const permits = kept.get(contender.tag);
    if (permits !== undefined) listing.queue[index] = { ...contender, permits };
  }
  // A downgrade shares its writer's number, and comes after it.
  listing.queue.sort((a, b) => a.sequence - b.sequence || Number(a.mode === "shared") - Number(b.mode === "shared"));
  return listing;
}

export function encodeNote(note: Note): Buffer {
  return Buffer.from(JSON.stringify(note));
}

/** Another library's node, or one that was overwritten, says nothing. */
export function decodeNote({ tag }: Pick<Contender, "tag">, data: Buffer | undefined): Partial<Note> {
  try {
    return tag ? { ...JSON.parse(String(data)) } : {};
  } catch {
    return {};
  }
}
