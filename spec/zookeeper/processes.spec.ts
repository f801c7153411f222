import { processFaultSuite } from "../contract/suite.js";
import { zooKeeper } from "../support/zookeeper-store.js";

processFaultSuite(zooKeeper);
