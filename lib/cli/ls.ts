import { setTimeout as sleep } from "node:timers/promises";
import type { Coordinator, Inspection } from "../index.js";
import { complain, Status, statusOf } from "./failure.js";
import { nothing, overview } from "./report.js";
import { json } from "./text.js";

export interface ListOptions {
  json?: boolean;
  watch?: boolean;
  interval: number;
  prefix?: string;
}

const CLEAR_SCREEN = "\x1b[H\x1b[J";

export async function collect(coordinator: Coordinator, pattern: string): Promise<Inspection[]> {
  const found: Inspection[] = [];
  for await (const inspection of coordinator.list(pattern)) found.push(inspection);
  const { compare } = new Intl.Collator("en", { numeric: true });
  return found.sort((a, b) => compare(a.name, b.name) || compare(a.kind, b.kind));
}

function fitted(lines: string[], height: number): string[] {
  return lines.length <= height ? lines : [...lines.slice(0, height - 1), `… and ${lines.length - height + 1} more`];
}

async function show(coordinator: Coordinator, pattern: string, options: ListOptions): Promise<void> {
  const found = await collect(coordinator, pattern);
  if (options.json) return console.log(json(found));
  const lines =
    found.length > 0 ? overview(found) : [nothing(pattern === "*" ? "" : `that matches "${pattern}"`, options.prefix)];
  const { isTTY, rows } = process.stdout;
  if (options.watch && isTTY) console.log(CLEAR_SCREEN + fitted(lines, Math.max((rows || 24) - 1, 3)).join("\n"));
  else console.log(lines.join("\n") + (options.watch ? "\n" : ""));
}

export async function ls(coordinator: Coordinator, pattern: string, options: ListOptions): Promise<void> {
  await show(coordinator, pattern, options);
  while (options.watch) {
    await sleep(options.interval);
    // An outage is when people watch.
    await show(coordinator, pattern, options).catch((error: unknown) => {
      if (statusOf(error) !== Status.UNAVAILABLE) throw error;
      complain(error);
    });
  }
}
