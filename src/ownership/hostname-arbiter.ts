import { Groups } from '../base/groups.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import { olderFirst, type HostnameSpec } from '../desired/hostname-spec.ts';
import { isWithin, parentOf } from '../dns/names.ts';
import { ruleAgainst } from './name-rules.ts';

/** What the zones' markers say about who was there first. */
export interface ExistingOwners {
  /** Whether a marker for this very name names a Service of the namespace. */
  owns(name: string, namespace: string): boolean;
  /** Whether the spec's Service has a marker for any name under its hostname. */
  isEstablished(spec: HostnameSpec): boolean;
  isApex(name: string): boolean;
}

/** Another namespace's spec, and the name by which it keeps a spec from publishing. */
export interface Objection {
  readonly holder: HostnameSpec;
  readonly heldName: string;
}

/** Decides which namespace holds each hostname, and so may publish at and under it. */
export class HostnameArbiter {
  private readonly holders = new Map<string, HostnameSpec>();
  /** By name, the hostnames under it that have a holder. */
  private readonly nested = new Groups<string, string>();

  constructor(private readonly desired: DesiredState) {}

  /** Decides a hostname's holder afresh. Returns whether that changes who may publish. */
  settle(hostname: string, owners: ExistingOwners): boolean {
    const before = this.holders.get(hostname);
    const specs = this.desired.specsFor(hostname);
    if (!before && specs.size === 0) return false;
    const holder = strongest(
      [...specs].filter((spec) => this.takesHostname(spec)),
      hostname,
      owners,
    );
    if (holder) this.holders.set(hostname, holder);
    else this.holders.delete(hostname);
    if (!before !== !holder)
      for (let above = parentOf(hostname); above; above = parentOf(above))
        this.nested[holder ? 'add' : 'delete'](above, hostname);
    if (!before || !holder) return before !== holder;
    // The holder's age decides about the names below its hostname.
    return olderFirst(before, holder) !== 0 || before.config.shared !== holder.config.shared;
  }

  /** The hostnames under this one that other namespaces hold, and that its holder may keep out. */
  rivalsUnder(hostname: string): string[] {
    const namespace = this.holders.get(hostname)?.service.namespace;
    const under = namespace === undefined ? [] : [...this.nested.get(hostname)];
    return under.filter((it) => this.holders.get(it)?.service.namespace !== namespace);
  }

  /** Of the specs that ask for one name, those that may not have it. Pods' names cannot be shared between namespaces. */
  objections(
    specs: readonly HostnameSpec[],
    name: string,
    isPodName: boolean,
    owners: ExistingOwners,
  ): Map<HostnameSpec, Objection> {
    const objections = new Map<HostnameSpec, Objection>();
    for (const spec of specs) {
      const holder = this.blockerOf(spec, name, owners);
      if (holder) objections.set(spec, { holder, heldName: holder.hostname });
    }
    if (specs.length - objections.size < 2) return objections;
    const rivals = specs.filter((spec) => !objections.has(spec));
    const holder = strongest(rivals, name, owners) as HostnameSpec;
    for (const spec of rivals) {
      const isAllowed = isPodName ? holder.service.namespace === spec.service.namespace : mayCoexist(holder, spec);
      if (!isAllowed) objections.set(spec, { holder, heldName: name });
    }
    return objections;
  }

  /** A Service that may not use its hostname must not keep out one that may. */
  private takesHostname({ holdsHostname, hostname, service }: HostnameSpec): boolean {
    return holdsHostname && !ruleAgainst(hostname, 'A', service.namespace, this.desired.settings.namespaceDomains);
  }

  /** The spec of another namespace whose hostname keeps this one from publishing `name`. */
  private blockerOf(spec: HostnameSpec, name: string, owners: ExistingOwners): HostnameSpec | undefined {
    const takesHostname = this.takesHostname(spec);
    const blocker = takesHostname ? this.blockerOfHostname(spec, owners) : undefined;
    if (blocker || (takesHostname && name === spec.hostname)) return blocker;
    for (let above = name; above; above = parentOf(above)) {
      if (takesHostname && above === spec.hostname) break;
      const holder = this.holderAbove(above, owners);
      if (!holder) continue;
      if (mayCoexist(holder, spec)) break;
      const wasFirst = isWithin(spec.hostname, above)
        ? owners.isEstablished(spec)
        : owners.owns(name, spec.service.namespace);
      if (!wasFirst && outranks(holder, spec, owners)) return holder;
    }
    return undefined;
  }

  private blockerOfHostname(spec: HostnameSpec, owners: ExistingOwners): HostnameSpec | undefined {
    const rival = this.holders.get(spec.hostname);
    // A rival that is itself kept out from above holds nothing.
    if (rival && !mayCoexist(rival, spec) && !this.blockerAbove(rival, owners)) return rival;
    return this.blockerAbove(spec, owners);
  }

  private blockerAbove(spec: HostnameSpec, owners: ExistingOwners): HostnameSpec | undefined {
    for (let above = parentOf(spec.hostname); above; above = parentOf(above)) {
      const holder = this.holderAbove(above, owners);
      if (!holder) continue;
      if (holder.service.namespace === spec.service.namespace) break;
      // A hostname is held by a namespace, so any of its Services that came first speaks for the others.
      const cameFirst = (it: HostnameSpec): boolean =>
        it.service.namespace === spec.service.namespace && (owners.isEstablished(it) || !outranks(holder, it, owners));
      if (!cameFirst(spec) && ![...this.desired.specsFor(spec.hostname)].some(cameFirst)) return holder;
    }
    return undefined;
  }

  /** A Service named after the zone itself (`example.com`) does not stop others from using `db.example.com`. */
  private holderAbove(hostname: string, owners: ExistingOwners): HostnameSpec | undefined {
    const holder = this.holders.get(hostname);
    return holder && !owners.isApex(hostname) && !this.blockerOfHostname(holder, owners) ? holder : undefined;
  }
}

/** Of specs for one name: the oldest of the namespace in the markers, or else the oldest. */
function strongest(specs: readonly HostnameSpec[], name: string, owners: ExistingOwners): HostnameSpec | undefined {
  const isContested = spanNamespaces(specs);
  const strengthOf = (spec: HostnameSpec): number => {
    if (!isContested) return 0;
    if (owners.owns(name, spec.service.namespace)) return 2;
    return Number(spec.hostname === name && owners.isEstablished(spec));
  };
  let best: HostnameSpec | undefined;
  for (const spec of specs)
    if (!best || (strengthOf(best) - strengthOf(spec) || olderFirst(spec, best)) < 0) best = spec;
  return best;
}

function outranks(holder: HostnameSpec, spec: HostnameSpec, owners: ExistingOwners): boolean {
  return olderFirst(holder, spec) < 0 || owners.isEstablished(holder);
}

function mayCoexist(holder: HostnameSpec, other: HostnameSpec): boolean {
  return (
    holder.service.namespace === other.service.namespace ||
    (holder.config.shared && other.config.shared && holder.hostname === other.hostname)
  );
}

export function spanNamespaces(specs: Iterable<HostnameSpec>): boolean {
  let first: string | undefined;
  for (const { service } of specs) if ((first ??= service.namespace) !== service.namespace) return true;
  return false;
}
