import { createHash } from "node:crypto";

/** A seeded stream of choices. Each part of a run has its own, so that timing cannot change what the others choose. */
export class Random {
  #state: number;

  constructor(seed: string) {
    this.#state = createHash("sha256").update(seed).digest().readUInt32LE();
  }

  between(low: number, high: number): number {
    this.#state = (Math.imul(this.#state, 1_664_525) + 1_013_904_223) >>> 0;
    return low + ((high - low) * this.#state) / 2 ** 32;
  }

  below(count: number): number {
    return Math.floor(this.between(0, count));
  }

  chance(probability: number): boolean {
    return this.between(0, 1) < probability;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)]!;
  }

  /** Every item once, in a random order, and then again. A short run so meets more kinds than by chance. */
  *deal<Item>(items: readonly Item[]): Generator<Item> {
    while (items.length > 0) {
      for (const deck = [...items]; deck.length > 0; ) yield deck.splice(this.below(deck.length), 1)[0]!;
    }
  }
}
