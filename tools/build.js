// Builds dist/: the Lua script goes into the code, and each entry point becomes one CommonJS file with an ES module
// in front of it, so that `import` and `require` share one copy and load quickly.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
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

const builtSeparately = {
  name: "built-separately",
  setup(bundler) {
    bundler.onResolve({ filter: /^ioredis-mock$/ }, () => ({ path: "./ioredis-mock.cjs", external: true }));
    bundler.onResolve({ filter: /^\.\.?\/index\.js$/ }, ({ importer }) =>
      /lib.(cli|opentelemetry)/.test(importer) ? { path: "./index.cjs", external: true } : undefined,
    );
  },
};

await build({
  ...common,
  entryPoints: {
    index: "lib/index.ts",
    opentelemetry: "lib/opentelemetry.ts",
    cli: "lib/cli/main.ts",
    guardian: "lib/cli/guardian-main.ts",
  },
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
