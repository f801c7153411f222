import { setTimeout as sleep } from "node:timers/promises";
import Fastify from "fastify";
import { Coordinator, CoordinatorError } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const stock = new Map([["42", 10]]); // Your database.
const app = Fastify();

app.post<{ Params: { sku: string } }>("/checkout/:sku", async (request, reply) => {
  const { sku } = request.params;
  const sold = await coordinator.getLock(`stock:${sku}`).withLock(
    async ({ signal }) => {
      const left = stock.get(sku) ?? 0;
      if (left === 0) return false;
      await sleep(5); // The database's round trip.
      signal.throwIfAborted();
      stock.set(sku, left - 1);
      return true;
    },
    { wait: 5000 },
  );
  return reply.code(sold ? 201 : 409).send({ sold });
});

app.setErrorHandler((error, _request, reply) => {
  // After these two, the callback has not run, so trying again is safe.
  const retry = error instanceof CoordinatorError && ["ACQUIRE_TIMEOUT", "UNAVAILABLE"].includes(error.code);
  return retry ? reply.code(503).header("retry-after", 1).send() : reply.send(error);
});
app.addHook("onClose", () => coordinator.close());

// Thirty buyers at once.
const url = await app.listen({ host: "127.0.0.1", port: 0 });
const replies = await Promise.all(Array.from({ length: 30 }, () => fetch(`${url}/checkout/42`, { method: "POST" })));
console.log(`${replies.filter(({ status }) => status === 201).length} sold`); // → 10 sold
await app.close();
