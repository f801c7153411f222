import { contractSuite } from "../contract/suite.js";
import { zooKeeper } from "../support/zookeeper-store.js";

contractSuite(zooKeeper);
