import { Redis } from "ioredis";

// Turns away a token below the highest that it has seen. With a value it writes, and otherwise it reads.
const FENCED = `
  if tonumber(ARGV[1]) < tonumber(redis.call("HGET", KEYS[1], "token") or 0) then
    redis.call("HINCRBY", KEYS[1], "refused", 1)
    return false
  end
  redis.call("HSET", KEYS[1], "token", ARGV[1])
  if ARGV[2] then
    redis.call("HSET", KEYS[1], "value", ARGV[2])
    redis.call("HINCRBY", KEYS[1], "accepted", 1)
  end
  return redis.call("HGET", KEYS[1], "value") or "0"`;

export interface Account {
  resource: string;
  value: number;
  accepted: number;
  refused: number;
}

/** The data that the locks protect: a counter for each, on a Redis that no fault touches. */
export class Ledger {
  readonly client: Redis;

  constructor(url: string, namespace: string) {
    this.client = new Redis(url, { keyPrefix: `${namespace}:` });
  }

  /** Reads, lets `meanwhile` pass, and writes one more. It trusts the token alone, and never looks at the signal. */
  async increment(resource: string, token: number, meanwhile: () => Promise<unknown>): Promise<void> {
    const [value] = await Promise.all([
      this.client.eval(FENCED, 1, resource, token),
      this.client.sadd("accounts", resource),
    ]);
    await meanwhile();
    if (value !== null) await this.client.eval(FENCED, 1, resource, token, Number(value) + 1);
  }

  async accounts(): Promise<Account[]> {
    return Promise.all(
      (await this.client.smembers("accounts")).map(async (resource) => {
        const fields = await this.client.hmget(resource, "value", "accepted", "refused");
        const [value, accepted, refused] = fields.map(Number) as [number, number, number];
        return { resource, value, accepted, refused };
      }),
    );
  }
}
