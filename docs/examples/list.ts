import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");

await coordinator.getLock("stock:42").withLock(
  async () => {
    for await (const { name, holders, waiting } of coordinator.list("stock:*")) {
      console.log(name, holders[0]?.label, waiting); // → stock:42 checkout 0
    }
  },
  { label: "checkout" },
);

await coordinator.close();
