import type { RawService } from './schemas.ts';

export const PUBLISHED_CONDITION = 'poddns/Published';

export interface Condition {
  readonly status: string;
  readonly reason: string;
  readonly message: string;
  readonly lastTransitionTime: string;
  readonly observedGeneration?: number | undefined;
}

/** What a Service's status says now. It is kept apart from the Service, so that writing it changes no record's input. */
export interface StoredCondition {
  readonly condition: Condition | undefined;
  /** The field manager that last wrote its message. */
  readonly manager: string | undefined;
  /** The Service's `metadata.generation`, which not every API server sets. */
  readonly generation: number | undefined;
}

export interface ManagedFields {
  readonly manager?: string;
  readonly subresource?: string;
  readonly fieldsV1?: Fields;
}

interface Fields {
  readonly [field: string]: Fields | undefined;
}

/** A Service as an API server sends it, with the fields that no manifest is read for. */
export type ServedService = RawService & {
  metadata: { generation?: number; managedFields?: ManagedFields[] };
  status?: { conditions?: (Condition & { type: string })[] };
};

export function storedConditionOf({ metadata, status }: ServedService): StoredCondition | undefined {
  const { generation, managedFields } = metadata;
  const condition = status?.conditions?.find(({ type }) => type === PUBLISHED_CONDITION);
  if (!condition) return generation === undefined ? undefined : { condition, manager: undefined, generation };
  const ownsMessage = ({ fieldsV1 }: ManagedFields): unknown =>
    fieldsV1?.['f:status']?.['f:conditions']?.[`k:{"type":"${PUBLISHED_CONDITION}"}`]?.['f:message'];
  return { condition, manager: managedFields?.find(ownsMessage)?.manager, generation };
}
