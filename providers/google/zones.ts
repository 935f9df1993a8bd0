import { ProviderError } from '../../src/base/errors.ts';
import { anyOf, quoted } from '../../src/base/wording.ts';
import { canonicalName, zoneMayPassFilter } from '../../src/dns/names.ts';
import type { Caller, ProviderContext, Zone } from '../../src/provider/provider.ts';
import type { Api } from './api.ts';

/** A zone with one of these gets its answers from somewhere other than its own record sets. */
const ANSWERS_ELSEWHERE = [
  'peeringConfig',
  'forwardingConfig',
  'serviceDirectoryConfig',
  'reverseLookupConfig',
] as const;

interface ManagedZone extends Partial<Record<(typeof ANSWERS_ELSEWHERE)[number], object>> {
  /** A number, as text. */
  readonly id?: string;
  readonly name?: string;
  readonly dnsName?: string;
  readonly visibility?: string;
}

type FoundZone = Pick<Zone, 'id' | 'name' | 'visibility'>;

export async function findZones(
  api: Api,
  { zoneIds, domainFilter }: ProviderContext,
  visibility: Zone['visibility'],
  caller: Caller,
): Promise<FoundZone[]> {
  // Terraform writes a zone's id as projects/PROJECT/managedZones/NAME.
  const wanted = zoneIds.map((id) => id.slice(id.lastIndexOf('/') + 1).toLowerCase());
  const call = { operation: 'managedZones.list', path: '/managedZones' } as const;
  const pages = await api.pages(caller, call, 'managedZones', (zone: ManagedZone): FoundZone[] => {
    if (!zone.name || !zone.dnsName) throw new Error('the reply has a zone without a name');
    // The API takes a zone's name or its number, so a zone goes by the one that --zone-id-filter uses.
    const id = wanted.length > 0 ? wanted.find((it) => it === zone.name || it === zone.id) : zone.name;
    if (!id || ANSWERS_ELSEWHERE.some((field) => zone[field])) return [];
    return [
      { id, name: canonicalName(zone.dnsName), visibility: zone.visibility === 'private' ? 'private' : 'public' },
    ];
  });

  const zones = pages.flat(2);
  if (wanted.length > 0 && zones.length === 0) {
    const names = anyOf(wanted.map((id) => quoted(id)));
    const remedy = 'check --zone-id-filter and --google-project';
    throw new ProviderError('denied', `The project has no zone ${names} that holds its own records; ${remedy}.`);
  }
  return zones.filter(
    (zone) =>
      zone.name && (!visibility || zone.visibility === visibility) && zoneMayPassFilter(zone.name, domainFilter),
  );
}
