import { Cluster } from '../model/cluster.ts';
import { claim, DB, HOSTNAME, MINUTE, POD_0, POD_1, Scene, SRV } from '../model/scene.ts';

const INTERVAL = 5 * MINUTE;
const BOTH = ['10.1.0.0', '10.1.0.1'];
const typesAt = (scene, name) =>
  scene.zone
    .at(name)
    .map(({ type }) => type)
    .sort();

async function runWith(annotations, flags = {}, prepare = () => {}) {
  const scene = new Scene();
  scene.cluster.annotate(DB, annotations);
  prepare(scene.zone);
  await scene.run(flags);
  return scene;
}

describe("other people's names", () => {
  const ASKING = { target: '2001:db8::7', txt: 'hello' };

  test.each([
    ['A', '192.0.2.1', []],
    ['CNAME', 'theirs.example.net.', []],
    ['MX', '10 mail.example.net.', ['AAAA']],
    ['TXT', 'v=spf1 -all', ['AAAA']],
  ])('beside their %s %s, a Service that asks for AAAA and TXT gets %j', async (type, value, ours) => {
    const scene = await runWith(ASKING, {}, (zone) => zone.put(HOSTNAME, type, [value]));
    expect([typesAt(scene, HOSTNAME), scene.values(HOSTNAME, type)]).toEqual([[...ours, type], [value]]);
    expect(scene.notices).toContain(`${HOSTNAME} TXT is skipped`);
  });

  test.each([
    ['no owner', []],
    ['another owner', [claim('web/www', 'other', '')]],
  ])('ours are withdrawn when an address with %s appears, and return when it goes', async (_, marker) => {
    const scene = await runWith(ASKING);
    scene.zone.put(HOSTNAME, 'A', ['192.0.2.1']);
    scene.zone.put(`a-${HOSTNAME}`, 'TXT', marker);
    await scene.writes(1.1 * INTERVAL);
    expect(typesAt(scene, HOSTNAME)).toEqual(['A']);
    scene.zone.put(HOSTNAME, 'A', []);
    await scene.writes(1.1 * INTERVAL);
    expect(typesAt(scene, HOSTNAME)).toEqual(['AAAA', 'TXT']);
  });

  test("SRV does not point at a pod's name that is somebody else's", async () => {
    const scene = await runWith({}, {}, (zone) => zone.put(POD_1, 'AAAA', ['2001:db8::1']));
    expect([typesAt(scene, POD_1), scene.values(SRV, 'SRV')]).toEqual([['AAAA'], [`0 50 5432 ${POD_0}.`]]);
  });
});

describe('a name with an underscore label', () => {
  test.each([
    { hostname: '_acme-challenge.example.com', txt: 'token' },
    { hostname: '_dmarc.example.com', txt: 'v=DMARC1; p=none' },
    { hostname: 'mail._domainkey.example.com', txt: 'k=rsa' },
    { hostname: '_acme-challenge.example.com', target: 'theirs.example.net' },
    { 'pod-name': '_acme-challenge.{pod}.example.com', publish: 'pods' },
    { hostname: undefined, 'internal-hostname': '_dmarc.example.com' },
  ])('is refused in %j', async (annotations) => {
    const scene = await runWith(annotations);
    expect(scene.zone.sets.size).toBe(0);
    expect(scene.notices).toContain('starts with "_"');
  });

  test('is published only for the namespace that the administrator lists with that very name', async () => {
    const asking = { hostname: '_dmarc.example.com', txt: 'v=DMARC1', publish: 'service' };
    const textUnder = async (rule) =>
      (await runWith(asking, { 'namespace-domains': rule })).values(asking.hostname, 'TXT');
    expect(await textUnder('data=_dmarc.example.com')).toEqual(['v=DMARC1']);
    expect(await textUnder('data=example.com')).toBeUndefined();
    expect(await textUnder('mail=_dmarc.example.com')).toBeUndefined();
  });
});

describe("a Service that asks for a neighbour's marker name", () => {
  function intrude(scene, hostname, annotations) {
    scene.cluster.deploy('other/web', 1, { hostname, publish: 'service', ...annotations });
    return scene.writes();
  }

  test.each([
    ['CNAME', { target: 'lb.example.net' }],
    ['TXT', { txt: 'hello' }],
  ])('with a %s only moves the marker aside', async (_, annotations) => {
    const scene = await Scene.running();
    await intrude(scene, `cname-${HOSTNAME}`, annotations);
    scene.cluster.annotate(DB, { target: 'mine.example.net' });
    await scene.writes();
    expect(scene.answer(HOSTNAME)).toEqual(['mine.example.net.']);
    expect(scene.values(`_poddns-cname.${HOSTNAME}`, 'TXT')).toHaveLength(1);
    expect(await scene.run()).toEqual([]);
  });

  test.each([{ target: 'lb.example.net' }, { txt: 'hello' }])(
    'cannot overwrite the marker with %j, even by adopt',
    async (annotations) => {
      const scene = await Scene.running();
      await intrude(scene, `a-${HOSTNAME}`, annotations);
      expect(scene.notices).toContain('ownership marker');
      expect(scene.notices).not.toContain('poddns adopt');
      scene.start({ goal: { kind: 'adopt' } });
      await scene.writes();
      expect([scene.values(`a-${HOSTNAME}`, 'TXT'), scene.answer(HOSTNAME)]).toEqual([[claim()], BOTH]);
    },
  );
});

describe('--namespace-domains', () => {
  const flags = { 'namespace-domains': [`data=${HOSTNAME}`, '*={namespace}.example.com'] };

  test.each([HOSTNAME, `x.${HOSTNAME}`, 'db.data.example.com'])('lets a namespace publish at %s', async (hostname) => {
    const scene = await runWith({ hostname }, flags);
    expect([scene.records().length, scene.notices]).toEqual([4, '']);
  });

  test.each([
    [{ hostname: 'web.example.com' }, {}],
    [{ hostname: 'xdb.example.com' }, {}],
    [{ hostname: 'db.other.example.com' }, {}],
    [{ hostname: undefined, 'internal-hostname': 'web.example.com' }, {}],
    [{ 'pod-name': '{pod}.example.com', publish: 'pods' }, {}],
    [{ hostname: undefined }, { 'fqdn-template': '{{.Name}}.web.example.com' }],
  ])('refuses %j %j, and names the rule', async (annotations, more) => {
    const scene = await runWith(annotations, { ...flags, ...more });
    expect(scene.zone.sets.size).toBe(0);
    expect(scene.notices).toContain('--namespace-domains gives the namespace data only');
  });

  describe.each([{}, { 'endpoints-type': 'HostPI' }])('what a Service with %j published before the rule', (typed) => {
    const MISTYPED = { 'namespace-domains': 'data=exmaple.com' };
    let scene;
    beforeEach(async () => {
      scene = await Scene.running();
      scene.cluster.annotate(DB, typed);
    });

    test('is held, and deleted with --prune', async () => {
      expect(await scene.run(MISTYPED)).toEqual([]);
      expect(scene.notices).toMatch(/--namespace-domains does not allow them.*--prune/);
      await scene.run({ ...MISTYPED, prune: 'true' });
      expect(scene.zone.sets.size).toBe(0);
    });

    test('loses the address of a pod that moves, and gains none', async () => {
      await scene.run(MISTYPED);
      scene.move('db-0', '10.2.0.0');
      await scene.writes();
      expect([POD_0, POD_1, HOSTNAME].map((name) => scene.answer(name))).toEqual([[], ['10.1.0.1'], ['10.1.0.1']]);
      expect(scene.values(SRV, 'SRV')).toEqual([`0 50 5432 ${POD_1}.`]);
    });
  });

  test('gives a hostname to the namespace that may use it, though another had it first', async () => {
    const scene = await Scene.running();
    scene.cluster.deploy('late/db', 1, { hostname: HOSTNAME });
    await scene.run({ 'namespace-domains': `late=${HOSTNAME}` });
    expect(scene.answer(HOSTNAME)).toEqual([scene.cluster.pod('late/db', 'db-0').ip]);
  });
});

describe('a nested hostname', () => {
  const NESTED = `in.${HOSTNAME}`;

  test('is open to the namespace above it, though a refused Service asked first', async () => {
    const scene = await Scene.running();
    scene.cluster.deploy('late/web', 1, { hostname: NESTED });
    await scene.writes();
    expect(scene.answer(NESTED)).toEqual([]);
    scene.cluster.deploy('data/web', 1, { hostname: NESTED });
    await scene.writes();
    expect(scene.answer(NESTED)).toEqual([scene.cluster.pod('data/web', 'web-0').ip]);
  });

  test('that was there first is open to all the Services of its namespace', async () => {
    const scene = await runWith({ hostname: NESTED });
    scene.cluster.deploy('late/web', 1, { hostname: HOSTNAME });
    await scene.writes();
    scene.cluster.deploy('data/more', 1, { hostname: NESTED });
    await scene.writes();
    expect([scene.answer(NESTED).length, scene.notices]).toEqual([3, '']);
  });
});

describe('after a cluster is rebuilt', () => {
  /** The old cluster also had db-1, and a Service that the new one lacks. */
  async function rebuilt(annotations, flags) {
    const scene = new Scene();
    scene.cluster.annotate(DB, annotations);
    scene.cluster.deploy('data/old', 1, { hostname: 'old.example.com' });
    await scene.run();
    scene.replica.kill();
    const cluster = new Cluster(scene.timeline, scene.dice, 2);
    cluster.startPod(DB, 'db-0', { ip: '10.2.0.0' });
    cluster.annotate(DB, { hostname: HOSTNAME, ...annotations });
    scene.replica = scene.start({ flags: { 'cluster-id': 'c2', ...flags } }, cluster);
    await scene.writes();
    return scene;
  }

  test.each([{}, { shared: 'true' }])(
    'migrating from the old owner takes over its leftovers too, with %j',
    async (annotations) => {
      const scene = await rebuilt(annotations, { 'migrate-from-txt-owner': 'poddns-main' });
      const addresses = [...scene.zone.sets.values()].flatMap(({ type, values }) => (type === 'A' ? values : []));
      expect(addresses).toEqual(['10.2.0.0', '10.2.0.0']);
      await scene.writes(11 * MINUTE);
      expect(scene.records()).toEqual([`${SRV} SRV`, `${POD_0} A`, `${HOSTNAME} A`]);
      expect(JSON.stringify([...scene.zone.sets.values()])).not.toContain('cluster=c1');
    },
  );

  test("without that flag, the old cluster's values in a shared set get a notice", async () => {
    const scene = await rebuilt({ shared: 'true' }, {});
    expect(scene.answer(HOSTNAME)).toEqual([...BOTH, '10.2.0.0']);
    expect(scene.notices).toMatch(/ A also holds values of our owner id .*--migrate-from-txt-owner=poddns-main/);
  });
});

test('a takeover from another shard of the cluster leaves it the Services that stay there', async () => {
  const scene = new Scene();
  scene.cluster.deploy('data/web', 1, { hostname: 'web.example.com', ttl: '60' });
  await scene.run();
  const takeover = { 'txt-owner-id': 'web', 'migrate-from-txt-owner': 'poddns-main' };
  const writes = await scene.run({ ...takeover, 'annotation-filter': 'poddns/ttl=60', prune: 'true' });
  const names = writes.flatMap(({ changes }) => changes.map(({ key }) => key.name));
  expect(names.filter((name) => !name.endsWith('web.example.com'))).toEqual([]);
  expect(scene.values('a-web.example.com', 'TXT')[0]).toContain('owner=poddns-web');
  expect(scene.notices).toBe('');
});

test('during such a takeover, our values in a set that both shards share still follow their pods', async () => {
  const shared = { hostname: HOSTNAME, shared: 'true', publish: 'service' };
  const scene = new Scene();
  scene.cluster.annotate(DB, shared);
  await scene.run();
  scene.cluster.deploy('data/web', 1, { ...shared, ttl: '60' });
  const shard = { 'txt-owner-id': 'web', 'annotation-filter': 'poddns/ttl=60' };
  await scene.run(shard);
  await scene.run({ ...shard, 'migrate-from-txt-owner': 'poddns-main' });
  scene.cluster.startPod('data/web', 'web-0', { ip: '10.2.0.0' });
  await scene.writes();
  expect(scene.answer(HOSTNAME)).toEqual([...BOTH, '10.2.0.0']);
});

test('a dead cluster that filled max-values leaves a live one its share of the set', async () => {
  const annotations = { hostname: HOSTNAME, shared: 'true', publish: 'service', 'max-values': '4' };
  const scene = new Scene();
  scene.cluster.deploy(DB, 4, annotations);
  await scene.run();
  scene.replica.kill();
  const cluster = new Cluster(scene.timeline, scene.dice, 2);
  cluster.deploy(DB, 3, annotations);
  scene.start({ flags: { 'txt-owner-id': 'second' } }, cluster);
  await scene.writes();
  const clusters = () => scene.answer(HOSTNAME).map((address) => address.split('.')[1]);
  expect(clusters()).toEqual(['0', '0', '2', '2']);
  // If it was not dead after all, the two do not fight.
  await scene.run();
  expect([await scene.writes(3 * INTERVAL), clusters()]).toEqual([[], ['0', '0', '2', '2']]);
});

describe('taking over from external-dns', () => {
  const theirs = (zone, name, value) => {
    zone.put(name, 'A', [value], 30);
    zone.put(`a-${name}`, 'TXT', [claim(DB, 'main', '')]);
  };

  test("a Service's target is published at its hostname though it has no pod", async () => {
    const scene = new Scene();
    for (const pod of ['db-0', 'db-1']) scene.cluster.deletePod(DB, pod);
    scene.cluster.annotate(DB, { target: '198.51.100.251' });
    theirs(scene.zone, HOSTNAME, '198.51.100.251');
    await scene.run({}, 20 * MINUTE);
    expect(scene.answer(HOSTNAME)).toEqual(['198.51.100.251']);
    expect(scene.values(`a-${HOSTNAME}`, 'TXT')[0]).toContain('owner=poddns-main');
  });

  test.each([
    ['a name that poddns does not publish', {}, `db-7.${HOSTNAME}`],
    ['a Service with a value that poddns cannot read', { 'endpoints-type': 'HostPI' }, POD_0],
  ])('a record that it still holds for %s is reported and left alone', async (_, annotations, name) => {
    const scene = await runWith(annotations, {}, (zone) => theirs(zone, name, '10.1.0.0'));
    expect(scene.notices).toContain(`${name} A is skipped: "main" still holds it`);
    expect(scene.answer(name)).toEqual(['10.1.0.0']);
  });

  test("its markers for a Service's pods keep the hostname from an older Service of another namespace", async () => {
    const scene = new Scene();
    scene.cluster.deploy('young/db', 1, { hostname: HOSTNAME });
    scene.zone.put(POD_0, 'A', ['192.0.2.1']);
    scene.zone.put(`a-${POD_0}`, 'TXT', [claim('young/db', 'main', '')]);
    await scene.run();
    expect(scene.answer(HOSTNAME)).toEqual([scene.cluster.pod('young/db', 'db-0').ip]);
  });
});

test('a foreign host is routed for neither of two Services that ask for it', async () => {
  const scene = new Scene();
  scene.zone.put(POD_0, 'CNAME', ['theirs.example.net.']);
  scene.cluster.deploy('data/twin', 1, { hostname: HOSTNAME, expose: 'Ingress' });
  scene.cluster.startPod('data/twin', 'db-0');
  await scene.run({ 'allow-expose': 'Ingress' }, 10_000);
  expect(scene.cluster.cloud.rulesOf('data/twin').map(({ host }) => host)).toEqual([`twin-0.${HOSTNAME}`]);
});
