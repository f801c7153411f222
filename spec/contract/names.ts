import { expect } from "chai";
import { collect, queued } from "../support/expect.js";
import type { Specs } from "../support/specs.js";
import { isFree, variantsFor } from "./variants.js";

const ODD_NAMES = [
  ["order:{42}", "a{b", "a{}b", "a}b", "{}", "{a}b", "{a}c"],
  ["a", "A", "a ", " ", "a/b", "a%2Fb", "/", ".", "..", "a/../b", "a:b", "a\\b", "lock-0000000001", "zookeeper"],
  ["*", "?", "[a]", "%s %d", "'\"]]--", "a\r\nb", "a\u0000b", "a\u0000c", "\u007f\u0085\uffff"],
  ["0", "00", "1e3", "token", "__proto__", "constructor", "库存", "😀", "\u00e9", "e\u0301"],
  "x".repeat(1024),
  "é".repeat(512),
].flat();

export function nameSpecs(spec: Specs): void {
  spec("may be any text, and no two collide", async ({ a, b }) => {
    const holds = await Promise.all(ODD_NAMES.map((name) => a.getLock(name).acquire({ wait: 20_000 })));
    const free = await Promise.all(ODD_NAMES.map((name) => isFree(b.getLock(name))));
    expect(ODD_NAMES.filter((_, index) => free[index])).to.eql([]);
    expect((await collect<{ name: string }>(b.list())).map(({ name }) => name)).to.have.members(ODD_NAMES);

    const waiters = ODD_NAMES.map((name) => b.getLock(name).withLock(() => name, { wait: 20_000 }));
    await queued(b.getLock(ODD_NAMES.at(-1)));
    await Promise.all(holds.map((hold) => hold.release()));
    expect(await Promise.all(waiters)).to.eql(ODD_NAMES);
  });

  spec("may be odd for every primitive", async ({ a, b }) => {
    const name = "}{ ../é\u0000:*";
    for (const { get, title } of variantsFor(spec)) {
      await using _hold = await get(a, name).acquire();
      expect(await isFree(get(b, name)), title).to.equal(false);
    }
    expect(await a.getLeaderElection(name).run(() => b.getLeaderElection(name).getLeader(), { id: name })).to.include({
      id: name,
    });
    expect(await a.runOnce(name, () => 1, { remember: 0 })).to.eql({ ran: true, value: 1 });
  });
}
