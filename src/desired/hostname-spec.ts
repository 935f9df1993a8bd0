import { isAddressType } from '../dns/addresses.ts';
import { isLegalName, isWildcard, parentOf, passesFilter } from '../dns/names.ts';
import type { RecordSettings } from './settings.ts';
import { compareText } from '../base/wording.ts';
import type { Port, Service } from './objects.ts';
import type { NameSet, ServiceConfig } from './annotations/service-config.ts';
import { asLabel, bind, couldRender, DEFAULT_POD_NAME, render, type Template } from './annotations/template.ts';

/** One Service asking for one hostname. */
export interface HostnameSpec extends NameSet {
  readonly service: Service;
  readonly config: ServiceConfig;
  /** Bound to this hostname. Empty when pods get no names. */
  readonly podNames: readonly Template[];
  /** Whether it takes the hostname for its namespace, and not just its pods' own names. */
  readonly holdsHostname: boolean;
  /** The domain filters or `--zone-visibility` leave all of its names to another installation, so nothing is said about them. */
  readonly isFilteredOut: boolean;
  /** The settings that choose its addresses, such as `HostIP` or `target`. Undefined for the pods' own. */
  readonly addressSource: string | undefined;
  /** Kept so that all the endpoints of a slice share them. */
  readonly srvNames: WeakMap<Port, readonly string[]>;
}

/** It goes into markers, which must stay short. */
const LONGEST_ADDRESS_SOURCE = 48;

/** `service` and `srv` sets pool the ready pods. The others are one pod's: its name, its own SRV set, its reverse name. */
export type Role = 'service' | 'srv' | 'pod' | 'pod-srv' | 'ptr';

export function isPooledRole(role: Role): boolean {
  return role === 'service' || role === 'srv';
}

export function specsOf(service: Service, config: ServiceConfig, settings: RecordSettings): HostnameSpec[] {
  const values = { namespace: service.namespace, cluster: asLabel(settings.clusterName ?? '') };
  return config.nameSets.map((nameSet) => {
    // A template that ignores the hostname would otherwise mix inner and outer addresses in one name.
    const ownsTemplate = (template: Template): boolean =>
      template.fields.includes('hostname')
        ? !isWildcard(nameSet.hostname)
        : !nameSet.internal || nameSet.horizon !== undefined || config.nameSets.every(({ internal }) => internal);
    const templates = config.publish.pods ? (config.podNames ?? []).filter(ownsTemplate) : [];
    const fallback = config.publish.pods && nameSet.internal && !isWildcard(nameSet.hostname) && templates.length === 0;
    const { hostname, kinds, usesTargets, internal, horizon } = nameSet;
    const podNames = (fallback ? [DEFAULT_POD_NAME] : templates).map((it) => bind(it, { ...values, hostname }));
    const samples = [hostname, ...podNames.map((it) => render(it, () => 'a'))];
    const isOtherSide = isForPrivateZones(nameSet, settings);
    return {
      hostname,
      kinds,
      usesTargets,
      internal,
      horizon,
      service,
      config,
      podNames,
      isFilteredOut: isOtherSide || !samples.some((name) => passesFilter(name, settings.domainFilter)),
      holdsHostname: !isOtherSide && (config.publish.service || config.publish.srv),
      addressSource: addressSourceOf(nameSet, config),
      srvNames: new WeakMap(),
    };
  });
}

/** An installation whose zones are said to be public leaves every `internal-hostname` to another one. */
export function isForPrivateZones({ internal }: NameSet, { zoneVisibility }: RecordSettings): boolean {
  return internal && zoneVisibility === 'public';
}

function addressSourceOf({ kinds, usesTargets }: NameSet, config: ServiceConfig): string | undefined {
  const sources = usesTargets && config.targets ? ['target'] : kinds;
  const words = sources.map((it) => (it === 'ExternalEndpoint' ? config.expose?.kind : it));
  const source = [...words, ...(config.resolve ? ['resolve'] : [])].join('+');
  return source === 'PodIP' ? undefined : source.slice(0, LONGEST_ADDRESS_SOURCE);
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

function spellSrvNames(spec: HostnameSpec, port: Port): string[] {
  const { config, hostname } = spec;
  return config.publish.srv && !isWildcard(hostname) ? srvPrefixesOf(spec, port).map((it) => it + hostname) : [];
}

/** What goes before a name to make a port's SRV names, such as `_kafka._tcp.`. */
export function srvPrefixesOf({ config, service }: HostnameSpec, port: Port): string[] {
  const servicePort = service.ports.find(({ name }) => name === port.name);
  // A port that the Service lists is known by its name. Others, in hand-written slices, have only what the slice says.
  const spellings = servicePort ? [port.name] : [port.name, port.port];
  const labels = config.srvPorts?.filter((it) => spellings.includes(it.port)).map(({ label }) => label ?? port.name);
  return (labels ?? [port.name]).filter(Boolean).map((label) => `_${label}._${port.protocol.toLowerCase()}.`);
}

/** The part that this set would play if the Service had pods to fill it. */
export function roleAskedFor(spec: HostnameSpec, name: string, type: string): Role | undefined {
  const { config, service, hostname, podNames } = spec;
  if (type === 'SRV') {
    const isAsked =
      service.ports.length > 0
        ? service.ports.some((port) => srvNamesOf(spec, port).includes(name))
        : config.publish.srv && name.split('.').slice(2).join('.') === hostname;
    if (isAsked) return isLegalName(name) ? 'srv' : undefined;
    const podName = config.publish['pod-srv'] ? parentOf(parentOf(name)) : undefined;
    if (!podName || !podNames.some((template) => couldRender(template, podName))) return undefined;
    const hasPort = service.ports.some((port) => srvPrefixesOf(spec, port).some((it) => it + podName === name));
    return hasPort || service.ports.length === 0 ? 'pod-srv' : undefined;
  }
  if (isAddressType(type) ? !config.families.includes(type) : type !== 'CNAME') return undefined;
  if (name === hostname && config.publish.service) return 'service';
  return podNames.some((template) => couldRender(template, name)) ? 'pod' : undefined;
}

/** The names that pool a Service's ready pods: its hostname and its SRV names. */
export function pooledNamesOf(spec: HostnameSpec): string[] {
  const srvNames = spec.service.ports.flatMap((port) => srvNamesOf(spec, port));
  return spec.config.publish.service ? [spec.hostname, ...srvNames] : srvNames;
}

/** The name that a set is about: for SRV, the name without its two leading labels. */
export function subjectNameOf(name: string, type: string): string {
  return type === 'SRV' ? parentOf(parentOf(name)) : name;
}
