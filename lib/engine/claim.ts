import type { Claim as BackendClaim, Mode, Withdrawal, Withdrawn } from "../backend.js";
import { hasCode } from "../errors.js";
import type { Bid } from "./bid.js";
import type { Engine } from "./engine.js";
import type { Lease } from "./lease.js";
import type { Target } from "./request.js";
import { now } from "./schedule.js";
import type { Waiter } from "./waiter.js";

const RETRY_PAUSE = 250;
const ignore = (): void => {};

/** A claim on the store. The engine knows it from its first attempt until the store has let go of it. */
export class Claim implements BackendClaim {
  readonly serial: number;
  readonly mode: Mode;
  /** The longest that it has been asked for. */
  lease: number;
  readonly queue: boolean;
  readonly label: string | undefined;
  readonly limit: number | undefined;
  readonly under: Claim | undefined;
  readonly generation: string | undefined;
  permits: number;
  tasks = 1;
  token = 0;
  passes = 0;
  sent = false;
  /** Set while it waits. */
  bid: Bid | undefined;
  /** Set from its grant until it is withdrawn. */
  held: Lease | undefined;
  /** Attempts at the read lock that rest on this claim. Its withdrawal must not overtake them. */
  downgrades: Promise<unknown> | undefined;

  constructor(
    readonly engine: Engine,
    readonly resource: Target,
    { terms, wish, under }: Waiter,
  ) {
    this.serial = engine.nextSerial();
    this.mode = terms.mode;
    this.lease = wish.lease ?? engine.watchdogTimeout;
    this.queue = wish.wait > 0;
    this.label = wish.label;
    this.limit = terms.limit;
    this.under = under;
    this.generation = terms.generation;
    this.permits = wish.permits;
    engine.claims.set(this.serial, this);
  }

  /** Settles with the first try. If the store was out of reach, it goes on trying in the background. */
  withdraw<Result>(
    how: Withdrawal | undefined,
    done: (outcome: Withdrawn) => Result,
    failed: (error: unknown) => Result,
    giveUpAt?: number,
  ): Promise<Result> {
    const { engine, downgrades } = this;
    if (downgrades) {
      this.downgrades = undefined;
      return downgrades.then(() => this.withdraw(how, done, failed));
    }
    return engine.backend.withdraw(this, how).then(
      (outcome) => {
        engine.forget(this);
        return done(outcome);
      },
      (error: unknown) => {
        if (engine.backend.keepsClaimsWhileDown && !engine.backend.isConnected(this.resource)) giveUpAt = undefined;
        // By then the store has dropped it by itself.
        giveUpAt ??= now() + 2 * Math.max(this.lease, engine.watchdogTimeout);
        if (hasCode(error, "UNAVAILABLE") && !engine.finishing && now() < giveUpAt) {
          const again = (): void => void this.withdraw(how, ignore, ignore, giveUpAt);
          engine.schedule.set({ dueAt: 0, slot: -1, onDue: again }, now() + RETRY_PAUSE);
        } else engine.forget(this);
        return failed(error);
      },
    );
  }

  /** Withdraws a claim that nobody is waiting to hear about. */
  giveBack(): void {
    if (this.sent) void this.withdraw(undefined, ignore, ignore);
    else this.engine.forget(this);
  }
}
