// Bar charts as SVG. The background is clear, and the colours are mid-tones that read on both white and black.
import type { Role } from "./contenders.js";

export interface Panel {
  title: string;
  bars: { label: string; value: number; text: string; role: Role }[];
}

const INK = "#7a828e";
const FILLS: Record<Role, string> = {
  ours: 'fill="#2f81f7"',
  peer: `fill="${INK}"`,
  limit: `fill="none" stroke="${INK}" stroke-dasharray="3 2"`,
};
const [WIDTH, LABELS, LONGEST, LINE] = [700, 270, 290, 21];

const escape = (text: string) => text.replace(/[&<"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

/** Each panel has its own linear scale, from zero. */
export function chart(title: string, panels: Panel[]): string {
  const shapes = [];
  let y = 0;
  for (const { title, bars } of panels) {
    shapes.push(`<text y="${(y += LINE)}" font-size="14" font-weight="700">${escape(title)}</text>`);
    const highest = Math.max(...bars.map(({ value }) => value)) || 1;
    for (const { label, value, text, role } of bars) {
      const width = Math.max(1, Math.round((LONGEST * value) / highest));
      const style = role === "ours" ? ` ${FILLS.ours} font-weight="700"` : "";
      y += LINE;
      shapes.push(
        `<text x="${LABELS - 8}" y="${y}" text-anchor="end"${style}>${escape(label)}</text>` +
          `<rect x="${LABELS}" y="${y - 12}" width="${width}" height="15" rx="2" ${FILLS[role]}/>` +
          `<text x="${LABELS + width + 6}" y="${y}"${style}>${escape(text)}</text>`,
      );
    }
    y += LINE / 2;
  }
  const size = `width="${WIDTH}" height="${y}" viewBox="0 0 ${WIDTH} ${y}"`;
  const font = `font-family="system-ui, sans-serif" font-size="12" fill="${INK}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" role="img" ${size} ${font}>\n<title>${escape(title)}</title>\n${shapes.join("\n")}\n</svg>\n`;
}
