// ioredis copies, converts and measures each argument of a command, which would be a fifth of a batch's cost in Node.
import type { Command, Redis } from "ioredis";

const lengthLines: string[] = [];

function lengthLine(length: number): string {
  return (lengthLines[length] ??= ["\r\n$", length, "\r\n"].join(""));
}

/** The whole command, as it goes on the wire. */
export function encodeEvalsha(sha: string, args: string[], mayBeAscii = true): string {
  let text = `*${args.length + 2}\r\n$7\r\nevalsha\r\n$40\r\n${sha}`;
  for (const arg of args) text += lengthLine(mayBeAscii ? arg.length : Buffer.byteLength(arg)) + arg;
  text += "\r\n";
  return mayBeAscii && Buffer.byteLength(text) !== text.length ? encodeEvalsha(sha, args, false) : text;
}

function firstArgument(this: Command): string {
  return this.args[0] as string;
}

/** Has a client of our own take the one argument of "evalsha" for the result of `encodeEvalsha`. */
export function sendingEncodedScripts(client: Redis): Redis {
  const send = client.sendCommand.bind(client);
  client.sendCommand = (command, stream) => {
    if (command.name === "evalsha") command.toWritable = firstArgument;
    return send(command, stream);
  };
  return client;
}
