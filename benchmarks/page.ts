// Writes docs/benchmarks.md and its charts from the stored results.
import { mkdirSync, writeFileSync } from "node:fs";
import { chart, type Panel } from "./chart.js";
import { titleOf } from "./contenders.js";
import { readingTable, verdictsOnReadings } from "./footprint.js";
import { figure, resultTable, table, verdictTable } from "./format.js";
import { STALL_TIME } from "./job.js";
import { byMerit, type Row } from "./measure.js";
import type { Results } from "./results.js";
import { describe, type Metric, SCENARIOS, type Scenario } from "./scenarios.js";
import { ourRow, rivalOf, verdictsOn } from "./verdicts.js";
import { fromRoot } from "./workers.js";

const CHARTS: Record<string, { title: string; panels: [id: string, metric: Metric][] }> = {
  throughput: {
    title: "Locks taken and released a second",
    panels: ["sequential", "spread", "hot", "stock", "stock-wide"].map((id) => [id, "throughput"]),
  },
  waits: {
    title: "Time spent waiting for a lock",
    panels: [
      ["hand-off", "p50"],
      ["stock", "p99"],
      ["stock-wide", "worst"],
    ],
  },
  stores: {
    title: "Locks taken and released a second on other stores",
    panels: ["cluster", "quorum", "zookeeper"].flatMap((store) =>
      ["spread", "stock"].map((id): [string, Metric] => [`${id}-${store}`, "throughput"]),
    ),
  },
};

const CAPTIONS: Record<Metric, string> = {
  throughput: "operations a second, more is better",
  p50: "median in ms, less is better",
  p99: "p99 wait in ms, less is better",
  worst: "worst wait in ms, less is better",
};

const ROLES = ["ours", "peer", "limit"];

const rowsOf = (scenario: Scenario, rows: Row[]) =>
  rows
    .filter((row) => row.scenario === scenario.id)
    .sort((a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role) || byMerit(scenario)(a, b));

/** Each library appears once, at its best. */
function panel(scenario: Scenario, metric: Metric, rows: Row[]): Panel {
  const best = rowsOf(scenario, rows).filter(
    (row, index, all) => all.findIndex(({ library }) => library === row.library) === index,
  );
  const shown = best.filter(({ role }) => role !== "limit" || metric === "throughput");
  const bars = shown.map((row) => ({
    label: titleOf(row),
    value: row[metric],
    text: figure(row[metric]) + (row.stalled ? ", stalled" : ""),
    role: row.role,
  }));
  return { title: `${scenario.id}: ${CAPTIONS[metric]}`, bars };
}

function writeCharts(scenarios: Scenario[], rows: Row[]): string[] {
  mkdirSync(fromRoot("docs/charts"), { recursive: true });
  return Object.entries(CHARTS).flatMap(([name, { title, panels }]) => {
    const drawn = panels.flatMap(([id, metric]) =>
      scenarios.filter((scenario) => scenario.id === id).map((scenario) => panel(scenario, metric, rows)),
    );
    if (!drawn.length) return [];
    writeFileSync(fromRoot(`docs/charts/${name}.svg`), chart(title, drawn));
    return `![${title}](./charts/${name}.svg)`;
  });
}

function overview(scenarios: Scenario[], rows: Row[]): string {
  return table(
    scenarios.flatMap((scenario) => {
      const [ours, peer] = [ourRow(scenario, rows), rivalOf(scenario, rows)];
      if (!ours || !peer) return [];
      const show = (row: Row) => (scenario.handOff ? `${figure(row.p50)} ms` : `${figure(row.throughput)}/s`);
      const speed = scenario.handOff ? peer.p50 / ours.p50 : ours.throughput / peer.throughput;
      return {
        workload: `[${scenario.id}](#${scenario.id})`,
        "lock-coordinator": show(ours),
        "best peer": `${show(peer)}, ${titleOf(peer)}`,
        "times as fast": speed < 1 ? `**${figure(speed)}**` : figure(speed),
      };
    }),
  );
}

const method = ({ plan, trips }: Results) => `\
- **Runs.** A figure is the median of ${plan.repeats} interleaved repeats of ${plan.seconds} s (two or three times that for
  workloads that are slow to reach their pace), after each library has been warmed up with and without contention. Servers and clients share the machine and talk over loopback. Redis keeps nothing on
  disk; ZooKeeper syncs its log.
- **Throughput** on one name counts the sections that ended in that time. With a name per task it is all cycles over
  the time until the last one ended.
- **Waits** run from the call to the entry, in buckets 1% wide. Tasks still waiting at the end are seen through and
  counted. A contender has *stalled* if nobody then gets in for ${STALL_TIME / 1000} s; its figures still count, and it is
  not repeated.
- **Checks.** A section with \`GET\` and \`SET\` adds one to a counter, which must end at the number of such sections.
  The counter is on the single Redis, whichever store holds the lock.
- **lock-coordinator** has its default options: ownership, watchdog and fencing tokens are on.
- **Peers** run with their defaults, except that they never give up. Short trials find their best settings:
  retry intervals of 1, 10 and 50 ms, auto-pipelining, and Redisson's I/O threads. The six core workloads show both;
  others may show only the best. The best peer is the
  one with the highest throughput, or the quickest hand-off, and waits are compared with that peer's. A polling peer
  often lets one task take the lock again and again while the rest starve: its p50 is then tiny, and its tail is not.
- **Java.** Redisson runs with a thread per task and through its async API; Curator with a thread per task. Their
  "processes" are separate clients in one warm JVM. Redisson's semaphore is \`RSemaphore\`, which has no leases. Each
  Node library has processes of its own.
- **Replica.** lock-coordinator waits for the replica before it enters. The Node peers do not.
- **The limit** is bare \`SET NX\` and \`DEL\`, or the section with no lock, in one task for each permit.
- **Timed sections** use timers, which fire sooner on a busy event loop. "inside ms" is their measured length.
${trips ? `- **Added delay.** A proxy holds back each request. A round trip took ${figure(trips.delayed)} ms with it and ${figure(trips.direct)} ms without.` : ""}`;

const COSTS = `\
| workload | what is in the way |
| --- | --- |
| \`sequential\`, \`stock-wide\` | Nothing can be batched. A grant is a script that reads the clock and stores a fencing token, where redis-semaphore sends a bare \`SET\`, and each hold gets a lease and an owner. |
| \`hand-off\` | Waking two idle processes, Redis and then the waiter, is much of the time for every library. The waiter also writes its lease's extension before it enters, so that a frozen one blocks nobody for long. The round trip that a hand-off saves shows in \`hand-off-1ms\`. |
| \`stock\`, \`stock-read-write\` | The lock changes process after every slice or write, where a polling peer or Redisson leaves it with one while the rest starve. |
| \`hot-semaphore\` | Permits go in order of arrival, so each passes through Redis, and is unused for that long. |
| 100,000 held locks | Renewals travel in batches, but each lease has a deadline and a result of its own. |
| \`sequential-quorum\` | Every server runs a script that checks its own age and stores the token. |`;

export function writePage(results: Results): void {
  const { rows, readings, setup } = results;
  const scenarios = SCENARIOS.filter(({ id }) => rows.some(({ scenario }) => scenario === id));
  const parts = [
    "<!-- Written by `npm run bench -- --all --write`. To change the text, edit benchmarks/page.ts. -->",
    "# Benchmarks",
    `lock-coordinator beside redis-semaphore, redlock and node-redisson from npm, and Redisson and Curator on the JVM,
measured on ${setup.Machine}.`,
    `\`\`\`sh
npm run bench                    # the core workloads and the Node peers, about 6 minutes
npm run bench -- --all           # everything, about 30 minutes; needs Maven and JDK 17
npm run bench -- spread hot --only ours --profile --stats
npm run bench -- --help
\`\`\``,
    "## Against the best peer",
    ...writeCharts(scenarios, rows),
    "Losses are in bold.",
    overview(scenarios, rows),
    "## Targets",
    verdictTable([...verdictsOn(scenarios, rows), ...verdictsOnReadings(readings)]),
    COSTS,
    "## Cost to the host program",
    `Task ownership uses V8's promise hooks, which every promise in the process pays for from the first use of a lock
until the last coordinator closes.`,
    readingTable(readings),
    "## Method",
    method(results).trim(),
    table(Object.entries(setup).map(([part, version]) => ({ part, version }))),
    "## Every result",
    'Tasks are given as processes × tasks in each. "Redis µs each" is the CPU time of the primaries per operation.',
    ...scenarios.flatMap((scenario) => [
      `### ${scenario.id}`,
      `${describe(scenario)}.`,
      resultTable(scenario, rowsOf(scenario, rows)),
    ]),
  ];
  writeFileSync(fromRoot("docs/benchmarks.md"), `${parts.filter(Boolean).join("\n\n")}\n`);
}
