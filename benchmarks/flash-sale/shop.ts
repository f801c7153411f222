// One of the processes that share the sale. It is told where to connect, then what to sell.
import { Coordinator } from "lock-coordinator";
import { type Sale, serve } from "./sale.js";

export type Connection = ConstructorParameters<typeof Coordinator>;

let coordinator: Coordinator;

process.on("message", (message: Connection | Sale) => {
  const work = Array.isArray(message)
    ? (coordinator = new Coordinator(...message)).ready()
    : serve(coordinator, message);
  work.then(
    (receipt) => process.connected && process.send!({ receipt }),
    (error: Error) => process.connected && process.send!({ error: error.message }),
  );
});

process.on("disconnect", () => void coordinator.close().finally(() => process.exit()));
// Ctrl-C reaches every process. The main one decides when this one stops.
process.on("SIGINT", () => {});
