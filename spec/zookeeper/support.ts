import { describeOn, type Specs } from "../support/specs.js";
import type { TcpProxy } from "../support/proxy.js";
import { type ZooKeeperOptions, ZooKeeperServer } from "../support/zookeeper-server.js";
import { openPlainClient, runningOnZooKeeper, zooKeeper } from "../support/zookeeper-store.js";

export interface Backstage {
  server: ZooKeeperServer;
  /** Another program on the same server. */
  plain: Awaited<ReturnType<typeof openPlainClient>>;
}

/** Like `describeOn`, with the server itself at hand once the specs run. */
export function describeOnServer(title: string, define: (spec: Specs, backstage: Backstage) => void): void {
  const backstage = {} as Backstage;
  const options: ZooKeeperOptions = { config: { forceSync: "no" } };

  async function start() {
    backstage.server = await ZooKeeperServer.start(options);
    backstage.plain = await openPlainClient([backstage.server]);
    const store = runningOnZooKeeper([backstage.server]);
    return { ...store, stop: () => store.stop().finally(backstage.plain.close) };
  }

  describeOn({ ...zooKeeper, start }, title, (spec) => define(spec, backstage));
}

/** The server gets the next matching request and answers it, but the connection breaks before the answer arrives. */
export async function loseReplyTo(proxy: TcpProxy, request: RegExp, meanwhile?: () => Promise<unknown>): Promise<void> {
  const [link] = proxy.links;
  await link.requests.next(request, () => link.replies.drop());
  await link.replies.next();
  await meanwhile?.();
  link.cut();
}
