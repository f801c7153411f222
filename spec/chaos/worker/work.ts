import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import type { Coordinator } from "lock-coordinator";
import type { Feature } from "../../support/store.js";
import { type Access, openCoordinator } from "../../support/target.js";
import { Journal } from "../journal.js";
import { Ledger } from "../ledger.js";
import { Random } from "../random.js";
import { activities, type Activity } from "./activities.js";
import { Task, type Workplace } from "./task.js";

export interface Job {
  access: Access;
  ledger: string;
  namespace: string;
  journal: string;
  seed: string;
  features: readonly Feature[];
  /** Those that the store supports, unless given. */
  activities?: string[] | undefined;
  /** Divides the pauses between turns. */
  pace: number;
}

const EXPECTED = ["UNAVAILABLE", "LOCK_LOST", "ACQUIRE_TIMEOUT", "TimeoutError"];

/** The codes of an error, and of any that it took the place of when a hold was disposed of. */
function codesOf(thrown: unknown): string[] {
  const { name, code, error, suppressed } = thrown as Record<string, unknown>;
  if (name === "SuppressedError") return [...codesOf(error), ...codesOf(suppressed)];
  return [String(typeof code === "string" ? code : name)];
}

/** Goes on until a whole turn that began after the faults has reached the store. */
async function repeat(task: Task, title: string, { run, rest }: Activity, pace: number): Promise<void> {
  const { journal, finishing } = task.place;
  journal.write({ type: "task began", task: title });
  for (let last = false; !last; ) {
    await (finishing.aborted ? sleep(10) : task.pause(0, rest / pace));
    last = finishing.aborted;
    await run(task).catch((error: unknown) => {
      const codes = codesOf(error);
      if (codes.includes("UNAVAILABLE")) last = false;
      if (codes.some((code) => !EXPECTED.includes(code))) journal.write({ type: "surprise", message: inspect(error) });
    });
  }
  journal.write({ type: "task ended", task: title });
}

/** A worker process's life. It reports its count of acquisitions, finishes on any message, and must exit by itself. */
export async function work(alter?: (coordinator: Coordinator) => void): Promise<void> {
  const job = JSON.parse(process.argv[2]!) as Job;
  const journal = new Journal(job.journal);
  const beating = journal.startBeating();
  const waits = new Map<string, number>();
  const open = () =>
    openCoordinator(job.access)
      .on("acquired", ({ kind, name, token, waited }) => {
        if (kind !== "once" || name === "job") waits.set(`${name} ${token}`, waited);
      })
      .on("warning", () => {});
  const coordinator = open();
  alter?.(coordinator);
  const finish = new AbortController();
  setMaxListeners(0, finish.signal);
  process.once("message", () => finish.abort());
  const ledger = new Ledger(job.ledger, job.namespace);
  const place: Workplace = {
    coordinator,
    open,
    features: job.features,
    journal,
    ledger,
    finishing: finish.signal,
    waits,
    entries: 0,
    acquisitions: 0,
  };
  const reporting = setInterval(() => process.send!(place.acquisitions), 200);

  const supported = Object.entries(activities).filter(([, { needs }]) => !needs || job.features.includes(needs));
  const tasks = (job.activities ?? supported.map(([name]) => name)).flatMap((name) =>
    Array.from({ length: activities[name]!.tasks }, (_, index) => {
      const title = `${name} ${index + 1}`;
      return repeat(new Task(place, new Random(`${job.seed} ${title}`)), title, activities[name]!, job.pace);
    }),
  );
  await Promise.all(tasks);
  await coordinator.close();
  ledger.client.disconnect();
  clearInterval(beating);
  clearInterval(reporting);
  journal.write({ type: "closed" });
  process.disconnect();
}
