import { parentOf } from '../dns/names.ts';
import type { SetKey } from '../dns/record-set.ts';
import { Groups } from '../base/groups.ts';
import type { ServiceKey } from './objects.ts';
import { roleAskedFor, type HostnameSpec } from './hostname-spec.ts';

/** Services whose members are not known yet, by the names that those could turn out to have. */
export class PendingServices {
  private readonly specs = new Map<ServiceKey, readonly HostnameSpec[]>();
  private readonly byDomain = new Groups<string, HostnameSpec>();
  private readonly waitingNames = new Groups<ServiceKey, string>();
  /** A Service's names are planned together, and mostly have one parent that none of these Services is near. */
  private lastClear: { namespace: string; parent: string } | undefined;

  get isEmpty(): boolean {
    return this.specs.size === 0;
  }

  add(service: ServiceKey, specs: readonly HostnameSpec[]): void {
    this.lastClear = undefined;
    this.specs.set(service, specs);
    for (const spec of specs) for (const domain of domainsOf(spec)) this.byDomain.add(domain, spec);
  }

  /** Returns the names that were waiting for it. */
  remove(service: ServiceKey): Iterable<string> {
    for (const spec of this.specs.get(service) ?? [])
      for (const domain of domainsOf(spec)) this.byDomain.delete(domain, spec);
    this.specs.delete(service);
    return this.waitingNames.take(service);
  }

  /** Whether one of them, in the namespace, may have a part in a set's name. If so, the name waits for that one. */
  mayShare(namespace: string, { name, type }: SetKey): boolean {
    if (this.isEmpty) return false;
    const parent = parentOf(name);
    if (this.lastClear?.parent === parent && this.lastClear.namespace === namespace) return false;
    let isClear = true;
    for (let above = name; above;) {
      above = parentOf(above);
      for (const spec of this.byDomain.get(`${namespace} ${above}`)) {
        isClear = false;
        // Any pod's name could be a CNAME, whatever its address families.
        const isAnyName = type !== 'SRV' && spec.config.hasBadPodName;
        if (!isAnyName && !roleAskedFor(spec, name, type === 'SRV' ? type : 'CNAME')) continue;
        this.waitingNames.add(spec.service.key, name);
        return true;
      }
    }
    if (isClear) this.lastClear = { namespace, parent };
    return false;
  }
}

/** With the namespace, the fixed endings of its SRV and pod names. */
function domainsOf({ service, hostname, podNames }: HostnameSpec): string[] {
  const endings = [hostname, ...podNames.map(({ literals }) => parentOf(literals.at(-1) ?? ''))];
  return endings.map((ending) => `${service.namespace} ${ending}`);
}
