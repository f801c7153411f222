// A server that restarted empty says yes to a lock that it had given to someone else. With a holder on A and B, B
// restarted and C never taken, B and C make a second majority. Only A knows, so A is given a veto.
import type { Member } from "./member.js";

/** Servers whose uptimes differ by less than this were started together. Redis counts uptime in whole seconds. */
const SAME_START = 3000;

export interface Evidence {
  readonly now: number;
  /** The age of the oldest holder that a dissenting server knows of, or -1. */
  readonly rivalAge: number;
  /** Whether some server, which might know of a holder, did not answer. */
  readonly incomplete: boolean;
  /** For how long a forgotten holder may go on unawares. */
  readonly usualLease: number;
}

/** Whether this server's yes can be believed. */
export function isCredible(member: Member, members: readonly Member[], evidence: Evidence): boolean {
  const { now, rivalAge, incomplete, usualLease } = evidence;
  if (now < member.graceEnd) return false;
  if (rivalAge < 0 && !incomplete) return true;
  const age = member.ageAt(now);
  if (rivalAge > age + 1) return false;
  if (age >= usualLease) return true;
  return member.forgotAt === -Infinity && members.every((other) => other.ageAt(now) < age + SAME_START);
}
