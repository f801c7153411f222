// The vote is the redlock package's: it asks every server, counts the majority, and undoes a vote that fell short.
// Its clients are adapters that put the request in a server's batch, and hand it the answers that can be believed.
import type Redlock from "redlock";
import type { Answer, Member, Request } from "./member.js";
import { type Answers, Poll } from "./poll.js";
import type { Quorum } from "./quorum.js";
import type { Stake } from "./stake.js";
import { isCredible } from "./trust.js";

/** The engine judges lateness, on the monotonic clock. This keeps the package's wall clock out of it. */
const NO_EXPIRY = 2 ** 50;

type Count = (error: null, keys: number) => void;

export interface Refusal {
  readonly rival: string;
  readonly retryIn: number;
  readonly joined: boolean;
}

interface Yes {
  readonly seat: number;
  readonly slots: string;
  readonly fresh: boolean;
  readonly rivalAge: number;
}

/** One vote on one claim. */
export class Ballot {
  /** With an error in place of each yes that could not be believed. */
  answers: Answers = [];
  readonly refusals: Refusal[] = [];
  /** How many servers said yes, to whichever slots. */
  offers = 0;
  /** The servers whose yes counts. */
  readonly supporters: Member[] = [];
  /** How many supporters had heard of no token as high as the claim's. */
  fresh = 0;
  /** Servers offered different slots of a semaphore. */
  divided = false;
  /** Too few answered, or a majority said yes and was disbelieved although no server knows of a holder. */
  inconclusive = false;
  private readonly counts: Count[] = [];
  private readonly request: Request;
  private readonly poll: Poll;

  constructor(
    private readonly quorum: Quorum,
    private readonly stake: Stake,
    private readonly usualLease: number,
  ) {
    this.request = stake.take();
    this.poll = new Poll(quorum.polls, quorum.majorityAnswered, (answers) => this.tally(answers));
  }

  take(seat: number, count: Count): void {
    this.counts[seat] = count;
    this.stake.touch(this.quorum.members[seat] as Member);
    this.poll.ask(seat, this.request);
  }

  /** Nothing waits for it: whatever this coordinator sends next comes behind it. */
  giveBack(seat: number, count: Count): void {
    const { stake } = this;
    const member = this.quorum.members[seat] as Member;
    const answer = this.answers[seat];
    const refused = typeof answer === "string" && answer.startsWith("no");
    if (!refused && stake.touched.includes(member)) {
      member.send(stake.retreat(), (reply) => reply instanceof Error && !member.link && member.owe(stake.release()));
    }
    count(null, 1);
  }

  private tally(received: Answers): void {
    const { members, majority } = this.quorum;
    const answers: (Answer | undefined)[] = received.slice();
    const offers: Yes[] = [];
    let rivalAge = -1;
    answers.forEach((answer, seat) => {
      if (typeof answer !== "string") return;
      const [word, age, subject = "", detail, joined] = answer.split(" ");
      if (word === "yes") offers.push({ seat, slots: subject, fresh: detail === "fresh", rivalAge: Number(age) });
      else {
        this.refusals.push({ rival: subject, retryIn: Number(detail), joined: joined === "joined" });
        rivalAge = Math.max(rivalAge, Number(age));
      }
    });
    const slots = mostOffered(offers);
    for (const offer of offers) if (offer.slots !== slots) rivalAge = Math.max(rivalAge, offer.rivalAge);

    const incomplete = offers.length + this.refusals.length < members.length;
    const evidence = { now: performance.now(), rivalAge, incomplete, usualLease: this.usualLease };
    for (const offer of offers) {
      const member = members[offer.seat] as Member;
      if (offer.slots !== slots) continue;
      if (isCredible(member, members, evidence)) {
        this.supporters.push(member);
        if (offer.fresh) this.fresh++;
      } else {
        this.inconclusive = rivalAge < 0 && offers.length >= majority;
        answers[offer.seat] = new Error("it lost its data a short while ago, and may have forgotten a holder");
      }
    }
    this.inconclusive ||= offers.length + this.refusals.length < majority;
    this.divided = offers.some((offer) => offer.slots !== slots);
    this.stake.slots = slots;
    this.offers = offers.length;
    this.answers = answers;
    members.forEach((member, seat) => this.counts[seat]?.(null, this.supporters.includes(member) ? 1 : 0));
  }
}

function mostOffered(offers: Yes[]): string {
  const support = ({ slots }: Yes): number => offers.filter((other) => other.slots === slots).length;
  let best = offers[0];
  for (const offer of offers) if (best && offer.slots !== best.slots && support(offer) > support(best)) best = offer;
  return best?.slots ?? "0";
}

/** Resolves to whether a majority granted the claim. If not, it has been given back. */
export type Vote = (ballot: Ballot) => Promise<boolean>;

export async function loadVote({ members }: Quorum): Promise<Vote> {
  const { default: Voter } = await import("redlock");
  const adapters = members.map((_, seat) => ({
    // The package passes its "resource" through untouched, and a lease only when it locks.
    evalsha(_script: string, [, ballot, , lease]: [keys: 1, Ballot, value: string, lease?: number], count: Count) {
      if (lease === undefined) ballot.giveBack(seat, count);
      else ballot.take(seat, count);
    },
  }));
  const redlock = new Voter(adapters as unknown as Redlock.CompatibleRedisClient[], { retryCount: 0, driftFactor: 0 });
  // Claims have ids of their own, and the package would draw random bytes for each vote.
  Object.assign(redlock, { _random: () => "" });
  return (ballot) =>
    new Promise((resolve) => void redlock.lock(ballot as unknown as string, NO_EXPIRY, (error) => resolve(!error)));
}
