import type { Kind, Mode } from "../backend.js";
import type { CoordinatorError } from "../errors.js";

/** One outermost acquisition. Re-entries emit nothing; a multi-lock emits once for each member. */
export interface AcquisitionEvent {
  /** The same in every event about this acquisition, and unique within the coordinator. */
  readonly id: number;
  readonly name: string;
  readonly kind: Kind;
  readonly mode: Mode;
  readonly label: string | undefined;
}

/** A coordinator's events. Times are milliseconds. Listeners run as tasks that own nothing. */
export interface CoordinatorEvents {
  /** An acquisition has begun. Emitted during the call; `acquired` or `abandoned` follows. */
  waiting: (event: AcquisitionEvent) => void;
  /** It ended with no hold. There is no `error` when the lock was simply busy for the whole wait. */
  abandoned: (event: AcquisitionEvent & { waited: number; error?: unknown }) => void;
  /** It ended with a hold. One of `released` and `lost` follows. */
  acquired: (event: AcquisitionEvent & { token: number; waited: number }) => void;
  released: (event: AcquisitionEvent & { token: number; held: number }) => void;
  /** The hold can no longer be trusted, which includes a fixed lease that ran out. */
  lost: (event: AcquisitionEvent & { token: number; held: number; error: CoordinatorError }) => void;
  /** Something needs a person's attention. With no listener it goes to `process.emitWarning`. */
  warning: (warning: Error) => void;
}
