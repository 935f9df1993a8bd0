import { Resolver } from 'node:dns/promises';
import { messageOf } from '../../src/base/errors.ts';
import { addressType, parseAddress } from '../../src/dns/addresses.ts';
import { canonicalName, isWithin, parentOf } from '../../src/dns/names.ts';
import { sameValues, sortedValues } from '../../src/dns/record-set.ts';
import type { CheckResult } from '../../src/provider/provider.ts';
import { NAME_SERVER_TTL, type NameServers } from './apex.ts';
import { askDirectly, TRANSPORTS, type Transport } from './ask.ts';

/** A zone as this replica serves it. */
export interface ServedZone {
  readonly name: string;
  readonly nameServers: NameServers;
}

interface Parent {
  readonly name: string;
  readonly addresses: readonly string[];
}

/** What one server of the parent said about the zone. */
interface Referral {
  readonly from: string;
  readonly transport: Transport;
  /** Undefined if it gave no usable answer, and empty if it does not delegate the zone. */
  readonly records: readonly string[] | undefined;
}

const result = (check: string, status: CheckResult['status'], message: string): CheckResult => ({
  check,
  status,
  message,
});
const nsRecord = (zone: string, target: string): string => `${zone}. ${NAME_SERVER_TTL} IN NS ${target}.`;
const glueRecord = (name: string, address: string): string =>
  `${name}. ${NAME_SERVER_TTL} IN ${addressType(address)} ${address}`;

/** A parent needs glue only for a name server inside the zone that it delegates. */
function parentRecords({ name: zone, nameServers }: ServedZone): string[] {
  const glue = [...nameServers].filter(([name]) => isWithin(name, zone));
  return [
    ...[...nameServers.keys()].map((name) => nsRecord(zone, name)),
    ...glue.flatMap(([name, addresses]) => addresses.map((address) => glueRecord(name, address))),
  ];
}

async function addressesOf(name: string, resolver: Resolver): Promise<string[]> {
  const answers = await Promise.allSettled([resolver.resolve4(name), resolver.resolve6(name)]);
  return answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []));
}

async function findParent(zone: string, resolver: Resolver): Promise<Parent | undefined> {
  for (let name = parentOf(zone); name; name = parentOf(name)) {
    const servers = await resolver.resolveNs(name).catch(() => []);
    if (servers.length === 0) continue;
    return { name, addresses: (await Promise.all(servers.map((server) => addressesOf(server, resolver)))).flat() };
  }
  return undefined;
}

async function askParent(from: string, transport: Transport, zone: string): Promise<Referral> {
  const reply = await askDirectly(from, transport, zone, 'SOA').catch(() => undefined);
  const targets = (reply?.authorities ?? []).flatMap((record) =>
    record.type === 'NS' && canonicalName(record.name) === zone ? canonicalName(record.data) : [],
  );
  if (targets.length === 0) return { from, transport, records: reply?.flag_aa ? [] : undefined };
  const glue = (reply?.additionals ?? []).flatMap((record) =>
    (record.type === 'A' || record.type === 'AAAA') && isWithin(canonicalName(record.name), zone)
      ? glueRecord(canonicalName(record.name), parseAddress(record.data) ?? record.data)
      : [],
  );
  return { from, transport, records: sortedValues([...targets.map((target) => nsRecord(zone, target)), ...glue]) };
}

async function checkParent(zone: ServedZone, resolver: Resolver): Promise<CheckResult[]> {
  const parent = await findParent(zone.name, resolver);
  const asked = (parent?.addresses ?? []).flatMap((it) => TRANSPORTS.map((via) => askParent(it, via, zone.name)));
  const referrals = (await Promise.all(asked)).filter(({ records }) => records);
  if (!parent || !referrals.some(({ records }) => records?.length)) {
    const finding =
      referrals.length > 0
        ? `${parent?.name} does not delegate ${zone.name}`
        : `No server of the zone above ${zone.name} answers from here`;
    const isForwarded = await resolver.resolveSoa(zone.name).then(
      ({ nsname }) => zone.nameServers.has(canonicalName(nsname)),
      () => false,
    );
    return [
      isForwarded
        ? result('delegation', 'ok', `${finding}, but the resolver reaches the zone.`)
        : result(
            'delegation',
            'warning',
            `${finding}, and the resolver does not reach the zone; add the parent records, or a conditional forwarder.`,
          ),
    ];
  }

  const wanted = sortedValues(parentRecords(zone));
  const failures = referrals.flatMap(({ from, records = [] }) => {
    if (sameValues(records, wanted)) return [];
    const edits = [
      ...wanted.filter((record) => !records.includes(record)).map((record) => `add "${record}"`),
      ...records.filter((record) => !wanted.includes(record)).map((record) => `remove "${record}"`),
    ];
    return result(
      'delegation',
      'failed',
      `The server ${from} of ${parent.name} differs from the zone; ${edits.join(', ')}.`,
    );
  });
  if (failures.length > 0) return failures;
  const [missing] = TRANSPORTS.filter((via) => !referrals.some(({ transport }) => transport === via));
  const fact = `${parent.name} delegates ${zone.name} to this name server`;
  return [
    missing
      ? result(
          'delegation',
          'warning',
          `${fact}, but none of its servers answers over ${missing}; open that port 53 too.`,
        )
      : result('delegation', 'ok', `${fact}, over UDP and TCP.`),
  ];
}

async function checkAddress(zone: ServedZone, address: string, transport: Transport): Promise<CheckResult> {
  const subject = `${address} for ${zone.name} over ${transport}`;
  try {
    const reply = await askDirectly(address, transport, zone.name, 'SOA');
    const isOurs = reply.answers?.some((it) => it.type === 'SOA' && zone.nameServers.has(canonicalName(it.data.mname)));
    return reply.flag_aa && isOurs
      ? result('name server', 'ok', `Reached ${subject}.`)
      : result('name server', 'failed', `Another server answers at ${subject}; check where that address leads.`);
  } catch (error) {
    // Many clusters give their pods no IPv6 route, though the balancer has one.
    const { code } = error as NodeJS.ErrnoException;
    const hasNoRoute = addressType(address) === 'AAAA' && (code === 'ENETUNREACH' || code === 'EADDRNOTAVAIL');
    const problem = `Cannot reach ${subject} (${messageOf(error)})`;
    return hasNoRoute
      ? result('name server', 'warning', `${problem}; test it from a machine with IPv6.`)
      : result(
          'name server',
          'failed',
          `${problem}; check that a replica is ready, and that ${transport} port 53 is open.`,
        );
  }
}

async function checkNameServer(zone: ServedZone, name: string, resolver: Resolver): Promise<CheckResult[]> {
  const glue = zone.nameServers.get(name) ?? [];
  const addresses = glue.length > 0 ? glue : await addressesOf(name, resolver);
  if (addresses.length === 0)
    return [result('name server', 'failed', `${name} has no address; give it that of the name servers' Service.`)];
  return Promise.all(addresses.flatMap((it) => TRANSPORTS.map((transport) => checkAddress(zone, it, transport))));
}

/** Lists what the parent zone must hold, and follows the delegation as a resolver would. */
export async function checkDelegation(zone: ServedZone, resolvers: readonly string[]): Promise<CheckResult[]> {
  if (zone.nameServers.size === 0) {
    const remedy = 'wait for the Service to get its balancer, or set provider.embedded.addresses';
    return [result('name server', 'failed', `The name server of ${zone.name} has no address yet; ${remedy}.`)];
  }
  const resolver = new Resolver({ timeout: 2000, tries: 2 });
  if (resolvers.length > 0) resolver.setServers([...resolvers]);
  const findings = await Promise.all([
    checkParent(zone, resolver),
    ...[...zone.nameServers.keys()].map((name) => checkNameServer(zone, name, resolver)),
  ]);
  return [...parentRecords(zone).map((record) => result('parent record', 'ok', record)), ...findings.flat()];
}
