import { describeOn } from "../support/specs.js";
import type { Store } from "../support/store.js";
import { argumentSpecs } from "./arguments.js";
import { closeSpecs } from "./close.js";
import { electionSpecs } from "./election.js";
import { eventSpecs } from "./events.js";
import { exclusionSpecs } from "./exclusion.js";
import { fairLockSpecs } from "./fair-lock.js";
import { hotLockSpecs } from "./hot-lock.js";
import { inspectionSpecs } from "./inspection.js";
import { latchSpecs } from "./latch.js";
import { leaseSpecs } from "./leases.js";
import { lockSpecs } from "./lock.js";
import { multiLockSpecs } from "./multi-lock.js";
import { nameSpecs } from "./names.js";
import { processFaultSpecs, waiterFaultSpecs } from "./process-faults.js";
import { readWriteLockSpecs } from "./read-write-lock.js";
import { reentrySpecs } from "./reentry.js";
import { runOnceSpecs } from "./run-once.js";
import { segmentedLockSpecs } from "./segmented-lock.js";
import { semaphoreSpecs } from "./semaphore.js";
import { variantsFor } from "./variants.js";

/** What every back end promises while nothing breaks. */
export function contractSuite(store: Store): void {
  describeOn(store, "The contract", (spec) => {
    for (const variant of variantsFor(spec)) {
      spec.group(`${variant.title}, like every primitive`, () => {
        exclusionSpecs(spec, variant);
        leaseSpecs(spec, variant);
        if (variant.reentrant) reentrySpecs(spec, variant);
      });
    }
    spec.group("lock", () => lockSpecs(spec));
    spec.group("hot lock", () => hotLockSpecs(spec));
    spec.group("fair lock", () => fairLockSpecs(spec));
    spec.group("semaphore", () => semaphoreSpecs(spec));
    spec.group("read-write lock", () => readWriteLockSpecs(spec));
    spec.group("multi-lock", () => multiLockSpecs(spec));
    spec.group("segmented lock", () => segmentedLockSpecs(spec));
    spec.group("count-down latch", () => latchSpecs(spec));
    spec.group("leader election", () => electionSpecs(spec));
    spec.group("runOnce", () => runOnceSpecs(spec));
    spec.group("close", () => closeSpecs(spec));
    spec.group("events", () => eventSpecs(spec));
    spec.group("inspection", () => inspectionSpecs(spec));
    spec.group("names", () => nameSpecs(spec));
    spec.group("arguments", () => argumentSpecs(spec));
  });
}

/** What every back end on a network promises when processes die, freeze or have the wrong time. */
export function processFaultSuite(store: Store, { waitersOnly = false } = {}): void {
  describeOn(store, "Dead and frozen processes", (spec) => {
    waiterFaultSpecs(spec);
    if (!waitersOnly) processFaultSpecs(spec);
  });
}
