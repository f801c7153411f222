// `inspect` and `unlock`. Each kind has its own names, so both first find out what goes by this one.
import { type Coordinator, CoordinatorError, type ForceUnlockOptions, type Inspection, type Kind } from "../index.js";
import { Failure, Status, withoutPasswords } from "./failure.js";
import { collect } from "./ls.js";
import { details, nothing } from "./report.js";
import { json, printable } from "./text.js";

export interface LookupOptions {
  kind?: Kind;
  json?: boolean;
  token?: number;
  prefix?: string;
}

interface Primitive {
  inspect(): Promise<Inspection>;
  forceUnlock?(options: ForceUnlockOptions): Promise<boolean>;
}

/** The store does not know how many segments a lock has. */
const MOST_SEGMENTS = 1024;

const PRIMITIVES: Record<Kind, (coordinator: Coordinator, name: string) => Primitive> = {
  lock: (coordinator, name) => coordinator.getLock(name),
  semaphore: (coordinator, name) => coordinator.getSemaphore(name),
  segment: (coordinator, name) => coordinator.getSegmentedLock(name, { segments: MOST_SEGMENTS }),
  election: (coordinator, name) => coordinator.getLeaderElection(name),
  latch: (coordinator, name) => coordinator.getCountDownLatch(name),
  once: (coordinator, name) => ({
    forceUnlock: (options) => coordinator.forgetRun(name, options),
    async inspect() {
      const found = await collect(coordinator, name.replace(/[\\*?]/g, "\\$&"));
      return found.find(({ kind }) => kind === "once") ?? { name, kind: "once", holders: [], waiting: 0 };
    },
  }),
  redisson: (coordinator, name) => coordinator.getLock(name, { interop: "redisson" }),
};

export const KINDS = Object.keys(PRIMITIVES) as Kind[];

const isActive = ({ holders, waiting, count = 0 }: Inspection): boolean => holders.length + waiting + count > 0;

const patternHint = (name: string): string => (/[*?]/.test(name) ? " Only ls takes a pattern." : "");

async function activeAmong(coordinator: Coordinator, name: string, kinds: Kind[]): Promise<Inspection[]> {
  const found = kinds.map(async (kind) => {
    try {
      const inspection = await PRIMITIVES[kind](coordinator, name).inspect();
      return isActive(inspection) ? [inspection] : [];
    } catch (error) {
      if (error instanceof CoordinatorError && error.code === "UNSUPPORTED") return [];
      throw error;
    }
  });
  return (await Promise.all(found)).flat();
}

/** Redisson's key is the bare name, which may be anyone's data, so it is looked at only on request. */
async function find(coordinator: Coordinator, name: string, { kind, token }: LookupOptions): Promise<Inspection> {
  if (kind) return PRIMITIVES[kind](coordinator, name).inspect();
  let active = await activeAmong(coordinator, name, ["lock", "semaphore", "segment", "election", "latch"]);
  // Last, because finding a job takes a scan.
  if (active.length === 0) active = await activeAmong(coordinator, name, ["once"]);
  const withToken = active.filter(({ holders }) => holders.some((holder) => holder.token === token));
  const [only, ...others] = withToken.length > 0 ? withToken : active;
  if (others.length === 0) return only ?? { name, kind: "lock", holders: [], waiting: 0 };
  const choices = active.map((each) => `--kind ${each.kind}`).join(" or ");
  throw new Failure(`Several things named "${name}" are in use. Choose one with ${choices}.`);
}

export async function inspect(coordinator: Coordinator, name: string, options: LookupOptions): Promise<void> {
  const inspection = await find(coordinator, name, options);
  if (options.json) console.log(json(inspection));
  else if (options.kind || isActive(inspection))
    console.log(details({ ...inspection, name: withoutPasswords(name) }).join("\n"));
  else console.log(nothing(`named "${name}"`, options.prefix) + patternHint(name));
}

export async function unlock(coordinator: Coordinator, name: string, options: LookupOptions): Promise<void> {
  const { token } = options;
  const kind = options.kind ?? (await find(coordinator, name, options)).kind;
  const primitive = PRIMITIVES[kind](coordinator, name);
  if (!primitive.forceUnlock) throw new Failure(`"${name}" is a ${kind}, which nobody holds.`);
  const which = token === undefined ? "" : ` with token ${token}`;
  if (!(await primitive.forceUnlock({ token })))
    throw new Failure(`"${name}" is not held${which}.${patternHint(name)}`, Status.NOT_HELD);
  console.log(printable(`Released ${kind} "${name}"${which}.`));
}
