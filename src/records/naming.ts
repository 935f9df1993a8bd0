import { isLegalName } from '../dns/names.ts';
import { quoted } from '../util/wording.ts';
import { isDnsName } from './addressing.ts';
import { FORECAST_ADDRESS, type Endpoint, type Pod } from './objects.ts';
import type { Request } from './request.ts';
import { asLabel, render, type Field } from './template.ts';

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
  for (const template of podNames) {
    const values = template.fields.map((field) => valueOf(field, endpoint, target, pod));
    const absent = template.fields.find((_, index) => !values[index]);
    if (absent) {
      // It is normal for only some pods to have a label, and for a DNS name to have no hostname.
      if (absent !== 'pod' && !absent.startsWith('label:'))
        problems.push(`it has no value for {${absent}}; change pod-name`);
    } else if (values.includes(UNKNOWN)) {
      incomplete = true;
    } else {
      const name = render(template, (field) => values[template.fields.indexOf(field)] as string);
      const fleeting = template.fields.some((it) => it === 'ip' || (it === 'pod' && hasFleetingName(endpoint, pod)));
      if (isLegalName(name)) names.push({ name, fleeting });
      else problems.push(`${quoted(name)} is not a valid DNS name; shorten the hostname or pod-name`);
    }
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
  const label = (text: string | undefined, unknown: boolean): string | undefined | typeof UNKNOWN =>
    text ? asLabel(text) : unknown ? UNKNOWN : undefined;
  const dashedAddress = (): string | undefined =>
    forecast || isDnsName(target) ? undefined : target.replace(/^:/, '0:').replace(/:$/, ':0');

  switch (field) {
    case 'pod':
      if (endpoint.hostname) return asLabel(endpoint.hostname);
      if (podUnseen || forecast) return label(pod?.hostname, true);
      return label(pod?.hostname ?? pod?.name ?? dashedAddress(), false);
    case 'ordinal':
      return label(ordinalOf(endpoint.podName ?? endpoint.hostname), forecast);
    case 'node':
      return label(endpoint.nodeName ?? pod?.nodeName, podUnseen || forecast);
    case 'zone':
      return label(endpoint.zone, forecast);
    case 'ip':
      return label(dashedAddress(), forecast);
    default: {
      const key = field.slice('label:'.length);
      return label(pod && Object.hasOwn(pod.labels, key) ? pod.labels[key] : undefined, podUnseen || forecast);
    }
  }
}

function ordinalOf(name = ''): string | undefined {
  return /-(\d+)$/.exec(name)?.[1];
}

/** A generated suffix has five characters, which can all be digits. */
function hasFleetingName(endpoint: Endpoint, pod: Pod | undefined): boolean {
  return !endpoint.hostname && !pod?.hostname && !/-\d{1,4}$/.test(pod?.name ?? '');
}
