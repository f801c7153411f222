import { type Place, Queue } from "../../collections/queue.js";
import type { Answer, Member, Request } from "./member.js";

/** How long the other servers are waited for once the outcome is known. */
export const PATIENCE = 50;

/** In the members' order. Undefined where a server was too slow. */
export type Answers = readonly (Answer | undefined)[];

export function count(answers: Answers, word?: string): number {
  let total = 0;
  for (const answer of answers) if (word === undefined ? typeof answer === "string" : answer === word) total++;
  return total;
}

/** Collects one answer from each server. A dead or silent minority delays it by `PATIENCE` at most, and only once. */
export class Poll {
  deadline = 0;
  place: Place<Poll> | undefined;
  private readonly answers: (Answer | undefined)[];
  private closed = false;

  constructor(
    private readonly polls: Polls,
    private readonly isDecisive: (answers: Answers) => boolean,
    private readonly onClose: (answers: Answers) => void,
  ) {
    this.answers = polls.members.map(() => undefined);
  }

  ask(seat: number, request: Request, onAnswer?: (answer: Answer) => void): void {
    (this.polls.members[seat] as Member).send(request, (answer) => {
      onAnswer?.(answer);
      if (this.closed) return;
      this.answers[seat] = answer;
      if (answer instanceof Error) this.polls.shortHanded.add(this);
      if (!this.answers.includes(undefined)) this.close();
      else if (!this.isDecisive(this.answers)) return;
      else if (this.stragglers().every((member) => member.late)) this.close();
      else this.polls.watch(this);
    });
  }

  giveUp(): void {
    for (const member of this.stragglers()) member.late = true;
    this.close();
  }

  private stragglers(): Member[] {
    return this.polls.members.filter((_, seat) => this.answers[seat] === undefined);
  }

  private close(): void {
    this.closed = true;
    this.polls.forget(this);
    this.onClose(this.answers);
  }
}

/** One timer for all the polls that wait for stragglers. */
export class Polls {
  /** Open polls that some server could not answer. */
  readonly shortHanded = new Set<Poll>();
  private readonly watched = new Queue<Poll>();
  private timer: NodeJS.Timeout | undefined;

  constructor(readonly members: readonly Member[]) {}

  watch(poll: Poll): void {
    if (poll.place) return;
    poll.deadline = performance.now() + PATIENCE;
    poll.place = this.watched.push(poll);
    if (!this.timer) this.checkIn(PATIENCE);
  }

  forget(poll: Poll): void {
    if (poll.place) this.watched.remove(poll.place);
    this.shortHanded.delete(poll);
  }

  /** A server is back, so asking again beats waiting for one that may be silent. */
  hurry(): void {
    for (const poll of this.shortHanded) this.watch(poll);
  }

  private checkIn(delay: number): void {
    // The immediate lets replies that piled up behind a stalled event loop be read first.
    this.timer = setTimeout(() => setImmediate(this.check, performance.now()), delay).unref();
  }

  private readonly check = (now: number): void => {
    this.timer = undefined;
    for (let poll = this.watched.first; poll; poll = this.watched.first) {
      if (poll.deadline > now) return this.checkIn(poll.deadline - now);
      poll.giveUp();
    }
  };
}
