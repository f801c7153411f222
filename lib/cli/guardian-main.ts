// The guardian's process. It starts the command itself, so that there is no moment in which the command runs unwatched.
import type { Failure } from "./failure.js";
import { type Assignment, type Order, PASSED_ON, type Report } from "./guardian.js";
import { Job } from "./job.js";

let job: Job | undefined;
let silence: NodeJS.Timeout | undefined;

const report = (news: Report): void => void process.send?.(news, () => {});

function begin({ command, env, lease }: Assignment): void {
  job = new Job(command, env);
  // A lease that is being renewed has two thirds of its length left at least. The command is gone within half of it.
  const takeOver = (): void => void job?.stop(lease * 0.1);
  silence = setTimeout(takeOver, lease * 0.4).unref();
  process.on("disconnect", takeOver);
  report({ group: job.group });
  job.ending().then(
    (ending) => report({ ending }),
    ({ message, status }: Failure) => report({ failure: { message, status } }),
  );
}

process.on("message", ({ start, signal, stopWithin }: Order) => {
  silence?.refresh();
  if (start) begin(start);
  if (signal) job?.signal(signal);
  if (stopWithin !== undefined) void job?.stop(stopWithin);
});
// A service manager signals every process of a service at once, and the command may take a while to end.
for (const signal of PASSED_ON) process.on(signal, () => {});
report({});
