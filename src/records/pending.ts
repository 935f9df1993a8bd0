import { parentOf } from '../dns/names.ts';
import type { SetKey } from '../dns/record-set.ts';
import { Groups } from '../util/groups.ts';
import type { ServiceKey } from './objects.ts';
import { roleAskedFor, type Request } from './request.ts';

/** Services whose members are not known yet, by the names that those could turn out to have. */
export class PendingServices {
  private readonly requests = new Map<ServiceKey, readonly Request[]>();
  private readonly byDomain = new Groups<string, Request>();
  private readonly waitingNames = new Groups<ServiceKey, string>();

  get isEmpty(): boolean {
    return this.requests.size === 0;
  }

  add(service: ServiceKey, requests: readonly Request[]): void {
    this.requests.set(service, requests);
    for (const request of requests) for (const domain of domainsOf(request)) this.byDomain.add(domain, request);
  }

  /** Returns the names that were waiting for it. */
  remove(service: ServiceKey): Iterable<string> {
    for (const request of this.requests.get(service) ?? [])
      for (const domain of domainsOf(request)) this.byDomain.delete(domain, request);
    this.requests.delete(service);
    return this.waitingNames.take(service);
  }

  /** Whether one of them, in the namespace, may have a part in a set's name. If so, the name waits for that one. */
  mayShare(namespace: string, { name, type }: SetKey): boolean {
    for (let above = name; above && !this.isEmpty;) {
      above = parentOf(above);
      for (const request of this.byDomain.get(`${namespace} ${above}`)) {
        // Any pod's name could be a CNAME, whatever its address families.
        if (!roleAskedFor(request, name, type === 'SRV' ? type : 'CNAME')) continue;
        this.waitingNames.add(request.service.key, name);
        return true;
      }
    }
    return false;
  }
}

/** With the namespace, the fixed endings of its SRV and pod names. */
function domainsOf({ service, hostname, podNames }: Request): string[] {
  const endings = [hostname, ...podNames.map(({ literals }) => parentOf(literals.at(-1) ?? ''))];
  return endings.map((ending) => `${service.namespace} ${ending}`);
}
