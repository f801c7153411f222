import { setTimeout as sleep } from "node:timers/promises";
import type { TcpProxy } from "../../support/proxy.js";
import { until } from "../../support/until.js";
import type { Post } from "../crew.js";
import type { Random } from "../random.js";
import { freeze, type Lane, type Mishap } from "./schedule.js";

/** What can happen to one worker and its links. Some of it lasts longer than `lease`. */
export function workerLane(post: Post, lease: number): Lane {
  /** Strikes the links to all servers, or to one. */
  function onLinks(
    title: string,
    longest: number,
    begin: (proxy: TcpProxy, random: Random) => void,
    end?: (proxy: TcpProxy) => void,
  ): Mishap {
    async function strike(random: Random): Promise<void> {
      const proxies = random.chance(0.7) ? post.proxies : [random.pick(post.proxies)];
      for (const proxy of proxies) begin(proxy, random);
      await sleep(random.between(0, longest));
      for (const proxy of proxies) {
        end?.(proxy);
        proxy.heal();
      }
    }
    return { title, cutsOff: true, strike };
  }

  const cut = (proxy: TcpProxy) => proxy.cut();
  return {
    calm: 5000,
    victim: () => post.worker.name,
    recover: () => until(() => post.worker.working || !post.worker.running, 60_000),
    mishaps: [
      { title: "kill worker", strike: () => post.worker.kill().then(() => post.hire()) },
      // What a freeze excuses is measured by the worker itself, like any other stall.
      { title: "freeze worker", strike: (random) => freeze(post.worker, random, 2 * lease) },
      onLinks("cut links", 0, cut),
      onLinks("refuse links", lease, (proxy) => proxy.refuse()),
      onLinks("silence links", 2 * lease, (proxy) => proxy.silence()),
      onLinks("delay replies", lease, (proxy, random) => proxy.delay(random.between(5, 400))),
      onLinks("lose replies", 200, (proxy) => proxy.dropReplies(), cut),
    ],
  };
}
