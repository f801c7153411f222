import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export interface Packages {
  apt: string;
  brew: string;
}

export function onPath(program: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return folders.map((folder) => join(folder, program)).find((path) => existsSync(path));
}

/**
 * Returns what `find` finds, after installing the packages if it finds nothing. Package managers cannot run twice at
 * once, so global-setup.ts asks for every program before mocha starts its workers.
 */
export function findOrInstall<T>(title: string, find: () => T | undefined, packages: Packages): T {
  const found = find();
  if (found !== undefined) return found;

  const command = installCommand(packages);
  console.error(`${title} is missing. Installing it with: ${command}`);
  // With no terminal and -n, sudo fails at once where it would ask for a password.
  spawnSync(command.replaceAll("sudo ", "sudo -n "), {
    shell: true,
    stdio: ["ignore", 2, 2],
    env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
  });
  const installed = find();
  if (installed === undefined) throw new Error(`${title} is missing and could not be installed. Run: ${command}`);
  return installed;
}

function installCommand({ apt, brew }: Packages): string {
  if (process.platform === "darwin") return `brew install ${brew}`;
  const aptGet = process.getuid?.() === 0 ? "apt-get" : "sudo apt-get";
  return `${aptGet} update && ${aptGet} install -y --no-install-recommends ${apt}`;
}

/** The Redis server to test on. REDIS_SERVER names another one, such as valkey-server. */
export function redisServerProgram(): string {
  const chosen = process.env.REDIS_SERVER;
  if (!chosen) return findOrInstall("Redis", () => onPath("redis-server"), { apt: "redis-server", brew: "redis" });
  const program = existsSync(chosen) ? chosen : onPath(chosen);
  if (!program) throw new Error(`REDIS_SERVER is ${JSON.stringify(chosen)}, but there is no such program.`);
  return program;
}
