import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const desk = coordinator.getFairLock("ticket-desk");
const served: number[] = [];

await Promise.all([1, 2, 3, 4].map((place) => desk.withLock(() => served.push(place))));
console.log(served.join(" ")); // → 1 2 3 4

await coordinator.close();
