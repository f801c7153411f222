import { readFileSync } from "node:fs";
import { expect } from "chai";
import type { RedisServer } from "../support/redis-server.js";

const page = readFileSync(new URL("../../docs/redis.md", import.meta.url), "utf8");

/** The words after `ACL SETUSER locks` in docs/redis.md. */
export const RULE = /^ACL SETUSER locks ([^`]*)```/m.exec(page)![1]!.trim().split(/\s+/);

/** What the page's table says to add for this use. */
export function extraFor(use: string): string[] {
  const row = page.split("\n").find((line) => line.startsWith(`| ${use} | \``));
  return row!
    .slice(use.length)
    .match(/\| `(.*?)`/)![1]!
    .replaceAll("\\|", "|")
    .split(" ");
}

export async function leastUser(server: RedisServer, ...uses: string[]) {
  await server.call("ACL", "SETUSER", "locks", ...RULE, ...uses.flatMap(extraFor));
  return { username: "locks", password: RULE.find((word) => word.startsWith(">"))!.slice(1) };
}

/** Some refusals cost only speed, so a working coordinator is not proof enough. */
export async function expectNothingDenied(server: RedisServer): Promise<void> {
  const denied = (await server.call<string[][]>("ACL", "LOG")).map((entry) => entry[entry.indexOf("object") + 1]!);
  // ioredis sends these of its own accord, and ignores a refusal.
  expect(denied.filter((what) => !/^(client|readonly)/.test(what))).to.eql([]);
}
