import { trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { Coordinator } from "lock-coordinator";
import { instrument } from "lock-coordinator/opentelemetry";

// Your own SDK set-up comes first.
const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
instrument(coordinator, { group: (name) => name.split(":")[0] });

await coordinator.getLock("stock:42").withLock(() => {});
for (const { name, attributes } of exporter.getFinishedSpans()) console.log(name, attributes["lock.outcome"]);
// → lock.wait acquired
// → lock.hold released

await coordinator.close();
