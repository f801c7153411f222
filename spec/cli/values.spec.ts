import { expect } from "chai";
import { json, table } from "../../lib/cli/text.js";
import { countOfAtLeast, delayOfAtLeast, formatDuration, parseWait } from "../../lib/cli/values.js";

describe("The command line's values", () => {
  it("reads the ordinary ways of typing a duration", () => {
    const durations = {
      "0": 0,
      "500ms": 500,
      "30s": 30_000,
      " 30 Seconds ": 30_000,
      ".5s": 500,
      "1.5m": 90_000,
      "2 min": 120_000,
      "1h30m": 5_400_000,
      "1 hour 30 mins": 5_400_000,
      "2d": 172_800_000,
      forever: Infinity,
    };
    for (const [typed, length] of Object.entries(durations)) expect(parseWait(typed), typed).to.equal(length);
  });

  it("refuses a duration that could mean two things, or none", () => {
    for (const typed of ["30", "1h30", "1:30", "1,5s", "-5s", "1mo", "s", "", "1.2.3s", "5s!", "1e3s"]) {
      expect(() => parseWait(typed), typed).to.throw(/unit/);
    }
  });

  it("refuses a delay that a timer cannot keep", () => {
    for (const typed of ["99ms", "25d"]) expect(() => delayOfAtLeast(100)(typed)).to.throw("from 100ms to 24d");
  });

  it("refuses a number that it would have to round", () => {
    const parseCount = countOfAtLeast(1);
    expect(parseCount("1798950000000123")).to.equal(1798950000000123);
    for (const typed of ["", "0", "1.5", "-1", "0x10", "9007199254740993"])
      expect(() => parseCount(typed), typed).to.throw();
  });

  it("writes durations in two units at most", () => {
    const written = [-5, 250, 29_900, 60_000, 192_000, 90_061_000].map(formatDuration);
    expect(written).to.deep.equal(["0s", "250ms", "29s", "1m", "3m12s", "1d1h"]);
  });

  it("aligns wide and combined characters, and drops empty columns", () => {
    const rows = [
      ["在庫", "", 1],
      ["e\u0301", "", 2],
      [undefined, "", 3],
    ];
    expect(table(["A", "B", "C"], rows)).to.deep.equal(["A     C", "在庫  1", "e\u0301     2", "-     3"]);
  });

  it("writes JSON that is safe to print and parses back", () => {
    const name = "\x1b\x7f\x9b\u202e\u2028\u{e0041}";
    expect(json(name)).to.match(/^[ -~]+$/);
    expect(JSON.parse(json(name))).to.equal(name);
  });
});
