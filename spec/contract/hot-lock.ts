import { expect } from "chai";
import { expectRising, Room, times } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { until } from "../support/until.js";

/** Runs `meanwhile` as each of the locks is taken and released without pause by a task of its own. */
async function whileHammering(locks, section: (hold) => unknown, meanwhile: () => Promise<unknown>): Promise<void> {
  const deadline = performance.now() + 20_000;
  let busy = true;
  const loops = locks.map(async (lock) => {
    while (busy && performance.now() < deadline) await lock.withLock(section);
  });
  await Promise.all([...loops, meanwhile().finally(() => (busy = false))]);
}

/** A process may keep a busy lock among its own tasks for a short while. None of that may show. */
export function hotLockSpecs(spec: Specs): void {
  for (const tasks of [1, 8]) {
    spec(`lets others in while ${tasks} of a process's tasks keep it busy`, async ({ a, b, c }) => {
      const room = new Room();
      const tokens: number[] = [];
      const section = ({ token }) => room.visit(async () => tokens.push(token));
      const locks = [...times(tasks, () => a.getLock("x")), b.getLock("x")];
      await whileHammering(locks, section, async () => {
        await until(() => room.visits > 20);
        for (let round = 0; round < 5; round++) await c.getLock("x").withLock(section, { wait: 5000 });
      });
      expect(room.peak).to.equal(1);
      expectRising(tokens);
    });
  }

  spec("never shows a holder that has unlocked", async ({ a, b, c }) => {
    const lock = a.getLock("x");
    await c.ready();
    await whileHammering([b.getLock("x")], Boolean, async () => {
      for (let round = 1; round <= 60; round++) {
        await lock.acquire({ label: "a" });
        await lock.unlock();
        if (round % 4 > 0) continue;
        const { holders } = await c.getLock("x").inspect();
        expect(holders.map(({ label }) => label)).not.to.include("a");
      }
    });
  });
}
