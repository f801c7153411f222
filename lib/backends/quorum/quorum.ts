import type { Redis } from "ioredis";
import type { BackendContext, Resource } from "../../backend.js";
import { CoordinatorError, invalid } from "../../errors.js";
import { isRefusal } from "../redis/server.js";
import { type Answer, GRACE, Member, type MemberEvents, type Request } from "./member.js";
import { type Answers, count, PATIENCE, Poll, Polls } from "./poll.js";

const RETRY_PAUSE = 50;

export function namedTwice(first: string, second: string): CoordinatorError {
  const subject = first === second ? `${first} is named twice` : `${first} and ${second} are the same server`;
  return invalid(`In this quorum ${subject}, and would have two votes. Name independent servers, each once.`);
}

/** A round that decided nothing, and why each server did not help. */
export class Undecided {
  constructor(readonly answers: Answers) {}
}

/** The servers as a group: whether a majority can be reached, and asking until it has answered. */
export class Quorum {
  readonly members: readonly Member[];
  readonly majority: number;
  readonly polls: Polls;
  /** The first requests wait a moment for a slow minority, so that their grants are on every server. */
  private started = false;
  private startTimer: NodeJS.Timeout | undefined;
  private ended: CoordinatorError | undefined;
  private pause: { over: Promise<void>; end(): void } | undefined;

  constructor(
    templates: readonly Redis[],
    private readonly context: BackendContext,
    events: Omit<MemberEvents, "changed">,
  ) {
    this.majority = Math.floor(templates.length / 2) + 1;
    const changed = (member: Member): void => this.changed(member);
    this.members = templates.map((template) => new Member(template, context, { ...events, changed }));
    this.polls = new Polls(this.members);
  }

  get isUp(): boolean {
    return this.started && !this.ended && this.isMajority((member) => member.link !== undefined);
  }

  /** Whether every server has been reached or has failed. */
  get allTried(): boolean {
    return this.members.every((member) => member.link ?? member.failure);
  }

  canGrantAt(now: number): boolean {
    return this.isUp && this.isMajority((member) => member.link !== undefined && now >= member.graceEnd);
  }

  /** The fastest server's time, in microseconds. */
  microsAt(now: number): number {
    let micros = 0;
    for (const member of this.members) micros = Math.max(micros, member.microsAt(now));
    return micros;
  }

  readonly majorityAnswered = (answers: Answers): boolean => count(answers) >= this.majority;

  /** Sends one request to every server. */
  poll(request: Request, isDecisive = this.majorityAnswered, onAnswer?: (member: Member, answer: Answer) => void) {
    return new Promise<Answers>((resolve) => {
      const poll = new Poll(this.polls, isDecisive, resolve);
      this.members.forEach((member, seat) => poll.ask(seat, request, onAnswer && ((it) => onAnswer(member, it))));
    });
  }

  /** Repeats a request until a majority has answered it. */
  ask(resource: Resource | undefined, request: Request): Promise<Answers> {
    return this.persist(resource, async () => {
      const answers = await this.poll(request);
      return this.majorityAnswered(answers) ? answers : new Undecided(answers);
    });
  }

  /** Repeats a round, whenever a majority is connected, until it decides something or `commandTimeout` is over. */
  async persist<Result>(resource: Resource | undefined, round: () => Promise<Result | Undecided>): Promise<Result> {
    const start = performance.now();
    for (;;) {
      if (this.ended) throw new CoordinatorError(this.ended.code, this.ended.message, { primitive: resource?.name });
      const result = this.isUp ? await round() : this.unreachable();
      if (!(result instanceof Undecided)) return result;
      if (this.ended) continue;
      const hopeless = result.answers.filter((answer) => answer instanceof Error && isLasting(answer));
      const graceEnd = Math.max(...this.members.map((member) => member.graceEnd + 2 * RETRY_PAUSE));
      const deadline = start + this.context.commandTimeout;
      if (this.members.length - hopeless.length < this.majority) throw this.failure(resource, result);
      if (performance.now() >= Math.min(Math.max(deadline, graceEnd), deadline + GRACE)) {
        throw this.failure(resource, result);
      }
      await this.nextChance();
    }
  }

  unreachable(): Undecided {
    const now = performance.now();
    const reason = (member: Member): Answer =>
      now < member.graceEnd ? new Error("it has just started, or lost its data") : "";
    return new Undecided(this.members.map((member) => (member.link ? reason(member) : member.failure)));
  }

  failure(resource: Resource | undefined, { answers }: Undecided): CoordinatorError {
    const problems = this.members.flatMap(({ address }, seat) => {
      const answer = answers[seat] ?? new Error("it did not answer in time");
      return answer instanceof Error ? [{ address, cause: answer }] : [];
    });
    const primitive = resource?.name;
    const wrong = problems.find(({ cause }) => cause.message.includes("WRONGTYPE"));
    if (wrong) {
      const message =
        `Redis at ${wrong.address} has other data under a key that ${resource ? JSON.stringify(primitive) : "the coordinator"} needs. ` +
        "Delete it, or use another name or prefix.";
      return new CoordinatorError("WRONG_TYPE", message, { primitive, cause: wrong.cause });
    }
    const reasons = problems.map(({ address, cause }) => `${address}: ${cause.message}`).join("; ");
    const message = `The quorum is unavailable: it needs ${this.majority} of ${this.members.length} servers. ${reasons}`;
    return new CoordinatorError("UNAVAILABLE", message, { primitive, cause: problems[0]?.cause });
  }

  /** Resolves once `condition` holds, or after `patience` anyway. */
  async until(condition: () => boolean, patience: number): Promise<void> {
    const deadline = performance.now() + patience;
    while (!condition() && performance.now() < deadline) await this.nextChance();
  }

  /** Resolves shortly, or as soon as a server comes or goes. All who wait go on together, and so share a batch. */
  private nextChance(): Promise<void> {
    if (this.pause) return this.pause.over;
    let resume!: () => void;
    const over = new Promise<void>((resolve) => (resume = resolve));
    const end = (): void => {
      clearTimeout(timer);
      this.pause = undefined;
      resume();
    };
    const timer = setTimeout(end, RETRY_PAUSE);
    this.pause = { over, end };
    return over;
  }

  close(reason = new CoordinatorError("CLOSED", "The coordinator was closed.")): void {
    this.ended ??= reason;
    clearTimeout(this.startTimer);
    for (const member of this.members) member.close();
    this.pause?.end();
  }

  private isMajority(test: (member: Member) => boolean): boolean {
    let total = 0;
    for (const member of this.members) if (test(member)) total++;
    return total >= this.majority;
  }

  private changed(member: Member): void {
    if (this.ended) return;
    const twin = member.link && this.members.find((other) => other !== member && other.identity === member.identity);
    if (twin) return this.close(namedTwice(twin.address, member.address));
    if (member.link) this.polls.hurry();
    if (!this.started && this.isMajority(({ link }) => link !== undefined)) {
      if (this.allTried) this.start();
      else this.startTimer ??= setTimeout(() => this.start(), PATIENCE);
    }
    if (this.isUp) this.pause?.end();
  }

  private start(): void {
    this.started = true;
    this.pause?.end();
  }
}

function isLasting(error: Error): boolean {
  return isRefusal(error) || /WRONGTYPE|OOM/.test(error.message);
}
