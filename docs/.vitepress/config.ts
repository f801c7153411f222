import { readFileSync } from "node:fs";
import { defineConfig } from "vitepress";
import api from "../api/typedoc-sidebar.json" with { type: "json" };

/** A page is listed under its own heading. */
function section(text: string, pages: string[]) {
  const headingOf = (page: string) => /^# (.*)/m.exec(readFileSync(new URL(`../${page}.md`, import.meta.url), "utf8"));
  return { text, items: pages.map((page) => ({ text: headingOf(page)?.[1], link: `/${page}` })) };
}

const manual = [
  section("Start", ["getting-started", "ownership", "fencing", "guarantees"]),
  section("Primitives", [
    "lock",
    "fair-lock",
    "read-write-lock",
    "multi-lock",
    "segmented-lock",
    "semaphore",
    "latch",
    "leader-election",
    "run-once",
  ]),
  section("Back ends", ["back-ends", "redis", "quorum", "zookeeper"]),
  section("Recipes", ["checkout", "nestjs", "cron", "api-limit"]),
  section("Running it", ["production", "testing", "command-line", "opentelemetry"]),
  section("Migrating", ["from-redisson", "from-redlock"]),
  section("Reference", ["reference", "architecture", "benchmarks", "chaos"]),
];

export default defineConfig({
  title: "lock-coordinator",
  description: "Distributed locks, semaphores, latches and leader election for Node.js",
  outDir: "../.cache/site",
  head: [["link", { rel: "icon", href: "data:," }]],
  markdown: {
    config(markdown) {
      // On a git host such a line is a link to the program. Here it becomes the program.
      markdown.core.ruler.before("block", "examples", (state) => {
        state.src = state.src.replace(/^\[.*\]\((examples\/.*)\)$/gm, "<<< @/$1");
      });
    },
  },
  themeConfig: {
    nav: [
      { text: "Manual", link: "/getting-started", activeMatch: "^/(?!api/)." },
      { text: "API", link: "/api/", activeMatch: "^/api/" },
    ],
    sidebar: { "/": manual, "/api/": api },
    search: { provider: "local" },
    outline: [2, 3],
  },
});
