import { processFaultSuite } from "../contract/suite.js";
import { quorum } from "./store.js";

processFaultSuite(quorum);
