import { expect } from "chai";
import { BusyMap } from "../lib/collections/busy-map.js";
import { times } from "./support/expect.js";

describe("A BusyMap", () => {
  it("keeps its entries and their order however many come and go", () => {
    const map = new BusyMap<number, string>();
    for (let key = 0; key < 5000; key++) {
      map.set(key, `${key}`);
      if (key % 1000 > 0) map.delete(key);
    }
    expect([map.size, map.get(3000), map.get(3001)]).to.eql([5, "3000", undefined]);
    expect([...map.values()]).to.eql(["0", "1000", "2000", "3000", "4000"]);
  });

  it("shows a reader every entry that is added while it reads", () => {
    const map = new BusyMap<number, number>();
    const seen: number[] = [];
    map.set(0, 0);
    for (const key of map.values()) {
      seen.push(key);
      map.delete(key);
      if (key < 4999) map.set(key + 1, key + 1);
    }
    expect(seen).to.eql(times(5000, Number));
  });
});
