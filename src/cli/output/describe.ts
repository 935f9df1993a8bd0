import { isParkingCname } from '../../dns/parked-name.ts';
import { presentValue } from '../../dns/presentation.ts';
import { sameProperties, sameValues, type RecordSet, type SetKey } from '../../dns/record-set.ts';
import type { Action } from '../../plan/plan.ts';
import { printable, someOf } from '../../base/wording.ts';

// Puts a change into words. Plans, logs and Events all use these.

/** Up to this many values, a set is shown whole. */
const SMALL_SET = 1;
const MOST_VALUES_SHOWN = 20;

export function showValues(type: string, values: readonly string[]): string {
  // Only a set that rests on a predicted pod has no values.
  if (values.length === 0) return '(not yet known)';
  const show = (value: string): string => presentValue(type, value);
  return printable(values.length === 1 ? show(values[0] ?? '') : someOf(values.map(show), MOST_VALUES_SHOWN));
}

export function showType({ type, setIdentifier }: SetKey): string {
  return setIdentifier ? `${type} [${printable(setIdentifier)}]` : type;
}

function showProperties({ properties }: RecordSet): string {
  if (!properties) return '';
  return printable(
    Object.entries(properties)
      .map(([key, value]) => `${key}=${value}`)
      .join(' '),
  );
}

function showValueChange(before: RecordSet, after: RecordSet): string {
  const { type } = after;
  if (after.values.length === 0) return `${showValues(type, before.values)} -> ${showValues(type, [])}`;
  if (sameValues(before.values, after.values))
    return before.values.length <= SMALL_SET ? showValues(type, after.values) : '';
  const [old, next] = [new Set(before.values), new Set(after.values)];
  const removed = before.values.filter((value) => !next.has(value));
  const added = after.values.filter((value) => !old.has(value));
  const kept = after.values.length - added.length;
  const change =
    removed.length > 0 && added.length > 0
      ? `${showValues(type, removed)} -> ${showValues(type, added)}`
      : `${added.length > 0 ? 'add' : 'remove'} ${showValues(type, [...added, ...removed])}`;
  return kept > 0 ? `${change} (${kept} unchanged)` : change;
}

/** The values, old and new, with whatever else differs and the reason. */
export function describeDetail({ before, after, reason }: Pick<Action, 'before' | 'after' | 'reason'>): string {
  let detail = '';
  const add = (part: string): void => void (detail = detail && part ? `${detail}  ${part}` : detail || part);
  if (after && isParkingCname(after)) {
    // The CNAME's target means nothing to a reader: the name gives no address.
    if (before && !isParkingCname(before)) add(`${showValues(before.type, before.values)} -> no address`);
  } else if (before && after && before.type !== after.type) {
    add(`${showValues(before.type, before.values)} -> ${showType(after)} ${showValues(after.type, after.values)}`);
  } else if (before && after) {
    add(showValueChange(before, after));
    if (before.ttl !== after.ttl) add(`ttl ${before.ttl} -> ${after.ttl}`);
    if (!sameProperties(before.properties, after.properties))
      add(`${showProperties(before) || 'plain'} -> ${showProperties(after) || 'plain'}`);
  } else if (after) {
    add(`${showValues(after.type, after.values)}  ttl ${after.ttl}`);
    add(showProperties(after));
  } else if (before) {
    const what = before.unmodelled === 'alias' ? 'alias to ' : '';
    add(isParkingCname(before) ? '(parked)' : what + showValues(before.type, before.values));
  }
  if (reason) add(printable(reason));
  return detail;
}

export function describeAction(action: Action): string {
  return `${action.kind} ${action.key.name} ${showType(action.key)} ${describeDetail(action)}`;
}

export function setAsJson(set: RecordSet | undefined): object | undefined {
  return (
    set && {
      ttl: set.ttl,
      values: set.values,
      properties: set.properties,
    }
  );
}
