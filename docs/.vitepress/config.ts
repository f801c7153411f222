import { readFileSync } from "node:fs";
import { defineConfig } from "vitepress";
import api from "../api/typedoc-sidebar.json" with { type: "json" };

const sourceOf = (file: string) => readFileSync(new URL(`../${file}`, import.meta.url), "utf8");

/** A page is listed under its own heading. */
function section(text: string, pages: string[]) {
  const headingOf = (page: string) => /^# (.*)/m.exec(sourceOf(`${page}.md`));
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
  // A page with no sections has no outline, and its program can use the room.
  transformPageData({ filePath, frontmatter }) {
    if (filePath && !/^## /m.test(sourceOf(filePath))) frontmatter.aside = false;
  },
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
      { text: "API", link: "/api/lock-coordinator/", activeMatch: "^/api/" },
    ],
    sidebar: { "/": manual, "/api/": api },
    search: {
      provider: "local",
      // The manual before the API reference and the benchmarks, whose many short sections would crowd it out.
      options: {
        miniSearch: { searchOptions: { boostDocument: (id) => (/^\/(api\/|benchmarks)/.test(id) ? 0.2 : 1) } },
      },
    },
    outline: [2, 3],
  },
});
