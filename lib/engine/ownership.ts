// Which holds the running task owns. Every promise inherits the holds of the task that made it. The promise of an
// acquisition, and those chained from it, also add the new hold for whoever awaits them. No other promise does.
import { promiseHooks } from "node:v8";

export interface Owned {
  readonly key: string;
  readonly released: boolean;
  /** How many holds are nested directly in it. */
  readonly nested: number;
  /** Its fixed lease ended. It is owned no more, but `unlock()` must still find it to say so. */
  readonly ranOut: boolean;
}

/** An acquisition. Its result is in place before any continuation of its promise runs. */
export interface Gain {
  readonly gained: Owned | readonly Owned[] | undefined;
}

/** A task's holds, innermost first. Tasks that branch share the tail. */
interface Holdings {
  readonly hold: Owned;
  outer: Holdings | undefined;
  size: number;
  /** Finished holds are dropped when the size reaches this. */
  sweepAt: number;
  /** This hold and all outer ones by key, innermost last. Built for tasks that hold many. */
  index: Map<string, Owned[]> | undefined;
}

const SHORT_LIST = 16;
/** Holds that ran out and were never unlocked are remembered only this far back, so that endless loops stay flat. */
const RAN_OUT_KEPT = 32;

let current: Holdings | undefined;

class Identity {
  constructor(target: object) {
    return target;
  }
}

/** Constructing one puts these private fields on a promise: faster than a WeakMap, and hidden unlike a symbol. */
class Tag extends Identity {
  readonly #inherited = current;
  #gain: Gain | undefined;

  static init(this: void, promise: object, parent: object | undefined): void {
    const gain = parent !== undefined && #gain in parent ? parent.#gain : undefined;
    if (current !== undefined || gain !== undefined) new Tag(promise).#gain = gain;
  }

  static before(this: void, promise: object): void {
    current = #gain in promise ? including(promise.#inherited, promise.#gain?.gained) : undefined;
  }

  static mark(promise: object, gain: Gain): void {
    (#gain in promise ? promise : new Tag(promise)).#gain = gain;
  }
}

function including(holdings: Holdings | undefined, gained: Gain["gained"]): Holdings | undefined {
  if (gained === undefined) return holdings;
  if (!("key" in gained)) return gained.reduce(including, holdings);
  let outer = holdings;
  while (outer?.hold.released && !outer.index) outer = outer.outer;
  if (gained.released || outer?.hold === gained) return outer;
  // Added again, it would hide the task's own nested hold, and the task would then wait for its turn behind itself.
  if (gained.nested > 0 && runWith(outer, () => findOwned(gained.key, (hold) => hold === gained))) return outer;
  if (outer && outer.size >= outer.sweepAt) sweep(outer);
  return { hold: gained, outer, size: (outer?.size ?? 0) + 1, sweepAt: outer?.sweepAt ?? SHORT_LIST, index: undefined };
}

/** Unlinks finished holds in place, which every task that shares the list may as well see. */
function sweep(head: Holdings): void {
  let ranOut = 0;
  let last = head;
  head.size = 1;
  head.index = undefined;
  for (let link = head.outer; link; link = link.outer) {
    link.index = undefined;
    if (link.hold.released || (link.hold.ranOut && ++ranOut > RAN_OUT_KEPT)) continue;
    last = last.outer = link;
    head.size++;
  }
  last.outer = undefined;
  head.sweepAt = 2 * head.size + SHORT_LIST;
}

/** Takes over the nearest index and adds what is newer, so that a growing list is indexed in linear time. */
function buildIndex(head: Holdings): void {
  const newer: Owned[] = [];
  let link: Holdings | undefined = head;
  for (; link && !link.index; link = link.outer) newer.push(link.hold);
  const index = link?.index ?? new Map<string, Owned[]>();
  if (link) link.index = undefined;
  for (const hold of newer.reverse()) {
    const sameKey = index.get(hold.key);
    if (sameKey) sameKey.push(hold);
    else index.set(hold.key, [hold]);
  }
  head.index = index;
}

/** The running task's innermost unreleased hold of this key that `accept` takes. `accept` may see a hold twice. */
export function findOwned<Hold extends Owned>(key: string, accept: (hold: Hold) => boolean): Hold | undefined {
  let steps = 0;
  for (let link = current; link; link = link.outer) {
    if (link.index) {
      const holds = (link.index.get(key) ?? []) as Hold[];
      while (holds.at(-1)?.released) holds.pop();
      return holds.findLast((hold) => !hold.released && accept(hold));
    }
    if (++steps > SHORT_LIST) {
      buildIndex(current as Holdings);
      return findOwned(key, accept);
    }
    if (!link.hold.released && link.hold.key === key && accept(link.hold as Hold)) return link.hold as Hold;
  }
  return undefined;
}

/** Whoever awaits `promise`, or one chained from it, becomes the owner of what was gained. */
export function passOwnership<Result>(promise: Promise<Result>, gain: Gain): Promise<Result> {
  Tag.mark(promise, gain);
  return promise;
}

function runWith<Result>(holdings: Holdings | undefined, fn: () => Result): Result {
  const outer = current;
  current = holdings;
  try {
    return fn();
  } finally {
    current = outer;
  }
}

export function runAsOwner<Result>(holds: Gain["gained"], fn: () => Result): Result {
  return runWith(including(current, holds), fn);
}

export function detached<Result>(fn: () => Result): Result {
  return runWith(undefined, fn);
}

let users = 0;
let stopHooks: (() => void) | undefined;

/** Turns the hooks on. They go off when every caller has called what this returns. */
export function trackOwnership(): () => void {
  if (users++ === 0) {
    const after = (): void => {
      current = undefined;
    };
    stopHooks = promiseHooks.createHook({ init: Tag.init, before: Tag.before, after }) as () => void;
  }
  return () => {
    if (--users > 0) return;
    stopHooks?.();
    current = undefined;
  };
}
