import { singleRedis } from "../support/redis-stores.js";
import { processFaultSuite } from "./suite.js";

processFaultSuite(singleRedis());
