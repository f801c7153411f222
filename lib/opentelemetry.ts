import {
  type Attributes,
  type Context,
  context,
  type MeterProvider,
  metrics,
  type Span,
  SpanStatusCode,
  type TracerProvider,
  trace,
} from "@opentelemetry/api";
import { type AcquisitionEvent, type Coordinator, CoordinatorError, type CoordinatorEvents } from "./index.js";

/** Options of `instrument`. */
export interface InstrumentOptions {
  /** The default is the global one. */
  tracerProvider?: TracerProvider | undefined;
  /** The default is the global one, which must have been set by now. */
  meterProvider?: MeterProvider | undefined;
  /** Maps a name to one of a few values, for the metrics' `lock.group` attribute. By default they carry no name. */
  group?: ((name: string) => string | undefined) | undefined;
}

const SCOPE = "lock-coordinator";
const SECONDS = {
  unit: "s",
  advice: { explicitBucketBoundaries: [0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 30, 60, 300] },
};

type Listeners = Omit<CoordinatorEvents, "warning">;

function errorType(error: unknown): string {
  return error instanceof CoordinatorError ? error.code : error instanceof Error ? error.name : "_OTHER";
}

function finish(span: Span | undefined, outcome: string, error?: unknown): void {
  span?.setAttribute("lock.outcome", outcome);
  if (error !== undefined) {
    span?.setAttribute("error.type", errorType(error));
    span?.setStatus({ code: SpanStatusCode.ERROR, message: error instanceof Error ? error.message : undefined });
  }
  span?.end();
}

/** Records a span for each wait and each hold, and metrics on both. It returns a function that stops the recording. */
export function instrument(coordinator: Coordinator, options: InstrumentOptions = {}): () => void {
  const tracer = (options.tracerProvider ?? trace).getTracer(SCOPE);
  const meter = (options.meterProvider ?? metrics).getMeter(SCOPE);
  const waitTime = meter.createHistogram("lock.wait.duration", { description: "Time spent acquiring", ...SECONDS });
  const holdTime = meter.createHistogram("lock.hold.duration", { description: "Time spent holding", ...SECONDS });
  const waiters = meter.createUpDownCounter("lock.waiters", { description: "Tasks now acquiring", unit: "{task}" });
  const losses = meter.createCounter("lock.losses", { description: "Holds lost before release", unit: "{hold}" });
  const waits = new Map<number, { span: Span; caller: Context; labels: Attributes }>();
  const holds = new Map<number, Span>();

  function labelsOf({ kind, mode, name }: AcquisitionEvent): Attributes {
    const group = options.group?.(name);
    return { "lock.kind": kind, "lock.mode": mode, ...(group !== undefined && { "lock.group": group }) };
  }

  function startSpan(title: string, { name, kind, mode, label }: AcquisitionEvent, caller: Context): Span {
    const attributes = { "lock.name": name, "lock.kind": kind, "lock.mode": mode, "lock.label": label };
    return tracer.startSpan(title, { attributes }, caller);
  }

  function endWait(id: number, waited: number, outcome: string, error?: unknown): void {
    const wait = waits.get(id);
    if (!wait) return;
    waits.delete(id);
    waiters.add(-1, wait.labels);
    waitTime.record(waited / 1000, { ...wait.labels, "lock.outcome": outcome }, wait.caller);
    finish(wait.span, outcome, error);
  }

  function endHold(event: AcquisitionEvent & { held: number }, outcome: string, error?: unknown): void {
    const span = holds.get(event.id);
    if (!span) return;
    holds.delete(event.id);
    finish(span, outcome, error);
    holdTime.record(event.held / 1000, { ...labelsOf(event), "lock.outcome": outcome });
  }

  const listeners: Listeners = {
    // Only this event is emitted during the call. The others come in the context of a socket or of another task.
    waiting(event) {
      const [caller, labels] = [context.active(), labelsOf(event)];
      waits.set(event.id, { span: startSpan("lock.wait", event, caller), caller, labels });
      waiters.add(1, labels);
    },
    abandoned: ({ id, waited, error }) => endWait(id, waited, error === undefined ? "busy" : "failed", error),
    acquired(event) {
      const caller = waits.get(event.id)?.caller;
      endWait(event.id, event.waited, "acquired");
      // Getting through a latch holds nothing.
      if (!caller || event.kind === "latch") return;
      holds.set(event.id, startSpan("lock.hold", event, caller).setAttribute("lock.token", event.token));
    },
    released: (event) => endHold(event, "released"),
    lost(event) {
      if (!holds.has(event.id)) return;
      endHold(event, "lost", event.error);
      losses.add(1, { ...labelsOf(event), "error.type": event.error.code });
    },
  };

  const subscriptions = Object.entries(listeners) as [keyof Listeners, () => void][];
  for (const [event, listener] of subscriptions) coordinator.on(event, listener);
  return () => {
    for (const [event, listener] of subscriptions) coordinator.off(event, listener);
    for (const { span, labels } of waits.values()) {
      waiters.add(-1, labels);
      span.end();
    }
    for (const span of holds.values()) span.end();
    waits.clear();
    holds.clear();
  };
}
