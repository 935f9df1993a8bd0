import { isLegalName } from '../dns/names.ts';
import { quoted } from '../base/wording.ts';
import { parseAddress } from '../dns/addresses.ts';
import { type Endpoint, type Pod } from './objects.ts';
import type { HostnameSpec } from './hostname-spec.ts';
import { asLabel, type Field } from './annotations/template.ts';

// How each endpoint is named.

export interface Naming {
  /** SRV points at the first. */
  readonly names: readonly { readonly name: string; readonly ephemeral: boolean }[];
  /** Some name depends on what has not been seen yet. */
  readonly incomplete: boolean;
  readonly problems: readonly string[];
}

const UNKNOWN = Symbol('unknown');

/** `pod` is undefined both for an endpoint that is no pod, and for one whose pod has not been seen. */
export function namingOf(spec: HostnameSpec, endpoint: Endpoint, pod: Pod | undefined): Naming {
  const names: Naming['names'][number][] = [];
  const problems: string[] = [];
  let incomplete = false;
  for (const { literals, fields } of spec.podNames) {
    let name = literals[0] ?? '';
    let absent: Field | undefined;
    let isUnknown = false;
    let ephemeral = false;
    let index = 0;
    for (const field of fields) {
      const value = valueOf(field, spec, endpoint, pod);
      if (value === UNKNOWN) isUnknown = true;
      else if (value) name += value;
      else absent ??= field;
      name += literals[++index];
      ephemeral ||= field === 'ip' || (field === 'pod' && hasEphemeralName(endpoint, pod));
    }
    if (absent) {
      // It is normal for only some pods to have a label, and for a DNS name to have no hostname.
      if (absent !== 'pod' && !absent.startsWith('label:'))
        problems.push(`it has no value for {${absent}}; change pod-name`);
    } else if (isUnknown) incomplete = true;
    else if (isLegalName(name)) names.push({ name, ephemeral });
    else problems.push(`${quoted(name)} is not a valid DNS name; shorten the hostname or pod-name`);
  }
  return { names, incomplete, problems };
}

function valueOf(
  field: Field,
  { service }: HostnameSpec,
  endpoint: Endpoint,
  pod: Pod | undefined,
): string | undefined | typeof UNKNOWN {
  const { isPredicted = false } = endpoint;
  const isPodUnknown = isPredicted || (endpoint.podName !== undefined && !pod);

  switch (field) {
    case 'pod':
      if (endpoint.hostname) return asLabel(endpoint.hostname);
      if (isPodUnknown) return label(pod?.hostname, true);
      if (service.type === 'ExternalName') return undefined;
      return label(pod?.hostname ?? pod?.name ?? dashedAddress(endpoint), false);
    case 'ordinal':
      return label(ordinalOf(endpoint.podName ?? endpoint.hostname), isPredicted);
    case 'node':
      return label(endpoint.nodeName ?? pod?.nodeName, isPodUnknown);
    case 'zone':
      return label(endpoint.zone, isPredicted);
    case 'ip':
      return label(dashedAddress(endpoint), isPredicted);
    default: {
      const key = field.slice('label:'.length);
      return label(pod && Object.hasOwn(pod.labels, key) ? pod.labels[key] : undefined, isPodUnknown);
    }
  }
}

function label(text: string | undefined, unknown: boolean): string | undefined | typeof UNKNOWN {
  return text ? asLabel(text) : unknown ? UNKNOWN : undefined;
}

function dashedAddress({ address }: Endpoint): string | undefined {
  return parseAddress(address)?.replace(/^:/, '0:').replace(/:$/, ':0');
}

function ordinalOf(name = ''): string | undefined {
  return /-(\d+)$/.exec(name)?.[1];
}

/** A generated suffix has five characters, which can all be digits. */
function hasEphemeralName(endpoint: Endpoint, pod: Pod | undefined): boolean {
  return !endpoint.hostname && !pod?.hostname && !/-\d{1,4}$/.test(pod?.name ?? '');
}
