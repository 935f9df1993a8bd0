import { startAzure, type AzureServer } from '../fakes/azure-server.ts';
import { ACCOUNT, armError, THROTTLED } from '../fakes/azure.ts';
import { contentOf, create, guard, guardAbsent, marking, remove, update, ZoneClient } from './client.ts';

const POD = 'pod.example.com';
const CLAIM = 'heritage=external-dns,external-dns/owner=poddns-us';
const SHORT_THROTTLE = { ...THROTTLED, headers: { 'retry-after': '0.01' } };

describe.each(['public', 'private'] as const)('a %s Azure zone', (kind) => {
  let server: AzureServer;
  let us: ZoneClient;
  const address = (name = POD, value = '10.0.0.1') => us.set(name, 'A', [value]);
  const parking = () => us.set(POD, 'CNAME', [`_poddns-parked.${POD}.`], 5);
  const markerOf = ({ name, type }, text = CLAIM) => us.set(`${type.toLowerCase()}-${name}`, 'TXT', [text]);
  const claim = (set) => [create(set), marking(set, create(markerOf(set)))];
  const release = (set) => [remove(set), marking(set, remove(markerOf(set)))];
  const records = () =>
    server.zone
      .all()
      .map(({ name, type }) => `${name.replace('.example.com', '')} ${type}`)
      .sort();
  const writes = () =>
    server.calls
      .filter(({ operation }) => operation === 'Put' || operation === 'Delete')
      .map(({ operation, url }) => `${operation} ${url.pathname.split('/').slice(-2).join('/')}`);
  const publish = async (set = address()) => {
    await us.apply(...claim(set));
    server.calls.length = us.calls.length = 0;
    return set;
  };

  beforeEach(async () => {
    server = await startAzure({ kind, zones: ['example.com', '0.10.in-addr.arpa'] });
    us = await ZoneClient.open(server.provider(), 'example.com');
  });
  afterEach(() => server.stop());

  describe('is read', () => {
    test('with its visibility, its quota and the filters', async () => {
      expect(us.zone).toMatchObject({ visibility: kind, capacity: { limit: kind === 'public' ? 10_000 : 25_000 } });
      const names = async (context) =>
        (await server.provider({}, {}, context).listZones(us.caller)).map(({ name }) => name);
      expect(await names({ domainFilter: { include: ['db.example.com'], exclude: [] } })).toEqual(['example.com']);
      expect(await names({ zoneIds: [server.zone.id.toUpperCase()] })).toEqual(['example.com']);
      expect(await names({ zoneIds: ['example.com'] })).toEqual(['example.com']);
      expect(await names({ zoneIds: ['ample.com'] })).toEqual([]);
    });

    test('with names and values in canonical form, and types that poddns does not write', async () => {
      server.zone.seed('Mixed.example.com', 'AAAA', ['2001:0DB8:0:0:0:0:0:1']);
      server.zone.seed('www.example.com', 'CNAME', ['Host.Example.NET']);
      server.zone.seed('example.com', 'MX', ['10 mail.example.net']);
      server.zone.seed('empty.example.com', 'A', []);
      const values = Object.fromEntries((await us.list()).map((set) => [`${set.name} ${set.type}`, set.values]));
      expect(values).toMatchObject({
        'mixed.example.com AAAA': ['2001:db8::1'],
        'www.example.com CNAME': ['host.example.net.'],
        'example.com MX': ['10 mail.example.net'],
        'example.com SOA': [expect.stringMatching(kind === 'public' ? / 300$/ : / 10$/)],
        'empty.example.com A': [],
      });
      const apex = (await us.list()).filter(({ name }) => name === 'example.com');
      expect(contentOf(await us.read('example.com'))).toEqual(contentOf(apex));
    });

    test("with Azure's own sets marked as not ours to write", async () => {
      const more = kind === 'public' ? { targetResource: { id: '/subscriptions/x' } } : { isAutoRegistered: true };
      server.zone.seed(POD, 'A', kind === 'public' ? [] : ['10.0.0.4'], 10, more);
      expect(await us.read(POD)).toMatchObject([{ unmodelled: 'other' }]);
    });

    test.each([
      ['has no list', { status: 200, body: {} }],
      ['is not JSON', { status: 200, body: '<html>Sign in to the proxy</html>' }],
      ['has a set with no ETag', { status: 200, body: { value: [{ name: 'x', type: 'A', properties: {} }] } }],
      ['is a redirect', { status: 302, headers: { location: '/elsewhere' } }],
    ])('whole or not at all, when a page %s', async (_, reply) => {
      server.fail('List', reply);
      await expect(us.list()).rejects.toMatchObject({ kind: 'unavailable' });
    });

    test('without sending the token to a next page on another host, or round in a circle', async () => {
      const other = await startAzure({ kind });
      server.fail('List', { status: 200, body: { value: [], nextLink: `${other.url}/next` } });
      await expect(us.list().finally(other.stop)).rejects.toThrow('links to another host');
      expect(other.calls).toEqual([]);

      const nextLink = `${server.url}${server.calls.at(-1)!.url.pathname}`;
      for (const skip of [0, 1]) server.fail('List', { status: 200, body: { value: [], nextLink } }, skip);
      await expect(us.list()).rejects.toThrow('does not end');
    });

    test("without taking a proxy's 404, or a deleted zone, for a free name", async () => {
      server.fail('Get', { status: 404, body: 'Not Found' });
      await expect(us.read(POD)).rejects.toMatchObject({ kind: 'unavailable' });
      server.azure.zones.shift();
      await expect(us.read(POD)).rejects.toMatchObject({
        kind: 'denied',
        message: expect.stringContaining('cannot find the zone example.com'),
      });
    });

    test('by one listing where reading each name would use up the gets', async () => {
      await publish();
      const paced = await ZoneClient.open(server.provider({ 'azure-rate-percent': 100 }), 'example.com');
      const names = Array.from({ length: 150 }, (_, index) => `pod-${index}.example.com`);
      expect(contentOf(await paced.read(POD, ...names))).toEqual(contentOf([address()]));
      expect([server.count('List'), server.count('Get')]).toEqual([1, 0]);
    });
  });

  describe('stores', () => {
    test('the first 20 values, a TTL of at least 1, and the text that fits', () => {
      const values = Array.from({ length: 25 }, (_, index) => `10.0.0.${25 - index}`);
      expect(us.set(POD, 'A', values, 0)).toMatchObject({ ttl: 1, values: values.slice(0, 20).sort() });
      expect(us.set(POD, 'TXT', ['a'.repeat(4000), 'b'.repeat(97)]).values).toEqual(['a'.repeat(4000)]);
      expect(() => us.set('example.com', 'CNAME', ['a.example.net.'])).toThrow('apex');
    });

    test('an address at the apex, and a PTR in a reverse zone', async () => {
      await us.apply(create(address('example.com')));
      expect(server.zone.values('example.com', 'A')).toEqual(['10.0.0.1']);
      const reverse = await ZoneClient.open(server.provider(), '0.10.in-addr.arpa');
      const pointer = reverse.set('1.0.0.10.in-addr.arpa', 'PTR', [`${POD}.`]);
      await reverse.apply(create(pointer));
      expect(contentOf(await reverse.read(pointer.name))).toEqual(contentOf([pointer]));
    });

    test('a move with one write, keeping the metadata that someone added', async () => {
      const before = await publish();
      server.zone.seed(POD, 'A', before.values, before.ttl, { metadata: { team: 'data' } });
      await us.apply(update(before, address(POD, '10.0.0.2')), marking(before, guard(markerOf(before))));
      expect([writes(), server.count('Get'), server.count('List')]).toEqual([['Put A/pod'], 2, 0]);
      expect(server.zone.find(POD, 'A')!.properties.metadata).toEqual({ team: 'data' });
    });

    test('a marker before its data and after it on deletion, and an SRV value after its target', async () => {
      const srv = us.set('_pg._tcp.example.com', 'SRV', [`0 50 5432 ${POD}.`]);
      await us.apply(...claim(srv), ...claim(address()));
      await us.apply(...release(address()).reverse());
      expect(writes()).toEqual([
        'Put TXT/a-pod',
        'Put A/pod',
        'Put TXT/srv-_pg._tcp',
        'Put SRV/_pg._tcp',
        'Delete A/pod',
        'Delete TXT/a-pod',
      ]);
    });

    test('the old claim beside the new one while a value leaves a shared set', async () => {
      const before = await publish();
      const seen: unknown[] = [];
      server.before('Put', () => void seen.push(server.zone.values(`a-${POD}`, 'TXT')), 1);
      const marker = update(markerOf(before), markerOf(before, `${CLAIM},new`));
      await us.apply(update(before, address(POD, '10.0.0.2')), marking(before, marker));
      expect([...seen, server.zone.values(`a-${POD}`, 'TXT')]).toEqual([[CLAIM, `${CLAIM},new`], [`${CLAIM},new`]]);
    });
  });

  describe('changes a type', () => {
    test('with nothing between the delete and the create, not even a pause of the account', async () => {
      await publish();
      server.before('Delete', () => us.caller.pause(3_600_000));
      await us.apply(create(parking()), remove(address()));
      expect(server.calls.slice(-2).map(({ operation }) => operation)).toEqual(['Delete', 'Put']);
      expect(server.zone.values(POD, 'CNAME')).toEqual(parking().values);
    });

    test('from both address types to parking and back, with the markers around it', async () => {
      const both = [await publish(), await publish(us.set(POD, 'AAAA', ['fd00::1']))];
      await us.apply(...both.flatMap(release), ...claim(parking()));
      expect(writes().map((it) => it.split('/')[0].replace('AAAA', 'A'))).toEqual([
        'Put TXT',
        'Delete A',
        'Delete A',
        'Put CNAME',
        'Delete TXT',
        'Delete TXT',
      ]);
      await us.apply(...both.flatMap(claim), ...release(parking()));
      expect(records()).toEqual(['a-pod TXT', 'aaaa-pod TXT', 'pod A', 'pod AAAA']);
    });

    test("taking external-dns's old marker out of a CNAME's way after the set that it marks", async () => {
      const legacy = us.set(POD, 'TXT', [CLAIM]);
      await us.apply(create(address()), create(legacy));
      await us.apply(marking(address(), remove(legacy)), remove(address()), ...claim(parking()));
      expect(writes().slice(2)).toEqual(['Put TXT/cname-pod', 'Delete A/pod', 'Delete TXT/pod', 'Put CNAME/pod']);
    });

    test.each([
      ['putting the address back', 'lb.example.net.', 'stale', ['a-pod TXT', 'pod A', 'pod MX']],
      ["but never putting a dead pod's address back", `_poddns-parked.${POD}.`, 'unavailable', ['a-pod TXT', 'pod MX']],
    ])('or fails on a record that it did not read, %s', async (_, target, failure, expected) => {
      await publish();
      server.zone.seed(POD, 'MX', ['10 mail.example.net']);
      const changes = [...release(address()), ...claim(us.set(POD, 'CNAME', [target]))];
      await expect(us.apply(...changes)).rejects.toMatchObject({ kind: failure });
      expect(records()).toEqual(expected);
    });
  });

  describe('after a failure', () => {
    test.each(['Put', 'Delete'])('keeps an edit that came between the read and the %s', async (operation) => {
      const before = await publish();
      server.before(operation, () => server.zone.seed(POD, 'A', ['192.0.2.7']));
      const changes = operation === 'Put' ? [update(before, address(POD, '10.0.0.2'))] : release(before);
      await expect(us.apply(...changes)).rejects.toMatchObject({ kind: 'stale' });
      expect([server.zone.values(POD, 'A'), records()]).toEqual([['192.0.2.7'], ['a-pod TXT', 'pod A']]);
    });

    test.each([
      ["a stranger's set", '192.0.2.7', ['pod A']],
      ['the same set from another replica', '10.0.0.1', ['a-pod TXT', 'pod A']],
    ])('leaves the right marker on %s that appeared meanwhile', async (_, value, expected) => {
      server.before('Put', () => server.zone.seed(POD, 'A', [value]), 1);
      await expect(us.apply(...claim(address()))).rejects.toThrow('Someone else changed');
      expect(records()).toEqual(expected);
    });

    test.each([
      ['throttled', SHORT_THROTTLE, 'lower --azure-rate-percent'],
      ['refused', armError(409, 'ScopeLocked'), 'remove the lock'],
      ['refused', armError(403, 'AuthorizationFailed'), 'Zones/A/write; give it the role'],
      ['denied', armError(409, 'ReadOnlyDisabledSubscription'), ACCOUNT.subscriptionId],
    ])('is %s, with the marker taken back, on %j', async (expected, reply, text) => {
      server.fail('Put', reply, 1);
      await expect(us.apply(...claim(address()))).rejects.toMatchObject({
        kind: expected,
        message: expect.stringContaining(text),
      });
      expect(records()).toEqual([]);
    });

    test("takes its marker off a stranger's set even through throttling and an outage", async () => {
      server.before('Put', () => server.zone.seed(POD, 'A', ['192.0.2.7']), 1);
      server.fail('Delete', SHORT_THROTTLE);
      server.fail('Delete', armError(503, 'ServiceUnavailable'), 1);
      await expect(us.apply(...claim(address()))).rejects.toThrow('Someone else changed');
      expect(records()).toEqual(['pod A']);
    });

    test('says that the zone is full', async () => {
      server.zone.mostSets = server.zone.sets.size + 1;
      await expect(us.apply(...claim(address()))).rejects.toMatchObject({ kind: 'full' });
      expect(records()).toEqual([]);
    });

    test('reports a refusal beside other writes as partly applied, and then as a refusal before any request', async () => {
      const [first, second] = [address('first.example.com'), address('second.example.com')];
      server.zone.refusedNames.add(POD);
      await expect(us.apply(...claim(first), ...claim(address()))).rejects.toMatchObject({ kind: 'unavailable' });
      server.calls.length = 0;
      await expect(us.apply(...claim(second), ...claim(address()))).rejects.toMatchObject({ kind: 'refused' });
      expect([server.calls, records()]).toEqual([[], ['a-first TXT', 'first A']]);
      server.zone.refusedNames.clear();
      await us.apply(...claim(address()));
      expect(records()).toContain('pod A');
    });

    test('never sends a write twice, and keeps the marker of one that may yet land', async () => {
      server.fail('Put', armError(504, 'GatewayTimeout'), 1);
      await expect(us.apply(...claim(address()))).rejects.toMatchObject({ kind: 'unavailable' });
      const dropOrphan = [guardAbsent(address()), marking(address(), remove(markerOf(address())))];
      await expect(us.apply(...dropOrphan)).rejects.toThrow('may still carry it out');
      expect([writes(), records()]).toEqual([['Put TXT/a-pod', 'Put A/pod'], ['a-pod TXT']]);
    });

    test('gives a marker a new ETag before relying on it, if its deletion may yet land', async () => {
      await publish();
      server.fail('Delete', armError(504, 'GatewayTimeout'), 1);
      await expect(us.apply(...release(address()))).rejects.toMatchObject({ kind: 'unavailable' });
      const late = server.calls.at(-1)!;
      await us.apply(create(address()), marking(address(), guard(markerOf(address()))));
      expect(server.azure.handle(late).status).toBe(412);
      expect(records()).toEqual(['a-pod TXT', 'pod A']);
    });
  });
});
