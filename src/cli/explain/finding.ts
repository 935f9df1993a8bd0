export type Stage = 'Service' | 'Pod' | 'Objects' | 'Wanted' | 'Owner' | 'Provider' | 'DNS' | 'Names';

/** What one stage of the path from Service to DNS answer says. */
export interface Finding {
  readonly stage: Stage;
  readonly facts: readonly string[];
  /** What is wrong at this stage, with the remedy. */
  readonly problem?: string | undefined;
}
