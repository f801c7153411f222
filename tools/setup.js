// Readies a fresh clone, so that `npm start` and `npm test` need no step before them.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

if (existsSync("node_modules/.package-lock.json")) await import("./build.js");
else execSync("npm ci --include=dev", { stdio: "inherit" });
