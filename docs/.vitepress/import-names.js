// A TypeDoc plugin: each module goes by the name that it is imported under, not by its file's.
export function load({ converter }) {
  converter.on("resolveBegin", ({ project }) => {
    for (const entry of project.children) {
      entry.name = entry.name === "index" ? "lock-coordinator" : `lock-coordinator/${entry.name}`;
    }
  });
}
