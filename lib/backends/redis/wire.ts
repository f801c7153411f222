// ioredis opens a connection: it finds the primary, and does TLS and AUTH. After that we use its socket ourselves, since
// what it does for each command, argument and reply would slow every batch and every hand-off.
import type { Redis } from "ioredis";

const lengthLines: string[] = [];

function lengthLine(length: number): string {
  return (lengthLines[length] ??= ["\r\n$", length, "\r\n"].join(""));
}

export function encode(command: readonly string[], mayBeAscii = true): string {
  let text = `*${command.length}`;
  for (const word of command) text += lengthLine(mayBeAscii ? word.length : Buffer.byteLength(word)) + word;
  text += "\r\n";
  return mayBeAscii && Buffer.byteLength(text) !== text.length ? encode(command, false) : text;
}

export interface Reader {
  returnReply(reply: unknown): void;
  returnError(error: Error): void;
  returnFatalError(error: Error): void;
}

/** Connects the client, and from then on gives all that the server sends to `reader`. */
export async function takeOver(client: Redis, reader: Reader): Promise<void> {
  const [{ default: Parser }] = await Promise.all([import("redis-parser"), client.connect()]);
  // Any answer will do: it comes after those to whatever the client sent by itself.
  await client.ping().catch((error: Error) => {
    if (error.name !== "ReplyError") throw error;
  });
  const parser = new Parser(reader);
  client.stream.removeAllListeners("data").on("data", (chunk: Buffer) => parser.execute(chunk));
}
