import type { Redis } from "ioredis";
import RedisMock from "ioredis-mock";
import { MOCK_SCRIPT } from "./lua.generated.js";

export interface Mock extends Redis {
  readonly channels: NodeJS.EventEmitter;
  /** The compiled script. */
  run(keys: string[], args: string[], micros: string): string;
}

let created = 0;

/** The mock compiles a script anew for each EVAL, which takes milliseconds. Ours hands out a function instead. */
export async function createMock(): Promise<Mock> {
  const mock = new RedisMock({ host: `coordinator-${created++}` }) as unknown as Mock;
  mock.channels.once("compiled", (run: Mock["run"]) => Object.assign(mock, { run }));
  await mock.eval(MOCK_SCRIPT, 0).catch((error: unknown) => {
    if (!mock.run) throw error;
  });
  return mock;
}
