import type { RecordSet } from '../dns/record-set.ts';

/** Whether this is the CNAME that holds a name while its pod is away. Its target does not exist. */
export function isParkingCname({ name, type, values }: RecordSet): boolean {
  return type === 'CNAME' && values[0] === `_poddns-parked.${name}.`;
}
