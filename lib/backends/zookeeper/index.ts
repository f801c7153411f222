import type { Backend, BackendContext } from "../../backend.js";
import { CoordinatorError } from "../../errors.js";

export function createZooKeeperBackend(_target: string, _context: BackendContext): Backend {
  throw new CoordinatorError("UNSUPPORTED", "This back end is not built yet.");
}
