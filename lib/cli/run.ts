import { basename } from "node:path";
import type { Coordinator, Hold, Kind } from "../index.js";
import { Failure, Status, statusOf } from "./failure.js";
import { Guardian, PASSED_ON } from "./guardian.js";
import type { Command, Ending } from "./job.js";

export interface RunOptions {
  wait: number;
  watchdog: number;
  killAfter?: number;
  permits?: number;
  kind?: Kind;
  label?: string;
}

/** Half of the notice that a holder is given before its lease can end. */
const defaultKillAfter = (watchdog: number): number => Math.min(watchdog / 10, 20 + watchdog / 200);

/** Holds the lock or a permit while the command runs. */
export async function run(
  coordinator: Coordinator,
  name: string,
  command: Command,
  { wait, watchdog, killAfter = defaultKillAfter(watchdog), permits, kind, label = basename(command[0]) }: RunOptions,
): Promise<Ending> {
  if (process.platform === "win32") throw new Failure("run needs process groups, which Windows does not have.");
  const interruption = new AbortController();
  const guardian = new Guardian(watchdog);
  let started = false;
  for (const signal of PASSED_ON) {
    process.on(signal, () => (started ? guardian.tell({ signal }) : interruption.abort(signal)));
  }

  function underHold(hold: Hold): Promise<Ending> {
    interruption.signal.throwIfAborted();
    hold.signal.throwIfAborted();
    // Ctrl-Z would stop the renewals, and not the command.
    process.on("SIGTSTP", () => {}).on("SIGWINCH", () => guardian.tell({ signal: "SIGWINCH" }));
    hold.signal.addEventListener("abort", () => guardian.tell({ stopWithin: killAfter }));
    started = true;
    return guardian.run(command, { ...process.env, COORDINATOR_TOKEN: String(hold.token) });
  }

  const options = { wait, label, signal: interruption.signal };
  try {
    await guardian.ready();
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
