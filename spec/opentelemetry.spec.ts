import { context, metrics, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect } from "chai";
import { Coordinator } from "lock-coordinator";
import { instrument } from "lock-coordinator/opentelemetry";
import { RedisServer } from "./support/redis-server.js";
import { until } from "./support/until.js";

class Reader extends MetricReader {
  protected async onForceFlush() {}
  protected async onShutdown() {}
}

describe("OpenTelemetry", () => {
  let redis: RedisServer;
  let coordinator: Coordinator;
  let exporter: InMemorySpanExporter;
  let reader: Reader;

  const spans = (name: string) => exporter.getFinishedSpans().filter((span) => span.name === name);
  const outcomes = (name: string) => spans(name).map(({ attributes }) => attributes["lock.outcome"]);
  async function points(name: string) {
    const all = (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    return all.find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? [];
  }
  const values = async (name: string) => (await points(name)).map(({ value }) => value);

  before(async () => (redis = await RedisServer.start()));
  after(() => redis.kill());
  beforeEach(() => {
    exporter = new InMemorySpanExporter();
    reader = new Reader();
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
    metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
    coordinator = new Coordinator(redis.url);
  });
  afterEach(async () => {
    await coordinator.close({ timeout: 0 });
    for (const api of [context, trace, metrics]) api.disable();
  });

  it("puts each caller's wait and hold under its own span, though the lock passes between them", async () => {
    instrument(coordinator);
    const lock = coordinator.getLock("stock");
    const request = (label: string) =>
      trace.getTracer("shop").startActiveSpan(label, (span) =>
        lock.withLock(async ({ token }) => {
          expect(trace.getActiveSpan()).to.equal(span);
          await lock.withLock(() => {});
          return { parent: span.spanContext().spanId, token };
        }),
      );
    const callers = await Promise.all(["a", "b", "c"].map(request));
    expect(spans("lock.wait").map((span) => span.parentSpanContext?.spanId)).to.deep.equal(
      callers.map(({ parent }) => parent),
    );
    expect(
      spans("lock.hold").map((span) => ({
        parent: span.parentSpanContext?.spanId,
        token: span.attributes["lock.token"],
      })),
    ).to.deep.equal(callers);
    expect(spans("lock.hold")[0].attributes).to.include({ "lock.name": "stock", "lock.outcome": "released" });
  });

  it("counts waiters, and tells a busy lock from a failed wait", async () => {
    instrument(coordinator);
    const lock = coordinator.getLock("busy", { reentrant: false });
    await lock.lock();
    const controller = new AbortController();
    const aborted = lock.acquire({ signal: controller.signal }).catch(() => {});
    expect(await lock.tryLock(30)).to.equal(false);
    expect(await values("lock.waiters")).to.deep.equal([1]);
    controller.abort();
    await aborted;
    expect(await values("lock.waiters")).to.deep.equal([0]);
    expect(outcomes("lock.wait")).to.deep.equal(["acquired", "busy", "failed"]);
    expect(spans("lock.wait").map(({ status }) => status.code === SpanStatusCode.ERROR)).to.deep.equal([
      false,
      false,
      true,
    ]);
    const busy = (await points("lock.wait.duration")).find(({ attributes }) => attributes["lock.outcome"] === "busy");
    expect(busy.value.sum, "seconds").to.be.within(0.029, 20);
  });

  it("records a loss once, whether it is pushed or found by the release", async () => {
    instrument(coordinator);
    const [pushed, found] = await Promise.all(["pushed", "found"].map((name) => coordinator.getLock(name).acquire()));
    await coordinator.getLock("pushed").forceUnlock();
    await until(() => pushed.signal.aborted);
    await redis.call("DEL", "coordinator:lock:found");
    await Promise.allSettled([pushed.release(), found.release()]);
    expect(await values("lock.losses")).to.deep.equal([2]);
    expect(outcomes("lock.hold")).to.deep.equal(["lost", "lost"]);
    expect(spans("lock.hold")[0].attributes).to.include({ "lock.outcome": "lost", "error.type": "LOCK_LOST" });
    expect((await values("lock.hold.duration")).map(({ count }) => count)).to.deep.equal([2]);
  });

  it("keeps names out of metrics, unless it is given groups and its own provider", async () => {
    const labels = async () => (await points("lock.hold.duration")).map(({ attributes }) => attributes);
    const lockTwo = () => coordinator.getMultiLock("order:1", "order:2").withLock(() => {});
    const plain = { "lock.kind": "lock", "lock.mode": "exclusive", "lock.outcome": "released" };
    instrument(coordinator);
    await lockTwo();
    expect(await labels()).to.deep.equal([plain]);
    reader = new Reader();
    instrument(coordinator, {
      meterProvider: new MeterProvider({ readers: [reader] }),
      group: (name) => name.split(":")[0],
    });
    await lockTwo();
    expect(await labels()).to.deep.equal([{ ...plain, "lock.group": "order" }]);
  });

  it("gives a latch a wait and no hold", async () => {
    instrument(coordinator);
    const latch = coordinator.getCountDownLatch("start");
    await latch.trySetCount(1);
    const opened = latch.await();
    await until(async () => (await latch.inspect()).waiting === 1);
    await Promise.all([latch.countDown(), opened]);
    expect([outcomes("lock.wait"), outcomes("lock.hold")]).to.deep.equal([["acquired"], []]);
  });

  it("can start and stop in mid-flight, and leaves no listener", async () => {
    const lock = coordinator.getLock("midway", { reentrant: false });
    const early = lock.lock();
    const stop = instrument(coordinator);
    await early;
    lock.lock().catch(() => {});
    stop();
    expect(await values("lock.waiters")).to.deep.equal([0]);
    expect(spans("lock.wait")).to.have.length(1);
    expect(coordinator.eventNames()).to.deep.equal([]);
  });
});
