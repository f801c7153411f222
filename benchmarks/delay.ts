// Adds about a millisecond to each round trip. Timers are too coarse for that: on a busy event loop a 1 ms timer fires
// after anything from 0 to 2 ms, which would favour whoever keeps the proxy busy. So it naps in short steps instead.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { LOOPBACK } from "../spec/support/ports.js";
import { now } from "./job.js";

// The extra hop and the last nap add the rest.
const HOLD = 0.85;
const NAP = 0.15;

const queue: { due: number; chunk: Buffer; server: Socket }[] = [];
const neverNotified = new Int32Array(new SharedArrayBuffer(4));

function forward() {
  Atomics.wait(neverNotified, 0, 0, Math.min(NAP, queue[0]!.due - now()));
  while (queue[0] && queue[0].due <= now()) {
    const { server, chunk } = queue.shift()!;
    server.write(chunk);
  }
  if (queue.length) setImmediate(forward);
}

/** The URL of a proxy in front of `url`, which lasts as long as this process. */
export async function delayed(url: string): Promise<string> {
  const address = new URL(url);
  const port = Number(address.port);
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: LOOPBACK, port, noDelay: true });
    client.on("data", (chunk) => queue.push({ due: now() + HOLD, chunk, server }) === 1 && setImmediate(forward));
    server.pipe(client);
    server.on("error", () => client.destroy());
    client.on("error", () => {}).on("close", () => server.destroy());
  });
  await once(proxy.listen(0, LOOPBACK), "listening");
  address.port = String((proxy.address() as AddressInfo).port);
  return address.href;
}
