import type { Holder } from "../backend.js";
import { rejecting, show, textOf } from "../engine/arguments.js";
import type { Engine } from "../engine/engine.js";
import type { TaskHold } from "../engine/hold.js";
import { passOwnership } from "../engine/ownership.js";
import type { Wish } from "../engine/request.js";
import { now } from "../engine/schedule.js";
import { invalid } from "../errors.js";
import { notOwner, settleAll } from "./holding.js";
import type { ForceUnlockOptions, Inspection } from "./inspection.js";
import { LockMethods } from "./lock.js";
import { JointHold, type MultiHold } from "./multi-hold.js";
import { SingleLock } from "./single-lock.js";

const MOST_MEMBERS = 10_000;

function membersOf(engine: Engine, given: readonly unknown[]): SingleLock[] {
  const members = new Map<string, SingleLock>();
  for (const each of given.flat()) {
    const locks =
      each instanceof MultiLock
        ? each.members
        : [
            typeof each === "string"
              ? new SingleLock(engine, engine.target("lock", textOf(each, "A name")), "plain")
              : each,
          ];
    for (const lock of locks) {
      if (!(lock instanceof SingleLock) || lock.engine !== engine) {
        throw invalid(`A multi-lock's members must be names, or locks of the same coordinator; not ${show(lock)}.`);
      }
      // Of a read lock and a write lock on one name, the stronger stands for both.
      if (members.get(lock.target.key)?.terms.mode !== "exclusive") members.set(lock.target.key, lock);
      if (members.size > MOST_MEMBERS) throw invalid("A multi-lock has 10,000 members at most.");
    }
  }
  if (members.size === 0) throw invalid("A multi-lock needs at least one member.");
  return [...members.values()].sort((a, b) => (a.target.key < b.target.key ? -1 : 1));
}

/** All of its members or none. Every process takes them in the same order, so two multi-locks cannot deadlock. */
export class MultiLock extends LockMethods<MultiHold> {
  readonly members: readonly SingleLock[];

  constructor(engine: Engine, given: readonly unknown[]) {
    const members = membersOf(engine, given);
    const names = members.slice(0, 5).map(({ name }) => name);
    super(engine, { kind: "lock", name: [...names, ...(members.length > 5 ? ["…"] : [])].join(", ") });
    this.members = members;
  }

  take(wish: Wish): Promise<MultiHold | null> {
    // Before `gather` makes any promise, so that each carries the caller's holds.
    this.engine.track();
    const gain: { gained: TaskHold[] | undefined } = { gained: undefined };
    const acquiring = this.gather(wish).then((holds) => {
      gain.gained = holds?.filter((_, index) => this.members[index]?.terms.tracked);
      return holds && new JointHold(holds, this.members);
    });
    return passOwnership(acquiring, gain);
  }

  unlock(): Promise<void> {
    const holds = this.members.map((member) => member.innermost);
    if (!holds.every((hold) => hold !== undefined)) return Promise.reject(notOwner(this.subject));
    return settleAll(holds.map((hold) => hold.release()));
  }

  getHoldCount(): number {
    return this.members.reduce((least, member) => Math.min(least, member.getHoldCount()), Infinity);
  }

  /** It is locked while every member is, and for as long as the first of them to end. */
  async holders(): Promise<Holder[]> {
    const lastOf = (holders: Holder[]): number =>
      holders.reduce((last, { expiresIn }) => Math.max(last, expiresIn), -2);
    const all = await Promise.all(this.members.map((member) => member.holders()));
    return all.reduce((first, holders) => (lastOf(holders) < lastOf(first) ? holders : first));
  }

  async forceUnlock(options?: ForceUnlockOptions): Promise<boolean> {
    return (await Promise.all(this.members.map((member) => member.forceUnlock(options)))).includes(true);
  }

  async inspect(): Promise<Inspection> {
    const all = await Promise.all(this.members.map((member) => member.inspect()));
    const waiting = all.reduce((sum, each) => sum + each.waiting, 0);
    return { name: this.name, kind: "lock", holders: all.flatMap(({ holders }) => holders), waiting };
  }

  private async gather(wish: Wish): Promise<TaskHold[] | null> {
    const deadline = now() + wish.wait;
    // The watchdog keeps the first members while the last are awaited. A fixed lease starts once all are held.
    const until = wish.wait > 0 ? deadline : Infinity;
    const { signal, label, permits } = wish;
    const at = (wait: number): Wish => ({ wait, lease: undefined, signal, label, permits, until });
    const holds: TaskHold[] = [];
    try {
      // Runs of members are tried at once, in longer runs while they prove free. Only the first busy one is awaited.
      for (let run = this.members.length; holds.length < this.members.length; run *= 2) {
        if (await this.tryRun(holds, run, at(0))) continue;
        const wait = Math.ceil(deadline - now());
        const hold = wait > 0 && (await this.members[holds.length]?.take(at(wait)));
        if (!hold) return await letGo(holds).then(() => null);
        holds.push(hold);
        run = 1;
      }
      const { lease } = wish;
      if (lease !== undefined) await settleAll(holds.map(async (hold) => hold.parent ?? hold.lease.fix(lease)));
      const lost = holds.find((hold) => hold.loss);
      if (lost?.parent || (lost && now() >= deadline)) throw lost.loss;
      signal?.throwIfAborted();
      if (!lost) return holds;
    } catch (error) {
      await letGo(holds);
      throw error;
    }
    await letGo(holds);
    return this.gather({ ...wish, wait: Math.max(deadline - now(), 0) });
  }

  /** Keeps the members up to the first busy one, and resolves to whether that was all of them. */
  private async tryRun(holds: TaskHold[], length: number, wish: Wish): Promise<boolean> {
    const run = this.members.slice(holds.length, holds.length + length);
    const outcomes = await Promise.allSettled(run.map((member) => rejecting(() => member.take(wish))));
    const taken = outcomes.map((outcome) => (outcome.status === "fulfilled" ? outcome.value : null));
    const outOfOrder = taken.includes(null) ? taken.splice(taken.indexOf(null)) : [];
    holds.push(...(taken as TaskHold[]));
    if (outOfOrder.length > 0) await letGo(outOfOrder);
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    return outOfOrder.length === 0;
  }
}

async function letGo(holds: readonly (TaskHold | null)[]): Promise<void> {
  await Promise.allSettled(holds.map(async (hold) => hold?.release()));
}
