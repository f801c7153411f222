import { clusterRedis } from "../support/redis-stores.js";
import { contractSuite, processFaultSuite } from "./suite.js";

contractSuite(clusterRedis);
processFaultSuite(clusterRedis, { waitersOnly: true });
