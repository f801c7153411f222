// The guardian's process. It starts the command itself, so that there is no moment in which the command runs unwatched.
import type { Failure } from "./failure.js";
import { type Order, PASSED_ON, type Report } from "./guardian.js";
import { type Command, Job } from "./job.js";

// A lease that is being renewed has two thirds of its length left at least. The command is gone within half of it.
const watchdog = Number(process.argv[2]);
const PATIENCE = watchdog * 0.4;
const GRACE = watchdog * 0.1;

let job: Job | undefined;
let silence: NodeJS.Timeout | undefined;

const report = (news: Report): void => void process.send?.(news, () => {});
const takeOver = (): void => void job?.stop(GRACE);

function start(command: Command, env: NodeJS.ProcessEnv): void {
  job = new Job(command, env);
  silence = setTimeout(takeOver, PATIENCE).unref();
  report({ group: job.group });
  job.ending().then(
    (ending) => report({ ending }),
    ({ message, status }: Failure) => report({ failure: { message, status } }),
  );
}

process.on("message", ({ command, env = {}, signal, stopWithin }: Order) => {
  silence?.refresh();
  if (command) start(command, env);
  if (signal) job?.signal(signal);
  if (stopWithin !== undefined) void job?.stop(stopWithin);
});
process.on("disconnect", takeOver);
// A service manager signals every process of a service at once, and the command may take a while to end.
for (const signal of PASSED_ON) process.on(signal, () => {});
report({});
