import { Redis } from "ioredis";
import { invalid } from "../../errors.js";

/** The part of an ioredis `Redis` that identifies it. Structural, since versions 5 and 6 have incompatible types. */
export interface RedisClient {
  readonly options: object;
  readonly status: string;
  duplicate(): unknown;
}

export function isClient(target: unknown): target is Redis {
  const client = target as Partial<Redis> | null | undefined;
  return typeof client?.duplicate === "function" && typeof client.defineCommand === "function";
}

const EXAMPLE = 'such as "redis://127.0.0.1:6379" or "rediss://user:password@host:6380/0"';

function isDecodable(text: string): boolean {
  try {
    return decodeURIComponent(text) !== undefined;
  } catch {
    return false;
  }
}

/** A client that never connects, to be duplicated. Messages never repeat the URL, which may hold a password. */
export function templateFromUrl(text: string): Redis {
  const typed = text.trim();
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  const misplacedAt = typed.includes("@") && (!url || `${url.pathname}${url.search}${url.hash}`.includes("@"));
  if (misplacedAt || !isDecodable(`${url?.username}:${url?.password}`)) {
    throw invalid("The Redis URL cannot be read. Check its port, and percent-encode any # / ? or % in its password.");
  }
  if (!url?.hostname || !/^rediss?:$/.test(url.protocol)) throw invalid(`Pass a Redis URL ${EXAMPLE}.`);
  if (url.hostname.includes(",")) {
    throw invalid("A Redis URL names one server. For several, pass an ioredis Cluster or { quorum: [url, …] }.");
  }
  url.pathname = url.pathname.replace(/\/+$/, "");
  if (!/^(\/\d*)?$/.test(url.pathname) || /\D/.test(url.searchParams.get("db") ?? "")) {
    throw invalid(`A Redis URL's path or "db" is a database number, ${EXAMPLE}.`);
  }
  return new Redis(url.href, { lazyConnect: true });
}

export function addressOf({ options }: Redis): string {
  if (!options.sentinels) return options.path ?? `${options.host}:${options.port}`;
  const sentinels = options.sentinels.map(({ host, port }) => `${host}:${port}`);
  return `"${options.name}" (Sentinel ${sentinels.join(", ")})`;
}

/** A copy that makes one connection and adds nothing to its commands: no queue, resend, prefix or timeout. */
export function bareCopy(template: Redis, timeout: number): Redis {
  return template.duplicate({
    lazyConnect: true,
    retryStrategy: null,
    reconnectOnError: null,
    enableOfflineQueue: false,
    enableReadyCheck: false,
    enableAutoPipelining: false,
    autoResubscribe: false,
    autoResendUnfulfilledCommands: false,
    commandTimeout: undefined,
    socketTimeout: undefined,
    disconnectTimeout: 0,
    keyPrefix: "",
    stringNumbers: false,
    readOnly: false,
    monitor: false,
    noDelay: true,
    protocol: 2,
    replyMapping: "legacy",
    maintNotifications: "disabled",
    role: "master",
    failoverDetector: true,
    sentinelRetryStrategy: () => null,
    // Short enough to get past a silent sentinel to the next one.
    ...(template.options.sentinels && { sentinelCommandTimeout: timeout / 4, connectTimeout: timeout / 4 }),
  });
}
