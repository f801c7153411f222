import { setTimeout as sleep } from "node:timers/promises";
import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const balances = { cash: 100, savings: 100 };
type Account = keyof typeof balances;

function transfer(from: Account, to: Account, amount: number) {
  return coordinator.getMultiLock(`account:${from}`, `account:${to}`).withLock(async () => {
    const [source, target] = [balances[from], balances[to]];
    await sleep(5);
    balances[from] = source - amount;
    balances[to] = target + amount;
  });
}

// Two nested locks, taken in these opposite orders, would deadlock.
await Promise.all([transfer("cash", "savings", 30), transfer("savings", "cash", 10)]);
console.log(balances); // → { cash: 80, savings: 120 }

await coordinator.close();
