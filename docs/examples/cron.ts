import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const HOUR = 3_600_000;

// Have each replica's scheduler call this on the hour.
async function onTheHour(now = Date.now()) {
  // Rounded, so that a clock that is a little early or late names the same hour.
  const hour = new Date(Math.round(now / HOUR) * HOUR).toISOString();
  await coordinator.runOnce(`report:${hour}`, () => console.log(`report for ${hour}`), { remember: HOUR });
}

// Three replicas, whose clocks disagree.
const noon = Date.parse("2030-01-01T12:00Z");
for (const skew of [-300, 0, 300]) await onTheHour(noon + skew);
// → report for 2030-01-01T12:00:00.000Z

await coordinator.close();
