import { sentinelRedis } from "../support/redis-stores.js";
import { contractSuite } from "./suite.js";

contractSuite(sentinelRedis);
