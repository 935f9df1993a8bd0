import pLimit from 'p-limit';
import { PODS, type Page } from '../../src/kube/api.ts';
import { HttpApi } from '../../src/kube/http-api.ts';
import { decodePodList } from '../../src/kube/pod-protobuf.ts';
import { NEVER_SHARING } from '../../src/kube/pod-watches.ts';
import type { RawPod } from '../../src/kube/schemas.ts';
import { trimPod } from '../../src/kube/trim.ts';
import { READINESS_GATE } from '../../src/desired/objects.ts';
import { runPoddns } from '../lab/poddns.ts';
import { namespaceObject } from '../lab/workloads.ts';
import { addressesOf, eventually, HOSTNAME, RIGHTS, useCluster, type Scene } from '../support/scene.ts';

const { scenario } = useCluster();

const srv = (...pods: string[]) => pods.map((pod) => `0 50 9092 ${pod}.example.com.`);
const range = (length: number) => Array.from({ length }, (_, index) => index);
const requestsFor = (scene: Scene, resource: string, verb: string) =>
  scene.apiRequests().filter((request) => request.resource === resource && request.verb === verb);
const openWatches = (scene: Scene, resource: string) => requestsFor(scene, resource, 'watch').filter((it) => it.isOpen);
const isEmpty = (scene: Scene) => eventually(async () => expect(await scene.records()).toEqual([]));

scenario("a StatefulSet's pods get names, a Service-wide set and SRV, each with its marker", async (scene) => {
  await scene.start();
  const [first, second] = addressesOf(await scene.deploy('kafka'));
  await scene.answers('kafka-0.kafka', first);
  await scene.answers('kafka-1.kafka', second);
  await scene.answers('kafka', [first, second]);
  await scene.answers('_main._tcp.kafka', srv('kafka-0.kafka', 'kafka-1.kafka'), 'SRV');

  const cluster = (await scene.cluster.api.get('/api/v1/namespaces/kube-system')).metadata.uid.slice(0, 8);
  const marker = `"heritage=external-dns,external-dns/cluster=${cluster},external-dns/owner=poddns-test,external-dns/resource=service/${scene.namespace}/kafka"`;
  for (const name of ['a-kafka-0.kafka', 'a-kafka-1.kafka', 'a-kafka', 'srv-_main._tcp.kafka'])
    await scene.answers(name, marker, 'TXT');
  expect(await scene.records()).toHaveLength(10);
});

scenario('a move is one UPDATE, with no read of the zone or the cluster', async (scene) => {
  const [, other] = addressesOf(await scene.deploy('db'));
  await scene.start();
  await scene.answers('db-1.db', other);
  const reads = () => scene.apiRequests().filter(({ verb }) => verb === 'get' || verb === 'list').length;
  const readsBefore = reads();
  scene.wire.requests.length = 0;
  for (const moves of [1, 2, 3]) {
    const address = await scene.move('db-0');
    await scene.answers('db-0.db', address);
    await scene.answers('db', [address, other]);
    expect(scene.wire.requests).toEqual(Array(moves).fill('update'));
  }
  expect(reads()).toBe(readsBefore);
});

scenario('a pod that is not ready keeps its name, and leaves the Service-wide set and SRV', async (scene) => {
  const [first, second] = addressesOf(await scene.deploy('db'));
  await scene.start();
  await scene.answers('db', [first, second]);
  await scene.kubelet.setReady(scene.namespace, 'db-0', false);
  await scene.answers('db', second);
  await scene.answers('_main._tcp.db', srv('db-1.db'), 'SRV');
  await scene.answers('db-0.db', first);
  await scene.kubelet.setReady(scene.namespace, 'db-0', true);
  await scene.answers('db', [first, second]);
});

scenario('scaling down parks a name, which comes back with its pod; a restart writes nothing', async (scene) => {
  const [first] = addressesOf(await scene.deploy('db', { replicas: 1 }));
  const poddns = await scene.start();
  await scene.scale('db', 2);
  await scene.answers('_main._tcp.db', srv('db-0.db', 'db-1.db'), 'SRV');
  await scene.scale('db', 1);
  await scene.parked('db-1.db');
  await scene.answers('db', first);

  await poddns.stop();
  const serial = await scene.bind.serial();
  await (await scene.start()).stop();
  expect(await scene.run('diff')).toMatchObject({ code: 0 });
  expect(await scene.bind.serial()).toBe(serial);

  await scene.start();
  await scene.scale('db', 2);
  await scene.answers('db-1.db', addressesOf(await scene.kubelet.waitForPods(scene.namespace, 'app=db', 2))[1]);
  await scene.answers('db-0.db', (await scene.kubelet.restartPod(scene.namespace, 'db-0')).status.podIP);
});

scenario('a parked name goes, with its marker, when --linger has passed', async (scene) => {
  const [, second] = addressesOf(await scene.deploy('db'));
  const poddns = await scene.start(['--linger=2s']);
  await scene.answers('db-1.db', second);
  await scene.scale('db', 1);
  await poddns.logged('park db-1.db.example.com');
  await eventually(async () => expect((await scene.records()).join('\n')).not.toContain('db-1'));
});

scenario("a Deployment's and a DaemonSet's pods get names, which go at once with the pod", async (scene) => {
  await scene.start();
  const web = await scene.deploy('web', { kind: 'Deployment' });
  const agents = await scene.deploy('agent', { kind: 'DaemonSet', replicas: 3 });
  for (const { metadata, status } of [...web, ...agents])
    await scene.answers(`${metadata.name}.${metadata.labels.app}`, status.podIP);
  await scene.cluster.api.delete(scene.path('pods', web[0].metadata.name));
  await scene.answers(`${web[0].metadata.name}.web`, []);
});

scenario('hand-written slices and Endpoints are published without reading Pods or Nodes', async (scene) => {
  await scene.start();
  await scene.writeByHand('legacy', { one: '10.9.0.1' });
  await scene.answers('one.legacy', '10.9.0.1');
  const metadata = { name: 'old', annotations: { [HOSTNAME]: 'old.example.com' } };
  await scene.cluster.api.post(scene.path('services'), { metadata, spec: { clusterIP: 'None' } });
  const subsets = [{ addresses: [{ ip: '10.9.0.2' }], ports: [{ name: 'main', port: 9092 }] }];
  await scene.cluster.api.post(scene.path('endpoints'), { metadata: { name: 'old' }, subsets });
  await scene.answers('10-9-0-2.old', '10.9.0.2');
  await scene.answers('_main._tcp.old', srv('10-9-0-2.old'), 'SRV');
  expect(scene.apiRequests().filter(({ resource }) => ['pods', 'nodes'].includes(resource))).toEqual([]);
});

scenario('Pods and Nodes are watched only while a published Service needs them', async (scene) => {
  await scene.deploy('other', { replicas: 1, annotations: { [HOSTNAME]: undefined as never } });
  const [address] = addressesOf(await scene.deploy('db', { replicas: 1 }));
  await scene.start(['--linger=0']);
  await scene.answers('db-0.db', address);
  expect(requestsFor(scene, 'pods', 'list').map(({ query }) => query.get('labelSelector'))).toEqual(['app in (db)']);
  expect(requestsFor(scene, 'nodes', 'list')).toEqual([]);
  await scene.annotate('db', { 'poddns/endpoints-type': 'NodeExternalIP' });
  await eventually(() => expect(openWatches(scene, 'nodes')).toHaveLength(1));
  await scene.cluster.api.delete(scene.path('services', 'db'));
  await eventually(() => expect([...openWatches(scene, 'nodes'), ...openWatches(scene, 'pods')]).toEqual([]));
  await isEmpty(scene);
});

scenario(
  'records go when poddns watches the annotation go, and are held until --prune if it did not',
  async (scene) => {
    await scene.writeByHand('watched', { one: '10.9.0.1' });
    await scene.writeByHand('unwatched', { one: '10.9.0.2' });
    const poddns = await scene.start();
    await scene.answers('one.watched', '10.9.0.1');
    await scene.annotate('watched', { [HOSTNAME]: null });
    await scene.answers('one.watched', []);
    await poddns.stop();

    await scene.annotate('unwatched', { [HOSTNAME]: null });
    const next = await scene.start();
    await next.logged(/notice .*unwatched.*--prune/);
    expect(await next.metric('poddns_held_deletions')).toBe(2);
    await next.stop();
    await scene.answers('one.unwatched', '10.9.0.2');
    expect(await scene.run('sync', ['--prune'])).toMatchObject({ code: 0 });
    await isEmpty(scene);
  },
);

scenario('a Service that was deleted while poddns was down loses its records', async (scene) => {
  await scene.writeByHand('db', { one: '10.9.0.1' });
  await scene.run('sync');
  await scene.answers('one.db', '10.9.0.1');
  await scene.cluster.api.delete(scene.path('services', 'db'));
  await scene.start();
  await isEmpty(scene);
});

scenario("HostIP, NodeExternalIP and a pod's target follow the objects that they come from", async (scene) => {
  const [{ spec, status }] = await scene.deploy('db', {
    replicas: 1,
    annotations: { 'poddns/endpoints-type': 'HostIP' },
  });
  await scene.start();
  await scene.answers('db-0.db', status.hostIP);
  await scene.annotate('db', { 'poddns/endpoints-type': 'NodeExternalIP' });
  await scene.answers('db-0.db', scene.kubelet.nodes.find(({ name }) => name === spec.nodeName)!.externalIP!);
  const change = [{ op: 'replace', path: '/status/addresses/1/address', value: '198.51.100.77' }];
  await scene.cluster.api.patch(`/api/v1/nodes/${spec.nodeName}/status`, change, 'json');
  await scene.answers('db-0.db', '198.51.100.77');

  const target = (value: string | null) =>
    scene.annotate('db-0', { 'external-dns.alpha.kubernetes.io/target': value }, 'pods');
  await target('192.0.2.9');
  await scene.answers('db-0.db', '192.0.2.9');
  await target('lb.example.net');
  await scene.answers('db-0.db', 'lb.example.net.', 'CNAME');
  await target(null);
  await scene.answers('db-0.db', '198.51.100.77');
});

scenario('records, diff and sync read the cluster and agree with each other', async (scene) => {
  await scene.deploy('db');
  const wanted = await runPoddns(['records', '-o', 'zone', ...scene.scope], { kubeconfig: scene.kubeconfig });
  expect(await scene.run('diff')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('4 to create'),
    stderr: '',
  });
  expect(await scene.records()).toEqual([]);
  expect(await scene.run('sync')).toMatchObject({ code: 0, stderr: '' });
  const data = (await scene.records()).filter((line) => !line.includes(' TXT '));
  expect(data).toHaveLength(6);
  expect(wanted.stdout.trim().split('\n').sort()).toEqual(data);
  expect(await scene.run('diff')).toMatchObject({ code: 0, stderr: '' });
});

scenario('a pod trims to the same thing from protobuf as from JSON', async (scene) => {
  const container = (name: string, port: object) => ({ name, image: 'none', ports: [port, { containerPort: 1 }] });
  const podSpec = {
    containers: [container('main', { containerPort: 9092, hostPort: 31_092 })],
    initContainers: [container('side', { containerPort: 53, hostPort: 5353, protocol: 'UDP' })],
  };
  await scene.deploy('db', { replicas: 1, podSpec });
  await scene.deploy('host', { kind: 'Deployment', replicas: 1, podSpec: { hostNetwork: true } });
  await scene.annotate('db-0', { 'poddns/txt': 'größe=✓', 'poddns/target': '', other: 'x'.repeat(20_000) }, 'pods');
  for (const [name, status] of [
    ['waiting', 'False'],
    ['through', 'True'],
  ]) {
    const spec = { ...podSpec, nodeName: 'node-1', readinessGates: [{ conditionType: READINESS_GATE }] };
    await scene.cluster.api.post(scene.path('pods'), { metadata: { name }, spec });
    await eventually(async () =>
      expect((await scene.cluster.api.get(scene.path('pods', name))).status.podIP).toBeDefined(),
    );
    const conditions = [{ type: READINESS_GATE, status }];
    await scene.cluster.api.patch(`${scene.path('pods', name)}/status`, { status: { conditions } }, 'strategic');
  }

  const api = new HttpApi({ kubeconfig: scene.kubeconfig });
  const list = async (decode?: typeof decodePodList) => {
    const collection = { ...PODS, namespace: scene.namespace };
    const decoded: RawPod[] = [];
    const decodeProtobuf = decode && ((bytes) => decode(bytes, (pod) => decoded.push(pod)));
    const page = await api.call<Page<RawPod>>({ verb: 'list', collection, decodeProtobuf });
    return (page.items ?? decoded).map((pod) => trimPod(pod, ['poddns/']));
  };
  const decode = jest.fn(decodePodList);
  const pods = await list(decode);
  expect(decode).toHaveBeenCalledTimes(1);
  expect(JSON.stringify(pods)).toBe(JSON.stringify(await list()));
  expect(pods).toMatchObject([
    {
      hostname: 'db-0',
      annotations: { 'poddns/txt': 'größe=✓' },
      hostPorts: [{ hostPort: 31_092 }, { protocol: 'UDP' }],
    },
    { hostNetwork: true },
    { awaitsDns: false },
    { awaitsDns: true },
  ]);
});

scenario('more than a page of pods is read whole', async (scene) => {
  const { api } = scene.cluster;
  const names = range(510).map((index) => `pod-${String(index).padStart(3, '0')}`);
  const spec = { nodeName: 'node-1', containers: [{ name: 'main', image: 'none' }] };
  await pLimit(16).map(names, (name) =>
    api.post(scene.path('pods'), { metadata: { name, labels: { app: 'big' } }, spec }),
  );
  const pods = await scene.kubelet.waitForPods(scene.namespace, 'app=big', names.length);
  await api.post(scene.path('services'), {
    metadata: { name: 'big', annotations: { [HOSTNAME]: 'big.example.com', 'poddns/publish': 'pods' } },
    spec: { clusterIP: 'None', selector: { app: 'big' }, ports: [{ port: 9092 }] },
  });
  await scene.inSlices('big', addressesOf(pods));
  expect(await scene.run('sync')).toMatchObject({ code: 0, stderr: '' });
  expect(requestsFor(scene, 'pods', 'list').map(({ query }) => query.has('continue'))).toEqual([false, true]);
  expect((await scene.records()).filter((line) => line.includes(' IN A '))).toEqual(
    pods.map(({ metadata, status }) => `${metadata.name}.big.example.com. 30 IN A ${status.podIP}`),
  );
});

scenario('Services in many namespaces share a pod watch, and later ones are published too', async (scene) => {
  const deploy = async (index: number) => {
    const namespace = `${scene.namespace}-${index}`;
    await scene.cluster.api.post('/api/v1/namespaces', namespaceObject(namespace));
    return (await scene.deploy(`db${index}`, { namespace, replicas: 1 }))[0].status.podIP;
  };
  const addresses = await Promise.all(range(34).map(deploy));
  scene.scope = [`--label-filter=scene=${scene.namespace}`];
  await scene.start();
  await eventually(() => {
    const watches = openWatches(scene, 'pods');
    expect([watches.length, watches.filter(({ namespace }) => !namespace).length]).toEqual([NEVER_SHARING + 1, 1]);
  });
  addresses.push(await deploy(34));
  for (const index of range(35)) {
    await scene.answers(`db${index}-0.db${index}`, addresses[index]);
    const metadata = { annotations: { 'poddns/target': '192.0.2.1' } };
    await scene.cluster.api.patch(scene.path('pods', `db${index}-0`, `${scene.namespace}-${index}`), { metadata });
    await scene.answers(`db${index}-0.db${index}`, '192.0.2.1');
  }
  expect((await scene.records()).filter((line) => /^db\d+-0\.\S+ 30 IN A /.test(line))).toHaveLength(35);
});

scenario('Services that arrive one by one need neither a list nor a watch each', async (scene) => {
  const poddns = await scene.start();
  for (const index of range(9)) {
    const [address] = addressesOf(await scene.deploy(`db${index}`, { replicas: 1 }));
    await scene.answers(`db${index}-0.db${index}`, address);
  }
  expect(requestsFor(scene, 'pods', 'list')).toHaveLength(5);
  await eventually(() => expect(openWatches(scene, 'pods')).toHaveLength(1));
  await scene.annotate('db0-0', { 'poddns/target': '192.0.2.1' }, 'pods');
  await scene.answers('db0-0.db0', '192.0.2.1');
  expect(poddns.output()).not.toMatch(/ (delete|park|error|notice) /);
});

scenario('--namespace needs only a Role and --cluster-id', async (scene) => {
  const kubeconfig = await scene.account('local', RIGHTS, 'Role');
  await scene.deploy('db');
  const poddns = await scene.start(['--cluster-id=east', '--leader-elect'], { kubeconfig });
  await scene.answers('db-0.db', await scene.move('db-0'));
  expect(poddns.output()).not.toMatch(/ (error|warn) /);
});

scenario("another cluster's records are left alone, until they are claimed by name", async (scene) => {
  await scene.deploy('db');
  await scene.writeByHand('gone', { one: '10.9.0.1' });
  await scene.run('sync', ['--cluster-id=west']);
  const theirs = await scene.records();
  await scene.cluster.api.delete(scene.path('services', 'gone'));
  const moved = await scene.move('db-0');

  const poddns = await scene.start();
  await poddns.logged(/notice .*west.*--migrate-from-txt-owner=poddns-test/);
  // The SRV set is not wanted, since none of its targets is ours.
  expect(await poddns.metric('poddns_conflicts')).toBe(3);
  await poddns.stop();
  expect(await scene.records()).toEqual(theirs);
  await scene.start(['--migrate-from-txt-owner=poddns-test']);
  await scene.answers('db-0.db', moved);
});

scenario("drift is repaired at --interval, and a person's records survive", async (scene) => {
  await scene.bind.nsupdate('add two.db.example.com 60 A 192.0.2.2');
  await scene.writeByHand('db', { one: '10.9.0.1', two: '10.9.0.2' });
  await scene.start(['--interval=300ms', '--linger=1s']);
  await scene.answers('one.db', '10.9.0.1');
  await scene.bind.nsupdate(['delete one.db.example.com A', 'add one.db.example.com 30 A 192.0.2.1']);
  await scene.answers('one.db', '10.9.0.1');
  await scene.cluster.api.delete(scene.path('services', 'db'));
  await eventually(async () => expect(await scene.records()).toEqual(['two.db.example.com. 60 IN A 192.0.2.2']));
});
