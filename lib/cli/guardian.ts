// A killed or frozen process renews no lease and cannot stop its command. A second, small process does that for it.
import { spawn } from "node:child_process";
import { once } from "node:events";

export interface Guardian {
  watch(group: number): void;
  dismiss(): void;
}

/** Runs in the other process, from its source text. Each line of input is a heartbeat that names the process group. */
function guard(patience: number, grace: number): void {
  let group = 0;
  let silence: NodeJS.Timeout | undefined;
  const stop = (): void => {
    // Signalling a group that has ended throws, which ends this process too.
    process.kill(-group, "SIGTERM");
    setTimeout(() => process.exit(Number(!process.kill(-group, "SIGKILL"))), grace);
  };
  process.stdin.on("data", (lines) => {
    group ||= Number.parseInt(String(lines), 10);
    silence = silence?.refresh() ?? setTimeout(stop, patience);
  });
  process.stdin.on("end", () => group && stop());
}

/** A lease that is being renewed has two thirds of `watchdog` left at least. The guardian is done within half of it. */
export async function hireGuardian(watchdog: number): Promise<Guardian> {
  const guardian = spawn(process.execPath, ["-e", `(${String(guard)})(${watchdog * 0.4}, ${watchdog * 0.1})`], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
    env: { ...process.env, NODE_OPTIONS: "" },
  });
  await once(guardian, "spawn");
  guardian.stdin.on("error", () => {});
  let heartbeat: NodeJS.Timeout | undefined;
  return {
    watch(group) {
      const beat = (): void => void guardian.stdin.write(`${group}\n`);
      beat();
      heartbeat = setInterval(beat, watchdog / 20);
    },
    dismiss() {
      clearInterval(heartbeat);
      guardian.kill("SIGKILL");
    },
  };
}
