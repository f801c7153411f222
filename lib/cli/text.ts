// Names and labels come from other programs. None of their characters may steer the terminal or reorder a line.
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const WIDE = /[\p{sc=Han}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u30ff\uff01-\uff60]/gu;

const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, "0");

/** Escapes as a shell's `$'…'` reads them, so that a name can be typed back. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.codePointAt(0) as number;
    return code < 0x80 ? `\\x${hex(code, 2)}` : code <= 0xffff ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`;
  });
}

/** One line that parses back to `value`. JSON.stringify alone lets C1 controls and bidi marks through. */
export function json(value: unknown): string {
  return JSON.stringify(value).replace(UNPRINTABLE, (character) =>
    character.replace(/[^]/g, (unit) => `\\u${hex(unit.charCodeAt(0), 4)}`),
  );
}

function widthOf(text: string): number {
  return Array.from(text.replace(/\p{Mn}/gu, "").replace(WIDE, "  ")).length;
}

/** One long cell must not push a whole column off the screen. */
const WIDEST_PADDING = 60;

/** Aligned lines. A column with nothing below its heading is left out. */
export function table(
  headings: readonly string[],
  rows: readonly (readonly (string | number | undefined)[])[],
): string[] {
  const cells = [headings, ...rows].map((row) =>
    row.map((cell) => printable(String(cell ?? "").replaceAll("\\", "\\\\"))),
  );
  const columns = headings
    .map((_, index) => cells.map((row) => row[index] ?? ""))
    .filter((column) => column.slice(1).some(Boolean))
    .map((column) => {
      const widths = column.map(widthOf);
      const widest = widths.reduce((most, width) => (width > most && width <= WIDEST_PADDING ? width : most), 0);
      return column.map((cell, row) => (cell || "-") + " ".repeat(Math.max(widest - (widths[row] || 1), 0)));
    });
  return cells.map((_, row) =>
    columns
      .map((column) => column[row])
      .join("  ")
      .trimEnd(),
  );
}
