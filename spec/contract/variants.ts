import type { Coordinator } from "lock-coordinator";
import type { Specs } from "../support/specs.js";
import type { Feature } from "../support/store.js";

/** One way to get something that admits a single holder. */
export interface Variant {
  title: string;
  /** It is a whole Lock, with ownership. */
  reentrant?: boolean;
  needs?: Feature;
  get(this: void, coordinator: Coordinator, name?: string);
}

const variants: Variant[] = [
  { title: "lock", reentrant: true, get: (from, name = "x") => from.getLock(name) },
  { title: "non-reentrant lock", get: (from, name = "x") => from.getLock(name, { reentrant: false }) },
  { title: "fair lock", reentrant: true, needs: "arrival order", get: (from, name = "x") => from.getFairLock(name) },
  {
    title: "write lock",
    reentrant: true,
    needs: "arrival order",
    get: (from, name = "x") => from.getReadWriteLock(name).writeLock(),
  },
  { title: "multi-lock", reentrant: true, get: (from, name = "x") => from.getMultiLock(name, `${name}2`) },
  {
    title: "a key's segment",
    reentrant: true,
    get: (from, name = "x") => from.getSegmentedLock(name, { segments: 4 }).forKey("key"),
  },
  { title: "segmented lock", get: (from, name = "x") => from.getSegmentedLock(name, { segments: 1 }) },
  { title: "semaphore", get: (from, name = "x") => from.getSemaphore(name, { permits: 1 }) },
];

export function variantsFor(spec: Specs): Variant[] {
  return variants.filter(({ needs }) => !needs || spec.has(needs));
}

/** `withLock`, under the name that the primitive has for it. */
export function withHold(primitive, fn, options?) {
  return primitive.withPermit ? primitive.withPermit(fn, options) : primitive.withLock(fn, options);
}

/** Whether the primitive could be taken just now. */
export async function isFree(primitive): Promise<boolean> {
  const hold = await primitive.tryAcquire();
  await hold?.release();
  return hold !== null;
}
