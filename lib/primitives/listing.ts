import type { Resource } from "../backend.js";
import { textOf } from "../engine/arguments.js";
import type { Engine } from "../engine/engine.js";
import { hasCode } from "../errors.js";
import { type Inspection, inspect, inspectSegments } from "./inspection.js";
import { segmentTarget } from "./segmented-lock.js";

const AT_ONCE = 256;

/** `*` is any text, `?` is one character, and `\` makes the next one literal. Unlike a RegExp it cannot blow up. */
function globMatcher(pattern: string): (name: string) => boolean {
  const parts = pattern.match(/\\.|./gsu) ?? [];
  return (name) => {
    const characters = Array.from(name);
    let part = 0;
    let star = -1;
    let starAt = 0;
    for (let at = 0; at < characters.length; ) {
      const expected = parts[part];
      if (expected === "*") [star, starAt] = [part++, at];
      else if (expected === "?" || expected === characters[at] || expected === `\\${characters[at]}`)
        [part, at] = [part + 1, at + 1];
      else if (star >= 0) [part, at] = [star + 1, ++starAt];
      else return false;
    }
    return parts.slice(part).every((rest) => rest === "*");
  };
}

function isActive({ holders, waiting, count = 0 }: Inspection): boolean {
  return holders.length + waiting + count > 0;
}

async function* pagesOf(engine: Engine): AsyncIterable<Resource[]> {
  const pages = engine.backend.scan()[Symbol.asyncIterator]();
  for (;;) {
    const page = await engine.request(undefined, () => pages.next());
    if (page.done) return;
    for (let at = 0; at < page.value.length; at += AT_ONCE) yield page.value.slice(at, at + AT_ONCE);
  }
}

/** Everything that is held or awaited, a page at a time. Segmented locks come last, once all their parts are known. */
export async function* list(engine: Engine, pattern: string): AsyncIterable<Inspection> {
  const matches = globMatcher(textOf(pattern, "The pattern"));
  const seen = new Set<string>();
  const segmented = new Map<string, number[]>();
  for await (const page of pagesOf(engine)) {
    const inspections: Promise<Inspection>[] = [];
    for (const { kind, name } of page) {
      const target = engine.target(kind, name);
      const whole = kind === "segment" ? name.slice(0, name.lastIndexOf(":")) : name;
      if (!matches(whole) || seen.has(target.key)) continue;
      seen.add(target.key);
      if (kind !== "segment") inspections.push(inspect(engine, target));
      else segmented.set(whole, [...(segmented.get(whole) ?? []), Number(name.slice(whole.length + 1))]);
    }
    // A key of another type under the prefix is not ours to list.
    for (const outcome of await Promise.allSettled(inspections)) {
      if (outcome.status === "fulfilled" && isActive(outcome.value)) yield outcome.value;
      else if (outcome.status === "rejected" && !hasCode(outcome.reason, "WRONG_TYPE")) throw outcome.reason;
    }
  }
  for (const [name, segments] of segmented) {
    const targets = segments.sort((a, b) => a - b).map((segment) => segmentTarget(engine, name, segment));
    const inspection = await inspectSegments(engine, name, targets);
    if (isActive(inspection)) yield inspection;
  }
}
