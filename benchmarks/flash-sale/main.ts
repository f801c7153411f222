// A flash sale: more orders than stock, first with no lock, then with one, then with a lock for each shelf.
// The locking is in sale.ts.
//
//   npm start                                       on memory://, in this process
//   REDIS_URL=redis://127.0.0.1:6379 npm start      in several processes
//   npm start -- zookeeper://127.0.0.1:2181/shop    or set COORDINATOR_URL
//   npm start -- redis://a,redis://b,redis://c      on a quorum
import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Coordinator } from "lock-coordinator";
import { type Receipt, type Sale, SEGMENTS, serve, setStock } from "./sale.js";
import type { Connection } from "./shop.js";
import { removeKeys, startShop } from "./shops.js";

const STOCK = 200;
const BUYERS = 64;
const ORDERS_EACH = 4;
const PROCESSES = 4;
const SHELVES = { "no lock": 1, getLock: 1, getSegmentedLock: SEGMENTS };

const { COORDINATOR_URL, REDIS_URL } = process.env;
const target = (process.argv.slice(2).join(",") || COORDINATOR_URL || REDIS_URL || "memory://").trim();
const urls = target.split(/[,\s]+(?=rediss?:\/\/)/i);
const name = `flash-sale-${randomUUID().slice(0, 8)}`;
// On Redis, a prefix of its own lets the sale remove its keys and no others.
const onRedis = /^redis/i.test(target);
const connection: Connection = [urls.length > 1 ? { quorum: urls } : target, onRedis ? { prefix: name } : {}];

const interrupted = new Promise<never>((_, reject) => process.on("SIGINT", () => reject(new Error("Interrupted."))));

const printRow = (label: string, ...cells: (string | number)[]) =>
  console.log(label.padEnd(18) + cells.map((cell) => `${cell}`.padStart(14)).join(""));

async function compare(folder: string, processes: number, run: (sale: Sale) => Promise<Receipt[]>) {
  console.log(`${BUYERS} buyers place ${BUYERS * ORDERS_EACH} orders for ${STOCK} units.\n`);
  printRow("", "sold", "oversold", "orders/s", "longest wait");
  for (const [way, shelves] of Object.entries(SHELVES) as [Sale["way"], number][]) {
    for (let shelf = 0; shelf < shelves; shelf++) await setStock(folder, shelf, STOCK / shelves, "w");

    const start = performance.now();
    const receipts = await run({ way, name, folder, buyers: BUYERS / processes, ordersEach: ORDERS_EACH });
    const rate = (BUYERS * ORDERS_EACH * 1000) / (performance.now() - start);

    const sold = receipts.reduce((total, receipt) => total + receipt.sold, 0);
    const longestWait = Math.max(...receipts.map((receipt) => receipt.longestWait));
    printRow(way, sold, Math.max(0, sold - STOCK), Math.round(rate), `${Math.round(longestWait)} ms`);
    if (way !== "no lock" && sold !== STOCK) throw new Error(`${way} sold ${sold} units of ${STOCK}.`);
  }
}

async function main(folder: string) {
  await using coordinator = new Coordinator(...connection);
  await coordinator.ready();

  if (/^memory:/i.test(target)) {
    console.log("Flash sale on memory://, in one process. Set REDIS_URL or COORDINATOR_URL to use a real server.");
    return await compare(folder, 1, async (sale) => [await serve(coordinator, sale)]);
  }

  const servers = urls.map((url) => url.replace(/\/\/.*@/, "//").replace(/\?.*/, "")).join(", ");
  console.log(`Flash sale on ${urls.length > 1 ? "a quorum of " : ""}${servers}, in ${PROCESSES} processes.`);
  const shops = Array.from({ length: PROCESSES }, startShop);
  const askAll = (message: Connection | Sale) =>
    Promise.race([Promise.all(shops.map((shop) => shop.ask(message))), interrupted]);
  try {
    await askAll(connection);
    await compare(folder, PROCESSES, askAll);
  } finally {
    await Promise.all([coordinator, ...shops].map((part) => part.close()));
    if (onRedis) await Promise.all(urls.map((url) => removeKeys(url, name)));
  }
}

const folder = await mkdtemp(join(tmpdir(), "flash-sale-"));
try {
  await Promise.race([main(folder), interrupted]);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  await rm(folder, { recursive: true });
}
