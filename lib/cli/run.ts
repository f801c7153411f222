import { basename } from "node:path";
import type { Coordinator, Hold, Kind } from "../index.js";
import { Failure, Status, statusOf } from "./failure.js";
import { hireGuardian } from "./guardian.js";
import { type Ending, Job } from "./job.js";

export interface RunOptions {
  wait: number;
  watchdog: number;
  killAfter?: number;
  permits?: number;
  kind?: Kind;
  label?: string;
}

const PASSED_ON = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"] as const;

/** Half of the notice that a holder is given before its lease can end. */
const defaultKillAfter = (watchdog: number): number => Math.min(watchdog / 10, 20 + watchdog / 200);

/** Holds the lock or a permit while the command runs. */
export async function run(
  coordinator: Coordinator,
  name: string,
  command: [string, ...string[]],
  { wait, watchdog, killAfter = defaultKillAfter(watchdog), permits, kind, label = basename(command[0]) }: RunOptions,
): Promise<Ending> {
  if (process.platform === "win32") throw new Failure("run needs process groups, which Windows does not have.");
  const interruption = new AbortController();
  let job: Job | undefined;
  for (const signal of PASSED_ON) process.on(signal, () => (job ? job.signal(signal) : interruption.abort(signal)));

  function underHold(hold: Hold): Promise<Ending> {
    interruption.signal.throwIfAborted();
    hold.signal.throwIfAborted();
    // Ctrl-Z would stop the renewals, and not the command.
    process.on("SIGTSTP", () => {}).on("SIGWINCH", () => job?.signal("SIGWINCH"));
    job = new Job(command, { ...process.env, COORDINATOR_TOKEN: String(hold.token) });
    if (job.group) guardian.watch(job.group);
    hold.signal.addEventListener("abort", () => void job?.stop(killAfter));
    return job.ending().finally(() => guardian.dismiss());
  }

  const guardian = await hireGuardian(watchdog);
  const options = { wait, label, signal: interruption.signal };
  try {
    if (permits !== undefined) return await coordinator.getSemaphore(name, { permits }).withPermit(underHold, options);
    const interop = kind === "redisson" ? kind : undefined;
    return await coordinator.getLock(name, { interop }).withLock(underHold, options);
  } catch (error) {
    if (interruption.signal.aborted) return interruption.signal.reason;
    if (statusOf(error) === Status.BUSY && wait === 0) {
      throw new Failure(`"${name}" is busy. To wait for it, add --wait 30s or --wait forever.`, Status.BUSY);
    }
    throw error;
  } finally {
    guardian.dismiss();
  }
}
