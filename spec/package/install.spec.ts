import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect } from "chai";
import { transformSync } from "esbuild";
import { scratchFolder } from "../support/processes.js";
import { RedisServer } from "../support/redis-server.js";

const checkout = fileURLToPath(new URL("../..", import.meta.url));

// A user's shell has none of the settings that `npm run` passes down about this package.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|config_local)/.test(name)),
);

/** Rejects unless the program ends by itself, with status 0. */
function run(cwd: string, program: string, args: string[], timeout = 240_000, more = {}) {
  return promisify(execFile)(program, args, { cwd, timeout, env: { ...env, ...more } });
}

/** The README's first program as JavaScript, and what its comment says that it prints. */
function readmeExample(target: string): { example: string; prints: string } {
  const blocks = readFileSync(join(checkout, "README.md"), "utf8").matchAll(/^```(?:[jt]s|\w+script)\n(.*?)^```/gms);
  const [, source] = [...blocks][0];
  expect(source).to.include("new Coordinator(");
  const aimed = source.replaceAll(/"(redis|memory):\/\/[^"]*"/g, JSON.stringify(target));
  const [, prints] = /console\.log\(.*\); \/\/ → (.*)/.exec(source)!;
  return { example: transformSync(aimed, { loader: "ts", target: "node20" }).code, prints };
}

function asCommonJs(source: string): string {
  const required = source.replaceAll(/^import (\{.*?\}) from (".*?");/gms, (_, names: string, from: string) => {
    return `const ${names.replaceAll(" as ", ": ")} = require(${from});`;
  });
  return `(async () => {\n${required}\n})();`;
}

async function packed(): Promise<string> {
  const folder = scratchFolder();
  const { stdout } = await run(checkout, "npm", ["pack", "--silent", "--pack-destination", folder]);
  return join(folder, stdout.trim().split("\n").at(-1)!);
}

describe("The installed package", () => {
  let redis: RedisServer;
  let tarball: string;
  before(async () => ([redis, tarball] = await Promise.all([RedisServer.start(), packed()])));
  after(() => redis?.kill());

  const installs = [
    { title: "from a tarball, alone", ioredis: 6, packages: () => [tarball] },
    { title: "from a tarball, beside ioredis 5", ioredis: 5, packages: () => [tarball, "ioredis@5"] },
    { title: "from a git URL", ioredis: 6, packages: () => [`git+${pathToFileURL(checkout).href.replace(/\/$/, "")}`] },
  ];

  for (const { title, ioredis, packages } of installs) {
    describe(title, () => {
      let project: string;
      let installOutput: string;

      async function node(file: string, source: string, COORDINATOR_URL = redis.url): Promise<string> {
        writeFileSync(join(project, file), source);
        const { stdout, stderr } = await run(project, process.execPath, [file], 20_000, { COORDINATOR_URL });
        expect(stderr).to.equal("");
        return stdout.trim();
      }

      before(async () => {
        project = scratchFolder();
        writeFileSync(join(project, "package.json"), '{ "name": "shop", "private": true }');
        const { stdout, stderr } = await run(project, "npm", ["install", "--no-audit", "--no-fund", ...packages()]);
        installOutput = stdout + stderr;
      });

      it(`installs with no conflict, and with ioredis ${ioredis}`, async () => {
        expect(installOutput).not.to.match(/ERESOLVE|deprecated/);
        await run(project, "npm", ["ls", "--all"]);
        expect(await node("version.cjs", 'console.log(require("ioredis/package.json").version)')).to.match(
          new RegExp(`^${ioredis}\\.`),
        );
      });

      for (const store of ["memory://", "Redis"]) {
        it(`runs the README's example on ${store} under import and require, and exits by itself`, async () => {
          const target = store === "Redis" ? redis.url : store;
          const { example, prints } = readmeExample(target);
          await redis.call("FLUSHALL");
          expect(await node("example.mjs", example, target)).to.equal(prints);
          expect(await node("example.cjs", asCommonJs(example), target)).to.equal(prints);
          expect((await redis.call<number>("DBSIZE")) > 0, "Redis was used").to.equal(store === "Redis");
        });
      }

      it("gives import and require one copy", async () => {
        const source = `
          import { createRequire } from "node:module";
          import * as imported from "lock-coordinator";
          const required = createRequire(import.meta.url)("lock-coordinator");
          console.log(["Coordinator", "CoordinatorError", "TimeUnit"].every((name) => imported[name] && imported[name] === required[name]));`;
        expect(await node("both.mjs", source)).to.equal("true");
      });

      it("loads nothing for other back ends when it is used on Redis", async () => {
        const source = `
          const { Coordinator } = require("lock-coordinator");
          const coordinator = new Coordinator(process.env.COORDINATOR_URL);
          coordinator.getLock("x").withLock(() => {}).then(() => coordinator.close()).then(() => {
            console.log(Object.keys(require.cache).join("\\n"));
          });`;
        const loaded = await node("loaded.cjs", source);
        expect(loaded).to.include("node_modules/ioredis/");
        expect(loaded).not.to.match(/node-zookeeper-client|redlock|bluebird|ioredis-mock|opentelemetry\/api|commander/);
        expect(loaded).not.to.match(/dist.(zookeeper|quorum|mock)\.cjs/);
      });

      it("names the install command when ZooKeeper's client is missing", async () => {
        const source = `
          import { Coordinator } from "lock-coordinator";
          try {
            await new Coordinator("zookeeper://127.0.0.1:${redis.port}/app").ready();
          } catch (error) {
            console.log(error.name, error.message);
          }`;
        expect(await node("zookeeper.mjs", source)).to.match(
          /^CoordinatorError .*npm i(nstall)? node-zookeeper-client/,
        );
      });

      it("has types that a strict project accepts, from both module systems", async () => {
        const source = `
          import { Redis } from "ioredis";
          import { Coordinator, TimeUnit } from "lock-coordinator";
          export async function sell(): Promise<number> {
            const lock = new Coordinator(new Redis()).getLock("stock");
            await lock.lock(10, TimeUnit.SECONDS);
            // @ts-expect-error a wait is a number
            await lock.acquire({ wait: "5s" });
            return lock.withLock(({ token }) => token);
          }`;
        for (const file of ["shop.mts", "shop.cts"]) writeFileSync(join(project, file), source);
        const nodeTypes = ["--typeRoots", join(checkout, "node_modules/@types"), "--types", "node"];
        const options = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", ...nodeTypes];
        const tsc = join(checkout, "node_modules/.bin/tsc");
        await run(project, tsc, [...options, "shop.mts", "shop.cts"]).catch(({ stdout }) => expect.fail(stdout));
      });

      it("installs its command", async () => {
        const { stdout } = await run(project, join(project, "node_modules/.bin/lock-coordinator"), ["--help"]);
        expect(stdout).to.include("inspect");
      });
    });
  }
});
