import type { RecordSet, SetKey } from './record-set.ts';

/**
 * One step of a write, and its precondition. `before` is the very object that the provider returned.
 *
 * | before  | after          | Means                                                |
 * | ------- | -------------- | ---------------------------------------------------- |
 * | absent  | a set          | create, if it is still absent                        |
 * | a set   | another set    | update, if it still equals `before`                  |
 * | a set   | absent         | delete, if it still equals `before`                  |
 * | a set   | the same object| guard: write nothing, but fail if it has changed     |
 * | absent  | absent         | guard: write nothing, but fail if it has appeared    |
 */
export interface Change {
  readonly key: SetKey;
  readonly before?: RecordSet | undefined;
  readonly after?: RecordSet | undefined;
  /** Present on an ownership marker: the data set that it vouches for. */
  readonly markerOf?: SetKey | undefined;
}

export type ChangeKind = 'create' | 'update' | 'delete' | 'guard';

export function kindOf({ before, after }: Change): ChangeKind {
  if (before === after) return 'guard';
  if (!before) return 'create';
  return after ? 'update' : 'delete';
}
