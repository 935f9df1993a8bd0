import type { RecordSet } from '../../src/dns/record-set.ts';
import { LARGEST_REPLY_BYTES } from '../../providers/webhook/sidecar.ts';
import { contentOf, create, marking, remove, update, ZoneClient } from './client.ts';
import { webhookProvider } from '../fakes/webhook-provider.ts';
import { startWebhook, type FakeEndpoint, type FakeWebhook, type WebhookOptions } from '../fakes/webhook.ts';

const ZONE = 'example.com';
const POD = `kafka-0.${ZONE}`;
let server: FakeWebhook;
let us: ZoneClient;

const connect = async (url = server.url, timeoutMs?: number) =>
  ZoneClient.open(await webhookProvider(url, [ZONE], timeoutMs), ZONE);
async function start(options: WebhookOptions = {}) {
  await server?.stop();
  server = await startWebhook(options);
  us = await connect();
}
beforeEach(() => start());
afterAll(() => server.stop());

const address = (name = POD, value = '10.0.0.1') => us.set(name, 'A', [value]);
const markerFor = ({ name, type }: RecordSet) => us.set(`${type.toLowerCase()}-${name}`, 'TXT', ['us']);
const claim = (set: RecordSet) => [create(set), marking(set, create(markerFor(set)))];
const writes = () => server.calls.filter((it) => it.operation === 'ApplyChanges').map((it) => JSON.parse(it.body));
const stranger: FakeEndpoint = { dnsName: POD, recordType: 'A', recordTTL: 300, targets: ['192.0.2.7'] };

test('batches grow while reads take most of their time, and shrink when writes do', async () => {
  const costs = { Records: 100, ApplyChanges: 1 };
  let clock = 0;
  const now = jest.spyOn(performance, 'now').mockImplementation(() => {
    for (const { operation } of server.calls.splice(0)) clock += costs[operation] ?? 0;
    return clock;
  });
  let serial = 0;
  const limitAfter = async (names: number) => {
    await us.apply(...Array.from({ length: names }, () => claim(address(`p${serial++}.${ZONE}`))).flat());
    return us.zone.requestLimits.sets;
  };
  const limits = [await limitAfter(1), await limitAfter(1000)];
  costs.ApplyChanges = 1000;
  limits.push(await limitAfter(1), await limitAfter(1000), await limitAfter(1000));
  now.mockRestore();
  expect(limits).toEqual([2000, 4000, 4000, 2000, 2000]);
});

describe('zones', () => {
  test.each([
    [{ include: ['Example.com.', '.example.com', 'example.org'] }, [], [ZONE, 'example.org']],
    [{ include: [ZONE, 'example.org'] }, [`db.${ZONE}`], [ZONE]],
    [{}, [`.db.${ZONE}`], [`db.${ZONE}`]],
    [{ regexInclude: 'example\\.com$' }, [ZONE], [ZONE]],
    [{ regexInclude: '(?P<go>example)\\z' }, [ZONE], [ZONE]],
  ])('the filter %j with --domain-filter %j gives %j', async (filter, domains, zones) => {
    server.fail('Negotiate', {
      status: 200,
      headers: { 'content-type': 'application/external.dns.webhook+json; version=1' },
      body: filter,
    });
    const provider = await webhookProvider(server.url, domains);
    expect((await provider.listZones(us.caller)).map(({ name }) => name)).toEqual(zones);
  });

  test('no filter on either side asks for one', async () => {
    await start({ filter: {} });
    await expect((await webhookProvider(server.url)).listZones(us.caller)).rejects.toThrow(/pass --domain-filter/);
  });

  test.each([{ exclude: [`a-${POD}`, `db.${ZONE}`] }, { regexExclude: '^(a-|db)' }])(
    'nothing is written where %j excludes a name or its marker',
    async (filter) => {
      await start({ filter });
      expect(() => address(`db.${ZONE}`)).toThrow(/outside the domain filter/);
      const marker = { name: `a-${POD}`, type: 'TXT', ttl: 60, values: ['us'] };
      const attempt = us.apply(create(address()), marking(address(), create(marker)));
      await expect(attempt).rejects.toMatchObject({ kind: 'refused' });
      expect(writes()).toEqual([]);
    },
  );

  test('nested zones each get their own names, from one read', async () => {
    await start({ zones: [ZONE, `db.${ZONE}`] });
    server.seed([stranger, { ...stranger, dnsName: `pod.db.${ZONE}` }]);
    const zones = await us.provider.listZones(us.caller);
    server.calls.length = 0;
    expect(await Promise.all(zones.map((zone) => us.provider.listRecords(zone, us.caller)))).toMatchObject([
      { sets: [{ name: POD }] },
      { sets: [{ name: `pod.db.${ZONE}` }] },
    ]);
    expect(server.calls).toHaveLength(1);
  });
});

describe('writes', () => {
  test('put the marker before the data, and take it away after', async () => {
    const [data, marker] = await us.apply(...claim(address()));
    await us.apply(marking(data, remove(marker)), remove(data));
    expect(writes()).toMatchObject([
      { create: [{ recordType: 'TXT', targets: ['"us"'], labels: { ownedRecord: POD } }] },
      { create: [{ recordType: 'A' }] },
      { delete: [{ recordType: 'A' }] },
      { delete: [{ recordType: 'TXT' }] },
    ]);
  });

  test("send back the very endpoint that was read, and keep the sidecar's settings", async () => {
    const settings = { labels: { id: '7' }, providerSpecific: [{ name: 'region', value: 'eu' }], novel: true };
    server.seed([{ ...stranger, ...settings }]);
    await us.apply(update(await us.get(address()), address()));
    expect(writes()[0].updateOld).toEqual([{ ...stranger, ...settings }]);
    expect(server.endpoints()).toMatchObject([{ ...settings, targets: ['10.0.0.1'] }]);
  });

  test('a TTL that the sidecar raised is no drift, but a later edit is', async () => {
    await start({ adjust: (it) => ({ ...it, recordTTL: 600 }) });
    await us.apply(...claim(address()));
    expect(server.dump()).toContain(`${POD}. 600 IN A 10.0.0.1`);
    expect(contentOf(await (await connect()).list())).toEqual(contentOf([address(), markerFor(address())]));
    server.seed([{ ...stranger, recordTTL: 900 }]);
    expect((await us.get(address())).ttl).toBe(900);
  });

  test.each([false, true])('no note stays behind (a person removed the data first: %p)', async (byPerson) => {
    await start({ shortestTtl: 600, hiddenTypes: ['SRV'] });
    const srv = us.set(`_kafka._tcp.${ZONE}`, 'SRV', [`0 50 9092 ${POD}.`]);
    const [data, marker, service, serviceMarker] = await us.apply(...claim(address()), ...claim(srv));
    if (byPerson) server.remove(POD, 'A');
    else await us.apply(remove(data));
    await us.apply(marking(data, remove(marker)), remove(service), marking(service, remove(serviceMarker)));
    expect(server.dump()).toEqual([]);
  });

  test('a set that the sidecar would turn into an alias is sent as asked', async () => {
    await start({ adjust: (it) => ({ ...it, recordType: 'A', providerSpecific: [{ name: 'alias', value: 'true' }] }) });
    await us.apply(create(us.set(POD, 'CNAME', ['lb.example.net.'])));
    expect(server.dump()).toEqual([`${POD}. 120 IN CNAME lb.example.net.`]);
  });

  test('a sidecar without adjustendpoints works', async () => {
    server.fail('AdjustEndpoints', { status: 404 });
    await us.apply(...claim(address()));
    expect(server.dump()).toHaveLength(2);
  });

  test.each([0, 1])("a stranger's record that arrives before write %i survives, unclaimed", async (skip) => {
    server.before('ApplyChanges', () => server.seed([stranger]), skip);
    await expect(us.apply(...claim(address()))).rejects.toMatchObject({ kind: 'stale' });
    expect(server.endpoints()).toEqual([stranger]);
  });

  test("a rival's marker that replaces ours stops the data", async () => {
    const rival = { dnsName: `a-${POD}`, recordType: 'TXT', targets: ['"rival"'] };
    server.before('Records', () => server.seed([rival]), 1);
    await expect(us.apply(...claim(address()))).rejects.toMatchObject({ kind: 'stale' });
    expect(server.endpoints()).toEqual([rival]);
  });
});

describe('failures', () => {
  test('a bad record costs only itself, and what landed beside it keeps its marker', async () => {
    await start();
    const good = [address(`good.${ZONE}`), us.set(`six.${ZONE}`, 'AAAA', ['2001:db8::1'])];
    server.refusedNames.add(POD);
    await expect(us.apply(...[address(), ...good].flatMap(claim))).rejects.toMatchObject({ kind: 'unavailable' });
    await expect(us.apply(...claim(address()))).rejects.toMatchObject({ kind: 'refused' });
    expect(contentOf(await us.list())).toEqual(contentOf([...good, ...good.map(markerFor)]));
  });

  test('a refused change of type puts the old record back', async () => {
    const alias = us.set(POD, 'CNAME', ['lb.example.net.']);
    const [data, marker] = await us.apply(...claim(alias));
    const before = server.dump();
    const attempt = us.apply(...claim(address(POD, 'no address')), remove(data), marking(data, remove(marker)));
    await expect(attempt).rejects.toMatchObject({ kind: 'refused' });
    expect(server.dump()).toEqual(before);
  });

  test('a type that the sidecar drops is refused by name', async () => {
    await start({ adjust: () => undefined });
    await expect(us.apply(...claim(address()))).rejects.toThrow(`does not store ${POD} A`);
    expect(server.dump()).toEqual([]);
  });

  test('data that is accepted but does not show keeps its marker', async () => {
    await start({ stores: (it) => (it.recordType === 'A' ? undefined : it) });
    await expect(us.apply(...claim(address()))).rejects.toMatchObject({ kind: 'refused' });
    expect(server.dump()).toEqual([`a-${POD}. 120 IN TXT "us"`]);
  });

  test('a 500 is an outage when reads fail too', async () => {
    server.fail('ApplyChanges', { status: 500 });
    server.fail('Records', { status: 500 }, 1);
    await expect(us.apply(...claim(address()))).rejects.toMatchObject({ kind: 'unavailable' });
  });

  test.each([
    [{ status: 503 }, { kind: 'unavailable' }],
    ['hang' as const, { kind: 'unavailable', message: expect.stringContaining('no reply came in time') }],
    [{ status: 403 }, { kind: 'denied' }],
    [
      { status: 429, headers: { 'retry-after': '3' } },
      { kind: 'throttled', retryAfterMs: 3000 },
    ],
  ])('a write that meets %j fails', async (fault, expected) => {
    server.fail('ApplyChanges', fault);
    const client = await connect(server.url, fault === 'hang' ? 50 : undefined);
    await expect(client.apply(...claim(address()))).rejects.toMatchObject(expected);
  });

  test('a lost reply leaves the data with its marker', async () => {
    server.fail('ApplyChanges', 'lost-reply', 1);
    await expect(us.apply(...claim(address()))).rejects.toMatchObject({ kind: 'unavailable' });
    expect(server.dump()).toHaveLength(2);
  });

  test.each([
    '',
    '[{"dnsName":',
    '{}',
    '[{"dnsName":"a","recordType":"A","targets":7}]',
    '[]'.padEnd(LARGEST_REPLY_BYTES + 1),
  ])('broken listing %# is unavailable, not empty', async (body) => {
    server.fail('Records', { status: 200, body });
    await expect(us.list()).rejects.toMatchObject({ kind: 'unavailable' });
  });

  test('another kind of server is named as such', async () => {
    server.fail('Negotiate', { status: 200, body: {} });
    await expect(connect()).rejects.toThrow(/point --webhook-provider-url at/);
  });

  test('credentials in the URL are sent, and never shown', async () => {
    const url = `${server.url.replace('//', '//user:p%40ss-word@')}/?key=query-secret`;
    const client = await connect(url);
    const { authorization } = server.calls.at(-1)!.headers;
    expect(authorization).toBe(`Basic ${btoa('user:p@ss-word')}`);
    server.fail('Records', { status: 401, body: `${authorization} p@ss-word query-secret` });
    await expect(client.list()).rejects.toThrow(`${server.url} answered Records with HTTP 401 Basic *** *** ***;`);
    expect(() => webhookProvider('user:p@ss-word@sidecar')).toThrow(
      /^--webhook-provider-url is not an HTTP address; give a/,
    );
  });
});

test('zones that read at the same time share a request, but never one that was already on its way', async () => {
  const reads = () => server.calls.filter(({ operation }) => operation === 'Records').length;
  const before = reads();
  const early = us.read(POD);
  await new Promise(setImmediate);
  await Promise.all([early, ...Array.from({ length: 50 }, () => us.read(POD))]);
  expect(reads() - before).toBe(2);
});
