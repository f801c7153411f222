import { setTimeout as sleep } from "node:timers/promises";
import type { BackendContext, Grant, Verdict, Withdrawn } from "../../backend.js";
import { Ballot, loadVote, type Vote } from "./ballot.js";
import type { Member } from "./member.js";
import { type Answers, count } from "./poll.js";
import { type Quorum, Undecided } from "./quorum.js";
import type { Stake } from "./stake.js";

/** Tokens that a claim with several tasks reserves, so that the engine can pass the lock among them. */
const BLOCK = 2048;
/** It takes only this part of what the clock allows, which leaves some for the other busy names. */
const SHARE = 16;
/** How often a split vote is repeated, after a random pause that doubles, when no line will settle it. */
const SPLIT_RETRIES = 6;
const SPLIT_RETRY_IN = 100;
/** By then a rival that fell short has given its vote back. */
const SECOND_SPREAD = 50;
const BUSY = { status: "busy" } as const;

/** Winning, keeping and giving up a majority. */
export class Claims {
  readonly loading: Promise<Vote>;
  /** The highest token that any server is known to have heard of. */
  private highestToken = 0;
  private lastTicket = 0;
  private vote: Vote | undefined;

  constructor(
    private readonly quorum: Quorum,
    private readonly context: BackendContext,
  ) {
    this.loading = loadVote(quorum).then((vote) => (this.vote = vote));
    // A failure is reported to those who call.
    this.loading.catch(() => {});
  }

  heardToken(token: number): void {
    if (token > this.highestToken) this.highestToken = token;
  }

  async attempt(stake: Stake): Promise<Verdict | Undecided> {
    const { quorum } = this;
    const { claim } = stake;
    const vote = this.vote ?? (await this.loading);
    stake.held = false;
    for (let splits = 0; ; splits++) {
      const since = performance.now();
      if (!quorum.canGrantAt(since)) return quorum.unreachable();
      const isFirst = !claim.sent;
      claim.sent = true;
      stake.ticket ||= this.lastTicket = Math.max(this.lastTicket + 1, quorum.microsAt(since));
      this.propose(stake, since);
      const ballot = new Ballot(quorum, stake, this.context.watchdogTimeout);
      if (await vote(ballot)) {
        const written = ballot.fresh >= quorum.majority || (await this.writeTokenBack(stake, ballot));
        if (written) return this.grant(stake, ballot, since);
        for (const member of stake.touched) member.owe(stake.release());
        return new Undecided(ballot.answers);
      }
      if (ballot.inconclusive) return new Undecided(ballot.answers);
      if (splits === SPLIT_RETRIES || !this.isWorthRepeating(ballot, claim.queue)) {
        return claim.queue ? this.queued(ballot, isFirst) : BUSY;
      }
      const pause = Math.random() * Math.min(performance.now() - since + 1, 10) * 2 ** splits;
      if (splits > 0 || !claim.queue) await sleep(pause, undefined, { ref: false });
    }
  }

  /** Whether a majority still has the claim, which then has `stake.lease` from now. */
  async renew(stake: Stake): Promise<boolean | Undecided> {
    const answers = await this.quorum.poll(stake.keep("renew"), this.isSettled);
    if (!this.isSettled(answers)) return new Undecided(answers);
    if (count(answers, "yes") < this.quorum.majority) return false;
    this.quorum.members.forEach((member, seat) => answers[seat] !== "yes" && this.spread(stake, member));
    return true;
  }

  async release(stake: Stake): Promise<Withdrawn | Undecided> {
    const { quorum } = this;
    const request = stake.release();
    const answers = await quorum.poll(request, quorum.majorityAnswered, (member, answer) => {
      if (answer instanceof Error && !member.link) this.releaseLater(stake, member);
    });
    if (count(answers, "yes") >= quorum.majority) return "removed";
    if (quorum.majorityAnswered(answers)) return this.isSettled(answers) && !stake.maybeReleased ? "absent" : "unsure";
    stake.maybeReleased = true;
    return new Undecided(answers);
  }

  /** A server that is out of reach must not keep the claim, or its place in line, once it is back. */
  private releaseLater(stake: Stake, member: Member): void {
    const index = stake.touched.indexOf(member);
    if (index < 0) return;
    stake.touched.splice(index, 1);
    member.owe(stake.release());
  }

  private readonly isSettled = (answers: Answers): boolean => {
    const { majority, members } = this.quorum;
    return count(answers, "yes") >= majority || count(answers, "no") > members.length - majority;
  };

  /** Spare tokens stay below the servers' clock, from which a server that lost its data counts on. */
  private propose(stake: Stake, now: number): void {
    const token = this.highestToken + 1;
    const room = stake.claim.tasks > 1 ? Math.min(Math.floor((this.quorum.microsAt(now) - token) / SHARE), BLOCK) : 0;
    stake.token = token;
    this.highestToken = stake.ceiling = token + Math.max(room, 0);
  }

  /** The proposed token was too low. The votes have since told the highest, and a majority must have the next. */
  private async writeTokenBack(stake: Stake, ballot: Ballot): Promise<boolean> {
    this.propose(stake, performance.now());
    ballot.answers = await this.quorum.poll(stake.keep("renew"));
    return count(ballot.answers, "yes") >= this.quorum.majority;
  }

  private grant(stake: Stake, { supporters }: Ballot, since: number): Grant {
    stake.held = true;
    for (const member of this.quorum.members) if (!supporters.includes(member)) this.spread(stake, member);
    const { token, ceiling, lease } = stake;
    return { status: "granted", token, since, lease, spareTokens: ceiling - token, provisional: false };
  }

  /** A bare majority would be lost with any one of its servers. */
  private spread(stake: Stake, member: Member, again = true): void {
    if (!stake.held || !member.link) return;
    stake.touch(member);
    member.send(stake.keep("spread"), (answer) => {
      if (answer === "no" && again) setTimeout(() => this.spread(stake, member, false), SECOND_SPREAD).unref();
    });
  }

  /** Claims that wait are put in order by the line. Those that do not could all give up, and leave it to nobody. */
  private isWorthRepeating({ offers, refusals, divided }: Ballot, waits: boolean): boolean {
    const { majority } = this.quorum;
    if (offers >= majority) return divided;
    if (waits || offers === 0) return false;
    return refusals.every(({ rival }) => refusals.filter((other) => other.rival === rival).length < majority);
  }

  private queued({ refusals, divided }: Ballot, isFirst: boolean): Verdict {
    const retryIn = Math.min(divided ? SPLIT_RETRY_IN : Infinity, ...refusals.map((refusal) => refusal.retryIn));
    return { status: "queued", joined: isFirst || refusals.some((refusal) => refusal.joined), retryIn };
  }
}
