import { isWithin, parentOf } from '../dns/names.ts';
import { Groups } from '../base/groups.ts';
import { olderFirst, type HostnameSpec } from '../desired/hostname-spec.ts';

/** What the zones say about who was there first. */
export interface ExistingOwners {
  /** Whether a marker for this very name names a Service of the namespace. */
  ownedSets(name: string, namespace: string): boolean;
  /** Whether the request's Service has a marker for any name under its hostname. */
  isEstablished(spec: HostnameSpec): boolean;
  isApex(name: string): boolean;
}

export const NO_EXISTING_OWNERS: ExistingOwners = {
  ownedSets: () => false,
  isEstablished: () => false,
  isApex: (name) => !parentOf(name).includes('.'),
};

/** Which namespace holds each hostname, and so may publish at and under it. */
export class HostnameArbiter {
  existingOwners = NO_EXISTING_OWNERS;
  private readonly specs = new Groups<string, HostnameSpec>();
  private readonly holders = new Map<string, HostnameSpec>();

  add(spec: HostnameSpec): void {
    if (spec.holdsHostname) this.specs.add(spec.hostname, spec);
  }

  remove(spec: HostnameSpec): void {
    this.specs.delete(spec.hostname, spec);
  }

  specsFor(hostname: string): ReadonlySet<HostnameSpec> {
    return this.specs.get(hostname);
  }

  /** Decides the holder afresh. Returns whether that changes who may publish. */
  settle(hostname: string): boolean {
    const before = this.holders.get(hostname);
    const specs = this.specs.get(hostname);
    if (!before && specs.size === 0) return false;
    const holder = this.strongest([...specs], hostname);
    if (holder) this.holders.set(hostname, holder);
    else this.holders.delete(hostname);
    return before?.service.namespace !== holder?.service.namespace || before?.config.shared !== holder?.config.shared;
  }

  /** Of requests for one name: the oldest of the namespace in the markers, or else the oldest. */
  strongest(specs: readonly HostnameSpec[], name: string): HostnameSpec | undefined {
    const contested = specs.some(({ service }) => service.namespace !== specs[0]?.service.namespace);
    const standing = (spec: HostnameSpec): number => {
      if (!contested) return 0;
      if (this.existingOwners.ownedSets(name, spec.service.namespace)) return 2;
      return Number(spec.hostname === name && this.existingOwners.isEstablished(spec));
    };
    let best: HostnameSpec | undefined;
    for (const spec of specs) {
      if (!best || (standing(best) - standing(spec) || olderFirst(spec, best)) < 0) best = spec;
    }
    return best;
  }

  /** The request of another namespace whose hostname keeps this one from publishing `name`. */
  blockerOf(spec: HostnameSpec, name: string): HostnameSpec | undefined {
    const blocker = this.blockerOfHostname(spec);
    if (blocker || (spec.holdsHostname && name === spec.hostname)) return blocker;
    for (let above = name; above; above = parentOf(above)) {
      if (spec.holdsHostname && above === spec.hostname) break;
      const holder = this.holderAbove(above);
      if (!holder) continue;
      if (mayCoexist(holder, spec)) break;
      const wasFirst = isWithin(spec.hostname, above)
        ? this.existingOwners.isEstablished(spec)
        : this.existingOwners.ownedSets(name, spec.service.namespace);
      if (!wasFirst && this.outranks(holder, spec)) return holder;
    }
    return undefined;
  }

  private blockerOfHostname(spec: HostnameSpec): HostnameSpec | undefined {
    if (!spec.holdsHostname) return undefined;
    const rival = this.holders.get(spec.hostname);
    if (rival && !mayCoexist(rival, spec)) return rival;
    for (let above = parentOf(spec.hostname); above; above = parentOf(above)) {
      const holder = this.holderAbove(above);
      if (!holder) continue;
      if (holder.service.namespace === spec.service.namespace) break;
      if (!this.existingOwners.isEstablished(spec) && this.outranks(holder, spec)) return holder;
    }
    return undefined;
  }

  /** Holding a zone's apex does not hold the whole zone. */
  private holderAbove(hostname: string): HostnameSpec | undefined {
    const holder = this.holders.get(hostname);
    return holder && !this.existingOwners.isApex(hostname) && !this.blockerOfHostname(holder) ? holder : undefined;
  }

  private outranks(holder: HostnameSpec, spec: HostnameSpec): boolean {
    return olderFirst(holder, spec) < 0 || this.existingOwners.isEstablished(holder);
  }
}

export function mayCoexist(holder: HostnameSpec, other: HostnameSpec): boolean {
  return (
    holder.service.namespace === other.service.namespace ||
    (holder.config.shared && other.config.shared && holder.hostname === other.hostname)
  );
}
