import { readFileSync } from "node:fs";

/** A script of scripts-lua/ with its includes, less those that `keep` refuses, and with no comments or indentation. */
export function assembleLua(name, keep = (_included) => true) {
  return readFileSync(new URL(`../scripts-lua/${name}.lua`, import.meta.url), "utf8")
    .replace(/^ *--@include (\S+)$/gm, (_, included) => (keep(included) ? assembleLua(included, keep) : ""))
    .replace(/^\s*(--.*\n)?/gm, "");
}
