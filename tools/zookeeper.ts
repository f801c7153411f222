// Runs a three-node ensemble on this machine until Ctrl-C, for trying the ZooKeeper back end.
import { startEnsemble } from "../spec/support/zookeeper-server.js";

const ensemble = await startEnsemble({ jvm: [] });

for (const server of ensemble.servers) {
  const role = (await server.role()) ?? "electing";
  console.log(`${server.host}:${server.port}  ${role.padEnd(8)}  pid ${server.pid}  ${server.folder}`);
}
console.log(`\n${ensemble.url}/locks\n\nKill any one server, and the others carry on. Ctrl-C removes them all.`);
