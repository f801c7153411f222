import { crc32 } from "node:zlib";
import { ACQUIRE_OPTIONS, type AcquireOptions, countOf, rejecting, show, wishOf } from "../engine/arguments.js";
import type { Engine } from "../engine/engine.js";
import type { Hold } from "../engine/hold.js";
import type { Target, Wish } from "../engine/request.js";
import { invalid } from "../errors.js";
import { orTimeout, type Section, withHold } from "./holding.js";
import { type ForceUnlockOptions, forceUnlock, type Inspection, inspectSegments, tokenOf } from "./inspection.js";
import type { Lock } from "./lock.js";
import { SingleLock } from "./single-lock.js";

export const MOST_SEGMENTS = 1024;

/** A hold on one segment. */
export interface SegmentHold extends Hold {
  /** Which segment is held, from 0. */
  readonly segment: number;
}

/** Options for taking a segment. */
export interface SegmentOptions extends AcquireOptions {
  /** The segments that will do. The default is all of them. */
  among?: readonly number[] | undefined;
}

const SEGMENT_OPTIONS = [...ACQUIRE_OPTIONS, "among"];

export function segmentTarget(engine: Engine, name: string, segment: number): Target {
  return engine.target("segment", `${name}:${segment}`, segment);
}

/** One busy resource split into several locks. A waiter takes whichever allowed segment is free first. */
export class SegmentedLock {
  readonly name: string;
  readonly segments: number;
  readonly #engine: Engine;
  readonly #targets: readonly Target[];

  /** @internal */
  constructor(engine: Engine, name: string, segments: number) {
    this.name = name;
    this.segments = segments;
    this.#engine = engine;
    this.#targets = Array.from({ length: segments }, (_, segment) => segmentTarget(engine, name, segment));
  }

  /** Waits without limit by default. A task that holds an allowed segment re-enters it. */
  acquire(options?: SegmentOptions): Promise<SegmentHold> {
    return rejecting(() => {
      const wish = wishOf(options, Infinity, this.name, SEGMENT_OPTIONS);
      return orTimeout(this.#take(wish, options?.among), { kind: "segment", name: this.name }, wish);
    });
  }

  /** Tries each allowed segment once by default. Null if all stayed busy. */
  tryAcquire(options?: SegmentOptions): Promise<SegmentHold | null> {
    return rejecting(() => this.#take(wishOf(options, 0, this.name, SEGMENT_OPTIONS), options?.among));
  }

  /** Runs `fn` under one segment's lock, and always releases. */
  withLock<Result>(fn: Section<Result, SegmentHold>, options?: SegmentOptions): Promise<Result> {
    return withHold(this.#engine, this.name, fn, () => this.acquire(options));
  }

  /** The lock of this key's segment: CRC-32 of its UTF-8 text, modulo the number of segments. */
  forKey(key: string | number): Lock<SegmentHold> {
    if (typeof key !== "string" && !Number.isFinite(key)) {
      throw invalid(`The key must be a string or a number, not ${show(key)}.`, this.name);
    }
    const target = this.#targets[crc32(String(key)) % this.segments] as Target;
    return new SingleLock(this.#engine, target, "plain") as Lock as Lock<SegmentHold>;
  }

  /** Frees every segment, or the one held with a token, and tells their holders. */
  async forceUnlock(options?: ForceUnlockOptions): Promise<boolean> {
    return forceUnlock(this.#engine, this.#targets, tokenOf(options, this.name));
  }

  inspect(): Promise<Inspection> {
    return inspectSegments(this.#engine, this.name, this.#targets);
  }

  #take(wish: Wish, among: readonly number[] | undefined): Promise<SegmentHold | null> {
    const targets = among === undefined ? this.#targets : this.#allowed(among);
    const subject = { kind: "segment", name: this.name } as const;
    const acquiring = this.#engine.acquire({ subject, targets, mode: "exclusive", fair: false, tracked: true }, wish);
    return acquiring as Promise<SegmentHold | null>;
  }

  #allowed(among: readonly number[]): Target[] {
    if (!Array.isArray(among) || among.length === 0) {
      throw invalid(`"among" must be an array of at least one segment, not ${show(among)}.`, this.name);
    }
    const targetOf = (segment: unknown): Target =>
      this.#targets[countOf(segment, 'A segment in "among"', this.name, 0, this.segments - 1)] as Target;
    return [...new Set(among)].map(targetOf);
  }
}
