import { queued } from "../support/expect.js";
import { withHold } from "./variants.js";

/** Queues callers one after another, as `observer` sees it, and records the order in which they get in. */
export class Arrivals {
  readonly entered: string[] = [];
  readonly #visits: Promise<unknown>[] = [];
  readonly #observer;

  constructor(observer) {
    this.#observer = observer;
  }

  async add(name: string, primitive, options?, stay?: () => Promise<unknown>): Promise<void> {
    const enter = () => {
      this.entered.push(name);
      return stay?.();
    };
    const visit = withHold(primitive, enter, options);
    visit.catch(() => {});
    this.#visits.push(visit);
    await queued(this.#observer, this.#visits.length);
  }

  async order(): Promise<string[]> {
    await Promise.all(this.#visits);
    return this.entered;
  }
}
