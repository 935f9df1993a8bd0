import { quotas, requestLimits } from '../../providers/route53/limits.ts';
import { ProviderError } from '../../src/base/errors.ts';
import { PROVIDER_KINDS } from '../model/dns-service.ts';
import { DB, HOSTNAME, MINUTE, PARKED, POD_0, POD_1, Scene, SRV } from '../model/scene.ts';
import { writesIn } from '../model/world.ts';

const POD_2 = `db-2.${HOSTNAME}`;
const operations = (requests) => requests.map(({ operation }) => operation);
const touching = (requests, name) => requests.filter(({ changes }) => changes.some(({ key }) => key.name === name));

/** Gives the next requests of one kind these faults, in turn. */
function inject(scene, operation, faults) {
  scene.dns.faultFor = (it) => (it === operation ? faults.shift() : undefined);
}

/** Records each moment at which an SRV set gains a value whose target does not exist. */
function watchSrvOrder(scene) {
  const early = [];
  scene.dns.onEdits = (_zone, edits) => {
    for (const { before, after } of edits.filter(({ key }) => key.type === 'SRV')) {
      const added = (after?.values ?? []).filter((value) => !before?.values.includes(value));
      const exists = (value) => scene.dns.zones.some((zone) => zone.get(value.split(' ')[3].slice(0, -1), 'A'));
      early.push(...added.filter((value) => !exists(value)));
    }
  };
  return early;
}

test("SRV does not point at a name that still holds another namespace's address", async () => {
  const scene = await Scene.running();
  scene.cluster.deploy('late/db', 2, { hostname: HOSTNAME });
  await scene.writes();
  scene.dns.refuses = ({ name }) => name === POD_1;
  scene.cluster.deleteService(DB);
  await scene.writes(2 * MINUTE);
  expect(scene.values(POD_0)).toEqual([scene.cluster.pod('late/db', 'db-0').ip]);
  expect(scene.values(SRV, 'SRV')).toEqual([`0 50 5432 ${POD_0}.`]);
});

describe('unknown is not empty', () => {
  test.each(['services', 'endpointslices', 'pods'])('while %s cannot be listed', async (resource) => {
    const scene = await Scene.running();
    scene.cluster.api.rejects = (_host, _verb, it) => (it === resource ? 503 : undefined);
    expect(await scene.run({}, 20 * MINUTE)).toEqual([]);
  });

  test('while a listing of the zone keeps breaking off', async () => {
    const scene = await Scene.running({}, { pageSize: 5 });
    let pages = 0;
    scene.dns.faultFor = (operation) => (operation === 'list' && ++pages % 2 === 0 ? 'unavailable' : undefined);
    scene.replica.kill();
    scene.move('db-0', '10.2.0.0');
    expect(await scene.run({}, MINUTE)).toEqual([]);
    scene.dns.faultFor = () => undefined;
    await scene.writes(11_000);
    expect(scene.values(POD_0)).toEqual(['10.2.0.0']);
  });

  test('while an annotation does not parse', async () => {
    const scene = await Scene.running();
    scene.cluster.annotate(DB, { 'endpoints-type': 'HostPI' });
    expect(await scene.writes(20 * MINUTE)).toEqual([]);
    expect(await scene.run()).toEqual([]);
  });

  test("for an SRV value, while the Service in its target's marker has a typo", async () => {
    const scene = await Scene.running();
    scene.cluster.annotate(DB, { publish: 'pods' });
    scene.cluster.startPod('data/twin', 'db-0');
    scene.cluster.annotate('data/twin', { hostname: HOSTNAME });
    await scene.writes();
    scene.cluster.annotate(DB, { 'endpoints-type': 'HostPI' });
    expect(await scene.writes()).toEqual([]);
    expect(scene.values(SRV, 'SRV')).toEqual([`0 50 5432 ${POD_0}.`]);
  });

  describe('for a pod name that two Services share, when its marker names the other', () => {
    const TWIN = 'data/twin';
    const BOTH = ['10.1.0.0', '10.3.0.0'];
    async function shared() {
      const scene = await Scene.running();
      scene.cluster.startPod(TWIN, 'db-0', { ip: BOTH[1] });
      scene.cluster.annotate(TWIN, { hostname: HOSTNAME });
      await scene.writes();
      expect(scene.values(POD_0)).toEqual(BOTH);
      return scene;
    }
    const mistype = ({ cluster }: Scene) => cluster.annotate(TWIN, { 'endpoints-type': 'HostPI' });
    const unslice = ({ cluster }: Scene) => cluster.api.delete('endpointslices', 'data', 'twin-ipv4');

    test.each([
      ['has a typo', mistype],
      ['has just lost its slice', unslice],
      ['has a typo and has just lost its slice', (scene) => (mistype(scene), unslice(scene))],
    ])('while one %s', async (_, unsettle) => {
      const scene = await shared();
      unsettle(scene);
      expect(await scene.writes(500)).toEqual([]);
      expect(await scene.run({}, 500)).toEqual([]);
      scene.move('db-1', '10.2.0.1');
      await scene.writes(500);
      expect([scene.values(POD_0), scene.values(POD_1)]).toEqual([BOTH, ['10.2.0.1']]);
      scene.cluster.deletePod(DB, 'db-1');
      await scene.writes(500);
      expect(scene.answer(POD_1)).toEqual(PARKED);

      scene.cluster.deleteService(DB);
      await scene.writes(500);
      expect(scene.values(POD_0)).toContain(BOTH[1]);
      scene.cluster.deleteService(TWIN);
      await scene.writes(1.1 * MINUTE);
      expect(scene.records()).toEqual([]);
    });

    test.each(['pod-{ordinal}.{hostname}', '{ordinal}.pods.{hostname}'])(
      'while one has mistyped its template %s',
      async (template) => {
        const scene = await shared();
        const nameOf = (ordinal) => template.replace('{ordinal}', ordinal).replace('{hostname}', HOSTNAME);
        for (const service of [DB, TWIN]) scene.cluster.annotate(service, { 'pod-name': template });
        await scene.writes(10 * MINUTE);
        expect(scene.values(nameOf(0))).toEqual(BOTH);

        scene.cluster.annotate(TWIN, { 'pod-name': template.replace('ordinal', 'ordnial') });
        expect(await scene.writes()).toEqual([]);
        expect(await scene.run()).toEqual([]);
        scene.move('db-1', '10.2.0.1');
        await scene.writes();
        expect([scene.values(nameOf(0)), scene.values(nameOf(1))]).toEqual([BOTH, ['10.2.0.1']]);

        scene.move('db-0', '10.2.0.0');
        scene.cluster.annotate(TWIN, { 'pod-name': template });
        await scene.writes();
        expect(scene.values(nameOf(0))).toEqual(['10.2.0.0', BOTH[1]]);
      },
    );

    test("but another Service's hostname below theirs goes on following its pods", async () => {
      const scene = await shared();
      scene.cluster.deploy('data/inner', 2, { hostname: `inner.${HOSTNAME}` });
      await scene.writes();
      scene.cluster.annotate(TWIN, { 'pod-name': '{ordnial}.{hostname}' });
      await scene.writes();
      scene.cluster.deletePod('data/inner', 'inner-0');
      await scene.writes();
      expect(scene.values(`inner.${HOSTNAME}`)).toEqual([scene.cluster.pod('data/inner', 'inner-1').ip]);
    });

    test('while one waits its turn in a large start', async () => {
      const scene = await shared();
      for (let ordinal = 2; ordinal < 300; ordinal++) scene.cluster.startPod(DB, `db-${ordinal}`);
      await scene.writes(5000);
      scene.cluster.api.lagMs.pods = 500;
      expect(await scene.run({}, 5000)).toEqual([]);
    });
  });

  test('for ten seconds after a Service has lost its slice, and then it is empty', async () => {
    const scene = await Scene.running();
    scene.cluster.api.delete('endpointslices', 'data', 'db-ipv4');
    expect(await scene.writes(9900)).toEqual([]);
    await scene.writes(200);
    expect(scene.answer(POD_0)).toEqual(PARKED);
  });
});

describe('a move', () => {
  test('takes one request and no read, with no wait', async () => {
    const scene = await Scene.running({}, { latencyMs: 1 });
    const began = scene.timeline.elapsed;
    scene.move('db-0', '10.2.0.0');
    const requests = await scene.pass(MINUTE);
    expect(operations(requests)).toEqual(['write']);
    expect(requests[0].at - began).toBeLessThan(10);
    expect([scene.values(POD_0), scene.values(HOSTNAME)]).toEqual([['10.2.0.0'], ['10.1.0.1', '10.2.0.0']]);
  });

  test('merges with the others that arrive while a request is in flight', async () => {
    const scene = await Scene.running();
    inject(scene, 'write', ['silent']);
    for (let step = 0; step < 20; step++) {
      scene.move('db-0', `10.2.0.${step}`);
      await scene.pass(100);
    }
    expect(await scene.writes(MINUTE)).toHaveLength(1);
    expect(scene.values(POD_0)).toEqual(['10.2.0.19']);
  });

  test.each([
    ['CNAME', 'lb.example.net'],
    ['AAAA', '2001:db8::7'],
  ])('that changes the type to %s is one request', async (type, target) => {
    const scene = await Scene.running({ linger: '0' }, { requestLimits: { changes: 8 } });
    scene.cluster.deploy(DB, 8, {});
    await scene.writes();
    scene.cluster.annotate(DB, { target });
    expect(touching(await scene.writes(), POD_0)).toHaveLength(1);
    expect(scene.zone.at(POD_0).map((set) => set.type)).toEqual([type]);
  });

  test('gets through while the provider chokes on other work', async () => {
    const scene = new Scene();
    const choke = () => Promise.reject(new ProviderError('unavailable', 'No reply.'));
    const provider = (real) => ({
      ...real,
      apply: (zone, changes, caller) =>
        changes.some(({ key }) => key.name === 'big.example.com') ? choke() : real.apply(zone, changes, caller),
    });
    scene.start({ provider });
    await scene.pass(1000);
    scene.cluster.deploy('data/big', 2, { hostname: 'big.example.com' });
    await scene.pass(MINUTE);
    scene.move('db-0', '10.2.0.0');
    await scene.pass(11_000);
    expect(scene.values(POD_0)).toEqual(['10.2.0.0']);
  });

  test('is not undone by a listing that began before it', async () => {
    const scene = await Scene.running({ interval: '10s' }, { pageSize: 2, latencyMs: 100 });
    const listed = scene.dns.requests.length;
    await scene.pass(MINUTE, () => scene.dns.requests.length === listed + 4);
    scene.move('db-0', '10.2.0.0');
    expect((await scene.writes(5000)).map(({ outcome }) => outcome)).not.toContain('stale');
    expect(scene.values(POD_0)).toEqual(['10.2.0.0']);
  });
});

describe('an SRV value comes with or after its target', () => {
  test.each(PROVIDER_KINDS)('in small requests on a %s provider', async (kind) => {
    const scene = new Scene({ kind, requestLimits: { changes: 6 } });
    const early = watchSrvOrder(scene);
    await scene.run();
    scene.cluster.deploy(DB, 12, {});
    await scene.writes(5000);
    expect([early, scene.values(SRV, 'SRV').length]).toEqual([[], 12]);
  });

  test('when the target is in another zone', async () => {
    const scene = new Scene({ zones: [{ name: 'example.com' }, { name: 'example.org' }] });
    scene.cluster.annotate(DB, { 'pod-name': '{pod}.example.org' });
    scene.dns.refuses = ({ name }) => name.endsWith('.org') && scene.timeline.elapsed < 5000;
    const early = watchSrvOrder(scene);
    await scene.run({}, MINUTE);
    expect([early, scene.values(SRV, 'SRV').length]).toEqual([[], 2]);
  });

  test('when a capped set has other missing targets to choose from', async () => {
    const scene = await Scene.running();
    const early = watchSrvOrder(scene);
    scene.dns.refuses = ({ name, type }) => type === 'A' && ![POD_0, POD_1, HOSTNAME].includes(name);
    scene.cluster.deploy(DB, 12, { 'max-values': '3' });
    await scene.writes(MINUTE);
    expect([early, scene.values(SRV, 'SRV').length]).toEqual([[], 2]);
  });

  test('when the target is deleted after the set was planned', async () => {
    const scene = await Scene.running();
    scene.cluster.putPod({ ...scene.cluster.pod(DB, 'db-1'), ready: false });
    await scene.writes();
    scene.dns.refuses = ({ name }) => name === SRV;
    scene.cluster.putPod({ ...scene.cluster.pod(DB, 'db-1'), ready: true });
    await scene.writes(500);
    const early = watchSrvOrder(scene);
    scene.zone.put(POD_1, 'A', []);
    scene.dns.refuses = ({ name }) => name === POD_1;
    scene.cluster.putPod({ ...scene.cluster.pod(DB, 'db-1'), target: '198.51.100.251' });
    await scene.writes(MINUTE);
    expect([early, scene.values(SRV, 'SRV').length]).toEqual([[], 1]);
  });
});

describe('one bad record costs only itself', () => {
  test.each(PROVIDER_KINDS)('and is found by halving, on a %s provider', async (kind) => {
    const scene = new Scene({ kind });
    scene.cluster.deploy(DB, 64, {});
    scene.dns.refuses = ({ name }) => name === POD_2;
    const writes = await scene.run({}, 1000);
    expect(writes.filter(({ outcome }) => outcome === 'refused').length).toBeLessThanOrEqual(8);
    expect([scene.zone.sets.size, scene.values(SRV, 'SRV').length]).toEqual([2 * (63 + 2), 63]);
    expect(scene.notices).toContain(`failed data/db: ${POD_2} A is skipped`);

    expect(touching(await scene.writes(10 * MINUTE), POD_2).length).toBeLessThan(15);
    scene.dns.refuses = () => false;
    await scene.writes(5 * MINUTE);
    expect([scene.values(SRV, 'SRV').length, scene.notices]).toEqual([64, '']);
  });

  test('and backs off even when only a part of it could be sent', async () => {
    const scene = await Scene.running();
    scene.dns.refuses = ({ name }) => name === POD_2 || name === SRV;
    scene.move('db-2', '10.1.0.2');
    scene.cluster.deletePod(DB, 'db-1');
    expect((await scene.writes(MINUTE)).length).toBeLessThan(30);
  });

  test('and throttling never splits a batch', async () => {
    const scene = new Scene();
    inject(scene, 'write', Array(6).fill('throttled'));
    const writes = await scene.run({}, MINUTE);
    expect(writes.map(({ changes }) => changes.length)).toEqual(Array(7).fill(8));
  });

  test.each([
    ['declared', { limit: 8, counts: 'sets' }],
    ['found out', undefined],
  ])('and a zone whose limit is %s still takes moves when it is full', async (_, capacity) => {
    const scene = await Scene.running({}, { zones: [{ name: 'example.com', capacity }] });
    scene.zone.limit = 8;
    scene.move('db-2', '10.1.0.2');
    await scene.writes();
    expect(scene.notices).toContain('will not fit');
    scene.move('db-0', '10.2.0.0');
    expect(await scene.writes()).toHaveLength(1);
    expect([scene.values(POD_0), scene.values(POD_2)]).toEqual([['10.2.0.0'], undefined]);
  });

  test('and a refusal is forgotten once the provider says that the zone is full', async () => {
    const scene = await Scene.running({ interval: '7s' });
    scene.cluster.startPod(DB, 'db-2', { ready: false });
    inject(scene, 'write', ['refused']);
    scene.zone.limit = 8;
    await scene.writes(MINUTE);
    for (let second = 0; second < 60; second++) {
      await scene.pass(1000);
      expect(scene.notices).not.toContain('refused');
    }
  });

  test('and what fits a full zone is not held back by what does not', async () => {
    const scene = await Scene.running({ interval: '10s' });
    scene.zone.limit = 8;
    scene.move('db-2', '10.1.0.2');
    await scene.writes();
    scene.zone.put(POD_0, 'A', []);
    await scene.writes(MINUTE);
    expect(scene.values(POD_0)).toEqual(['10.1.0.0']);
  });

  test('and a record that was refused and now has no room is reported as having no room', async () => {
    const scene = await Scene.running(
      {},
      { zones: [{ name: 'example.com', capacity: { limit: 10, counts: 'sets' } }] },
    );
    scene.dns.refuses = ({ name }) => name === POD_2;
    scene.move('db-2', '10.1.0.2');
    await scene.writes();
    scene.zone.put('mail.example.com', 'A', ['192.0.2.1']);
    await scene.writes(6 * MINUTE);
    expect(scene.notices).toContain('will not fit');
  });
});

describe.each(PROVIDER_KINDS)('on a %s provider', (kind) => {
  test("a second pass and a restart write nothing, even with a TTL below the provider's floor", async () => {
    const scene = await Scene.running({ ttl: '5' }, { kind, minTtl: 60 });
    expect(scene.zone.get(POD_0, 'A').ttl).toBe(60);
    expect([...(await scene.writes(11 * MINUTE)), ...(await scene.run({ ttl: '5' }))]).toEqual([]);
  });

  test.each(['lost', 'silent'])('a %s reply leads to a read, not to a second write', async (fault) => {
    const scene = await Scene.running({}, { kind });
    inject(scene, 'write', [fault]);
    scene.move('db-0', '10.2.0.0');
    const requests = await scene.pass(MINUTE);
    expect([writesIn(requests).length, requests.at(-1).operation]).toEqual([1, 'read']);
  });

  test('kill -9 at any request of a first sync loses nothing', async () => {
    const whole = await Scene.running({}, { kind, requestLimits: { changes: 4 } });
    for (let count = 1; count <= whole.dns.requests.length; count++) {
      const scene = new Scene(whole.dns.options);
      const first = scene.start();
      await scene.pass(2000, () => scene.dns.requests.length === count);
      first.kill();
      await scene.run();
      const text = ({ zone }) => [...zone.sets].map(([key, { values }]) => `${key} ${values}`).sort();
      expect(text(scene)).toEqual(text(whole));
    }
  });

  test('drift is mended at the next interval', async () => {
    const scene = await Scene.running({}, { kind });
    scene.zone.put(POD_0, 'A', ['192.0.2.1']);
    scene.zone.put(POD_1, 'A', []);
    await scene.writes(5 * MINUTE);
    expect([scene.values(POD_0), scene.values(POD_1)]).toEqual([['10.1.0.0'], ['10.1.0.1']]);
  });
});

test('after a long outage of the provider, a move lands within ten seconds', async () => {
  const scene = await Scene.running();
  scene.dns.faultFor = () => 'unavailable';
  scene.move('db-0', '10.2.0.0');
  await scene.pass(60 * MINUTE);
  scene.dns.faultFor = () => undefined;
  await scene.pass(10_100);
  expect(scene.values(POD_0)).toEqual(['10.2.0.0']);
});

test('a leader that was frozen past its lease writes nothing when it wakes', async () => {
  const flags = { 'leader-elect': 'true' };
  const scene = await Scene.running(flags);
  const second = scene.start({ flags });
  scene.replica.host.frozenUntil = scene.timeline.elapsed + MINUTE;
  scene.move('db-0', '10.2.0.0');
  expect((await scene.writes(2 * MINUTE)).map(({ host }) => host.name)).toEqual([second.host.name]);
});

test('Pods and Nodes are watched only while a published Service needs them', async () => {
  const scene = await Scene.running();
  const watchedAfter = async (change) => {
    scene.cluster.annotate(DB, change);
    await scene.writes();
    return [...scene.cluster.api.watchers].map(({ resource }) => resource).sort();
  };
  expect(await watchedAfter({})).toEqual(['endpointslices', 'pods', 'services']);
  expect(await watchedAfter({ 'endpoints-type': 'NodeExternalIP' })).toContain('nodes');
  expect(await watchedAfter({ hostname: undefined })).toEqual(['endpointslices', 'services']);
});

describe("under Route 53's quotas", () => {
  const enforced = { requests: { burst: 50, perSecond: 10 }, changes: { burst: 1500, perSecond: 100 } };
  const route53 = { quotas: quotas(), enforced, requestLimits: requestLimits(1000), latencyMs: 50 };
  const SERVICES = 100;
  /** Ten bad records, and the SRV sets that wait for them. */
  const MOST_STUCK = 20;
  const SETS = 2 * (4 + SERVICES * 22);

  function addServices(scene) {
    for (let index = 0; index < SERVICES; index++)
      scene.cluster.deploy(`bulk/s${index}`, 20, { hostname: `s${index}.example.com` });
  }

  test('a first sync takes at most a tenth longer than the quota demands, and nothing is throttled', async () => {
    const scene = new Scene(route53);
    addServices(scene);
    scene.start();
    const requests = await scene.pass(5 * MINUTE, () => scene.zone.sets.size === SETS);
    expect(requests.filter(({ outcome }) => outcome !== 'ok')).toEqual([]);
    const leastMs = ((SETS - enforced.changes.burst) / enforced.changes.perSecond) * 1000;
    expect(scene.timeline.elapsed).toBeLessThan(1.1 * leastMs);
  });

  test.each([
    ['a first sync with bad records in it', (scene) => (scene.dns.refuses = ({ name }) => /^s\d*7-3\./.test(name))],
    ['a first sync', () => {}],
    ['a mass deletion', (scene, key) => scene.cluster.deleteService(key)],
    ['a change of every TTL', (scene, key) => scene.cluster.annotate(key, { ttl: '60' })],
  ])('moves do not wait behind %s, nor starve it', async (what, change) => {
    const scene = await Scene.running({}, route53);
    addServices(scene);
    if (!what.startsWith('a first sync')) await scene.pass(MINUTE);
    for (let index = 0; index < SERVICES; index++) change(scene, `bulk/s${index}`);
    const { queue } = scene.replica.engine.zones[0];
    await scene.pass(3000);
    let moves = 0;
    for (; queue.size > MOST_STUCK && moves < 400; moves++) {
      const address = `10.2.${moves >> 8}.${moves & 255}`;
      scene.move('db-0', address);
      await scene.pass(500);
      expect(scene.values(POD_0)).toEqual([address]);
    }
    expect(moves).toBeGreaterThan(20);
    expect(moves).toBeLessThan(400);
    expect(scene.dns.requests.filter(({ outcome }) => outcome === 'throttled')).toEqual([]);
  });

  test('a move does not wait for the search of a refused batch that its name was in', async () => {
    const scene = new Scene(route53);
    addServices(scene);
    await scene.run({}, MINUTE);
    scene.dns.refuses = ({ name }) => name === 's0-0.s0.example.com';
    for (let index = 0; index < SERVICES; index++) scene.cluster.annotate(`bulk/s${index}`, { ttl: '60' });
    await scene.pass(500);
    const { ip } = scene.cluster.startPod('bulk/s3', 's3-0');
    await scene.pass(500);
    expect(scene.values('s3-0.s3.example.com')).toEqual([ip]);
  });
});

test('a PTR follows at once a name whose write lost its reply', async () => {
  const zones = [{ name: 'example.com' }, { name: '10.in-addr.arpa' }];
  const scene = await Scene.running({ 'create-ptr': 'true', interval: '24h' }, { zones });
  const faults = ['lost'];
  scene.dns.faultFor = (operation) => (operation === 'write' ? faults.pop() : undefined);
  scene.move('db-2', '10.1.0.2');
  await scene.writes();
  expect(scene.values('2.0.1.10.in-addr.arpa', 'PTR', scene.dns.zones[1])).toEqual([`db-2.${HOSTNAME}.`]);
});
