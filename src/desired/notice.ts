import type { ServiceKey } from './objects.ts';

export type NoticeKind = 'annotation' | 'skipped' | 'waiting' | 'conflict' | 'held' | 'failed';

/** A plain sentence about one Service: what was skipped or changed, why, and what to do. */
export interface Notice {
  readonly service: ServiceKey;
  /** `waiting` is normal for a moment, so the controller reports it only if it lasts. */
  readonly kind: NoticeKind;
  readonly text: string;
  /** The Service's names give their addresses all the same, so `diff` and `status` do not count it as a difference. */
  readonly isAdvice?: boolean | undefined;
}

export function sentenceOf({ service, text }: Notice): string {
  return `${service}: ${text}`;
}
