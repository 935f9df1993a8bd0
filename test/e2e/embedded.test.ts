import { chmodSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { chartPath } from '../lab/chart.ts';
import { startCluster } from '../lab/cluster.ts';
import { API_ADDRESS, BALANCER_ADDRESS, PARENT_ADDRESS, startDnsNetwork } from '../lab/dns-network.ts';
import { embeddedPod } from '../lab/embedded.ts';
import { writeKubeconfig } from '../lab/kubeconfig.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { outputOf, tempDir, waitFor } from '../lab/process.ts';
import { startUnbound } from '../lab/unbound.ts';
import { namespaceObject, workload } from '../lab/workloads.ts';

// The chart's own configuration, on real BIND, behind a parent zone and Unbound. The tests run in order.

const ZONE = 'pods.example.com';
const DB_0 = `db-0.db.${ZONE}`;
const DELEGATION = [`${ZONE}. 300 IN NS ns.${ZONE}.`, `ns.${ZONE}. 300 IN A ${BALANCER_ADDRESS}`];
const PORT = 1053;

let cluster, kubelet, network, unbound, spec, files, kubeconfig;
const replicas = [];
/** Enough names that a zone is half filled for a while, each with its address. */
const bulk = {};

function bulkObjects(index) {
  const name = `bulk${index}`;
  const endpoints = Array.from({ length: 100 }, (_, at) => ({
    hostname: `p${at}`,
    addresses: [`10.9.${index}.${at + 1}`],
  }));
  for (const { hostname, addresses } of endpoints) bulk[`${hostname}.${name}.${ZONE}`] = addresses[0];
  const metadata = { name, namespace: 'data', labels: { 'kubernetes.io/service-name': name } };
  return [
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { ...metadata, annotations: { 'poddns/hostname': `${name}.${ZONE}` } },
      spec: { clusterIP: 'None' },
    },
    { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', metadata, addressType: 'IPv4', endpoints },
  ];
}

async function startReplica() {
  const { address, enter } = await network.addPod();
  const pod = embeddedPod(spec, files, enter);
  const { readinessProbe } = spec.initContainers[0];
  const replica = {
    ...pod,
    address,
    enter,
    async start(...containers) {
      if (containers.includes('bind')) replica.bind = await pod.startBind();
      if (containers.includes('poddns')) replica.poddns = await pod.startPoddns(kubeconfig);
      await network.order('containers', { address, port: PORT, probe: readinessProbe });
    },
    takeOut: () => network.order('containers', { address }),
    drain: () =>
      replica
        .takeOut()
        .then(() => waitFor('its removal', async () => !(await network.order('endpoints')).includes(address))),
    kill: (container) => replica[container].stop('SIGKILL').then(replica.takeOut),
    ready: () => replica.poddns.waitFor('its readiness', async () => (await network.order('ready')).includes(address)),
    ask: (name) => network.order('ask', { name, host: address, port: PORT }),
    get: (path) => network.order('get', { url: `http://${address}:7979${path}` }),
    leads: async () => /^poddns_leader 1$/m.test(await replica.get('/metrics')),
    /** Every record but the SOA, whose serial is each replica's own. */
    async dump() {
      const transfer = ['dig', '-r', '-k', join(pod.dataDir, 'session.key'), '@127.0.0.1', '-p', String(PORT)];
      const text = await outputOf(enter[0], [...enter.slice(1), ...transfer, '+noall', '+answer', ZONE, 'AXFR']);
      return text
        .split('\n')
        .filter((line) => line && !/\sSOA\s/.test(line))
        .sort();
    },
    stop: () => Promise.all([replica.poddns?.stop(), replica.bind?.stop()]),
  };
  replicas.push(replica);
  await replica.start('bind', 'poddns');
  await replica.ready();
  return replica;
}

/** As a rolling update does it. */
async function replaceOldest() {
  await startReplica();
  const old = replicas.shift();
  await old.drain();
  await old.stop();
}

const dig = async (server, ...args) => (await network.start('dig', ['-r', `@${server}`, ...args]).exited).stdout;
const resolve = (name) => network.order('ask', { name, host: unbound.host });
const becomes = (ask, name, expected) =>
  waitFor(`${name} to be ${expected}`, async () => (await ask(name)) === expected, { intervalMs: 100 });
const allAnswer = (name, expected) => Promise.all(replicas.map(({ ask }) => becomes(ask, name, expected)));
const setBalancer = (ingress) =>
  cluster.api.patch('/api/v1/namespaces/dns/services/poddns-dns/status', { status: { loadBalancer: { ingress } } });
const addressOf = async (namespace, pod) =>
  (await cluster.api.get(`/api/v1/namespaces/${namespace}/pods/${pod}`)).status.podIP;
const ownRecords = async ({ address }, ...question) =>
  (await dig(address, '-p', String(PORT), '+noall', '+answer', ...question)).trim().replace(/[ \t]+/g, ' ');

async function check() {
  const { code, stdout, stderr } = await (
    await replicas[0].startPoddns(kubeconfig, ['check', '--output=json', `--resolver=${unbound.host}`])
  ).exited;
  expect(stderr).toBe('');
  const lines = (name) => JSON.parse(stdout).checks.filter((it) => it.check === name);
  return { code, records: lines('parent record'), delegation: lines('delegation'), servers: lines('name server') };
}

async function expectNoDenialDuring(work) {
  await network.order('startAsking', { expected: bulk });
  let tallies;
  try {
    await work();
  } finally {
    tallies = await network.order('stopAsking');
  }
  // A BIND that has been killed, or is loading its zone, answers nothing. A resolver then asks again.
  for (const { right, silent, SERVFAIL, ...wrong } of Object.values(tallies)) {
    expect(wrong).toEqual({});
    expect(right).toBeGreaterThan((silent ?? 0) + (SERVFAIL ?? 0));
  }
}

beforeAll(async () => {
  cluster = await startCluster();
  [kubelet, network] = await Promise.all([startKubelet(cluster), startDnsNetwork(Number(new URL(cluster.url).port))]);
  await cluster.apply([
    namespaceObject('dns', { 'pod-security.kubernetes.io/enforce': 'restricted' }),
    ...['data', 'other'].map((name) => namespaceObject(name)),
    ...workload({ name: 'db', namespace: 'data', replicas: 2, annotations: { 'poddns/hostname': `db.${ZONE}` } }),
    ...Array.from({ length: 15 }, (_, index) => bulkObjects(index)).flat(),
  ]);
  const values = {
    image: { repository: 'registry.example.com/poddns' },
    provider: { name: 'embedded', embedded: { hostmaster: 'dns.team@example.com' } },
    domainFilters: [ZONE],
    namespaces: ['data', 'other'],
    labelFilter: 'dns!=off',
    allowExpose: ['LoadBalancer'],
    annotatePods: true,
    rbac: { readinessGates: true },
    env: [{ name: 'PODDNS_LEADER_ELECT_LEASE_DURATION', value: '4s' }],
  };
  await cluster.helm(['install', 'poddns', chartPath, '--namespace=dns', '--values=-'], JSON.stringify(values));
  [{ spec }] = await kubelet.waitForPods('dns', 'app.kubernetes.io/name=poddns', 2);
  files = (await cluster.api.get('/api/v1/namespaces/dns/configmaps/poddns-dns')).data;
  const server = { server: `https://${API_ADDRESS}`, 'certificate-authority': cluster.caFile };
  kubeconfig = writeKubeconfig(tempDir(), server, await cluster.tokenFor('dns', spec.serviceAccountName), 'dns');

  await network.serveParent('');
  const zones = { 'example.com': { host: PARENT_ADDRESS, port: 53 } };
  unbound = await startUnbound({ network, zones, options: 'tcp-upstream: no' });
  await Promise.all([startReplica(), startReplica()]);
});

afterAll(async () => {
  await Promise.all([...replicas.map((replica) => replica.stop()), kubelet?.stop()]);
  await Promise.all([network?.stop(), cluster?.stop()]);
});

describe('the delegation', () => {
  test('check says when the balancer has no address yet', async () => {
    expect(await check()).toMatchObject({
      code: 2,
      records: [],
      servers: [{ message: expect.stringContaining('no address yet') }],
    });
  });

  test("SOA, NS and glue follow the Service's balancer, and outlast its absence", async () => {
    const holds = (name, type, expected) =>
      Promise.all(replicas.map((replica) => becomes(() => ownRecords(replica, '+short', name, type), name, expected)));
    await setBalancer([{ hostname: 'balancer.example.com' }]);
    await holds(ZONE, 'NS', 'balancer.example.com.');
    await setBalancer([{ ip: '192.0.2.99' }, { ip: '2001:db8::53' }]);
    await holds(`ns.${ZONE}`, 'AAAA', '2001:db8::53');
    await setBalancer([{ ip: BALANCER_ADDRESS }]);
    await holds(`ns.${ZONE}`, 'A', BALANCER_ADDRESS);

    const serialOf = async () => Number((await ownRecords(replicas[0], '+short', ZONE, 'SOA')).split(' ')[2]);
    const serial = await serialOf();
    await setBalancer(null);
    await waitFor('the apex to be written again', async () => (await serialOf()) > serial);
    for (const replica of replicas) {
      expect(await ownRecords(replica, ZONE, 'NS', `ns.${ZONE}`, 'A', `ns.${ZONE}`, 'AAAA')).toBe(
        DELEGATION.join('\n'),
      );
      expect((await ownRecords(replica, ZONE, 'SOA')).replace(/ \d+ 3600/, ' 3600')).toBe(
        `${ZONE}. 5 IN SOA ns.${ZONE}. dns\\.team.example.com. 3600 600 86400 5`,
      );
    }
    await setBalancer([{ ip: BALANCER_ADDRESS }]);
  });

  test('check prints the records for the parent, and finds them missing, wrong and then right', async () => {
    const missing = await check();
    expect(missing.records.map(({ message }) => message)).toEqual(DELEGATION);
    expect(missing.delegation).toMatchObject([
      { status: 'warning', message: expect.stringContaining('does not delegate') },
    ]);

    await network.serveParent(DELEGATION.join('\n').replace(BALANCER_ADDRESS, '192.0.2.99'));
    const edits = `add "${DELEGATION[1]}", remove "ns.${ZONE}. 300 IN A 192.0.2.99"`;
    expect(await check()).toMatchObject({
      code: 2,
      delegation: [{ status: 'failed', message: expect.stringContaining(edits) }],
    });

    await network.serveParent(missing.records.map(({ message }) => message).join('\n'));
    expect(await check()).toMatchObject({
      code: 0,
      delegation: [{ status: 'ok', message: expect.stringContaining('over UDP and TCP') }],
      servers: ['UDP', 'TCP'].map((via) => ({ status: 'ok', message: expect.stringContaining(via) })),
    });
  });

  test('check fails for each transport while the balancer leads nowhere', async () => {
    await Promise.all(replicas.map((replica) => replica.drain()));
    const { code, servers } = await check();
    await Promise.all(replicas.map((replica) => replica.start().then(replica.ready)));
    expect({ code, servers }).toMatchObject({
      code: 2,
      servers: ['UDP', 'TCP'].map((via) => ({ status: 'failed', message: expect.stringContaining(`${via} port 53`) })),
    });
  });

  test('a client of Unbound follows a pod away and back, and each answer lasts 5 s', async () => {
    await becomes(resolve, DB_0, await addressOf('data', 'db-0'));
    expect(await ownRecords(replicas[0], DB_0)).toMatch(/ 5 IN A /);
    await cluster.kubectl(['scale', 'statefulset/db', '--namespace=data', '--replicas=0']);
    await becomes(resolve, DB_0, 'NXDOMAIN');
    expect(await dig(unbound.host, '+noall', '+authority', DB_0)).toMatch(/\s[0-5]\sIN\sSOA\s/);
    await cluster.kubectl(['scale', 'statefulset/db', '--namespace=data', '--replicas=2']);
    const [pod] = await kubelet.waitForPods('data', 'app=db', 2);
    await becomes(resolve, DB_0, pod.status.podIP);
  });
});

describe('a client outside the pod', () => {
  const outside = (...args) => dig(replicas[0].address, '-p', String(PORT), ...args);

  test('gets no recursion, transfer or version', async () => {
    expect(await outside('example.com')).toMatch(/status: REFUSED[^]*recursion requested but not available/);
    expect(await outside(ZONE, 'AXFR')).toContain('Transfer failed');
    expect(await outside('version.bind', 'TXT', 'CH')).toContain('ANSWER: 0');
  });

  test.each(['without', 'with'])("cannot update the zone %s the pod's key", async (keyed) => {
    const [{ address, dataDir, ask }] = replicas;
    const input = `server ${address} ${PORT}\nzone ${ZONE}\nadd stranger.${ZONE} 5 A 192.0.2.7\nsend\n`;
    const key = keyed === 'with' ? ['-k', join(dataDir, 'session.key')] : [];
    const { stdout, stderr } = await network.start('nsupdate', key, { input }).exited;
    expect(stdout + stderr).toContain('REFUSED');
    expect(await ask(`stranger.${ZONE}`)).toBe('NXDOMAIN');
  });

  test('is sent to TCP past the rate limit', async () => {
    const [[name, address]] = Object.entries(bulk);
    const burst = { name, host: replicas[0].address, port: PORT, queries: 400 };
    const tally = await waitFor('the limit', () => network.order('burst', burst).then((it) => it.truncated && it));
    expect(Object.keys(tally).sort()).toEqual([address, 'truncated']);
    expect(await outside('+tcp', '+short', name)).toBe(`${address}\n`);
  });
});

describe('two replicas', () => {
  test('both write DNS while somebody else holds the Lease, and only a leader writes to the cluster', async () => {
    const lease = '/apis/coordination.k8s.io/v1/namespaces/dns/leases/poddns-dns-poddns';
    const hold = (holderIdentity) => cluster.api.patch(lease, { spec: { holderIdentity, leaseDurationSeconds: 3600 } });
    const leaders = async () => (await Promise.all(replicas.map((it) => it.leads()))).filter(Boolean).length;
    await hold('somebody-else');
    await waitFor('no leader', async () => (await leaders()) === 0);
    const gated = { podSpec: { readinessGates: [{ conditionType: 'poddns/published' }] } };
    const app = (name, more, annotations) =>
      workload({
        name,
        namespace: 'other',
        replicas: 1,
        annotations: { 'poddns/hostname': `${name}.${ZONE}`, ...annotations },
        ...more,
      });
    await cluster.apply([
      ...app('gated', gated, { 'poddns/annotate-pods': 'true' }),
      ...app('exposed', {}, { 'poddns/expose': 'LoadBalancer' }),
    ]);
    await allAnswer(`gated-0.gated.${ZONE}`, await waitFor('its address', () => addressOf('other', 'gated-0')));
    await allAnswer(DB_0, await kubelet.movePod('data', 'db-0'));

    const list = async (resource) => (await cluster.api.get(`/api/v1/namespaces/other/${resource}`)).items;
    const written = async () => ({
      balancers: (await list('services'))
        .filter(({ spec }) => spec.type === 'LoadBalancer')
        .map((it) => it.metadata.name),
      hasPassedGate: JSON.stringify((await list('pods')).map((pod) => pod.status)).includes('poddns/published'),
      hasAnnotatedPod: (await list('pods')).some(({ metadata }) =>
        JSON.stringify(metadata.annotations)?.includes(ZONE),
      ),
      hasCondition: (await list('services')).some(({ status }) => status.conditions?.[0]?.type === 'poddns/Published'),
      hasEvent: (await list('events')).some(({ source }) => source?.component === 'poddns'),
    });
    const all = (value) => ({ hasPassedGate: value, hasAnnotatedPod: value, hasCondition: value, hasEvent: value });
    expect(await written()).toEqual({ balancers: [], ...all(false) });
    await expect(Promise.all(replicas.map((it) => it.get('/readyz')))).resolves.toEqual(['ok\n', 'ok\n']);

    await hold('');
    const { balancers } = await waitFor('the leader', () =>
      written().then((it) => it.hasPassedGate && it.hasAnnotatedPod && it.hasCondition && it.balancers[0] && it),
    );
    expect(await leaders()).toBe(1);
    const status = { loadBalancer: { ingress: [{ ip: '198.51.100.7' }] } };
    await cluster.api.patch(`/api/v1/namespaces/other/services/${balancers[0]}/status`, { status });
    await allAnswer(`exposed-0.exposed.${ZONE}`, '198.51.100.7');
    await waitFor('an Event', async () => (await written()).hasEvent);
    expect(await written()).toMatchObject(all(true));
  });

  test('no live name is denied while each container restarts', () =>
    expectNoDenialDuring(async () => {
      for (const replica of replicas) {
        for (const container of ['bind', 'poddns']) {
          await replica.kill(container);
          await replica.start(container);
          await replica.ready();
        }
      }
    }));

  test('no live name is denied while each replica is replaced', () =>
    expectNoDenialDuring(async () => {
      await replaceOldest();
      await replaceOldest();
    }));

  test('a BIND that comes back is not ready until it has the moves that it missed', async () => {
    const [replica, other] = replicas;
    await replica.kill('bind');
    const address = await kubelet.movePod('data', 'db-0');
    await becomes(other.ask, DB_0, address);
    expect(await replica.get('/readyz')).toBe('not synced\n');
    await replica.start('bind');
    await waitFor('its readiness', async () => (await replica.get('/readyz')) === 'ok\n', { intervalMs: 5 });
    expect(await replica.ask(DB_0)).toBe(address);
    await replica.ready();
  });

  test('a replica that cannot store a move is not ready until it can', async () => {
    const [replica] = replicas;
    const journal = join(replica.dataDir, `${ZONE}.zone.jnl`);
    chmodSync(journal, 0o444);
    const address = await kubelet.movePod('data', 'db-0');
    await becomes(replica.get, '/readyz', 'not synced\n').finally(() => chmodSync(journal, 0o644));
    await becomes(replica.get, '/readyz', 'ok\n');
    expect(await replica.ask(DB_0)).toBe(address);
    await replica.ready();
  });

  test('a BIND that has lost its files is filled again, with the API server down', async () => {
    const [replica, other] = replicas;
    await expectNoDenialDuring(async () => {
      await cluster.stopApiServer();
      try {
        await replica.drain();
        await replica.kill('bind');
        for (const file of readdirSync(replica.dataDir)) rmSync(join(replica.dataDir, file));
        await replica.start('bind');
        await waitFor('its readiness', async () => (await replica.get('/readyz')) === 'ok\n', { intervalMs: 5 });
        expect(await replica.dump()).toEqual(await other.dump());
        await waitFor('the Lease to run out', async () => !(await other.leads()) && !(await replica.leads()));
        await replica.ready();
        expect(await network.order('ready')).toHaveLength(2);
      } finally {
        await cluster.startApiServer();
      }
    });
    await allAnswer(DB_0, await kubelet.movePod('data', 'db-0'));
  });

  test('an old and a new replica agree, after a contest, a filter and a pod that went', async () => {
    const app = (name, namespace, hostname) =>
      workload({ name, namespace, replicas: 1, annotations: hostname && { 'poddns/hostname': `${hostname}.${ZONE}` } });
    const published = async (namespace, name, hostname) => {
      const [pod] = await kubelet.waitForPods(namespace, `app=${name}`, 1);
      await allAnswer(`${hostname}.${ZONE}`, pod.status.podIP);
    };
    await cluster.apply(app('first', 'data'));
    await cluster.kubectl(['annotate', 'service/db', 'poddns/linger=1h', '--namespace=data']);
    await cluster.apply([
      ...app('second', 'other', 'contested'),
      ...app('left', 'data', 'left'),
      ...app('thief', 'data', 'ns'),
    ]);
    await published('other', 'second', 'contested');
    await published('data', 'left', 'left');

    await cluster.apply(app('first', 'data', 'contested'));
    await cluster.kubectl(['label', 'service/left', 'dns=off', '--namespace=data']);
    await cluster.kubectl(['scale', 'statefulset/db', '--namespace=data', '--replicas=1']);
    await published('data', 'first', 'contested');
    await replaceOldest();
    const dumps = () => Promise.all(replicas.map((replica) => replica.dump()));
    await waitFor('agreement', () => dumps().then(([old, fresh]) => old.join() === fresh.join()), {
      timeoutMs: 20_000,
    }).catch(() => {});
    const [old, fresh] = await dumps();
    expect(old).toEqual(fresh);
    expect(old.length).toBeGreaterThan(Object.keys(bulk).length);
    await allAnswer(`ns.${ZONE}`, BALANCER_ADDRESS);
  });
});
