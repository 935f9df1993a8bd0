import type { Notice } from '../desired/notice.ts';
import type { ServiceKey } from '../desired/objects.ts';
import type { SetKey } from '../dns/record-set.ts';

/** Something that would be done, but for `reason`. */
export interface Skip {
  readonly kind: 'conflict' | 'held' | 'policy' | 'failed';
  readonly service: ServiceKey;
  readonly key: SetKey;
  readonly reason: string;
}

export function noticeOfSkip({ kind, service, key, reason }: Skip): Notice[] {
  if (kind === 'policy') return [];
  // One notice covers all of a Service's held records.
  const text =
    kind === 'held'
      ? `its records are kept while their addresses are its own: ${reason}.`
      : `${key.name} ${key.type} is skipped: ${reason}.`;
  return [{ service, kind, text }];
}
