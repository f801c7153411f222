import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { createServer } from "node:net";

export const LOOPBACK = "127.0.0.1";

const CLUSTER_BUS_OFFSET = 10_000;

/**
 * A loopback port that stays this process's own until it exits, even while a server on it restarts. Its Cluster bus
 * port comes with it. Both lie below the range that the system gives to outgoing connections.
 */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(11_000, 21_000);
    if ((await reserve(port)) && (await canListen(port)) && (await canListen(port + CLUSTER_BUS_OFFSET))) return port;
  }
  throw new Error("Found no free loopback port between 11000 and 21000.");
}

// The UDP port of the same number marks it as taken for other test processes, and a crash gives it back.
function reserve(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const marker = createSocket("udp4").unref();
    marker.once("error", () => marker.close(() => resolve(false)));
    marker.bind(port, LOOPBACK, () => resolve(true));
  });
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer().once("error", () => resolve(false));
    probe.listen(port, LOOPBACK, () => probe.close(() => resolve(true)));
  });
}
