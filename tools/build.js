// Builds dist/: the Lua script goes into the code, and each entry point becomes one CommonJS file with an ES module
// in front of it, so that `import` and `require` share one copy and load quickly.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { build } from "esbuild";
import { assembleLua } from "./lua.js";

const read = (path) => readFileSync(path, "utf8");

writeFileSync(
  "lib/backends/redis/lua.generated.ts",
  `export const SCRIPT: string = ${JSON.stringify(assembleLua("main"))};\n` +
    `export const QUORUM_SCRIPT: string = ${JSON.stringify(assembleLua("quorum/main"))};\n` +
    `export const MOCK_SCRIPT: string = ${JSON.stringify(assembleLua("mock"))};\n`,
);

rmSync("dist", { recursive: true, force: true });
mkdirSync("dist/types", { recursive: true });
writeFileSync("dist/types/package.json", '{ "type": "commonjs" }\n');

const common = {
  bundle: true,
  platform: "node",
  target: "node20",
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  // Lazy imports become lazy requires, which also work under jest.
  supported: { "dynamic-import": false },
};

// Most programs need none of these, so each is a file that is loaded when its one function is first called.
const onDemand = [
  { out: "zookeeper", in: "lib/backends/zookeeper/index.ts", exports: "createZooKeeperBackend" },
  { out: "quorum", in: "lib/backends/quorum/index.ts", exports: "createQuorumBackend" },
  { out: "mock", in: "lib/backends/redis/mock.ts", exports: "createMock" },
];
const main = { out: "index", in: "lib/index.ts" };

const builtSeparately = {
  name: "built-separately",
  setup(bundler) {
    bundler.onResolve({ filter: /^(ioredis-mock|\.\/\w+\.cjs)$/ }, ({ path }) => ({
      path: path === "ioredis-mock" ? "./ioredis-mock.cjs" : path,
      external: true,
    }));
    bundler.onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) => {
      const isImported = (entry) => resolve(entry.in) === resolve(resolveDir, path.replace(/js$/, "ts"));
      if (isImported(main)) return { path: "./index.cjs", external: true };
      const lazy = onDemand.find(isImported);
      return lazy && { path: lazy.out, namespace: "on-demand", pluginData: lazy.exports };
    });
    bundler.onLoad({ filter: /./, namespace: "on-demand" }, ({ path, pluginData: name }) => ({
      contents: `export const ${name} = (...args) => require("./${path}.cjs").${name}(...args);`,
    }));
  },
};

await build({
  ...common,
  entryPoints: [
    main,
    ...onDemand.map((entry) => ({ out: entry.out, in: entry.in })),
    { out: "opentelemetry", in: "lib/opentelemetry.ts" },
    { out: "cli", in: "lib/cli/main.ts" },
    { out: "guardian", in: "lib/cli/guardian-main.ts" },
  ],
  packages: "external",
  plugins: [builtSeparately],
});

for (const entry of ["index", "opentelemetry"]) {
  const names = Object.keys(createRequire(import.meta.url)(`../dist/${entry}.cjs`)).join(", ");
  // Node scans an imported CommonJS file for its exports, so the one that is imported is tiny.
  writeFileSync(`dist/${entry}.bridge.cjs`, `const all = require("./${entry}.cjs");\nmodule.exports = all;\n`);
  writeFileSync(`dist/${entry}.mjs`, `import all from "./${entry}.bridge.cjs";\nexport const { ${names} } = all;\n`);
  writeFileSync(`dist/${entry}.d.mts`, `export * from "./types/${entry}.js";\n`);
}

// The mock asks for ioredis 5 as a peer, which would clash with a user's ioredis 6, so it ships inside the package.
const { metafile } = await build({
  ...common,
  entryPoints: { "ioredis-mock": "./node_modules/ioredis-mock/lib/index.js" },
  external: ["ioredis"],
  minify: true,
  keepNames: true,
  metafile: true,
});

const bundled = new Set(Object.keys(metafile.inputs).map((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)[0]));
const notices = [...bundled].map((folder) => {
  const { name, version, license } = JSON.parse(read(`${folder}/package.json`));
  const file = readdirSync(folder).find((candidate) => /^licen[cs]e/i.test(candidate));
  return `${name} ${version} (${license})\n\n${file ? read(`${folder}/${file}`) : ""}`;
});
writeFileSync("dist/ioredis-mock.licenses.txt", notices.join("\n\n----\n\n"));
