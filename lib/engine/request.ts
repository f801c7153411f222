import type { Kind, Mode, Resource } from "../backend.js";
import { CoordinatorError, type ErrorCode } from "../errors.js";

export interface Target extends Resource {
  /** Names the resource among all coordinators of this process. */
  readonly key: string;
  readonly segment: number | undefined;
}

/** What a primitive always asks for. */
export interface Terms {
  /** For messages and events. */
  readonly subject: Resource;
  /** Any one of these will do. */
  readonly targets: readonly Target[];
  readonly mode: Mode;
  /** Each task has its own place in the store's queue, in place of sharing its process's. */
  readonly fair: boolean;
  /** The task that acquires becomes the owner. */
  readonly tracked: boolean;
  readonly limit?: number | undefined;
  readonly generation?: string;
  /** It waits through an outage even if it has not been queued yet. */
  readonly patient?: boolean;
}

/** What one call asks for. */
export interface Wish {
  readonly wait: number;
  /** Undefined for the watchdog. */
  readonly lease: number | undefined;
  readonly signal: AbortSignal | undefined;
  readonly label: string | undefined;
  readonly permits: number;
  /** With a wait of 0, the instant at which its one attempt is no longer waited for. */
  readonly until?: number;
}

const TITLES: Record<Kind, string> = {
  lock: "Lock",
  redisson: "Lock",
  segment: "Segmented lock",
  semaphore: "Semaphore",
  latch: "Latch",
  election: "Leadership of",
  once: "Job",
};

export function titleOf({ kind, name }: Resource): string {
  return `${TITLES[kind]} ${JSON.stringify(name)}`;
}

/** An error whose message is the resource's title and then `rest`. */
export function errorAbout(resource: Resource, code: ErrorCode, rest: string): CoordinatorError {
  return new CoordinatorError(code, `${titleOf(resource)} ${rest}`, { primitive: resource.name });
}

/** A back end's error, with the name that the caller used. */
export function naming(resource: Resource, error: unknown): unknown {
  if (!(error instanceof CoordinatorError) || error.primitive === resource.name) return error;
  return new CoordinatorError(error.code, error.message, { primitive: resource.name, cause: error.cause });
}

export function formatDuration(milliseconds: number): string {
  return milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : `${Math.round(milliseconds / 100) / 10} s`;
}
