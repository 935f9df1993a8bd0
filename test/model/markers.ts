import { keyOf, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import type { StoredZone } from './dns-service.ts';

export const fieldOf = (claim: string | undefined, field: string) =>
  new RegExp(`external-dns/${field}=([^,]*)`).exec(claim ?? '')?.[1];
export const serviceIn = (claim: string | undefined) => /resource=service\/([^,]*)/.exec(claim ?? '')?.[1];
export const isOurClaim = (value: string) =>
  fieldOf(value, 'owner') === 'poddns-main' && fieldOf(value, 'cluster') === 'c1';
/** Whether external-dns wrote it under our id, for a Service. */
export const isHandedOver = (value: string) => fieldOf(value, 'owner') === 'main' && serviceIn(value) !== undefined;
export const isParking = (set: RecordSet | undefined) => set?.values[0] === `_poddns-parked.${set?.name}.`;

/** A set that a marker of ours vouches for. */
export interface OurSet extends RecordSet {
  readonly service: string;
  readonly isParked: boolean;
}

/** Reads markers by itself, and remembers which sets other people wrote. */
export class Markers {
  private readonly foreign = new Set<string>();
  private readonly pattern: RegExp;

  constructor(private readonly prefix: string) {
    this.pattern = new RegExp(`^(?:${prefix}(a|aaaa|cname|srv|txt|ptr)-|_poddns-(a|aaaa|cname|srv|txt|ptr)\\.)(.+)$`);
  }

  usualKeyOf({ name, type, setIdentifier }: SetKey): SetKey {
    return { name: `${this.prefix}${type.toLowerCase()}-${name}`, type: 'TXT', setIdentifier };
  }

  markedBy({ name, type, setIdentifier }: SetKey): SetKey | undefined {
    const [, usual, reserved, marked] = (type === 'TXT' && this.pattern.exec(name)) || [];
    return marked ? { name: marked, type: (usual ?? reserved).toUpperCase(), setIdentifier } : undefined;
  }

  /** Everybody's claims on a set. */
  claimsOn(zone: StoredZone, key: SetKey): string[] {
    return [this.usualKeyOf(key).name, `_poddns-${key.type.toLowerCase()}.${key.name}`]
      .flatMap((name) => zone.get(name, 'TXT', key.setIdentifier)?.values ?? [])
      .filter((value) => value.startsWith('heritage='));
  }

  claimOn(zone: StoredZone, key: SetKey): string | undefined {
    return this.claimsOn(zone, key).find(isOurClaim);
  }

  isForeign(zone: StoredZone, key: SetKey): boolean {
    return this.foreign.has(`${zone.zone.id} ${keyOf(key)}`);
  }

  setForeign(zone: StoredZone, key: SetKey, isForeign: boolean): void {
    this.foreign[isForeign ? 'add' : 'delete'](`${zone.zone.id} ${keyOf(key)}`);
  }
}
