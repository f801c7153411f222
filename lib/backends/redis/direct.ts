// The script's calls go straight to the client's socket, and ioredis only reads their replies. What it does on the way
// out, for each command and each argument, would be a tenth of a lone lock's time and a fifth of a batch's.
import type { Redis } from "ioredis";

const lengthLines: string[] = [];

function lengthLine(length: number): string {
  return (lengthLines[length] ??= ["\r\n$", length, "\r\n"].join(""));
}

function encode(name: string, args: string[], mayBeAscii: boolean): string {
  let text = `*${args.length + 1}${lengthLine(name.length)}${name}`;
  for (const arg of args) text += lengthLine(mayBeAscii ? arg.length : Buffer.byteLength(arg)) + arg;
  text += "\r\n";
  return mayBeAscii && Buffer.byteLength(text) !== text.length ? encode(name, args, false) : text;
}

/** For a client that is ready, and a command whose reply is text. The callbacks run while the socket is being read. */
export function sendDirectly(
  { stream, commandQueue }: Redis,
  name: string,
  args: string[],
  resolve: (reply: Buffer) => void,
  reject: (error: Error) => void,
): void {
  stream.write(encode(name, args, true));
  commandQueue.push({ command: { name, args, resolve, reject }, stream, select: 0 });
}
