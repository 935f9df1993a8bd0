import { addressType, parseAddress } from '../../src/dns/addresses.ts';
import { canonicalName, isWithin, parseName } from '../../src/dns/names.ts';
import type { Caller } from '../../src/provider/provider.ts';
import { outcomeOf, type NameServer } from '../rfc2136/name-server.ts';
import { decodeValue, typeCode } from '../rfc2136/rdata.ts';
import { zoneFailure } from '../rfc2136/refusal.ts';
import { encodeRequest, type RecordSink } from '../rfc2136/request.ts';
import { CLASS, dataOf, encodeName, NO_DATA, OPCODE, TYPE } from '../rfc2136/wire.ts';
import type { Settings } from './settings.ts';

// A zone's own records: its SOA, its NS records, and the addresses of those name servers (glue).

/** The chart starts each zone with this name server, because BIND loads no zone without one. */
const PLACEHOLDER = 'unassigned.invalid';
/** Short enough to follow a new balancer in minutes. */
export const NAME_SERVER_TTL = 300;
/** Refresh, retry and expire. Only a secondary would use them, and there is none. */
const SOA_TIMERS = [3600, 600, 86_400];
/** BIND ignores an SOA whose serial is not ahead, and other updates raise the serial between our read and our write. */
const SERIAL_STEP = 100_000;

/** A zone's name servers, each with its addresses if it lies in one of our zones. */
export type NameServers = ReadonlyMap<string, readonly string[]>;

/** The deepest of the zones that holds a name. */
function zoneOf(name: string, zones: readonly string[]): string | undefined {
  return zones.filter((zone) => isWithin(name, zone)).sort((left, right) => right.length - left.length)[0];
}

/** A name in our zones needs an address. A balancer that has only a host name, as on AWS, is named directly. */
export function chooseNameServers(settings: Settings, serviceAddresses: readonly string[]): NameServers {
  const reachedAt = [...settings.addresses, ...serviceAddresses];
  const addresses = reachedAt.flatMap((it) => parseAddress(it) ?? []);
  const chosen = new Map<string, readonly string[]>();
  for (const name of settings.nameServers) {
    if (!zoneOf(name, settings.zones)) chosen.set(name, []);
    else if (addresses.length > 0) chosen.set(name, addresses);
  }
  return chosen.size > 0 ? chosen : new Map(reachedAt.flatMap((it) => parseName(it) ?? []).map((name) => [name, []]));
}

export function query(server: NameServer, name: string, type: string, caller: Caller): Promise<string[]> {
  return server.ask(
    encodeRequest({ opcode: OPCODE.QUERY, name, type: typeCode(type) }),
    (send) => caller.read('query', send),
    (reply) => {
      const outcome = outcomeOf(reply);
      if (outcome !== 'NOERROR' && outcome !== 'NXDOMAIN') throw zoneFailure(server, name, outcome);
      const answers = reply.answers.filter((record) => record.type === typeCode(type));
      return answers.map((record) => decodeValue(type, dataOf(reply, record)).value);
    },
  );
}

const readTargets = async (server: NameServer, zone: string, caller: Caller): Promise<string[]> =>
  (await query(server, zone, 'NS', caller)).map(canonicalName).sort();

/** What the server holds now. It is empty until an address is known. */
export async function readNameServers(
  server: NameServer,
  zone: string,
  { zones }: Settings,
  caller: Caller,
): Promise<NameServers> {
  const found = new Map<string, string[]>();
  for (const name of (await readTargets(server, zone, caller)).filter((it) => it !== PLACEHOLDER)) {
    const types = zoneOf(name, zones) ? ['A', 'AAAA'] : [];
    found.set(name, (await Promise.all(types.map((type) => query(server, name, type, caller)))).flat().sort());
  }
  return found;
}

function encodeSoa(primary: string, mailbox: string, serial: number, negativeTtl: number): Buffer {
  const numbers = Buffer.alloc(20);
  [serial % 2 ** 32, ...SOA_TIMERS, negativeTtl].forEach((it, index) => numbers.writeUInt32BE(it, index * 4));
  return Buffer.concat([encodeName(primary), encodeName(mailbox), numbers]);
}

/** Writes a zone's own records in one update. With no `wanted`, as when a balancer is being replaced, NS and glue stay. */
export async function writeApex(
  server: NameServer,
  zone: string,
  wanted: NameServers,
  { zones, nameServers, mailbox = `hostmaster.${zone}`, negativeTtl }: Settings,
  caller: Caller,
): Promise<void> {
  const [soa = ''] = await query(server, zone, 'SOA', caller);
  const targets = await readTargets(server, zone, caller);
  const [primary = PLACEHOLDER] = [...wanted.keys(), ...targets];
  const serial = Number(soa.split(' ')[2]) + SERIAL_STEP;
  const edit = (records: RecordSink): void => {
    records.add(zone, 'SOA', CLASS.IN, negativeTtl, encodeSoa(primary, mailbox, serial, negativeTtl));
    if (wanted.size === 0) return;
    for (const name of nameServers.filter((it) => zoneOf(it, zones) === zone)) {
      for (const type of ['A', 'AAAA']) records.add(name, type, CLASS.ANY, 0, NO_DATA);
      for (const address of wanted.get(name) ?? [])
        records.add(name, addressType(address), CLASS.IN, NAME_SERVER_TTL, address);
    }
    // RFC 2136 never deletes a zone's last NS record, so the new ones go in before the old ones go out.
    for (const name of wanted.keys()) records.add(zone, 'NS', CLASS.IN, NAME_SERVER_TTL, encodeName(name));
    for (const name of targets.filter((it) => !wanted.has(it)))
      records.add(zone, 'NS', CLASS.NONE, 0, encodeName(name));
  };
  await server.ask<void>(
    encodeRequest({ opcode: OPCODE.UPDATE, name: zone, type: TYPE.SOA, authorities: edit }),
    (send) => caller.write('UPDATE', send),
    (reply) => {
      if (reply.rcode !== 0) throw zoneFailure(server, zone, outcomeOf(reply));
    },
  );
}
