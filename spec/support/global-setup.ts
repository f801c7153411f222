import { redisServerProgram } from "./programs.js";

export function mochaGlobalSetup(): void {
  redisServerProgram();
}
