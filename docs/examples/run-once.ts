import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");

function welcome(user: string) {
  return coordinator.runOnce(`welcome:${user}`, async () => "sent", { remember: 5000 });
}

console.log(await welcome("7")); // → { ran: true, value: 'sent' }
console.log(await welcome("7")); // → { ran: false }

await coordinator.close();
