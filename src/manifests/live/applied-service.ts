import type { Labels, Service } from '../../desired/objects.ts';
import type { ManagedFields, ServedService } from '../../kube/service-condition.ts';
import { trimService } from '../../kube/trim.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/**
 * A Service as it will be once its manifest is applied. As with kubectl and Helm, a label or annotation that the last
 * manifest had and this one lacks is removed, and one that somebody else added stays.
 */
export function appliedService(manifest: Service, served: ServedService): Service {
  const current = trimService(served);
  const merged = (field: 'labels' | 'annotations'): Labels => {
    const isFromManifest = appliedKeys(served, field);
    const kept = Object.entries(current[field]).filter(([key]) => !isFromManifest(key));
    return { ...Object.fromEntries(kept), ...manifest[field] };
  };
  const hasNodePorts = manifest.type === 'NodePort' || manifest.type === 'LoadBalancer';
  const allocatedFor = (name: string): number | undefined =>
    hasNodePorts ? current.ports.find((port) => port.name === name)?.nodePort : undefined;
  return {
    ...manifest,
    uid: current.uid,
    createdAt: current.createdAt,
    labels: merged('labels'),
    annotations: merged('annotations'),
    ports: manifest.ports.map((port) => ({ ...port, nodePort: port.nodePort ?? allocatedFor(port.name) })),
    balancer: manifest.type === 'LoadBalancer' ? current.balancer : [],
  };
}

/** Whoever applies the manifest is taken to be the field manager that has set the most of the Service's spec. */
function appliedKeys({ metadata }: ServedService, field: 'labels' | 'annotations'): (key: string) => boolean {
  const sizeOfSpec = ({ fieldsV1 }: ManagedFields): number => Object.keys(fieldsV1?.['f:spec'] ?? {}).length;
  const [applier] = (metadata.managedFields ?? []).toSorted((left, right) => sizeOfSpec(right) - sizeOfSpec(left));
  if (!applier) return () => true;
  const managed = applier.fieldsV1?.['f:metadata']?.[`f:${field}`] ?? {};
  const lastApplied = lastAppliedMetadata(metadata.annotations?.[LAST_APPLIED])?.[field] ?? {};
  return (key) => Object.hasOwn(managed, `f:${key}`) || Object.hasOwn(lastApplied, key);
}

function lastAppliedMetadata(text = '{}'): Partial<Record<'labels' | 'annotations', object>> | undefined {
  try {
    return (JSON.parse(text) as { metadata?: object }).metadata;
  } catch {
    // It is an ordinary annotation, so it may hold anything.
    return undefined;
  }
}
