import { requestQuota } from '../../providers/google/limits.ts';
import { ProviderClient } from '../../src/provider/client.ts';
import { ACCOUNT } from '../fakes/google-identity.ts';
import { googleProvider } from '../fakes/google-provider.ts';
import { googleError, startGoogle } from '../fakes/google.ts';
import { useTracking } from '../support/site.ts';
import { create, guard, marking, remove, update, ZoneClient } from './client.ts';

const track = useTracking();
const start = async (options?) => track(await startGoogle(options));
const operationsAt = (google) => google.calls.splice(0).map(({ operation }) => operation);

async function connect(options?, settings?, zoneName = 'example.com') {
  const google = await start(options);
  const us = await ZoneClient.open(googleProvider(google.env, settings), zoneName);
  google.calls.length = 0;
  return { google, us, zone: google.dns.zone };
}

function zonesOf(google, settings?) {
  const provider = googleProvider(google.env, settings);
  return provider.listZones(new ProviderClient(provider).caller());
}

const address = (host, last = 1) => ({ name: `${host}.example.com`, type: 'A', ttl: 30, values: [`192.0.2.${last}`] });
const markerFor = ({ name, type }, ttl = 300) => ({
  name: `${type.toLowerCase()}-${name}`,
  type: 'TXT',
  ttl,
  values: ['ours'],
});
const claim = (set) => [create(set), marking(set, create(markerFor(set)))];

describe('zones', () => {
  const zones = [
    { name: 'outside', dnsName: 'example.com.', id: '11' },
    { name: 'inside', dnsName: 'example.com.', id: '12', visibility: 'private' },
    { name: 'other', dnsName: 'example.org.', id: '13' },
    { name: 'root', dnsName: '.', id: '14', visibility: 'private' },
    ...['peering', 'forwarding', 'serviceDirectory', 'reverseLookup'].map((kind) => ({
      name: kind.toLowerCase(),
      dnsName: 'sub.example.com.',
      visibility: 'private',
      [`${kind}Config`]: {},
    })),
  ];

  test.each([
    [{}, ['outside public', 'inside private', 'other public']],
    [{ values: { 'google-zone-visibility': 'private' } }, ['inside private']],
    [{ context: { domainFilter: { include: ['db.example.com'], exclude: [] } } }, ['outside public', 'inside private']],
    [{ context: { zoneIds: ['12', 'projects/dns-project/managedZones/other'] } }, ['12 private', 'other public']],
  ])('with %j are %j, from all pages', async (settings, expected) => {
    const found = await zonesOf(await start({ zones, pageSize: 2 }), settings);
    expect(found.map(({ id, visibility }) => `${id} ${visibility}`)).toEqual(expected);
  });

  test('can be written under their number', async () => {
    const { google, us } = await connect({ zones }, { context: { zoneIds: ['12'] } });
    await us.apply(create(address('pod')));
    expect(google.dns.zones.slice(0, 2).map((zone) => zone.lines().length)).toEqual([0, 1]);
  });

  test('that --zone-id-filter does not find are named', async () => {
    await expect(zonesOf(await start({ zones }), { context: { zoneIds: ['peering'] } })).rejects.toMatchObject({
      kind: 'denied',
      message: expect.stringMatching(/no zone "peering".*--zone-id-filter/),
    });
  });
});

describe('limits', () => {
  const quota = { rrsetsPerManagedZone: 50, resourceRecordsPerRrset: 150, rrsetAdditionsPerChange: 20 };
  const many = Array.from({ length: 200 }, (_, index) => `10.0.0.${index}`);

  test("are the project's, and a set keeps its first values", async () => {
    const { us, zone } = await connect({ quota });
    expect(us.zone).toMatchObject({ capacity: { limit: 50 }, requestLimits: { additions: 20, changes: 1000 } });
    const set = us.set('big.example.com', 'A', many);
    expect(set.values).toEqual(many.slice(0, 150).sort());
    await us.applyAll([set, ...many.slice(0, 47).map((_, index) => address(`pod-${index}`))].map(create));
    expect(zone.size).toBe(50);
    await expect(us.apply(create(address('extra')))).rejects.toMatchObject({ kind: 'full' });
  });

  test('are assumed without the permission, but never after a passing failure', async () => {
    const { google, us } = await connect({ quota });
    google.fail('projects.get', googleError(503, 'backendError'));
    expect(await us.provider.listZones(us.caller)).toEqual([us.zone]);
    google.fail('projects.get', googleError(503, 'backendError'));
    await expect(zonesOf(google)).rejects.toMatchObject({ kind: 'unavailable' });

    google.dns.withheld.add('dns.projects.get');
    const blind = await ZoneClient.open(googleProvider(google.env), 'example.com');
    expect(blind.zone.capacity).toBeUndefined();
    expect(blind.set('big.example.com', 'A', many).values).toHaveLength(100);
  });

  test('leave room to rewrite the largest set with its marker in one change', async () => {
    const { us } = await connect({ quota: { totalRrdataSizePerChange: 1000 } });
    const [data, marker] = await us.apply(...claim(us.set('big.example.com', 'A', many)));
    await us.apply(update(data, us.set(data.name, 'A', many.toReversed())), marking(data, guard(marker)));
    expect((await us.get(data)).values).toContain('10.0.0.199');
    expect(() => us.set(data.name, 'TXT', ['x'.repeat(500)])).toThrow('shorten it to under 400 bytes');
  });

  test.each([60, 300, 6000])('keep any minute within %d requests, with some saved for moves', (perMinute) => {
    const { burst, perSecond, reserve } = requestQuota(perMinute);
    expect(burst + 60 * perSecond).toBeLessThan(perMinute);
    expect([reserve >= 1, burst > reserve]).toEqual([true, true]);
  });
});

describe('records', () => {
  test('move in one request, and the marker counts from 300 to 3600 and starts again', async () => {
    const { google, us } = await connect();
    let [data, marker] = await us.apply(create(address('pod')), create(markerFor(address('pod'), 3599)));
    google.calls.length = 0;
    for (const [last, ttl] of [3600, 300, 301].entries()) {
      [data, marker] = await us.apply(update(data, address('pod', last + 2)), marking(data, guard(marker)));
      expect([marker.ttl, operationsAt(google)]).toEqual([ttl, ['changes.create']]);
    }
  });

  test('are parked as a CNAME and brought back, one request each way', async () => {
    const { google, us, zone } = await connect();
    const live = [address('pod'), us.set('pod.example.com', 'AAAA', ['2001:db8::1'])];
    const parked = us.set('pod.example.com', 'CNAME', ['_poddns-parked.pod.example.com.'], 5);
    const release = (set) => [remove(set), marking(set, remove(markerFor(set)))];
    await us.apply(...live.flatMap(claim));
    await us.apply(...claim(parked), ...live.flatMap(release));
    expect(zone.at('pod.example.com.')).toMatchObject([{ type: 'CNAME', ttl: 5, rrdatas: parked.values }]);
    await us.apply(...live.flatMap(claim), ...release(parked));
    expect(zone.at('pod.example.com.').map(({ type }) => type)).toEqual(['A', 'AAAA']);
    expect(operationsAt(google)).toEqual(Array(3).fill('changes.create'));
  });

  test('include PTR in a reverse zone', async () => {
    const { us } = await connect({ zones: [{ dnsName: '10.in-addr.arpa.' }] }, {}, '10.in-addr.arpa');
    const [first, second] = ['a', 'b'].map((host) => us.set('1.0.0.10.in-addr.arpa', 'PTR', [`${host}.example.com.`]));
    await us.apply(...claim(first));
    await us.apply(update(await us.get(first), second));
    expect(await us.get(first)).toEqual(second);
  });

  test('are deleted as someone else spelled them, and a routing policy is not modelled', async () => {
    const { us, zone } = await connect();
    zone.put({ name: 'v6.example.com.', type: 'AAAA', rrdatas: ['2001:DB8:0::2', '2001:db8::1'] });
    zone.put({ name: 'geo.example.com.', type: 'A', ttl: 60, routingPolicy: { geo: { items: [] } } });
    const [geo, v6] = await us.read('geo.example.com', 'v6.example.com');
    expect([geo, v6]).toMatchObject([{ unmodelled: 'other' }, { ttl: 0, values: ['2001:db8::1', '2001:db8::2'] }]);
    await us.apply(remove(v6));
    expect(zone.at('v6.example.com.')).toEqual([]);
  });

  test('cannot be a CNAME at the apex', async () => {
    const { us } = await connect();
    expect(() => us.set('example.com', 'CNAME', ['lb.example.net.'])).toThrow('no CNAME at the apex');
  });

  test('are read by name, or by listing where that takes fewer requests', async () => {
    const { google, us } = await connect({ pageSize: 10 });
    const sets = Array.from({ length: 58 }, (_, index) => address(`pod-${index}`));
    await us.apply(...sets.map(create));
    await us.list();
    for (const [names, requests] of [
      [1, 1],
      [5, 5],
      [50, 6],
    ]) {
      google.calls.length = 0;
      expect(await us.read(...sets.slice(0, names).map(({ name }) => name))).toHaveLength(names);
      expect(google.calls).toHaveLength(requests);
    }
  });

  test('are live once their change is done', async () => {
    let now = 0;
    const { us } = await connect({ pendingMs: 5000, now: () => now });
    const { receipt } = await us.provider.apply(us.zone, claim(address('pod')), us.caller);
    expect(await us.provider.isLive(receipt, us.caller)).toBe(false);
    now = 5000;
    expect(await us.provider.isLive(receipt, us.caller)).toBe(true);
  });
});

describe('failures', () => {
  const detail = (reason) => [{ '@type': 'type.googleapis.com/google.rpc.ErrorInfo', reason }];

  test.each([
    [googleError(429, 'rateLimitExceeded'), 'throttled', '--google-requests-per-minute'],
    [googleError(403, 'userRateLimitExceeded'), 'throttled', '--google-requests-per-minute'],
    [googleError(403, 'quotaExceeded', 'sets per zone'), 'full', 'sets per zone'],
    [googleError(429, 'quotaExceeded', 'sets per zone'), 'full', 'sets per zone'],
    [googleError(403, 'forbidden'), 'denied', `dns.resourceRecordSets.delete (all in roles/dns.admin) to ${ACCOUNT}`],
    [googleError(403, 'accessNotConfigured'), 'denied', 'gcloud services enable dns.googleapis.com'],
    [googleError(403, 'inactiveBillingState'), 'denied', 'enable billing'],
    [googleError(403, 'insufficientPermissions', '', detail('ACCESS_TOKEN_SCOPE_INSUFFICIENT')), 'denied', 'scopes'],
    [googleError(401, 'authError'), 'denied', `credentials of ${ACCOUNT}`],
    [googleError(412, 'somethingNew'), 'stale', 'read them again'],
    [googleError(400, 'invalid', 'bad\n\u001b[2Jvalue'), 'refused', 'bad [2Jvalue'],
    [googleError(500, 'backendError'), 'unavailable', 'backendError'],
    [{ status: 404, body: '<html>No such page</html>' }, 'unavailable', '--google-endpoint'],
    [{ status: 307, headers: { location: '/elsewhere' } }, 'unavailable', 'HTTP 307'],
    [{ status: 200, body: {} }, 'unavailable', 'does not confirm'],
    ['lost-reply', 'unavailable', 'can be reached'],
  ])('a write that gets %j is %s, and is not sent again', async (fault, kind, words) => {
    const { google, us } = await connect();
    google.fail('changes.create', fault);
    await expect(us.apply(create(address('pod')))).rejects.toMatchObject({
      kind,
      message: expect.stringContaining(words),
    });
    expect(operationsAt(google)).toEqual(['changes.create']);
  });

  test.each([
    '{}',
    'null',
    '<html>',
    '{"rrsets":{}}',
    '{"rrsets":[{"name":"a."}]}',
    '{"rrsets":[],"nextPageToken":"YQ=="}',
  ])('pages that read %s fail the whole listing', async (body) => {
    const { google, us } = await connect({ pageSize: 1 });
    for (const skip of [1, 2]) google.fail('resourceRecordSets.list', { status: 200, body }, skip);
    await expect(us.list()).rejects.toMatchObject({ kind: 'unavailable' });
  });

  test('a deleted zone is named by the read that follows a failed write', async () => {
    const { google, us } = await connect();
    google.dns.zones.length = 0;
    await expect(us.apply(create(address('pod')))).rejects.toMatchObject({ kind: 'stale' });
    await expect(us.read('pod.example.com')).rejects.toMatchObject({
      kind: 'denied',
      message: expect.stringMatching(/example.com \(zone-0\).*create the zone again/),
    });
  });

  test('a reply that repeats the token is shown without it', async () => {
    const { google, us } = await connect();
    const [token] = google.dns.identity.tokens;
    google.fail('changes.create', googleError(400, 'invalid', `Bearer ${token}`));
    await expect(us.apply(create(address('pod')))).rejects.toThrow(/Bearer \*\*\*$/);
  });
});

describe('tokens', () => {
  test('are renewed before they expire, and after Google rejects one', async () => {
    const { google, us } = await connect();
    Object.assign(google.dns.identity, { lifetimeSeconds: 60 }).tokens.clear();
    await expect(us.list()).rejects.toMatchObject({ kind: 'denied' });
    await us.list();
    await us.list();
    expect(google.count('token')).toBe(2);
  });

  test('that hang cost one deadline, and later requests do not wait for them', async () => {
    const google = await start();
    const provider = googleProvider(google.env);
    const deadline = new AbortController();
    google.before('token', () => (deadline.abort(), 'hang'));
    const caller = { read: (_, send) => send(deadline.signal) };
    await expect(provider.listZones(caller)).rejects.toThrow('did not arrive in time');
    expect(await provider.listZones(new ProviderClient(provider).caller())).toHaveLength(1);
  });
});
