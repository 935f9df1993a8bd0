import fc from 'fast-check';
import type { Change } from '../../src/dns/change.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { wireSet, type FakeRoute53, type WireSet } from '../fakes/route53.ts';
import { contentOf, create, guard, guardAbsent, marking, remove, update, type ZoneClient } from './client.ts';
import { address, markerFor, routed, useRoute53 } from './route53-support.ts';

const lab = useRoute53();
let aws: FakeRoute53;
let us: ZoneClient;
beforeEach(async () => {
  aws = await lab.start({ zones: [{ name: 'example.com', limit: 50_000 }] });
  us = await lab.connect();
});

const formOf = (set: RecordSet) => us.provider.storedForm(us.zone, set);
const claim = (set: RecordSet, owner?: string) => [create(set), marking(set, create(markerFor(set, owner)))];
const operations = () => aws.calls.splice(0).map(({ operation }) => operation);
const balancer = { HostedZoneId: 'Z35SXDOTRQ7X7K', DNSName: 'LB.elb.example.net.', EvaluateTargetHealth: true };
const alias: WireSet = { Name: 'pod.example.com', Type: 'A', AliasTarget: balancer };

describe('guards', () => {
  test('a move is one call of eight changes, and counts up the TTL of its markers', async () => {
    let [pod, podMarker, all, allMarker] = await us.apply(...claim(address('pod', 1)), ...claim(address('all', 1)));
    for (const [octet, ttl] of [
      [2, 301],
      [3, 302],
    ]) {
      operations();
      const move = [
        update(pod, address('pod', octet)),
        marking(pod, guard(podMarker)),
        update(all, address('all', octet)),
        marking(all, guard(allMarker)),
      ];
      [pod, podMarker, all, allMarker] = await us.apply(...move);
      expect(aws.calls).toMatchObject([{ operation: 'ChangeResourceRecordSets', changes: 8 }]);
      expect(move.map((change) => us.provider.weigh(change).changes)).toEqual([2, 2, 2, 2]);
      expect([podMarker.ttl, aws.zone.at(podMarker.name)[0].TTL]).toEqual([ttl, ttl]);
    }
    expect(aws.connections).toBe(1);
  });

  test.each([3600, 0, 2 ** 31 - 1])('a marker with the TTL %d starts again at 300', async (TTL) => {
    aws.zone.seed([wireSet('a-pod.example.com', 'TXT', ['"heritage=external-dns"'], { TTL })]);
    const [marker] = await us.read('a-pod.example.com');
    await us.apply(marking(address('pod'), guard(marker)));
    expect(aws.zone.at(marker.name)).toMatchObject([{ TTL: 300 }]);
  });

  test('a guarded marker keeps the bytes that it was read with', async () => {
    aws.zone.seed([wireSet('a-pod.example.com', 'TXT', ['"heritage=" "external-dns"'])]);
    let [marker] = await us.read('a-pod.example.com');
    for (let round = 0; round < 2; round++) [marker] = await us.apply(marking(address('pod'), guard(marker)));
    expect(aws.zone.values(marker.name, 'TXT')).toEqual(['"heritage=" "external-dns"']);
  });

  test('a weighted marker is guarded without leaving the TTL that it shares with another owner', async () => {
    const blue = (octet: number) => routed(address('pod', octet), 'blue', { 'aws-weight': '1' });
    await us.apply(...claim(routed(address('pod', 9), 'green', { 'aws-weight': '2' }), 'rival'));
    const [data, marker] = await us.apply(...claim(blue(1)));
    const [moved] = await us.apply(update(data, blue(2)), marking(data, guard(marker)));
    expect(aws.zone.at(marker.name).map(({ TTL }) => TTL)).toEqual([300, 300]);

    await us.apply(update(marker, markerFor(data, 'rival')));
    await expect(us.apply(update(moved, blue(3)), marking(data, guard(marker)))).rejects.toMatchObject({
      kind: 'stale',
    });
    expect(aws.zone.values(data.name, 'A')).toEqual(['192.0.2.2', '192.0.2.9']);
  });

  test('adoption checks the data by reading, and never writes it', async () => {
    const [data, marker] = await us.apply(...claim(address('pod', 1), 'old'));
    const written: string[] = [];
    aws.onChange = (_, changes) => written.push(...changes.map((change) => change.ResourceRecordSet.Type));
    const [, ours] = await us.apply(guard(data), marking(data, update(marker, markerFor(data))));
    expect(written).toEqual(['TXT', 'TXT']);

    aws.zone.seed([wireSet(data.name, 'A', ['192.0.2.7'], { TTL: 30 })]);
    await expect(us.apply(guard(data), marking(data, remove(ours)))).rejects.toMatchObject({ kind: 'stale' });
    expect(written).toHaveLength(2);
  });

  test('guards that are only read send no empty batch', async () => {
    await us.apply(guardAbsent(address('pod')));
    expect(operations()).toEqual(['ListResourceRecordSets']);
  });
});

describe('sets that others wrote', () => {
  test.each<[string, WireSet, Partial<RecordSet>]>([
    ['unsorted values', wireSet('x.example.com', 'A', ['10.0.0.2', '10.0.0.1']), { values: ['10.0.0.1', '10.0.0.2'] }],
    ['long IPv6', wireSet('x.example.com', 'AAAA', ['2001:DB8:0:0:0:0:0:1']), { values: ['2001:db8::1'] }],
    ['a CNAME with no dot', wireSet('x.example.com', 'CNAME', ['LB.example.net']), { values: ['lb.example.net.'] }],
    ['split TXT', wireSet('x.example.com', 'TXT', ['"a<&>" "\\303\\251"']), { values: ['a<&>é'] }],
    ['a star inside a label', wireSet('a-*.example.com', 'TXT', ['"x"']), { name: 'a-*.example.com' }],
    ['a name with a line break', wireSet('a\\012b.example.com', 'TXT', ['"x"']), { name: 'a\\012b.example.com' }],
    ['an alias', alias, { unmodelled: 'alias', values: ['lb.elb.example.net.'] }],
    [
      'a weighted alias',
      { ...alias, SetIdentifier: 'a', Weight: 0 },
      { unmodelled: 'alias', setIdentifier: 'a', properties: { 'aws-weight': '0' } },
    ],
    [
      'a geoproximity alias',
      { ...alias, SetIdentifier: 'a', GeoProximityLocation: { AWSRegion: 'eu-west-1', Bias: 5 } },
      { unmodelled: 'other' },
    ],
    [
      'CIDR routing',
      wireSet('x.example.com', 'A', ['10.0.0.1'], {
        SetIdentifier: 'a',
        CidrRoutingConfig: { CollectionId: 'c', LocationName: '*' },
      }),
      { unmodelled: 'other' },
    ],
    [
      'a traffic policy',
      wireSet('x.example.com', 'A', ['10.0.0.1'], { TrafficPolicyInstanceId: 'p' }),
      { unmodelled: 'other' },
    ],
  ])('reads %s, and can repeat it exactly', async (_, wire, expected) => {
    aws.zone.seed([wire]);
    const [set] = (await us.list()).filter(({ name }) => name !== 'example.com');
    expect(set).toMatchObject(expected);
    await us.apply(remove(set));
    expect(aws.zone.dump()).toEqual([]);
  });

  test('keeps no second copy of a set that it can rebuild', async () => {
    const sets = [address('pod', 1, 2), markerFor(address('pod')), routed(address('w', 1), 'a', { 'aws-weight': '1' })];
    await us.apply(...sets.map(create));
    expect(await us.read(...sets.map(({ name }) => name))).toStrictEqual([sets[1], sets[0], sets[2]]);
  });

  test('replaces an alias by a CNAME in one request', async () => {
    aws.zone.seed([alias]);
    const [before] = await us.read(alias.Name);
    operations();
    await us.apply(create(us.set(alias.Name, 'CNAME', before.values)), remove(before));
    expect(operations()).toEqual(['ChangeResourceRecordSets']);
    expect(aws.zone.dump()).toEqual([wireSet('pod.example.com.', 'CNAME', ['lb.elb.example.net.'], { TTL: 120 })]);
  });
});

describe('routing policies', () => {
  test.each<[Record<string, string>, Partial<WireSet>]>([
    [{ 'aws-weight': ' 010 ', 'cloudflare-proxied': 'true', 'aws-alias': 'x', constructor: 'x' }, { Weight: 10 }],
    [{ 'aws-weight': '0', 'aws-multi-value-answer': 'False' }, { Weight: 0 }],
    [{ 'aws-region': 'US-Gov-West-1' }, { Region: 'us-gov-west-1' }],
    [
      { 'aws-failover': 'primary', 'aws-health-check-id': 'ABC-123' },
      { Failover: 'PRIMARY', HealthCheckId: 'abc-123' },
    ],
    [{ 'aws-geolocation-continent-code': 'eu' }, { GeoLocation: { ContinentCode: 'EU' } }],
    [{ 'aws-geolocation-country-code': '*' }, { GeoLocation: { CountryCode: '*' } }],
    [
      { 'aws-geolocation-country-code': 'us', 'aws-geolocation-subdivision-code': 'ca' },
      { GeoLocation: { CountryCode: 'US', SubdivisionCode: 'CA' } },
    ],
    [{ 'aws-multi-value-answer': 'TRUE' }, { MultiValueAnswer: true }],
    [{ 'aws-multi-value-answer': '' }, { MultiValueAnswer: true }],
  ])('stores %j so that a second pass is silent', async (properties, fields) => {
    const set = formOf(routed(address('pod', 1), 'a <b> & é', properties)) as RecordSet;
    expect(formOf(set)).toEqual(set);
    await us.apply(create(set));
    expect(aws.zone.dump()).toEqual([
      wireSet('pod.example.com.', 'A', ['192.0.2.1'], { TTL: 30, SetIdentifier: 'a <b> & é', ...fields }),
    ]);
    expect(await us.read(set.name)).toEqual([set]);
    await us.apply(remove(set));
  });

  test.each<[string | undefined, Record<string, string>, string]>([
    ['a', { 'aws-weight': '256' }, 'aws-weight is "256"; set it to a whole number from 0 to 255.'],
    ['a', { 'aws-weight': '' }, 'aws-weight is ""'],
    ['a', { 'aws-weight': '1.5' }, '0 to 255'],
    ['a', { 'aws-region': 'Ireland' }, 'such as eu-west-1'],
    ['a', { 'aws-failover': 'x\ny' }, '"x\\ny"; set it to PRIMARY or SECONDARY'],
    ['a', { 'aws-multi-value-answer': 'maybe' }, 'true or false'],
    ['a', { 'aws-geolocation-continent-code': 'XX' }, 'AF, AN'],
    ['a', { 'aws-geolocation-subdivision-code': 'CA' }, 'needs a country'],
    ['a', { 'aws-geolocation-continent-code': 'EU', 'aws-geolocation-country-code': 'DE' }, 'keep one'],
    ['a', { 'aws-weight': '1', 'aws-region': 'eu-west-1' }, 'aws-weight and aws-region'],
    ['a', { 'aws-geoproximity-region': 'eu-west-1' }, 'geoproximity'],
    ['a', {}, 'needs a routing policy'],
    ['a'.repeat(129), { 'aws-weight': '1' }, '128'],
    ['a\u0000', { 'aws-weight': '1' }, 'printable'],
    [undefined, { 'aws-weight': '1' }, 'needs a set identifier'],
  ])('explains what is wrong with %j and %j', (identifier, properties, sentence) => {
    expect(formOf(routed(address('pod', 1), identifier, properties))).toEqual(expect.stringContaining(sentence));
  });

  test('leaves a set with no identifier simple under multivalue answers or a health check', () => {
    const properties = { 'aws-multi-value-answer': 'true', 'aws-health-check-id': 'abc' };
    expect(formOf(routed(address('pod', 1), undefined, properties))).toStrictEqual(address('pod', 1));
  });

  test('switches between simple, multivalue and weighted sets in one request each', async () => {
    const simple = [address('all', 1, 2)];
    const split = [1, 2].map((it) => routed(address('all', it), `v${it}`, { 'aws-multi-value-answer': 'true' }));
    const weighted = [routed(address('all', 1, 2), 'v1', { 'aws-weight': '5' })];
    let held: RecordSet[] = [];
    for (const form of [simple, split, weighted, simple]) {
      const wanted = form.flatMap((set) => [set, markerFor(set)]);
      operations();
      await us.apply(...wanted.map(create), ...held.map(remove));
      expect(operations()).toEqual(['ChangeResourceRecordSets']);
      held = await us.read('all.example.com', 'a-all.example.com');
      expect(contentOf(held)).toEqual(contentOf(wanted));
    }
  });

  test('is refused, not stale, beside a foreign set of another policy', async () => {
    aws.zone.seed([wireSet('pod.example.com', 'A', ['10.0.0.1'], { SetIdentifier: 'x', Weight: 1 })]);
    await expect(us.apply(create(address('pod', 1)))).rejects.toMatchObject({
      kind: 'refused',
      message: expect.stringContaining('other RRSets exist'),
    });
  });
});

describe('limits', () => {
  test.each<[string, (index: number) => string, number]>([
    ['A', (index) => `10.0.${index >> 8}.${index & 255}`, 400],
    ['SRV', (index) => `0 50 9092 kafka-${1000 + index}.brokers.data.eu-west.example.com.`, 222],
  ])('cuts a large %s set to what can be rewritten beside the largest marker', async (type, value, kept) => {
    const values = (from: number) => Array.from({ length: 600 }, (_, index) => value(from - index));
    const [first, second] = [
      us.set('all.example.com', type, values(999)),
      us.set('all.example.com', type, values(998)),
    ];
    expect(first.values).toEqual(values(999).slice(0, kept).sort());
    const [, marker] = await us.apply(create(first), create(us.set('m.example.com', 'TXT', ['x'.repeat(3953)])));
    await us.apply(update(first, second), marking(first, guard(marker)));
    expect(aws.zone.values(first.name, type)).toEqual(second.values);
  });

  test('explains what Route 53 cannot hold', () => {
    const cname = { name: 'pod.example.com', type: 'CNAME', ttl: 30, values: ['x.example.net.'] };
    expect(formOf({ ...cname, name: 'example.com' })).toMatch(/apex/);
    expect(formOf(routed(cname, 'a', { 'aws-multi-value-answer': 'true' }))).toMatch(/no multivalue CNAME/);
    expect(formOf({ ...cname, type: 'TXT', values: ['x'.repeat(3954)] })).toMatch(/4001 characters/);
  });

  test.each<[string, (index: number) => RecordSet, number]>([
    ['values', (index) => address(`pod-${index}`, 1, 2, 3, 4), 250],
    ['characters', (index) => ({ ...markerFor(address(`pod-${index}`)), values: [`é${'x'.repeat(90)}`] }), 320],
  ])('weighs %s so that a full batch is accepted and one set more is not', async (_, make, fit) => {
    const changes: Change[] = Array.from({ length: fit + 1 }, (_, index) => create(make(index)));
    await expect(us.apply(...changes)).rejects.toThrow(/limit of \d+ exceeded/);
    await us.applyAll(changes);
    expect(aws.calls.slice(1).map((call) => call.changes)).toEqual([fit, 1]);
  });
});

describe('reading names', () => {
  const pods = (service: number) => Array.from({ length: 100 }, (_, pod) => `pod-${pod}.s${service}.example.com`);
  const seed = (names: string[]) => aws.zone.seed(names.map((name) => wireSet(name, 'A', ['10.0.0.1'])));

  test('costs a request for each stretch of the zone, and never more than a listing', async () => {
    const all = Array.from({ length: 30 }, (_, service) => pods(service)).flat();
    seed(all);
    us = await lab.connect();
    const costOf = async (names: string[], found: number) => {
      expect(await us.read(...names)).toHaveLength(found);
      return operations().length;
    };
    expect(await costOf([], 0)).toBe(0);
    expect(await costOf([all[5], all[5], 'elsewhere.example.net'], 1)).toBe(1);
    expect(await costOf([all[0], all[2999]], 2)).toBe(2);
    expect(await costOf([...pods(7), ...pods(7).map((name) => `a-${name}`)], 100)).toBe(1);
    expect(await costOf([...all, ...all.map((name) => `*.${name}`)], 3000)).toBeLessThanOrEqual(12);
    expect(await us.list()).toHaveLength(3002);
    expect(operations()).toHaveLength(11);
  });

  test('follows a name whose sets span pages', async () => {
    const weighted = (index: number, type: string) =>
      wireSet('all.example.com', type, ['x'], { SetIdentifier: `id ${index}`, Weight: 1 });
    aws.zone.seed(['A', 'AAAA', 'MX', 'TXT'].flatMap((type) => [...Array(100).keys()].map((it) => weighted(it, type))));
    expect(await us.read('all.example.com')).toHaveLength(400);
    expect(await us.list('all.example.com')).toHaveLength(400);
  });

  test('agrees with the zone for any names', async () => {
    const label = fc.constantFrom('a', 'a-b', 'a0', 'a_', '0', '_x', '*', 'a-*', 'b');
    const name = fc.array(label, { minLength: 1, maxLength: 4 }).map((labels) => `${labels.join('.')}.example.com`);
    const held = new Set(fc.sample(name, { seed: 53, numRuns: 4000 }));
    seed([...held]);
    const unpaced = { ...us.caller, read: (_, send) => send(new AbortController().signal) };
    await fc.assert(
      fc.asyncProperty(fc.uniqueArray(name, { maxLength: 60, size: 'max' }), async (names) => {
        const read = await us.provider.readNames(us.zone, names, unpaced);
        expect(read.map((set) => set.name).sort()).toEqual(names.filter((it) => held.has(it)).sort());
      }),
      { seed: 53, numRuns: 25 },
    );
  });
});
