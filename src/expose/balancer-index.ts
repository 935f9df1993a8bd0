import { Groups } from '../base/groups.ts';
import type { Service, ServiceKey } from '../desired/objects.ts';

export const OWNER_LABEL = 'poddns/owner';
export const SERVICE_LABEL = 'poddns/service';

/**
 * The addresses of the pods' balancers, by the Service that they expose. It reads the Services that every command
 * lists anyway, so a name keeps its balancer's address even when `--allow-expose` has been left out by mistake.
 */
export class BalancerIndex {
  private readonly byKey = new Map<ServiceKey, Service>();
  private readonly byExposed = new Groups<ServiceKey, Service>();

  addressesOf(exposed: ServiceKey): string[] {
    return [...this.byExposed.get(exposed)].flatMap(({ balancer }) => balancer);
  }

  /** Takes in any Service's current version, or its absence. Returns the Services whose addresses may have changed. */
  update(key: ServiceKey, service: Service | undefined): ServiceKey[] {
    const before = this.byKey.get(key);
    const isOurs = service?.labels[OWNER_LABEL] && service.labels[SERVICE_LABEL];
    const after = isOurs && service.balancer.length > 0 ? service : undefined;
    if (before === after) return [];
    this.byKey.delete(key);
    if (before) this.byExposed.delete(exposedBy(before), before);
    if (after) this.byExposed.add(exposedBy(after), after);
    if (after) this.byKey.set(key, after);
    return [before, after].flatMap((it) => (it ? exposedBy(it) : []));
  }
}

function exposedBy({ namespace, labels }: Service): ServiceKey {
  return `${namespace}/${labels[SERVICE_LABEL]}`;
}
