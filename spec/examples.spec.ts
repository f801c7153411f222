import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect } from "chai";
import { build } from "esbuild";
import { RedisServer } from "./support/redis-server.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const read = (...path: string[]) => readFileSync(join(root, ...path), "utf8");
const examples = readdirSync(join(root, "docs/examples")).filter((file) => file.endsWith(".ts"));
// Inside the package, so that its own name resolves to dist/.
const outdir = join(root, ".cache/examples");

describe("The manual's programs", () => {
  let redis: RedisServer;
  before(async () => {
    const entryPoints = examples.map((file) => join(root, "docs/examples", file));
    [redis] = await Promise.all([RedisServer.start(), build({ entryPoints, outdir, target: "node20" })]);
  });
  after(() => redis.kill());

  for (const file of examples) {
    it(`${file} does what it says on memory:// and on Redis, and exits by itself`, async () => {
      const source = read("docs/examples", file);
      const promised = [...source.matchAll(/\/\/ → (.*)/g)].map(([, line]) => `${line}\n`).join("");
      const run = async (env: Record<string, string>) => {
        const program = join(outdir, file.replace(/\.ts$/, ".js"));
        const { stdout, stderr } = await promisify(execFile)(process.execPath, [program], { env, timeout: 30_000 });
        expect(stderr).to.equal("");
        if (source.includes("node:test")) expect(stdout).to.match(/pass [1-9]/);
        else expect(stdout).to.equal(promised).and.not.equal("");
      };
      await redis.call("FLUSHALL");
      await Promise.all([
        run({ REDIS_URL: `${redis.url}/1` }),
        run({ REDIS_URL: redis.url, COORDINATOR_URL: redis.url }),
      ]);
      expect(await redis.call("DBSIZE"), "keys that it wrote").to.be.above(0);
    });
  }

  it("are each shown on a page", () => {
    const pages = readdirSync(join(root, "docs")).filter((file) => file.endsWith(".md"));
    const shown = pages.flatMap((page) => read("docs", page).match(/(?<=^\[.*\]\(examples\/).*(?=\)$)/gm) ?? []);
    expect([...new Set(shown)]).to.have.members(examples);
  });

  it("include the README's", () => {
    expect(read("README.md")).to.include(read("docs/examples/quick-start.ts"));
  });
});
