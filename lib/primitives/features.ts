import type { Counters, Feature, Resource } from "../backend.js";
import type { Engine } from "../engine/engine.js";
import { errorAbout } from "../engine/request.js";

const NEEDS: Record<Feature, string> = {
  "arrival order": "needs one order of arrival",
  counters: "needs one stored number",
  redisson: "is to be shared with Redisson",
};

export function requireFeature({ backend }: Engine, feature: Feature, resource: Resource): void {
  if (backend.features.has(feature)) return;
  throw errorAbout(resource, "UNSUPPORTED", `${NEEDS[feature]}, which ${backend.title} cannot give. Use Redis for it.`);
}

export function countersOf(engine: Engine, resource: Resource): Counters {
  requireFeature(engine, "counters", resource);
  return engine.backend.counters as Counters;
}
