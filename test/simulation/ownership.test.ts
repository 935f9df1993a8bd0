import { ProviderError } from '../../src/base/errors.ts';
import { PROVIDER_KINDS } from '../model/dns-service.ts';
import { claim, DB, HOSTNAME, MINUTE, POD_0, POD_1, Scene, SRV } from '../model/scene.ts';

const ALL = [`${SRV} SRV`, `${POD_0} A`, `${POD_1} A`, `${HOSTNAME} A`];
const INTERVAL = 5 * 60_000;
const SPLIT = [
  { name: 'example.com', id: 'private', visibility: 'private' },
  { name: 'example.com', id: 'public', visibility: 'public' },
];

describe.each(PROVIDER_KINDS)('on a %s provider', (kind) => {
  test('each set is written with its marker, and both go with the Service', async () => {
    const scene = await Scene.running({}, { kind });
    expect(scene.records()).toEqual(ALL);
    for (const name of [`a-${POD_0}`, `a-${POD_1}`, `a-${HOSTNAME}`, `srv-${SRV}`])
      expect(scene.values(name, 'TXT')).toEqual([claim()]);
    scene.cluster.deleteService(DB);
    await scene.writes(1.1 * MINUTE);
    expect(scene.zone.sets.size).toBe(0);
  });

  test('a name that someone takes after the zone was read is left to them', async () => {
    const scene = await Scene.running({}, { kind });
    scene.zone.put(`db-2.${HOSTNAME}`, 'A', ['192.0.2.1']);
    scene.move('db-2', '10.1.0.2');
    await scene.writes();
    expect(scene.values(`db-2.${HOSTNAME}`)).toEqual(['192.0.2.1']);
    expect(scene.values(`a-db-2.${HOSTNAME}`, 'TXT')).toBeUndefined();
    expect(scene.values(SRV, 'SRV')).toHaveLength(2);
    expect(scene.values(HOSTNAME)).toHaveLength(3);
    expect(scene.notices).toContain('it exists with no owner');
  });

  test('a set whose marker changes hands behind our back is no longer written', async () => {
    const scene = await Scene.running({}, { kind });
    scene.zone.put(`a-${POD_0}`, 'TXT', [claim(DB, 'other', '')]);
    scene.move('db-0', '10.2.0.0');
    await scene.writes();
    expect(scene.values(POD_0)).toEqual(['10.1.0.0']);
    expect(scene.notices).toContain('owned by "other"');
  });
});

describe('conflicts', () => {
  test.each([
    ['external-dns with another id', claim(DB, 'other', ''), 'owned by "other"'],
    ['our id in another cluster', claim(DB, 'poddns-main', 'c2'), '--migrate-from-txt-owner=poddns-main'],
    ['external-dns with our id, for another Service', claim('data/x', 'main', ''), 'does not ask poddns'],
    ['a TXT record that is no marker', 'v=spf1 -all', 'it exists with no owner'],
  ])('%s keeps its set, and the notice says so', async (_, marker, notice) => {
    const scene = new Scene();
    scene.zone.put(POD_0, 'A', ['192.0.2.1']);
    scene.zone.put(`a-${POD_0}`, 'TXT', [marker]);
    await scene.run();
    expect(scene.notices).toContain(notice);
    scene.cluster.deleteService(DB);
    await scene.writes(1.1 * MINUTE);
    expect([...scene.zone.sets.values()].flatMap(({ values }) => values)).toEqual(['192.0.2.1', marker]);
  });

  test("somebody's CNAME keeps its name", async () => {
    const scene = new Scene();
    scene.zone.put(POD_1, 'CNAME', ['theirs.example.net.']);
    await scene.run();
    expect(scene.zone.at(POD_1).map(({ type }) => type)).toEqual(['CNAME']);
    expect(scene.notices).toContain('the CNAME record at that name is in the way');
  });

  test('the namespace in the markers keeps a hostname from an older Service, until it stops asking', async () => {
    const scene = new Scene();
    scene.cluster.annotate(DB, { hostname: undefined });
    scene.cluster.deploy('young/db', 1, { hostname: HOSTNAME });
    await scene.run();
    scene.cluster.annotate(DB, { hostname: HOSTNAME });
    expect([...(await scene.writes()), ...(await scene.run())]).toEqual([]);
    expect(scene.notices).toContain('belongs to the namespace young');
    scene.cluster.deleteService('young/db');
    await scene.writes(1.1 * MINUTE);
    expect(scene.values(HOSTNAME)).toEqual(['10.1.0.0', '10.1.0.1']);
  });

  test('a contested hostname waits for both halves of a split horizon, since either may hold the markers', async () => {
    const scene = new Scene({ zones: SPLIT });
    scene.cluster.annotate(DB, { hostname: undefined });
    scene.cluster.deploy('young/db', 1, { hostname: HOSTNAME });
    await scene.run();
    scene.replica.kill();
    scene.cluster.annotate(DB, { hostname: HOSTNAME, target: '198.51.100.251' });
    const provider = (real) => ({
      ...real,
      listRecords: (zone, ...rest) =>
        zone.id === 'private' && scene.timeline.elapsed < 60_000
          ? Promise.reject(new ProviderError('unavailable', 'No reply.'))
          : real.listRecords(zone, ...rest),
    });
    scene.start({ provider });
    expect(await scene.writes(INTERVAL)).toEqual([]);
  });

  test('a hostname passes to the older Service once the last marker under it has gone', async () => {
    const scene = new Scene();
    scene.cluster.annotate(DB, { hostname: undefined });
    scene.cluster.startPod('young/db', 'db-x2x4z', { ready: false });
    scene.cluster.annotate('young/db', { hostname: HOSTNAME });
    await scene.run();
    scene.cluster.annotate(DB, { hostname: HOSTNAME });
    await scene.writes();
    scene.cluster.deletePod('young/db', 'db-x2x4z');
    await scene.writes();
    expect(scene.records()).toEqual(ALL);
  });

  test('a merged set passes to the other Service when the one in its marker goes', async () => {
    const scene = await Scene.running();
    scene.cluster.startPod('data/more', 'more-0', { ip: '10.3.0.0' });
    scene.cluster.annotate('data/more', { hostname: HOSTNAME });
    await scene.writes();
    scene.cluster.deleteService(DB);
    await scene.writes();
    expect(scene.values(HOSTNAME)).toEqual(['10.3.0.0']);
    expect(scene.values(`a-${HOSTNAME}`, 'TXT')).toEqual([claim('data/more')]);
  });
});

describe('adoption', () => {
  test.each([
    ['a current marker with our plain id', `a-${POD_0}`, claim(DB, 'main', ''), {}],
    ['a legacy marker', POD_0, claim(DB, 'main', ''), {}],
    ['an owner that is named', `a-${POD_0}`, claim(DB, 'old', ''), { 'migrate-from-txt-owner': 'old' }],
    ['an earlier cluster', `a-${POD_0}`, claim(DB, 'poddns-main', 'c0'), { 'migrate-from-txt-owner': 'poddns-main' }],
  ])('rewrites %s and never removes the data', async (_, place, marker, flags) => {
    const scene = new Scene();
    scene.zone.put(POD_0, 'A', ['10.1.0.0'], 30);
    scene.zone.put(place, 'TXT', [marker]);
    const data = scene.zone.get(POD_0, 'A');
    await scene.run(flags);
    expect(scene.zone.at(POD_0)).toHaveLength(1);
    expect(scene.zone.get(POD_0, 'A')).toBe(data);
    expect(scene.values(`a-${POD_0}`, 'TXT')).toEqual([claim()]);
  });
});

describe('deletion needs evidence', () => {
  test.each([
    ['the annotation was seen to go', { hostname: undefined }, []],
    ['the Service asks for less', { publish: 'service' }, [`${HOSTNAME} A`]],
  ])('and has it when %s', async (_, change, left) => {
    const scene = await Scene.running();
    scene.cluster.annotate(DB, change);
    await scene.writes();
    expect(scene.records()).toEqual(left);
  });

  test.each([
    ['found without its annotation', { hostname: undefined }, {}],
    ['given to another controller', { controller: 'another' }, {}],
    ['filtered out', {}, { 'label-filter': 'tier=web' }],
  ])('so a Service that is %s is held until --prune', async (_, change, flags) => {
    const scene = await Scene.running();
    scene.replica.kill();
    scene.cluster.annotate(DB, change);
    expect(await scene.run(flags, 2 * INTERVAL)).toEqual([]);
    expect(scene.notices).toMatch(/^held data\/db: .*--prune/);
    await scene.run({ ...flags, prune: 'true' });
    expect(scene.zone.sets.size).toBe(0);
  });

  test('so a missing Service counts only once the API server confirms it', async () => {
    const scene = await Scene.running();
    scene.cluster.api.rejects = (_host, verb) => (verb === 'get' ? 500 : undefined);
    scene.cluster.deleteService(DB);
    await scene.writes(60_000);
    expect(scene.records()).toEqual(ALL);
    scene.cluster.api.rejects = () => undefined;
    await scene.writes(11_000 + MINUTE);
    expect(scene.records()).toEqual([]);
  });

  test.each([{ namespace: 'other' }, { 'domain-filter': 'web.example.com' }, { 'exclude-domains': HOSTNAME }])(
    'and sets outside %j are never touched',
    async (flags) => {
      const scene = await Scene.running();
      scene.cluster.deleteService(DB);
      expect(await scene.run({ ...flags, prune: 'true' })).toEqual([]);
    },
  );

  test('so a bad name in the list holds the records of the name that it replaced', async () => {
    const scene = await Scene.running();
    scene.cluster.annotate(DB, { hostname: 'db..example.com,new.example.com' });
    await scene.writes(3 * INTERVAL);
    expect(scene.records()).toEqual(expect.arrayContaining([...ALL, 'new.example.com A']));
  });
});

describe('policies', () => {
  test.each([
    ['upsert-only', '10.2.0.0'],
    ['create-only', '10.1.0.0'],
  ])('%s creates, and neither parks nor deletes', async (policy, address) => {
    const scene = await Scene.running({ policy });
    scene.move('db-0', '10.2.0.0');
    scene.move('db-2', '10.1.0.2');
    scene.cluster.deletePod(DB, 'db-1');
    await scene.writes();
    scene.cluster.deleteService(DB);
    await scene.writes(3 * INTERVAL);
    const addresses = [0, 1, 2].flatMap((ordinal) => scene.values(`db-${ordinal}.${HOSTNAME}`));
    expect(addresses).toEqual([address, '10.1.0.1', '10.1.0.2']);
  });
});

describe('an orphaned marker', () => {
  test('of ours is removed after its name is read again, and that of another owner stays', async () => {
    const scene = await Scene.running();
    scene.zone.put('a-gone.example.com', 'TXT', [claim('data/gone')]);
    scene.zone.put('a-theirs.example.com', 'TXT', [claim('data/gone', 'other', '')]);
    const requests = await scene.pass(INTERVAL);
    expect(requests.map(({ operation }) => operation)).toEqual(['zones', 'list', 'read', 'write']);
    expect(scene.values('a-gone.example.com', 'TXT')).toBeUndefined();
    expect(scene.values('a-theirs.example.com', 'TXT')).toBeDefined();
  });

  test('stays if a listing only missed its record', async () => {
    const scene = await Scene.running();
    scene.replica.kill();
    scene.cluster.annotate(DB, { controller: 'another' });
    const provider = (real) => ({
      ...real,
      listRecords: async (...given) => ({
        sets: (await real.listRecords(...given)).sets.filter(({ name }) => name !== POD_0),
      }),
    });
    scene.start({ provider });
    expect(await scene.writes()).toEqual([]);
  });
});

describe("a marker's place", () => {
  const long = `${'x'.repeat(62)}.example.com`;
  test.each([
    [HOSTNAME, { 'txt-prefix': 'own.' }, 'own.a-db.example.com'],
    [HOSTNAME, { 'txt-prefix': '%{record_type}.own.' }, 'a.own.db.example.com'],
    [HOSTNAME, { 'txt-suffix': '-own' }, 'a-db-own.example.com'],
    [HOSTNAME, { 'txt-suffix': '-%{record_type}' }, 'db-a.example.com'],
    ['*.example.com', { 'txt-wildcard-replacement': 'any' }, 'a-any.example.com'],
    ['*.example.com', {}, '_poddns-a._wildcard.example.com'],
    ['example.com', {}, '_poddns-a.example.com'],
    [long, {}, `_poddns-a.${long}`],
    [HOSTNAME, { 'domain-filter': HOSTNAME }, '_poddns-a.db.example.com'],
  ])('for %s with %j is %s, and is found again', async (hostname, flags, place) => {
    const scene = new Scene();
    scene.cluster.annotate(DB, { hostname, publish: 'service' });
    await scene.run(flags);
    expect([...scene.zone.sets.keys()]).toEqual([`${hostname} A`, `${place} TXT`]);
    scene.cluster.deleteService(DB);
    await scene.run(flags);
    expect(scene.zone.sets.size).toBe(0);
  });
});

describe('zones', () => {
  test('of a split horizon: the public one gets no pod address, and no SRV value whose target it lacks', async () => {
    const scene = await Scene.running({}, { zones: SPLIT });
    const publicZone = scene.dns.zones[1];
    expect([scene.records(), scene.records(publicZone)]).toEqual([ALL, []]);
    scene.cluster.startPod(DB, 'db-0', { target: '198.51.100.251' });
    await scene.writes();
    expect(scene.values(HOSTNAME, 'A', publicZone)).toEqual(['198.51.100.251']);
    expect(scene.values(SRV, 'SRV', publicZone)).toEqual([`0 50 5432 ${POD_0}.`]);
    scene.move('db-0', '10.2.0.0');
    await scene.writes();
    expect(scene.records(publicZone)).toEqual([]);
  });

  test('that are public, with no private one, get everything', async () => {
    expect((await Scene.running({}, { zones: SPLIT.slice(1) })).records()).toEqual(ALL);
  });

  test('that are deeper take the name, and the copy in the parent goes', async () => {
    const scene = new Scene({ zones: [{ name: 'example.com' }, { name: HOSTNAME }] });
    const child = scene.dns.zones.pop();
    await scene.run();
    scene.dns.zones.push(child);
    await scene.writes(INTERVAL);
    expect([scene.zone.sets.size, scene.records(child)]).toEqual([0, ALL]);
  });

  test('publish nothing below a delegation', async () => {
    const scene = new Scene();
    scene.zone.put(HOSTNAME, 'NS', ['ns.example.net.']);
    expect(await scene.run()).toEqual([]);
    expect(scene.notices).toContain(`${HOSTNAME} is delegated away`);
  });

  test('that hold none of the names make a notice', async () => {
    const scene = await Scene.running({}, { zones: [{ name: 'example.org' }] });
    expect(scene.notices).toContain(`no zone holds ${HOSTNAME}`);
  });
});

describe('a shared name', () => {
  async function twoOwners(kind, shared) {
    const scene = new Scene({ kind });
    scene.cluster.annotate(DB, { shared, publish: 'service' });
    await scene.run();
    scene.replica.kill();
    scene.cluster.annotate(DB, { shared: 'true', target: '198.51.100.251' });
    await scene.run({ 'txt-owner-id': 'second' });
    return scene;
  }

  test('takes the values of both owners', async () => {
    expect((await twoOwners('conditional', 'true')).values(HOSTNAME)).toHaveLength(3);
  });

  test.each([
    ['its holder has not opted in', 'conditional', undefined, 'has not opted in'],
    ['the provider cannot do it safely', 'stepwise', 'true', 'cannot share a name'],
  ])('cannot be joined if %s', async (_, kind, shared, notice) => {
    const scene = await twoOwners(kind, shared);
    expect(scene.values(HOSTNAME)).toEqual(['10.1.0.0', '10.1.0.1']);
    expect(scene.notices).toContain(notice);
  });
});

test('purge deletes only the record types that it is given', async () => {
  const scene = await Scene.running();
  scene.replica.kill();
  scene.start({ goal: { kind: 'purge' }, flags: { 'managed-record-types': 'SRV' } });
  await scene.writes();
  expect(scene.records()).toEqual(ALL.slice(1));
});

test('a nested hostname that is not written yet gives way to an older Service that takes the name above it', async () => {
  const scene = await Scene.running({ interval: '24h' });
  scene.dns.faultFor = (operation) => (operation === 'write' ? 'throttled' : undefined);
  scene.cluster.deploy('web/in', 1, { hostname: 'in.mq.example.com' });
  await scene.writes();
  scene.cluster.annotate(DB, { hostname: 'mq.example.com' });
  await scene.writes();
  scene.dns.faultFor = () => undefined;
  await scene.writes(5 * MINUTE);
  expect([scene.answer('in.mq.example.com'), scene.answer('in-0.in.mq.example.com')]).toEqual([[], []]);
  expect(scene.answer('mq.example.com')).toHaveLength(2);
});

test('a hostname stays with a namespace whose first write was in flight when an older Service asked for it', async () => {
  const scene = await Scene.running({ interval: '24h' }, { latencyMs: 400 });
  scene.cluster.startPod('web/mq', 'mq-0', { ready: false });
  scene.cluster.annotate('web/mq', { hostname: 'mq.example.com' });
  await scene.pass(MINUTE, () => scene.answer('mq-0.mq.example.com').length > 0);
  scene.cluster.annotate(DB, { hostname: 'mq.example.com' });
  await scene.writes(MINUTE);
  expect(scene.answer('mq-0.mq.example.com')).toHaveLength(1);
  expect(scene.answer('mq.example.com')).toEqual([]);
});
