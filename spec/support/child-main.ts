// The program that child.ts starts.
import { setTimeout as sleep } from "node:timers/promises";
import { runInThisContext } from "node:vm";
import type { ChildContext, ChildOptions, FromChild } from "./child.js";
import { type Access, openCoordinator } from "./target.js";
import { machineTime } from "./until.js";

const given = JSON.parse(process.argv[2]!) as { access: Access; options: ChildOptions };
const { clockSkew, ...options } = given.options;

if (clockSkew) {
  const trueNow = Date.now;
  Date.now = () => trueNow() + clockSkew;
  globalThis.Date = new Proxy(Date, {
    construct: (target, args) => Reflect.construct(target, args.length > 0 ? args : [Date.now()]),
  });
  Object.defineProperty(performance, "timeOrigin", { value: performance.timeOrigin + clockSkew });
}

// tsx wraps the named functions inside a job in calls to this helper.
Object.assign(globalThis, { __name: (fn: unknown) => fn });

function send(message: FromChild): void {
  if (process.connected) process.send!(message);
}

const context: ChildContext = {
  coordinator: openCoordinator(given.access, options),
  state: {},
  report: (name, value) => send({ report: { name, value, at: machineTime() } }),
  sleep,
  block: (ms) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
};

context.coordinator.on("lost", ({ name, token }) => context.report("lost", { name, token }));
context.coordinator.on("warning", ({ message }) => context.report("warning", message));

process.on("message", async ({ id, source, args }: { id: number; source: string; args: unknown[] }) => {
  try {
    send({ id, value: await runInThisContext(`(${source})`)(context, ...args) });
  } catch (thrown) {
    const { name, message, stack, code, primitive } = thrown as Record<string, unknown>;
    send({ id, error: { name, message, stack, code, primitive } });
  }
});
