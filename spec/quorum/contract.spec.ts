import { contractSuite } from "../contract/suite.js";
import { quorum } from "./store.js";

contractSuite(quorum);
