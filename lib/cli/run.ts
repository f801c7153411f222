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
const defaultKillAfter = (lease: number): number => Math.min(lease / 10, 20 + lease / 200);

/** Holds the lock or a permit while the command runs. */
export async function run(
  coordinator: Coordinator,
  name: string,
  command: Command,
  { wait, watchdog, killAfter, permits, kind, label = basename(command[0]) }: RunOptions,
): Promise<Ending> {
  if (process.platform === "win32") throw new Failure("run needs process groups, which Windows does not have.");
  const primitive =
    permits === undefined
      ? coordinator.getLock(name, { interop: kind === "redisson" ? kind : undefined })
      : coordinator.getSemaphore(name, { permits });
  const interruption = new AbortController();
  const guardian = new Guardian();
  let started = false;
  for (const signal of PASSED_ON) {
    process.on(signal, () => (started ? guardian.tell({ signal }) : interruption.abort(signal)));
  }

  async function underHold(hold: Hold): Promise<Ending> {
    // ZooKeeper may grant less than was asked for.
    const { holders } = await primitive.inspect();
    const lease = Math.min(watchdog, holders.find(({ token }) => token === hold.token)?.expiresIn ?? watchdog);
    interruption.signal.throwIfAborted();
    hold.signal.throwIfAborted();
    // Ctrl-Z would stop the renewals, and not the command.
    process.on("SIGTSTP", () => {}).on("SIGWINCH", () => guardian.tell({ signal: "SIGWINCH" }));
    hold.signal.addEventListener("abort", () => guardian.tell({ stopWithin: killAfter ?? defaultKillAfter(lease) }));
    started = true;
    return guardian.run({ command, env: { ...process.env, COORDINATOR_TOKEN: String(hold.token) }, lease });
  }

  const options = { wait, label, signal: interruption.signal };
  try {
    await guardian.ready();
    return await ("withLock" in primitive
      ? primitive.withLock(underHold, options)
      : primitive.withPermit(underHold, options));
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
