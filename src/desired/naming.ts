import { isLegalName } from '../dns/names.ts';
import { quoted } from '../base/wording.ts';
import { isDnsName } from './addressing.ts';
import { PREDICTED_ADDRESS, type Endpoint, type Pod } from './objects.ts';
import type { HostnameSpec } from './hostname-spec.ts';
import { asLabel, type Field } from './annotations/template.ts';

// How each member is named.

export interface Naming {
  /** SRV points at the first. */
  readonly names: readonly { readonly name: string; readonly ephemeral: boolean }[];
  /** Some name depends on what has not been seen yet. */
  readonly incomplete: boolean;
  readonly problems: readonly string[];
}

const UNKNOWN = Symbol('unknown');

/** `pod` is undefined both for an endpoint that is no pod, and for one whose pod has not been seen. */
export function namingOf({ podNames }: HostnameSpec, endpoint: Endpoint, target: string, pod: Pod | undefined): Naming {
  const names: Naming['names'][number][] = [];
  const problems: string[] = [];
  let incomplete = false;
  for (const { literals, fields } of podNames) {
    let name = literals[0] ?? '';
    let absent: Field | undefined;
    let isUnknown = false;
    let ephemeral = false;
    let index = 0;
    for (const field of fields) {
      const value = valueOf(field, endpoint, target, pod);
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
  endpoint: Endpoint,
  target: string,
  pod: Pod | undefined,
): string | undefined | typeof UNKNOWN {
  const predicted = target === PREDICTED_ADDRESS;
  const podUnseen = endpoint.podName !== undefined && !pod;

  switch (field) {
    case 'pod':
      if (endpoint.hostname) return asLabel(endpoint.hostname);
      if (podUnseen || predicted) return label(pod?.hostname, true);
      return label(pod?.hostname ?? pod?.name ?? dashedAddress(target), false);
    case 'ordinal':
      return label(ordinalOf(endpoint.podName ?? endpoint.hostname), predicted);
    case 'node':
      return label(endpoint.nodeName ?? pod?.nodeName, podUnseen || predicted);
    case 'zone':
      return label(endpoint.zone, predicted);
    case 'ip':
      return label(dashedAddress(target), predicted);
    default: {
      const key = field.slice('label:'.length);
      return label(pod && Object.hasOwn(pod.labels, key) ? pod.labels[key] : undefined, podUnseen || predicted);
    }
  }
}

function label(text: string | undefined, unknown: boolean): string | undefined | typeof UNKNOWN {
  return text ? asLabel(text) : unknown ? UNKNOWN : undefined;
}

function dashedAddress(target: string): string | undefined {
  if (target === PREDICTED_ADDRESS || isDnsName(target)) return undefined;
  return target.replace(/^:/, '0:').replace(/:$/, ':0');
}

function ordinalOf(name = ''): string | undefined {
  return /-(\d+)$/.exec(name)?.[1];
}

/** A generated suffix has five characters, which can all be digits. */
function hasEphemeralName(endpoint: Endpoint, pod: Pod | undefined): boolean {
  return !endpoint.hostname && !pod?.hostname && !/-\d{1,4}$/.test(pod?.name ?? '');
}
