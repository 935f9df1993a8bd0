import fc from 'fast-check';
import { Census, queriesFor } from '../../providers/cloudflare/name-queries.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { ProviderClient } from '../../src/provider/client.ts';
import { UsageError } from '../../src/base/errors.ts';
import { MAX_REPLY_BYTES } from '../../src/provider/http.ts';
import type { Caller } from '../../src/provider/provider.ts';
import { create, guard, marking, remove, update, ZoneClient } from './client.ts';
import { cloudflareProvider } from '../fakes/cloudflare-provider.ts';
import { failure, startCloudflare, type CloudflareOptions, type FakeCloudflare } from '../fakes/cloudflare.ts';

const ZONE = 'example.com';
const POD = `kafka-0.${ZONE}`;
let server: FakeCloudflare;
let us: ZoneClient;

async function start(options: CloudflareOptions = {}, values = {}) {
  await server?.stop();
  server = await startCloudflare(options);
  us = await ZoneClient.open(await cloudflareProvider(server, values), ZONE);
}
beforeEach(() => start());
afterAll(() => server.stop());

const address = (name: string, ...values: string[]) => us.set(name, 'A', values);
const markerFor = (name: string, ...owners: string[]) => us.set(`a-${name}`, 'TXT', owners);
const claim = (set: RecordSet, owner = 'us') => [create(set), marking(set, create(markerFor(set.name, owner)))];
const operations = () => server.calls.splice(0).map(({ operation }) => operation);
const contentsAt = (name: string) =>
  server
    .zone()
    .at(name)
    .map(({ content }) => content)
    .sort();
const seedForeign = (count: number) =>
  server.seed(
    Array.from({ length: count }, (_, i) => ({ name: `host-${i}.${ZONE}`, type: 'A', content: '192.0.2.1' })),
  );

describe('moves', () => {
  const podAddress = (pod: number) => `10.0.${pod >> 8}.${pod & 255}`;

  function seedService(service: string, pods: number) {
    const name = `${service}.${ZONE}`;
    server.seed([{ name: `a-${name}`, type: 'TXT', content: '"us"' }]);
    for (let pod = 0; pod < pods; pod++) {
      server.seed([
        { name: `${service}-${pod}.${name}`, type: 'A', content: podAddress(pod) },
        { name: `a-${service}-${pod}.${name}`, type: 'TXT', content: '"us"' },
        ...(pod < 100 ? [{ name, type: 'A', content: podAddress(pod) }] : []),
      ]);
    }
  }

  /** Moves the first pods of each Service, and returns the calls that it took. */
  async function move(services: string[], pods: number) {
    const known = new Map((await us.list()).map((set) => [set.name, set]));
    const moved = new Map(Array.from({ length: pods }, (_, pod) => [podAddress(pod), `10.9.0.${pod}`]));
    const changes = services
      .flatMap((it) => [`${it}.${ZONE}`, ...Array.from({ length: pods }, (_, pod) => `${it}-${pod}.${it}.${ZONE}`)])
      .flatMap((name) => {
        const before = known.get(name)!;
        const values = before.values.map((value) => moved.get(value) ?? value).sort();
        return [update(before, { ...before, values }), marking(before, guard(known.get(`a-${name}`)!))];
      });
    server.calls.length = 0;
    await us.apply(...changes);
    for (const it of services) expect(contentsAt(`${it}-0.${it}.${ZONE}`)).toEqual(['10.9.0.0']);
    return server.calls.splice(0);
  }

  test.each([1, 2])('%i in a Service of 1,000 pods, in a large zone, take two small calls', async (pods) => {
    seedService('kafka', 1000);
    seedForeign(10_000);
    const calls = await move(['kafka'], pods);
    expect(calls.map(({ operation }) => operation)).toEqual(['ListRecords', 'Batch']);
    expect(calls[0].replyBytes).toBeLessThan(20_000);
    expect(JSON.parse(calls[1].body)).toMatchObject({ deletes: [], posts: [], patches: { length: 2 * pods } });
  });

  test('that arrive together share two calls', async () => {
    const services = Array.from({ length: 20 }, (_, index) => `db${index}`);
    for (const service of services) seedService(service, 10);
    expect(await move(services, 5)).toHaveLength(2);
  });

  test('in several Services do not read a large zone whole', async () => {
    const services = ['kafka', 'cassandra', 'mongo', 'redis'];
    for (const service of services) seedService(service, 20);
    seedForeign(20_000);
    const calls = await move(services, 3);
    expect(calls.length).toBeLessThanOrEqual(4);
    expect(calls.reduce((bytes, call) => bytes + call.replyBytes, 0)).toBeLessThan(80_000);
  });

  test("keep a record's id, comment and tags", async () => {
    const notes = { comment: 'ask the data team', tags: ['team:data'] };
    const [record] = server.seed([{ name: POD, type: 'A', content: '10.0.0.1', ...notes }]);
    server.seed([{ name: `a-${POD}`, type: 'TXT', content: 'bare', ...notes }]);
    const [marker, data] = (await us.list()).sort((a, b) => a.name.localeCompare(b.name));
    expect(marker.values).toEqual(['bare']);
    await us.apply(update(data, address(POD, '10.0.0.2')), marking(data, update(marker, markerFor(POD, 'new'))));
    expect(server.zone().at(POD)).toMatchObject([{ id: record.id, content: '10.0.0.2', ...notes }]);
    expect(server.zone().at(marker.name)).toMatchObject([{ content: '"new"', ...notes }]);
  });

  test('the queries for any names cover them all', () => {
    const label = fc.constantFrom('a', 'a-a', 'b', 'ab', 'kafka', 'a-kafka', '*');
    const name = fc.array(label, { maxLength: 3 }).map((labels) => [...labels, ZONE].join('.'));
    const property = fc.property(
      fc.uniqueArray(name, { maxLength: 30 }),
      fc.nat(5000),
      fc.boolean(),
      (names, size, or) => {
        const census = new Census();
        for (const it of names) census.add(it, size);
        const queries = queriesFor(names, { census, severalFilters: or, recordsPerRequest: 2000 });
        return names.every((it) =>
          queries.some(
            ({ exact, startswith = '!', contains = '!', endswith = '!' }) =>
              it === exact || it.startsWith(startswith) || it.includes(contains) || it.endsWith(endswith),
          ),
        );
      },
    );
    expect(fc.check(property, { seed: 1, numRuns: 500 }).counterexample).toBeNull();
  });
});

describe('between the read and the write', () => {
  const arrive = (...records: [string, string, string][]) =>
    server.before('Batch', () => void server.seed(records.map(([name, type, content]) => ({ name, type, content }))));

  test("a stranger's address makes the claim withdraw", async () => {
    arrive([POD, 'A', '192.0.2.7']);
    await expect(us.apply(...claim(address(POD, '10.0.0.1')))).rejects.toMatchObject({ kind: 'stale' });
    expect(server.dump()).toEqual([`${POD}. 300 IN A 192.0.2.7`]);
  });

  test.each([
    ['A', '10.0.0.1'],
    ['CNAME', 'other.example.net'],
  ])("a stranger's %s %s is stale, and survives", async (type, content) => {
    arrive([POD, type, content]);
    await expect(us.apply(...claim(address(POD, '10.0.0.1')))).rejects.toMatchObject({ kind: 'stale' });
    expect([server.dump().length, contentsAt(POD)]).toEqual([1, [content]]);
  });

  test("a rival's claim is returned beside ours", async () => {
    arrive([POD, 'A', '10.0.0.7'], [`a-${POD}`, 'TXT', '"rival"']);
    expect(await us.apply(...claim(address(POD, '10.0.0.1')))).toMatchObject([
      { values: ['10.0.0.1', '10.0.0.7'] },
      { values: ['rival', 'us'] },
    ]);
  });

  test("another owner's join fails our leaving, whole", async () => {
    const [data, marker] = await us.apply(...claim(address(POD, '10.0.0.1')));
    const join = [
      update(data, address(POD, '10.0.0.1', '10.0.0.7')),
      marking(data, update(marker, markerFor(POD, 'us', 'rival'))),
    ];
    server.before('Batch', async () => void (await us.apply(...join)));
    await expect(us.apply(remove(data), marking(data, remove(marker)))).rejects.toMatchObject({ kind: 'stale' });
    expect([contentsAt(POD), contentsAt(marker.name)]).toEqual([
      ['10.0.0.1', '10.0.0.7'],
      ['"rival"', '"us"'],
    ]);
  });

  test('a failure of the read after a claim says that the write may have landed', async () => {
    server.before('Batch', () => server.fail('ListRecords', failure(403, 10000, 'Authentication error')));
    await expect(us.apply(...claim(address(POD, '10.0.0.1')))).rejects.toMatchObject({ kind: 'unavailable' });
  });
});

describe('listing', () => {
  test('is read again when a deletion and an insertion shift it without changing its size', async () => {
    await start({ largestPage: 20 });
    const [first] = seedForeign(50);
    const shift = () => {
      server.zone().remove(first.id);
      server.seed([{ name: `z.${ZONE}`, type: 'TXT', content: '"late"' }]);
    };
    server.before('ListRecords', shift, 1);
    const names = (await us.list()).map(({ name }) => name);
    expect(names.sort()).toEqual([...server.zone().byId.values()].map(({ name }) => name).sort());
  });

  test('fails when it never holds still', async () => {
    await start({ largestPage: 20 });
    seedForeign(50).forEach(({ id }, call) => server.before('ListRecords', () => void server.zone().remove(id), call));
    await expect(us.list()).rejects.toMatchObject({ kind: 'unavailable' });
  });

  test("finds many zones with their plans' limits, though one is forbidden, and asks for quotas once", async () => {
    const many = Array.from({ length: 120 }, (_, index) => `zone-${index}.example.net`);
    await start({ zones: [{ name: ZONE, plan: 'free' }, { name: 'example.org', plan: 'pro' }, ...many] });
    server.zone(many[0]).permission = 'none';
    const provider = await cloudflareProvider(server);
    const zones = await provider.listZones(us.caller);
    expect(zones).toHaveLength(122);
    expect(zones.slice(0, 3)).toMatchObject([
      { requestLimits: { operations: 200 }, capacity: { limit: 200, counts: 'values' } },
      { requestLimits: { operations: 3500 }, capacity: { limit: 3500, counts: 'values' } },
      { capacity: undefined },
    ]);
    operations();
    await provider.listZones(us.caller);
    expect(operations().filter((it) => it === 'GetUsage')).toHaveLength(1);
  });

  test('finds Internal DNS zones, as private zones in which nothing is proxied', async () => {
    const internal = [ZONE, 'corp.internal', '.'].map((name) => ({ name, type: 'internal' as const }));
    await start({ zones: [ZONE, ...internal] }, { 'cloudflare-proxied': true });
    const zones = await us.provider.listZones(us.caller);
    expect(zones.map(({ name, visibility }) => `${name} ${visibility}`)).toEqual([
      `${ZONE} public`,
      `${ZONE} private`,
      'corp.internal private',
    ]);
    const set = us.provider.storedForm(zones[1], { name: POD, type: 'A', ttl: 30, values: ['192.0.2.1'] }) as RecordSet;
    await us.provider.apply(zones[1], [create(set)], us.caller);
    expect([server.dump(zones[0].id), server.dump(zones[1].id)]).toEqual([[], [`${POD}. 30 IN A 192.0.2.1`]]);
  });

  test('keeps to the zone id and domain filters', async () => {
    await start({ zones: [ZONE, 'example.org'] });
    const domainFilter = { include: ['db.example.org'], exclude: [] };
    for (const context of [{ zoneIds: [server.zone('example.org').id] }, { domainFilter }]) {
      const provider = await cloudflareProvider(server, {}, context);
      expect(await provider.listZones(us.caller)).toMatchObject([{ name: 'example.org' }]);
    }
  });
});

describe('stored form', () => {
  const formOf = (type: string, values: string[], proxied?: string, ttl = 30) =>
    us.provider.storedForm(us.zone, {
      name: POD,
      type,
      ttl,
      values,
      properties: { 'aws-weight': '1', ...(proxied !== undefined && { 'cloudflare-proxied': proxied }) },
    }) as RecordSet;

  test.each([
    ['A', '192.0.2.1', ' True ', true],
    ['CNAME', 'lb.example.net.', 'true', true],
    ['A', '192.0.2.1', 'false', false],
    ['A', '192.0.2.1', undefined, false],
    ['A', '10.0.0.1', 'true', false],
    ['CNAME', `_poddns-parked.${POD}.`, 'true', false],
    ['PTR', 'host.example.net.', 'true', false],
    ['TXT', 'note', 'true', false],
  ])('%s %s with cloudflare-proxied %p is proxied: %p, and reads back so', async (type, value, typed, isProxied) => {
    const set = formOf(type, [value], typed);
    const settings = isProxied ? { ttl: 1, properties: { 'cloudflare-proxied': 'true' } } : { ttl: 30 };
    expect(set).toEqual({ name: POD, type, values: [value], ...settings });
    await us.apply(create(set));
    expect(await us.list()).toEqual([set]);
  });

  test('--cloudflare-proxied is a default that the annotation overrides, and parking turns it off', async () => {
    await start({}, { 'cloudflare-proxied': true });
    expect(formOf('A', ['192.0.2.1'], 'false').properties).toBeUndefined();
    const [proxied] = await us.apply(create(formOf('A', ['192.0.2.1'])));
    expect(server.zone().at(POD)).toMatchObject([{ proxied: true }]);
    await us.apply(remove(proxied), create(formOf('CNAME', [`_poddns-parked.${POD}.`], undefined, 5)));
    expect(server.zone().at(POD)).toMatchObject([{ type: 'CNAME', proxied: false, ttl: 30 }]);
  });

  test('parking and its end are one batch each', async () => {
    const addresses = [formOf('A', ['10.0.0.1']), formOf('AAAA', ['2001:db8::1'])];
    const parked = formOf('CNAME', [`_poddns-parked.${POD}.`], undefined, 5);
    await us.apply(...addresses.map(create));
    operations();
    await us.apply(create(parked), ...addresses.map(remove));
    expect(server.dump()).toEqual([`${POD}. 30 IN CNAME _poddns-parked.${POD}.`]);
    await us.apply(...addresses.map(create), remove(parked));
    expect(contentsAt(POD)).toEqual(['10.0.0.1', '2001:db8::1']);
    expect(operations().filter((it) => it === 'Batch')).toHaveLength(2);
  });

  test('says what cannot be stored', () => {
    expect(formOf('A', ['192.0.2.1'], 'yes')).toMatch(/"yes"; set it to "true" or "false"/);
    expect(formOf('TXT', ['x'.repeat(4090)])).toMatch(/4096 bytes/);
    expect(() => address('example.org', '10.0.0.1')).toThrow(/outside the zone/);
  });

  test("keeps the TTL within the plan's range", async () => {
    await start({ zones: [{ name: ZONE, plan: 'pro' }] });
    expect([1, 30, 120, 1e6].map((ttl) => formOf('A', ['10.0.0.1'], 'false', ttl).ttl)).toEqual([60, 60, 120, 86_400]);
  });

  test('cuts a set to the first values that fit 8,192 characters', async () => {
    const values = Array.from({ length: 100 }, (_, index) => `0 50 9092 ${100 + index}.${'x'.repeat(60)}.${POD}.`);
    const set = formOf('SRV', values);
    expect(set.values).toEqual(values.slice(0, Math.floor(8192 / values[0].length)));
    await us.apply(create(set));
  });
});

describe('failures', () => {
  const write = () => us.apply(...claim(address(POD, '10.0.0.1')));

  test('a full zone still takes address changes and deletions', async () => {
    await start({ zones: [{ name: ZONE, plan: 'free', quota: 2 }] });
    const [data, marker] = await write();
    await expect(us.apply(...claim(address(`b.${ZONE}`, '10.0.0.2')))).rejects.toMatchObject({ kind: 'full' });
    const [moved, renewed] = await us.apply(
      update(data, address(POD, '10.0.0.3')),
      marking(data, update(marker, markerFor(POD, 'again'))),
    );
    await us.apply(remove(moved), marking(moved, remove(renewed)));
    expect(server.dump()).toEqual([]);
  });

  test.each([
    ['HTTP 200 with success: false', failure(200, 1004, 'DNS Validation Error'), { kind: 'refused' }],
    ['a lasting clash', failure(400, 81053, 'A record with that host already exists.'), { kind: 'refused' }],
    ['HTTP 200 that is not JSON', { status: 200, body: '<html>' }, { kind: 'unavailable' }],
    ['HTTP 502', { status: 502, body: 'Bad gateway' }, { kind: 'unavailable' }],
    ['a lost reply', 'lost-reply' as const, { kind: 'unavailable' }],
    ['HTTP 429', failure(429, 971, 'Wait', { 'retry-after': '7' }), { kind: 'throttled', retryAfterMs: 7000 }],
  ])('%s fails a write, which is sent once', async (_, fault, expected) => {
    server.fail('Batch', fault);
    await expect(write()).rejects.toMatchObject(expected);
    expect(operations().filter((it) => it === 'Batch')).toHaveLength(1);
  });

  test.each([
    [{ success: true, result: [{ id: 1 }], result_info: { per_page: 1, total_count: 1 } }, /documented form/],
    [{ success: true, result: [] }, /documented form/],
    [' '.repeat(MAX_REPLY_BYTES + 1), /larger than 32 MiB/],
  ])('broken listing %# is unavailable, not empty', async (body, message) => {
    server.fail('ListRecords', { status: 200, body });
    await expect(us.list()).rejects.toMatchObject({ kind: 'unavailable', message: expect.stringMatching(message) });
  });

  test.each([
    ['an expired token', () => server.expireToken(), /wrong or expired/],
    ['a read-only token', () => (server.zone().permission = 'read'), /lacks the DNS Edit permission on example.com/],
    ['a deleted zone', () => server.deleteZone(ZONE), /zone example.com no longer exists/],
    ['an echoed token', () => server.fail('Batch', failure(401, 1000, `No\n${server.token}`)), /\(1000 No \*\*\*\)/],
  ])('%s is denied, by name', async (_, cause, message) => {
    cause();
    await expect(write()).rejects.toMatchObject({ kind: 'denied', message: expect.stringMatching(message) });
  });

  test('a token is taken as people paste it, or refused without being shown', async () => {
    const listWith = async (token?: string) =>
      (await cloudflareProvider(server, { 'cloudflare-api-token': token })).listZones(us.caller);
    expect(await listWith(`Bearer ${server.token}\r\n`)).toHaveLength(1);
    await expect(listWith('mistaken')).rejects.toThrow(/wrong or expired/);
    await expect(listWith(undefined)).rejects.toThrow(UsageError);
    await expect(listWith('sec\nret')).rejects.toThrow(/^The Cloudflare API token holds a space/);
  });
});

describe('pacing', () => {
  async function rateLimiterAt(limit: number) {
    const clock = { time: 0, now: () => 0, elapsed: () => clock.time, after: () => () => {}, random: () => 0 };
    const { rateLimiter } = new ProviderClient(
      await cloudflareProvider(server, { 'cloudflare-request-limit': limit }),
      { clock },
    );
    return { clock, rateLimiter };
  }

  test.each([1200, 30])('no five minutes hold more than %i requests', async (limit) => {
    const { clock, rateLimiter } = await rateLimiterAt(limit);
    let sent = 0;
    for (; (clock.time += rateLimiter.waitMs({ requests: 1 }, 'urgent')) <= 300_000; sent++)
      rateLimiter.spend({ requests: 1 });
    expect(sent).toBeLessThanOrEqual(limit);
    expect(sent).toBeGreaterThan(limit * 0.9);
  });

  test('one move a second never waits', async () => {
    const { clock, rateLimiter } = await rateLimiterAt(1200);
    for (; clock.time < 3_600_000; clock.time += 1000) {
      expect(rateLimiter.waitMs({ requests: 2 }, 'urgent')).toBe(0);
      rateLimiter.spend({ requests: 2 });
    }
  });

  test('the Ratelimit header pauses the account before the limit is passed', async () => {
    await start({ requestLimit: 20, now: () => 0 });
    let pause = 0;
    const caller: Caller = { ...us.caller, pause: (ms) => (pause = ms) };
    while (pause === 0) await us.provider.listRecords(us.zone, caller);
    expect([pause, server.calls.length]).toEqual([300_000, 15]);
  });
});
