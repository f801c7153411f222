import { Command, Option } from "commander";
import { collectUrls, withCoordinator } from "./connect.js";
import { Failure } from "./failure.js";
import type { Ending } from "./job.js";
import { inspect, KINDS, unlock } from "./lookup.js";
import { ls } from "./ls.js";
import { run } from "./run.js";
import { countOfAtLeast, delayOfAtLeast, parseWait } from "./values.js";

const EXAMPLES = `
Examples:
  export COORDINATOR_URL=redis://localhost:6379
  lock-coordinator ls 'stock:*'
  lock-coordinator inspect stock:42
  lock-coordinator run migrate --wait 5m -- npm run migrate`;

const NEEDS_DASHES = "Put -- between the name and the command: lock-coordinator run <name> [options] -- <command...>";

const kindOption = (): Option => new Option("--kind <kind>", "what the name is the name of").choices(KINDS);
const redissonOption = (): Option =>
  new Option("--redisson", "the lock is shared with Redisson").implies({ kind: "redisson" });

/** Carries out a command line. Rejects with commander's own error after a mistake, the help or the version. */
export async function execute(args: string[]): Promise<Ending> {
  let ending: Ending = 0;
  const program = new Command("lock-coordinator")
    .description("See who holds a lock, free it, or hold one while a command runs.")
    .addOption(
      new Option("--url <url>", "the store; several Redis URLs make a quorum")
        .env("COORDINATOR_URL")
        .argParser(collectUrls),
    )
    .addOption(new Option("--prefix <prefix>", "the prefix option of your programs").env("COORDINATOR_PREFIX"))
    .addOption(new Option("--cluster", "the URLs are nodes of a Redis Cluster").conflicts("sentinel"))
    .option("--sentinel <name>", "the URLs are Sentinels that watch this primary")
    .version(require("lock-coordinator/package.json").version)
    .addHelpText("after", EXAMPLES)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .exitOverride();

  program
    .command("ls")
    .alias("list")
    .description("list what is held or awaited")
    .argument("[pattern]", "* is any text and ? one character; quote it", "*")
    .option("--json", "print a JSON array")
    .option("--watch", "refresh until interrupted")
    .addOption(
      new Option("--interval <duration>", "the pause between refreshes")
        .argParser(delayOfAtLeast(100))
        .default(2000, "2s")
        .implies({ watch: true }),
    )
    .allowExcessArguments()
    .action((pattern: string, _, command: Command) => {
      if (command.args.length > 1)
        throw new Failure("ls takes one pattern. Quote it, or the shell expands it: ls 'stock:*'");
      return withCoordinator(program.opts(), (coordinator) => ls(coordinator, pattern, command.optsWithGlobals()));
    });

  program
    .command("inspect")
    .description("show who holds it, since when, and how many wait")
    .argument("<name>")
    .option("--json", "print a JSON object")
    .addOption(kindOption())
    .addOption(redissonOption())
    .action((name: string, _, command: Command) =>
      withCoordinator(program.opts(), (coordinator) => inspect(coordinator, name, command.optsWithGlobals())),
    );

  program
    .command("unlock")
    .description("take it from its holders, and tell them")
    .argument("<name>")
    .option("--token <number>", "release only the hold with this token", countOfAtLeast(0))
    .addOption(kindOption())
    .addOption(redissonOption())
    .action((name: string, options) =>
      withCoordinator(program.opts(), (coordinator) => unlock(coordinator, name, options)),
    );

  program
    .command("run")
    .description("hold a lock while a command runs; exit with 75 if it is busy")
    .usage("<name> [options] -- <command...>")
    .argument("<name>")
    .argument("<command...>")
    .addOption(
      new Option("--wait <duration>", 'how long to wait for it, such as 30s or "forever"')
        .argParser(parseWait)
        .default(0),
    )
    .option("--permits <number>", "let this many run at once", countOfAtLeast(1))
    .option("--label <text>", "shown by ls and inspect (default: the program's name)")
    .addOption(
      new Option("--watchdog <duration>", "the lease, renewed while the command runs")
        .argParser(delayOfAtLeast(1000))
        .default(30_000, "30s"),
    )
    .option("--kill-after <duration>", "from SIGTERM to SIGKILL once the lock is lost", delayOfAtLeast(0))
    .addOption(redissonOption().conflicts("permits"))
    .exitOverride((error) => {
      // With no dashes, the command's own options are the likely cause.
      const misread = ["commander.unknownOption", "commander.missingArgument"].includes(error.code);
      throw misread && !args.includes("--") ? new Failure(NEEDS_DASHES) : error;
    })
    .action(async (name: string, command: [string, ...string[]], options) => {
      // Without the dashes, an option of the command's could be taken for ours, or its first word for the name.
      if (!command[0] || args.indexOf("--") !== args.length - command.length - 1) {
        throw new Failure(NEEDS_DASHES);
      }
      ending = await withCoordinator({ ...program.opts(), watchdog: options.watchdog }, (coordinator) =>
        run(coordinator, name, command, options),
      );
    });

  await program.parseAsync(args, { from: "user" });
  return ending;
}
