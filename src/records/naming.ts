import { isLegalName } from '../dns/names.ts';
import { quoted } from '../util/wording.ts';
import { isDnsName } from './addressing.ts';
import { FORECAST_ADDRESS, type Endpoint, type Pod } from './objects.ts';
import type { Request } from './request.ts';
import { asLabel, type Field } from './template.ts';

// How each member is named.

export interface Naming {
  /** SRV points at the first. */
  readonly names: readonly { readonly name: string; readonly fleeting: boolean }[];
  /** Some name depends on what has not been seen yet. */
  readonly incomplete: boolean;
  readonly problems: readonly string[];
}

const UNKNOWN = Symbol('unknown');

/** `pod` is undefined both for an endpoint that is no pod, and for one whose pod has not been seen. */
export function namingOf({ podNames }: Request, endpoint: Endpoint, target: string, pod: Pod | undefined): Naming {
  const names: Naming['names'][number][] = [];
  const problems: string[] = [];
  let incomplete = false;
  for (const { literals, fields } of podNames) {
    let name = literals[0] ?? '';
    let absent: Field | undefined;
    let isUnknown = false;
    let fleeting = false;
    let index = 0;
    for (const field of fields) {
      const value = valueOf(field, endpoint, target, pod);
      if (value === UNKNOWN) isUnknown = true;
      else if (value) name += value;
      else absent ??= field;
      name += literals[++index];
      fleeting ||= field === 'ip' || (field === 'pod' && hasFleetingName(endpoint, pod));
    }
    if (absent) {
      // It is normal for only some pods to have a label, and for a DNS name to have no hostname.
      if (absent !== 'pod' && !absent.startsWith('label:'))
        problems.push(`it has no value for {${absent}}; change pod-name`);
    } else if (isUnknown) incomplete = true;
    else if (isLegalName(name)) names.push({ name, fleeting });
    else problems.push(`${quoted(name)} is not a valid DNS name; shorten the hostname or pod-name`);
  }
  return { names, incomplete, problems };
}

function valueOf(
  field: Field,
  endpoint: Endpoint,
  target: string,
  pod: Pod | undefined,
): string | undefined | typeof UNKNOWN {
  const forecast = target === FORECAST_ADDRESS;
  const podUnseen = endpoint.podName !== undefined && !pod;

  switch (field) {
    case 'pod':
      if (endpoint.hostname) return asLabel(endpoint.hostname);
      if (podUnseen || forecast) return label(pod?.hostname, true);
      return label(pod?.hostname ?? pod?.name ?? dashedAddress(target), false);
    case 'ordinal':
      return label(ordinalOf(endpoint.podName ?? endpoint.hostname), forecast);
    case 'node':
      return label(endpoint.nodeName ?? pod?.nodeName, podUnseen || forecast);
    case 'zone':
      return label(endpoint.zone, forecast);
    case 'ip':
      return label(dashedAddress(target), forecast);
    default: {
      const key = field.slice('label:'.length);
      return label(pod && Object.hasOwn(pod.labels, key) ? pod.labels[key] : undefined, podUnseen || forecast);
    }
  }
}

function label(text: string | undefined, unknown: boolean): string | undefined | typeof UNKNOWN {
  return text ? asLabel(text) : unknown ? UNKNOWN : undefined;
}

function dashedAddress(target: string): string | undefined {
  if (target === FORECAST_ADDRESS || isDnsName(target)) return undefined;
  return target.replace(/^:/, '0:').replace(/:$/, ':0');
}

function ordinalOf(name = ''): string | undefined {
  return /-(\d+)$/.exec(name)?.[1];
}

/** A generated suffix has five characters, which can all be digits. */
function hasFleetingName(endpoint: Endpoint, pod: Pod | undefined): boolean {
  return !endpoint.hostname && !pod?.hostname && !/-\d{1,4}$/.test(pod?.name ?? '');
}
