import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startBind } from '../lab/bind.ts';
import { startCluster } from '../lab/cluster.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { runPoddns, startPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';
import { namespaceObject } from '../lab/workloads.ts';
import { asYaml } from '../support/manifests.ts';
import { eventually } from '../support/scene.ts';

// One Helm release holds an app for each edit. Both previews are taken, the release is upgraded, and each preview is
// compared with what the controller has then done to the zone.

const HOST = { 'poddns/endpoints-type': 'HostIP' };
const note = (annotations) => ({ annotations });

/** By the app's name: its values before, what the edit changes, and `live` if only the cluster can show the result. */
const EDITS = {
  unchanged: [{}, {}],
  'unchanged-host': [note(HOST), {}],
  'unchanged-host-port': [{ ...note(HOST), hostPort: 19092 }, {}],
  'unchanged-target': [note({ 'poddns/target': '192.0.2.1' }), {}],
  'unchanged-deployment': [{ kind: 'Deployment' }, {}],
  'unchanged-daemonset': [{ kind: 'DaemonSet' }, {}],
  'unchanged-by-node': [note({ 'poddns/pod-name': '{pod}.{node}.{hostname}' }), {}],
  'unchanged-nameless': [note({ 'poddns/publish': 'service, srv' }), {}],
  'unchanged-pod-srv': [note({ 'poddns/publish': 'pods, pod-srv' }), {}],
  'unchanged-subset': [{ ...note({ 'poddns/max-values': '2' }), replicas: 3 }, {}],
  'unchanged-node-port': [{ type: 'NodePort' }, {}],
  'unchanged-balancer': [{ type: 'LoadBalancer' }, {}],
  'balancer-port': [{ type: 'LoadBalancer' }, { port: 443 }],
  'balancer-to-node': [{ type: 'LoadBalancer' }, { type: 'NodePort' }, 'live'],
  'node-port-private': [{ type: 'NodePort' }, note({ 'poddns/access': 'private' })],
  'scale-pod-srv': [note({ 'poddns/publish': 'pods, pod-srv' }), { replicas: 3 }],
  'scale-up': [{}, { replicas: 3 }],
  'scale-down': [{}, { replicas: 1 }],
  'scale-to-zero': [{}, { replicas: 0 }],
  'scale-up-deployment': [{ kind: 'Deployment' }, { replicas: 3 }],
  'scale-down-deployment': [{ kind: 'Deployment' }, { replicas: 1 }],
  'drop-hostname': [{}, note({ 'poddns/hostname': null })],
  'add-hostname': [note({ 'poddns/hostname': null }), note({ 'poddns/hostname': 'add-hostname.example.com' })],
  'add-service': [{ hasService: false }, { hasService: true }],
  rename: [{}, note({ 'poddns/hostname': 'new.rename.example.com' })],
  'to-host': [{}, note(HOST)],
  'from-host': [note(HOST), note({ 'poddns/endpoints-type': null })],
  'host-to-node': [note(HOST), note({ 'poddns/endpoints-type': 'NodeExternalIP' })],
  'to-target': [{}, note({ 'poddns/target': '192.0.2.1' })],
  'from-target': [note({ 'poddns/target': '192.0.2.1' }), note({ 'poddns/target': null })],
  ttl: [{}, note({ 'poddns/ttl': '120' })],
  publish: [{}, note({ 'poddns/publish': 'service' })],
  'pod-name': [{}, note({ 'poddns/pod-name': 'broker{ordinal}.{hostname}' })],
  'port-name': [{}, { portName: 'kafka' }],
  'target-port': [{}, { targetPort: 9093 }],
  'deployment-port': [{ kind: 'Deployment' }, { targetPort: 9093 }],
  'container-port': [{}, { containerPort: 9094 }],
  'add-host-port': [note(HOST), { hostPort: 19093 }],
  'pod-target': [{}, { podAnnotations: { 'poddns/target': '192.0.2.2' } }],
  'drop-pod-target': [{ podAnnotations: { 'poddns/target': '192.0.2.2' } }, { podAnnotations: {} }, 'live'],
  'one-pod': [{}, { selector: { 'statefulset.kubernetes.io/pod-name': 'one-pod-0' } }],
  'no-pod': [{}, { selector: { role: 'primary' } }, 'live'],
  'by-zone': [
    { hasService: false },
    { hasService: true, ...note({ 'poddns/pod-name': '{pod}.{zone}.{hostname}' }) },
    'live',
  ],
  'by-hand': [{}, { targetPort: 9093 }, 'live'],
};
const NAMES = Object.keys(EDITS);
/** Only a pod that does not exist yet has an address that the cluster cannot tell. */
const WITH_UNKNOWN_PODS = ['scale-up', 'scale-pod-srv', 'scale-up-deployment', 'scale-down-deployment'];
const GENERATED_NAME = /^[a-z-]+-(deployment|port|daemonset)(-[a-z0-9]{8,10})?-[a-z0-9]{5}\./;

function valuesFile(isEdited) {
  const app = (name, [before, edit]) => {
    const after = isEdited ? edit : {};
    const annotations = { 'poddns/hostname': `${name}.example.com`, ...before.annotations, ...after.annotations };
    return {
      ...{ type: 'ClusterIP', kind: 'StatefulSet', replicas: 2, hasService: true, publishNotReady: true, selector: {} },
      ...{ portName: 'tcp-client', port: 9092, targetPort: 'client', containerPort: 9092 },
      ...before,
      ...after,
      annotations: Object.fromEntries(Object.entries(annotations).filter(([, value]) => value !== null)),
    };
  };
  const file = join(tempDir('values'), 'values.json');
  writeFileSync(file, JSON.stringify({ apps: Object.fromEntries(NAMES.map((it) => [it, app(it, EDITS[it])])) }));
  return file;
}

let cluster, kubelet, bind, controller;
const zones = {};
const previews = {};

const poddns = (args, input) =>
  runPoddns([...args, ...bind.flags, '--txt-owner-id=test', '-n', 'data'], {
    kubeconfig: cluster.kubeconfig,
    env: bind.env,
    input,
  });
const helm = (command, values) => cluster.helm([...command, 'apps', 'test/cases/chart', '-n', 'data', '-f', values]);

/** The zone's sets by name and type, once the workloads have rolled out and the controller has nothing left to do. */
async function settledZone() {
  const hasRolledOut = ({ metadata, spec, status }) =>
    status.observedGeneration === metadata.generation &&
    ['replicas', 'readyReplicas', 'updatedReplicas'].every((it) => (status[it] ?? 0) === (spec.replicas ?? 0)) &&
    status.numberReady === status.desiredNumberScheduled;
  const list = async (path) => (await cluster.api.get(path)).items;
  await eventually(async () => {
    for (const kind of ['statefulsets', 'deployments', 'daemonsets'])
      expect((await list(`/apis/apps/v1/namespaces/data/${kind}`)).every(hasRolledOut)).toBe(true);
    const pods = await list('/api/v1/namespaces/data/pods');
    const slices = await list('/apis/discovery.k8s.io/v1/namespaces/data/endpointslices');
    for (const { metadata, spec } of await list('/api/v1/namespaces/data/services')) {
      const selected = pods.filter((pod) =>
        Object.entries(spec.selector).every(([k, v]) => pod.metadata.labels[k] === v),
      );
      const { name, targetPort } = spec.ports[0];
      const portOf = (pod) => (targetPort === 'client' ? pod.spec.containers[0].ports[0].containerPort : targetPort);
      const listed = slices
        .filter((it) => it.metadata.labels['kubernetes.io/service-name'] === metadata.name)
        .flatMap((it) =>
          (it.endpoints ?? []).map(({ targetRef }) => `${targetRef.uid} ${it.ports[0]?.name} ${it.ports[0]?.port}`),
        );
      expect(listed.sort()).toEqual(selected.map((pod) => `${pod.metadata.uid} ${name} ${portOf(pod)}`).sort());
    }
  });
  await eventually(async () => expect(await poddns(['diff'])).toMatchObject({ code: 0 }));
  const sets = new Map();
  for (const line of (await bind.dump()).filter((it) => !it.includes('heritage='))) {
    const [, name, ttl, type, value] = /^(\S+)\. (\d+) IN (\S+) (.*)$/.exec(line);
    const values = [...(sets.get(`${name} ${type}`)?.values ?? []), value].sort();
    sets.set(`${name} ${type}`, { ttl: Number(ttl), values });
  }
  return sets;
}

beforeAll(async () => {
  [cluster, bind] = await Promise.all([startCluster(), startBind({ zones: ['example.com'] })]);
  // A pod that is restarted keeps its address here, so that a rollout alone changes nothing.
  const addresses = new Map();
  const addressesFor = ({ metadata: { name } }) => {
    if (!addresses.has(name)) addresses.set(name, `10.9.0.${addresses.size + 1}`);
    return [addresses.get(name)];
  };
  kubelet = await startKubelet(cluster, { addressesFor });
  await cluster.apply(namespaceObject('data'));
  await helm(['install'], valuesFile(false));
  await cluster.kubectl(['annotate', '-n', 'data', 'service/by-hand-headless', 'poddns/ttl=77']);
  for (const name of NAMES.filter((it) => EDITS[it][0].type === 'LoadBalancer')) {
    const status = { loadBalancer: { ingress: [{ ip: '198.51.100.99' }] } };
    await cluster.api.patch(`/api/v1/namespaces/data/services/${name}-headless/status`, { status });
  }
  controller = await startPoddns([...bind.flags, '--txt-owner-id=test'], {
    kubeconfig: cluster.kubeconfig,
    env: bind.env,
  });
  zones.before = await settledZone();

  const edited = valuesFile(true);
  const rendered = await helm(['template'], edited);
  for (const [mode, flags] of [
    ['alone', []],
    ['live', ['--live']],
  ]) {
    const { code, stdout, stderr } = await poddns(['diff', '-f', '-', '-o', 'json', ...flags], rendered);
    expect({ code, stderr }).toMatchObject({ code: 1 });
    previews[mode] = JSON.parse(stdout);
  }
  await helm(['upgrade'], edited);
  zones.after = await settledZone();
}, 400_000);

afterAll(async () => {
  await Promise.all([controller?.stop(), kubelet?.stop(), bind?.stop()]);
  await cluster?.stop();
});

const setsOf = (zone, name) =>
  Object.fromEntries(
    [...zone].filter(([key]) => `.${key}`.includes(`.${name}.example.com `) && !GENERATED_NAME.test(key)),
  );

/** The app's sets once the plan is applied. Values that the plan does not know must at least be new. */
function foreseen(changes, name) {
  const sets = new Map(zones.before);
  for (const { action, name: owner, type, before, after } of changes) {
    const key = `${owner} ${type}`;
    if (action === 'marker') continue;
    sets.delete(key);
    if (!after) continue;
    const isParkingCname = action === 'park' && type !== 'SRV';
    const anyOther = { asymmetricMatch: (it) => it?.length > 0 && String(it) !== String(before?.values) };
    // A parked SRV set keeps the values that it had last, and the pods go one by one.
    const someOfThem = { asymmetricMatch: (it) => it?.length > 0 && it.every((value) => after.values.includes(value)) };
    const values = after.values.length === 0 ? anyOther : action === 'park' ? someOfThem : after.values;
    sets.set(isParkingCname ? `${owner} CNAME` : key, { ttl: after.ttl, values });
  }
  return setsOf(sets, name);
}

describe.each(NAMES)('%s', (name) => {
  const isUnchanged = name.startsWith('unchanged');
  const ownIn = (list) => list.filter(({ service }) => service === `data/${name}-headless`);

  test.each(EDITS[name][2] ? ['live'] : ['alone', 'live'])('is foreseen from the chart, %s', (mode) => {
    const { changes, skipped, problems } = previews[mode];
    expect(setsOf(zones.after, name)).toEqual(foreseen(ownIn(changes), name));
    expect(ownIn([...skipped, ...problems])).toEqual([]);
    expect(ownIn(changes).length > 0).toBe(!isUnchanged);
    expect(Object.keys({ ...setsOf(zones.before, name), ...setsOf(zones.after, name) })).not.toEqual([]);
    if (mode === 'live' && !WITH_UNKNOWN_PODS.includes(name))
      expect(ownIn(changes).filter(({ after, predicted }) => predicted || after?.values.length === 0)).toEqual([]);
  });
});

test('with the chart applied, --live finds nothing, whatever is wrong with Services outside it', async () => {
  await cluster.apply({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: {
      name: 'outside',
      namespace: 'data',
      annotations: { 'poddns/hostname': 'x.example.com', 'poddns/ttl': 'soon' },
    },
    spec: { clusterIP: 'None' },
  });
  const rendered = await helm(['template'], valuesFile(true));
  expect((await poddns(['diff'])).code).toBe(1);
  expect(await poddns(['diff', '-f', '-', '--live'], rendered)).toMatchObject({ code: 0, stdout: 'No changes.\n' });
  const address = zones.after.get('ttl-0.ttl.example.com A').values[0];
  expect((await poddns(['records', '-f', '-', '--live', '-o', 'zone'], rendered)).stdout).toContain(
    `ttl-0.ttl.example.com. 120 IN A ${address}\n`,
  );
});

describe('--live with only some of the objects', () => {
  const changesOf = async (...objects) => {
    const { stdout } = await poddns(['diff', '-f', '-', '--live', '-o', 'json'], asYaml(objects));
    return JSON.parse(stdout).changes.map(({ action, name, after }) =>
      `${action} ${name} ${after?.values ?? ''}`.trim(),
    );
  };

  test('a workload stands for the Services that select it, and keeps its size if it has no replicas', async () => {
    const { apiVersion, kind, spec } = await cluster.api.get('/apis/apps/v1/namespaces/data/statefulsets/unchanged');
    const withReplicas = (replicas) => ({
      apiVersion,
      kind,
      metadata: { name: 'unchanged' },
      spec: { ...spec, replicas },
    });
    expect(await changesOf(withReplicas(undefined))).toEqual([]);
    expect(await changesOf(withReplicas(3))).toContain('create unchanged-2.unchanged.example.com');
  });

  test('a slice replaces the one of its name', async () => {
    const slice = (address) => ({
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: { name: 'nas', namespace: 'data', labels: { 'kubernetes.io/service-name': 'nas' } },
      addressType: 'IPv4',
      endpoints: [{ addresses: [address] }],
    });
    const annotations = { 'poddns/hostname': 'nas.example.com', 'poddns/publish': 'service' };
    const metadata = { name: 'nas', namespace: 'data', annotations };
    await cluster.apply([
      slice('192.0.2.8'),
      { apiVersion: 'v1', kind: 'Service', metadata, spec: { clusterIP: 'None' } },
    ]);
    await eventually(async () => expect(await bind.query('nas.example.com', 'A')).toEqual(['192.0.2.8']));
    expect(await changesOf(slice('192.0.2.9'))).toEqual(['update nas.example.com 192.0.2.9']);
  });
});
