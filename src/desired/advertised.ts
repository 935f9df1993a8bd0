import type { Labels, Pod } from './objects.ts';

// With `poddns/annotate-pods`, a pod is told how clients reach it.

export const STATUS_PREFIX = 'status.poddns/';
/** The owner id and the Service that wrote the others, so that two of them never fight over one pod. */
export const SOURCE_ANNOTATION = `${STATUS_PREFIX}source`;

export function advertise(
  name: string,
  addresses: readonly string[],
  ports: Iterable<readonly [string, number]>,
): Labels {
  return {
    [`${STATUS_PREFIX}name`]: name,
    [`${STATUS_PREFIX}address`]: addresses.join(),
    ...Object.fromEntries(Array.from(ports, ([port, number]) => [`${STATUS_PREFIX}port-${port}`, String(number)])),
  };
}

/** A merge patch that gives the pod exactly these status annotations, leaving the source as it is. */
export function statusChanges({ annotations }: Pod, wanted: Labels): Record<string, string | null> {
  const changes: Record<string, string | null> = {};
  for (const key in annotations)
    if (key.startsWith(STATUS_PREFIX) && key !== SOURCE_ANNOTATION && !(key in wanted)) changes[key] = null;
  for (const [key, value] of Object.entries(wanted)) if (annotations[key] !== value) changes[key] = value;
  return changes;
}
