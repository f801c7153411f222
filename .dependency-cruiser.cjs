// Imports run one way: coordinator → primitives → engine → backend.ts ← backends.
const shared = "collections/|backend\\.ts|errors\\.ts";
const layer = (name, from, allowed) => ({
  name,
  severity: "error",
  from: { path: `^lib/(${from})` },
  to: { path: "^lib/", pathNot: `^lib/(${allowed})` },
});

module.exports = {
  forbidden: [
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } },
    },
    layer("contract", shared, shared),
    layer("engine", "engine/", `engine/|${shared}`),
    layer("primitives", "primitives/", `primitives/|engine/|${shared}`),
    layer("backends", "backends/", `backends/|${shared}`),
    layer("add-ons", "cli/|opentelemetry", "cli/|index\\.ts"),
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
