import type { ServiceKey } from '../desired/objects.ts';
import type { Source } from '../kube/source.ts';

/** The Services that a command's result is about. */
export interface Scope {
  /** False under `-f` for a Service that is not in the input. */
  has(service: ServiceKey): boolean;
}

/** The sources that read manifests have this. */
interface ReadsManifests {
  isInManifests(service: ServiceKey): boolean;
}

export function manifestScopeOf(source: Source & Partial<ReadsManifests>): Scope {
  return { has: (service) => source.isInManifests?.(service) ?? true };
}
