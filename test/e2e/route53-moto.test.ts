import type { RecordSet } from '../../src/dns/record-set.ts';
import { contentOf, create, guard, guardAbsent, marking, remove, update, ZoneClient } from '../providers/client.ts';
import { address, markerFor, routed } from '../providers/route53-support.ts';
import { route53Provider, type ProviderOptions } from '../fakes/route53-env.ts';
import { startMoto, type Moto } from '../lab/moto.ts';

// A second opinion on the wire format, from an implementation that is not ours. moto checks a change against its
// history rather than against the zone, so preconditions, limits and throttling are left to the stand-in.

let moto: Moto;
let ids: string[];
let us: ZoneClient;
const clients: ZoneClient[] = [];

async function connect(options: ProviderOptions) {
  clients.push(await ZoneClient.open(await route53Provider(moto.url, options), 'example.com'));
  return clients.at(-1)!;
}

beforeAll(async () => {
  moto = await startMoto();
  ids = [
    await moto.createZone('example.com', { tags: { team: 'data', tier: 'one' } }),
    await moto.createZone('example.com', { private: true, tags: { team: 'web', tier: 'one' } }),
  ];
  us = await connect({ flags: { 'aws-zone-type': 'public' } });
});
afterAll(async () => {
  for (const client of clients) client.close();
  await moto?.stop();
});

test('chooses between zones of one name by type, id and tag', async () => {
  expect(us.zone).toMatchObject({ id: ids[0], visibility: 'public' });
  const ways: ProviderOptions[] = [
    { flags: { 'aws-zone-type': 'private' } },
    { zoneIds: [ids[1]] },
    { flags: { 'aws-zone-tags': ['team=web'] } },
  ];
  for (const way of ways) expect((await connect(way)).zone).toMatchObject({ id: ids[1], visibility: 'private' });
});

test('assumes a role', async () => {
  const role = 'arn:aws:iam::123456789012:role/dns';
  const client = await connect({ flags: { 'aws-assume-role': role, 'aws-assume-role-external-id': 'outside' } });
  expect(client.zone.id).toBe(ids[0]);
  // Another account has no zones, which shows that the role's credentials were the ones used.
  await expect(connect({ flags: { 'aws-assume-role': role.replace('1234', '4321') } })).rejects.toThrow(/not list/);
});

test.each([
  ['a', 'A', ['192.0.2.1', '192.0.2.10'], ['192.0.2.2']],
  ['aaaa', 'AAAA', ['2001:db8::1'], ['100::']],
  ['cname', 'CNAME', ['one.example.net.'], ['two.example.net.']],
  ['_kafka._tcp', 'SRV', ['0 50 9092 a.example.net.'], ['0 50 9092 a.example.net.', '0 50 9092 b.example.net.']],
  ['ptr', 'PTR', ['one.example.net.'], ['two.example.net.']],
  ['txt', 'TXT', ['say "hi" \\ żółć'], ['y'.repeat(600)]],
  ['*.wild', 'A', ['192.0.2.1'], ['192.0.2.2']],
])('creates, updates and deletes %s %s', async (host, type, one, two) => {
  const name = `${host}.example.com`;
  const [first, second] = [us.set(name, type, one), us.set(name, type, two)];
  await us.apply(create(first));
  expect(await us.read(name)).toEqual([first]);
  await us.apply(update(await us.get(first), second));
  expect(await us.list(name)).toEqual([second]);
  await us.apply(remove(second));
  expect(await us.read(name)).toEqual([]);
});

test.each<[string, Record<string, string>]>([
  ['weighted', { 'aws-weight': '10', 'aws-health-check-id': 'abc' }],
  ['latency', { 'aws-region': 'eu-west-1' }],
  ['failover', { 'aws-failover': 'SECONDARY' }],
  ['geo', { 'aws-geolocation-country-code': 'US', 'aws-geolocation-subdivision-code': 'CA' }],
  ['multi', { 'aws-multi-value-answer': 'true' }],
])('reads a %s set back as it was written', async (host, properties) => {
  const set = routed(address(host, 1), host, properties);
  await us.apply(create(set));
  expect(contentOf(await us.read(set.name))).toEqual(contentOf([set]));
  await us.apply(remove(await us.get(set)));
  expect(await us.read(set.name)).toEqual([]);
});

test('moves a pod under its guarded marker in one call, which becomes live', async () => {
  const pod = address('pod', 1);
  const [, marker] = await us.apply(create(pod), marking(pod, create(markerFor(pod))));
  us.calls.length = 0;
  const move = [update(pod, address('pod', 2)), marking(pod, guard(marker))];
  const { receipt, stored } = await us.provider.apply(us.zone, move, us.caller);
  expect(us.calls).toEqual(['ChangeResourceRecordSets']);
  expect(stored).toEqual([{ ...marker, ttl: 301 }]);
  expect(await us.read(marker.name, pod.name)).toEqual([stored![0], address('pod', 2)]);
  expect(await us.provider.isLive!(receipt!, us.caller)).toBe(true);
  await us.apply(update(address('pod', 2), address('pod', 3)), marking(pod, guard(stored![0])));
  expect(await us.read(marker.name, pod.name)).toEqual([{ ...marker, ttl: 302 }, address('pod', 3)]);
});

test('is stale on a repeated create, and on a set that should be absent', async () => {
  const set = address('twice', 1);
  await us.apply(create(set));
  await expect(us.apply(create(set))).rejects.toMatchObject({ kind: 'stale' });
  await expect(us.apply(guardAbsent(set))).rejects.toMatchObject({ kind: 'stale' });
});

test('lists and reads across pages', async () => {
  const sets: RecordSet[] = Array.from({ length: 700 }, (_, index) => address(`pod-${index}.many`, 1));
  await us.applyAll(sets.map(create));
  expect(contentOf(await us.list('many.example.com'))).toEqual(contentOf(sets));
  const some = sets.filter((_, index) => index % 7 === 0);
  expect(contentOf(await us.read(...some.map(({ name }) => name)))).toEqual(contentOf(some));
});
