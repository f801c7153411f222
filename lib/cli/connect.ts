import { Cluster, Redis } from "ioredis";
import { Coordinator, type CoordinatorTarget } from "../index.js";
import { complain, Failure, Status, statusOf } from "./failure.js";

export interface StoreOptions {
  url?: string[];
  prefix?: string;
  cluster?: boolean;
  sentinel?: string;
  watchdog?: number;
}

/** Adds the URLs of one `--url`. A comma that no scheme follows is part of a URL, as between ZooKeeper's hosts. */
export function collectUrls(text: string, earlier: string[] = []): string[] {
  return [
    ...earlier,
    ...text
      .trim()
      .split(/[,\s]+(?=\w+:\/\/|$)/)
      .filter(Boolean),
  ];
}

/** The library's own messages for these offer targets that only a program can pass. */
function checkUrl(url: string): void {
  if (!/^(rediss?|zookeeper|memory):\/\//i.test(url)) {
    throw new Failure(
      "The store's URL must begin with redis://, rediss:// or zookeeper://, as in redis://localhost:6379.",
    );
  }
  if (/^rediss?:\/\/(.*@)?[^@/?]*,[^@]*$/i.test(url)) {
    throw new Failure("Give each Redis server a whole URL, as in redis://a:6379,redis://b:6379.");
  }
}

/** The flag that was left out, where the server's answer shows it. */
function withMissingFlag(error: unknown): unknown {
  if (statusOf(error) !== Status.UNAVAILABLE) return error;
  const { message } = error as Error;
  if (message.includes("it is a Cluster node")) return new Failure("That is a node of a Redis Cluster. Add --cluster.");
  if (!/unknown command .script/i.test(message)) return error;
  return new Failure(`${message}. If it is a Sentinel, add --sentinel <primary's name>.`, Status.UNAVAILABLE);
}

function readSeed(text: string, defaultPort: number) {
  try {
    const url = new URL(text);
    const db = Number(url.pathname.replaceAll("/", ""));
    if (/^rediss?:$/.test(url.protocol) && /^[^,]+$/.test(url.hostname) && !url.search && !url.hash && db >= 0) {
      return {
        address: { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || defaultPort) },
        access: {
          username: decodeURIComponent(url.username) || undefined,
          password: decodeURIComponent(url.password) || undefined,
          tls: url.protocol === "rediss:" ? {} : undefined,
          db,
        },
      };
    }
  } catch {
    // Its message would repeat the password.
  }
  throw new Failure(
    "With --cluster or --sentinel, give whole URLs, as in redis://a:7000,redis://b:7000. " +
      "Percent-encode any # / ? or % in a password.",
  );
}

function targetOf({ url: urls = [], cluster, sentinel }: StoreOptions): CoordinatorTarget {
  const [first] = urls;
  if (!first) throw new Failure("Name the store with --url or COORDINATOR_URL, such as redis://localhost:6379.");
  urls.forEach(checkUrl);
  if (!cluster && sentinel === undefined) return urls.length > 1 ? { quorum: urls } : first;

  const port = cluster ? 6379 : 26379;
  const { access } = readSeed(first, port);
  const seeds = urls.map((url) => readSeed(url, port).address);
  if (cluster) return new Cluster(seeds, { lazyConnect: true, redisOptions: access });
  return new Redis({
    ...access,
    lazyConnect: true,
    name: sentinel,
    sentinels: seeds,
    sentinelPassword: process.env.COORDINATOR_SENTINEL_PASSWORD,
    sentinelTLS: access.tls,
    enableTLSForSentinelMode: access.tls !== undefined,
  });
}

export async function withCoordinator<Result>(
  options: StoreOptions,
  work: (coordinator: Coordinator) => Promise<Result>,
): Promise<Result> {
  const coordinator = new Coordinator(targetOf(options), { prefix: options.prefix, watchdogTimeout: options.watchdog });
  coordinator.on("warning", complain);
  if (/^memory:/i.test(options.url?.[0] ?? ""))
    complain("memory:// is private to this process, so it excludes nobody.");
  try {
    return await work(coordinator);
  } catch (error) {
    throw withMissingFlag(error);
  } finally {
    await coordinator.close({ timeout: 0 });
  }
}
