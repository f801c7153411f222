#!/usr/bin/env node
import { constants } from "node:os";
import { CommanderError } from "commander";
import { complain, Status, statusOf } from "./failure.js";
import type { Ending } from "./job.js";
import { execute } from "./program.js";

/** The others would dump this process's core, with the store's password in it. */
const SAFE_TO_DIE_OF = ["SIGHUP", "SIGINT", "SIGTERM", "SIGKILL", "SIGPIPE", "SIGALRM", "SIGUSR1", "SIGUSR2"];

/** Dies of the command's signal, since a shell script stops at Ctrl-C only if its child did. */
function end(ending: Ending): void {
  process.exitCode = typeof ending === "number" ? ending : 128 + constants.signals[ending];
  if (typeof ending === "number" || !SAFE_TO_DIE_OF.includes(ending)) return;
  // Removing a signal's last listener restores the default action, even where Node had set another.
  if (ending !== "SIGKILL") process.on(ending, () => {}).removeAllListeners(ending);
  process.kill(process.pid, ending);
}

function explain(error: unknown): Ending {
  if (!(error instanceof CommanderError)) {
    complain(error);
    return statusOf(error);
  }
  if (error.exitCode === 0) return 0;
  // The value of an unknown option may be a password.
  const message = error.message.replace(/^(error: unknown option '(?:--[^=\n]*(?==)|-[^-]))[^\n]*'/, "$1'");
  if (error.code !== "commander.help") complain(message.replace(/^error: /, "").replace(/\n(?=\(Did you)/, " "));
  return Status.USAGE;
}

process.stderr.on("error", () => {});
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") complain(error);
  process.exit(error.code === "EPIPE" ? 0 : Status.ERROR);
});

void execute(process.argv.slice(2)).catch(explain).then(end);
