import type { RecordSet } from './record-set.ts';

/** The target of a parked name's CNAME. It does not exist, and lies below the name itself, so nobody else can register it. */
export function parkedTargetOf(name: string): string {
  return `_poddns-parked.${name}`;
}

export function isParkingCname({ name, type, values }: RecordSet): boolean {
  return type === 'CNAME' && values[0] === `${parkedTargetOf(name)}.`;
}
