import type { Writable } from "node:stream";

/** What is written until the tick queue has drained goes out in one write. */
export function corkForTick(socket: Writable): void {
  if (socket.writableCorked) return;
  socket.cork();
  process.nextTick(() => socket.uncork());
}
