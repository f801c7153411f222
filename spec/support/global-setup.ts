import { redisServerProgram } from "./programs.js";
import { zooKeeperProgram } from "./zookeeper-server.js";

export function mochaGlobalSetup(): void {
  redisServerProgram();
  zooKeeperProgram();
}
