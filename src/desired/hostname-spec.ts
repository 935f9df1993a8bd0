import { isAddressType } from '../dns/addresses.ts';
import { isLegalName, isWildcard } from '../dns/names.ts';
import type { RecordType } from '../dns/record-set.ts';
import { compareText } from '../base/wording.ts';
import type { Port, Service } from './objects.ts';
import type { NameSet, ServiceConfig } from './annotations/service-config.ts';
import { asLabel, bind, couldRender, DEFAULT_POD_NAME, type Template } from './annotations/template.ts';

/** One Service asking for one hostname. */
export interface HostnameSpec extends NameSet {
  readonly service: Service;
  readonly config: ServiceConfig;
  /** Bound to this hostname. Empty when pods get no names. */
  readonly podNames: readonly Template[];
  /** Whether it takes the hostname for its namespace, and not just its pods' own names. */
  readonly holdsHostname: boolean;
  /** Kept so that all the members of a slice share them. */
  readonly srvNames: WeakMap<Port, readonly string[]>;
}

export type Role = 'service' | 'pod' | 'srv';

/** What one member, or the Service itself, puts at one name. */
export interface CandidateRecord {
  readonly name: string;
  readonly spec: HostnameSpec;
  readonly role: Role;
  /** `unknown` keeps the name's addresses or SRV values as they are; `frozen` keeps its TXT too, and so does `held` unless another Service publishes the same pod there. */
  readonly type: RecordType | 'unknown' | 'frozen' | 'held';
  readonly value: string;
  readonly resolvedEndpoint: Identity;
  readonly isPodAddress?: boolean | undefined;
  /** The name goes with its pod, and cannot come back. */
  readonly ephemeral?: boolean | undefined;
  /** For SRV: the value points at a pod's name of ours. */
  readonly podName?: string | undefined;
}

export interface Identity {
  readonly id: string;
  /** A fixed place in a pseudo-random order, from which large sets take their subset. */
  readonly rank: number;
  readonly ready: boolean;
  /** The pod does not exist yet. */
  readonly predicted: boolean;
}

export const THE_SERVICE: Identity = { id: '', rank: 0, ready: true, predicted: false };

export function specsOf(service: Service, config: ServiceConfig, clusterName = ''): HostnameSpec[] {
  const values = { namespace: service.namespace, cluster: asLabel(clusterName) };
  return config.nameSets.map((nameSet) => {
    // A template that ignores the hostname would otherwise mix inner and outer addresses in one name.
    const ownsTemplate = (template: Template): boolean =>
      template.fields.includes('hostname')
        ? !isWildcard(nameSet.hostname)
        : !nameSet.internal || config.nameSets.every(({ internal }) => internal);
    const templates = config.publish.pods ? config.podNames.filter(ownsTemplate) : [];
    const fallback = config.publish.pods && nameSet.internal && !isWildcard(nameSet.hostname) && templates.length === 0;
    const { hostname, kinds, usesTargets, internal } = nameSet;
    return {
      hostname,
      kinds,
      usesTargets,
      internal,
      service,
      config,
      podNames: (fallback ? [DEFAULT_POD_NAME] : templates).map((it) => bind(it, { ...values, hostname })),
      holdsHostname: config.publish.service || config.publish.srv,
      srvNames: new WeakMap(),
    };
  });
}

export function olderFirst({ service: left }: HostnameSpec, { service: right }: HostnameSpec): number {
  return left.createdAt === right.createdAt ? compareText(left.key, right.key) : left.createdAt - right.createdAt;
}

/** The SRV names at which a port of a slice, or of the Service, is published. */
export function srvNamesOf(spec: HostnameSpec, port: Port): readonly string[] {
  let names = spec.srvNames.get(port);
  if (!names) spec.srvNames.set(port, (names = spellSrvNames(spec, port)));
  return names;
}

function spellSrvNames({ config, service, hostname }: HostnameSpec, port: Port): string[] {
  if (!config.publish.srv || isWildcard(hostname)) return [];
  const servicePort = service.ports.find(({ name }) => name === port.name);
  const spellings = [port.name, port.port, servicePort?.port, servicePort?.targetPort];
  const labels = config.srvPorts?.filter((it) => spellings.includes(it.port)).map(({ label }) => label ?? port.name);
  return (labels ?? [port.name])
    .filter(Boolean)
    .map((label) => `_${label}._${port.protocol.toLowerCase()}.${hostname}`);
}

/** The part that this set would play if the request had pods to fill it. */
export function roleAskedFor(spec: HostnameSpec, name: string, type: string): Role | undefined {
  const { config, service, hostname, podNames } = spec;
  if (type === 'SRV') {
    const isAsked =
      service.ports.length > 0
        ? service.ports.some((port) => srvNamesOf(spec, port).includes(name))
        : config.publish.srv && name.split('.').slice(2).join('.') === hostname;
    return isAsked && isLegalName(name) ? 'srv' : undefined;
  }
  if (isAddressType(type) ? !config.families.includes(type) : type !== 'CNAME') return undefined;
  if (name === hostname && config.publish.service) return 'service';
  return podNames.some((template) => couldRender(template, name)) ? 'pod' : undefined;
}

/** A balancer or a proxy outlives the pod behind it, so its address is never handed to a stranger. */
export function hasStableAddresses({ config, kinds, usesTargets }: HostnameSpec): boolean {
  if (usesTargets && config.targets) return true;
  return kinds[0] === 'Balancer' || (kinds[0] === 'ExternalEndpoint' && config.expose?.kind !== 'NodePort');
}
