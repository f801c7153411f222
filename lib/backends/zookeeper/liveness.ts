// How long the session is sure to last. Only the leader ends sessions, and a request to a follower does not reach it
// at once: followers report whom they have heard from when the leader pings them, every half tick. A session timeout
// is at least two ticks. So a committed write proves that the leader knows of what this same server had answered a
// quarter of the timeout before the write was sent, and of nothing newer. A standalone server has no such delay.

/** A quarter, and some room for a late ping. */
const REPORTING_DELAY = 0.28;
/** For the heartbeat that brings the proof, and the holder's own margin. */
const SPARE_TIME = 0.12;
const SAMPLES_PER_TIMEOUT = 32;

export class Liveness {
  /** The session lasts until this instant at least. */
  until = 0;
  #timeout = 0;
  #standalone = false;
  #unreported: { sentAt: number; answeredAt: number }[] = [];

  /** Whether, after a stall, the proven time will run out before what was sent since can be proven. */
  get willLapse(): boolean {
    const [oldest] = this.#unreported;
    return oldest !== undefined && oldest.answeredAt + this.#timeout * (REPORTING_DELAY + SPARE_TIME) > this.until;
  }

  /** Opening or resuming a session goes straight to the leader. Call it once a write has shown that it still leads. */
  opened(sentAt: number, timeout: number, { standalone = false } = {}): void {
    this.#standalone = standalone;
    this.#timeout = timeout;
    this.#unreported = [];
    this.until = sentAt + timeout;
  }

  answered(sentAt: number, committed: boolean): void {
    if (this.#standalone) {
      if (committed) this.until = Math.max(this.until, sentAt + this.#timeout);
      return;
    }
    const samples = this.#unreported;
    while (committed && samples[0] && samples[0].answeredAt <= sentAt - this.#timeout * REPORTING_DELAY) {
      this.until = Math.max(this.until, samples.shift()!.sentAt + this.#timeout);
    }
    if (sentAt - (samples.at(-1)?.sentAt ?? -Infinity) < this.#timeout / SAMPLES_PER_TIMEOUT) return;
    if (samples.push({ sentAt, answeredAt: performance.now() }) > SAMPLES_PER_TIMEOUT) samples.shift();
  }
}
