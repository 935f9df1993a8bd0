import { join } from 'node:path';
import { isLegalName, isWildcard, isWithin } from '../../src/dns/names.ts';
import { zoneLines } from '../../src/dns/presentation.ts';
import { sameValues, srvTargetOf, type RecordSet } from '../../src/dns/record-set.ts';
import { messageOf, ProviderError, UsageError } from '../../src/base/errors.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import { plainForm, zonesNamed } from '../../src/provider/plain-dns.ts';
import type { Provider, ProviderContext, Zone } from '../../src/provider/provider.ts';
import type { flags } from './flags.ts';
import { parseZone } from './parse.ts';
import { ZoneFile } from './zone-file.ts';

/** Every write copies the whole file, so few large ones are cheapest. */
const CHANGES_IN_A_WRITE = 250_000;
/** A set must fit in one DNS answer, of 65,535 bytes. */
const SET_BYTES = 64_000;
const RECORD_OVERHEAD_BYTES = 12;

function answerBytes(type: string, value: string): number {
  if (type === 'A' || type === 'AAAA') return RECORD_OVERHEAD_BYTES + (type === 'A' ? 4 : 16);
  const bytes = Buffer.byteLength(value);
  return RECORD_OVERHEAD_BYTES + bytes + Math.floor(bytes / 255) + 1;
}

/** The names in a set that must be host names. If one is not, BIND refuses the whole zone. */
function hostNamesOf({ name, type, values }: RecordSet): readonly string[] {
  if (type === 'SRV') return values.map(srvTargetOf);
  if (type === 'PTR') return values.map((value) => value.slice(0, -1));
  return type === 'A' || type === 'AAAA' ? [name] : [];
}

function storedForm(zone: Zone, set: RecordSet): RecordSet | string {
  const odd = hostNamesOf(set).find((name) => name.includes('_'));
  if (odd) return `${odd} is not a host name, so BIND would not load the zone; choose a name with no underscore.`;
  return plainForm(zone, set, { minTtl: 0, bytes: SET_BYTES, bytesOf: ({ type }, value) => answerBytes(type, value) });
}

/** Refuses a set whose lines would not parse as that set, since one bad line makes a server refuse the whole file. */
function checkReadsBack(zone: Zone, set: RecordSet): void {
  const values: string[] = [];
  try {
    const file = { text: zoneLines(set).join('\n'), path: zone.name };
    parseZone(zone.name, file, {
      entry(_, { record }) {
        if (record?.name !== set.name || record.type !== set.type) throw new Error('its name would read as another');
        values.push(record.value);
      },
    });
    if (!isWithin(set.name, zone.name)) throw new Error(`it is outside ${zone.name}`);
    if (values.length === 0 || !sameValues(values, set.values)) throw new Error('its values would read as others');
  } catch (cause) {
    const problem = `${JSON.stringify(set.name)} ${set.type} cannot be written in a zone file (${messageOf(cause)})`;
    throw new ProviderError('refused', `${problem}; correct that name or value.`);
  }
}

function readZoneNames({ domainFilter }: ProviderContext): string[] {
  const names = domainFilter.include.map((domain) => domain.replace(/^\./, ''));
  if (names.length === 0)
    throw new UsageError('The zonefile provider needs a zone; name each one with --domain-filter.');
  const bad = names.find((name) => !isLegalName(name) || isWildcard(name));
  if (bad === undefined) return names;
  throw new UsageError(`--domain-filter ${JSON.stringify(bad)} is not a zone's name; give one such as example.com.`);
}

export function createProvider(settings: FlagValues<typeof flags>, context: ProviderContext): Provider {
  const folder = settings['zonefile-dir'];
  if (!folder) throw new UsageError('The zonefile provider needs a folder for its files; set --zonefile-dir.');
  const zones = zonesNamed(readZoneNames(context), context, { changes: CHANGES_IN_A_WRITE });
  const files = new Map<string, ZoneFile>();
  const fileOf = ({ name }: Zone): ZoneFile => {
    const file = files.get(name) ?? new ZoneFile(name, join(folder, `${name}.zone`));
    files.set(name, file);
    return file;
  };

  return {
    name: 'zonefile',
    capabilities: { sharedSets: true, setIdentifiers: false },
    quotas: {},
    listZones: () => Promise.resolve([...zones]),
    listRecords: (zone, caller, knownVersion) => caller.read('read', () => fileOf(zone).list(knownVersion)),
    readNames: (zone, names, caller) => caller.read('read', () => fileOf(zone).readNames(names)),
    storedForm,
    weigh: () => ({ changes: 1 }),
    async apply(zone, changes, caller) {
      for (const { before, after } of changes) if (after && after !== before) checkReadsBack(zone, after);
      await caller.write('write', (signal) => fileOf(zone).apply(changes, signal));
      return {};
    },
  };
}
