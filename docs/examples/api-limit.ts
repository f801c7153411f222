import { setTimeout as sleep } from "node:timers/promises";
import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const geocoder = coordinator.getSemaphore("geocoder", { permits: 3 });

function geocode(address: string) {
  return geocoder.withPermit(({ signal }) => callApi(address, signal), { wait: 10_000 });
}

// In place of fetch(url, { signal }): an API that refuses a fourth call at once.
let active = 0;
async function callApi(_address: string, signal: AbortSignal) {
  const status = ++active > 3 ? 429 : 200;
  await sleep(20, undefined, { signal }).finally(() => active--);
  return status;
}

const statuses = await Promise.all(Array.from({ length: 12 }, (_, house) => geocode(`${house} High Street`)));
console.log(new Set(statuses)); // → Set(1) { 200 }

await coordinator.close();
