import type { RecordType } from '../dns/record-set.ts';
import type { Notice } from './notice.ts';
import type { ServiceKey } from './objects.ts';

/**
 * | Reason       | Means                                                            |
 * | ------------ | ---------------------------------------------------------------- |
 * | `invalid`    | An annotation or an endpoint has a bad value                     |
 * | `held`       | The Service has records, but is no longer ours to publish        |
 * | `over-limit` | There is no room for it under `--max-records`                    |
 * | `unread`     | A list, look-up or exposing object that it needs is being read   |
 * | `unseen`     | A Pod or Node that it refers to has not arrived                  |
 * | `unanswered` | The name server for a look-up does not answer                    |
 */
export const DOUBT_REASONS = ['invalid', 'held', 'over-limit', 'unread', 'unseen', 'unanswered'] as const;

/**
 * Something that keeps poddns from knowing what a Service wants. Within its scope nothing new is published, and an
 * existing address stays only while the cluster still gives it to the Service.
 *
 * | Scope      | Covers                                                               |
 * | ---------- | -------------------------------------------------------------------- |
 * | `setting`  | No record. The setting has its default                               |
 * | `records`  | The Service's existing sets of `types` that it does not ask for now  |
 * | `endpoint` | One endpoint's names, and its values in the Service-wide sets        |
 * | `service`  | All of the Service's records                                         |
 */
export interface Doubt {
  readonly scope: 'setting' | 'records' | 'endpoint' | 'service';
  readonly types?: readonly RecordType[] | undefined;
  readonly reason: (typeof DOUBT_REASONS)[number];
  /** The object at fault, such as `Pod data/db-0`. */
  readonly object: string;
  /** The cause and the remedy, with no full stop. */
  readonly text: string;
}

/** Whether the doubt ends by itself once an answer arrives. */
export function awaitsAnswer({ reason }: Doubt): boolean {
  return reason === 'unread' || reason === 'unseen' || reason === 'unanswered';
}

const CONSEQUENCES: Readonly<Record<Doubt['scope'], string>> = {
  setting: 'the default is used',
  records: 'that entry is skipped, and the records that it may stand for are kept while they are true',
  endpoint: 'that pod gets no new record, and keeps a record only while it has that address',
  service: 'nothing new is published, and each record stays only while the Service has that address',
};

export function noticeOfDoubt(service: ServiceKey, doubt: Doubt): Notice {
  if (awaitsAnswer(doubt)) return { service, kind: 'waiting', text: `${doubt.text}.` };
  const kind = doubt.reason === 'invalid' ? 'annotation' : doubt.reason === 'held' ? 'held' : 'skipped';
  return { service, kind, text: `${doubt.text}. Until then ${CONSEQUENCES[doubt.scope]}.` };
}
