import { readdirSync } from 'node:fs';
import { startBind } from '../lab/bind.ts';
import { chartPath } from '../lab/chart.ts';
import { startCluster } from '../lab/cluster.ts';
import { startContainer } from '../lab/container.ts';
import { builtImage, IMAGE_BUILD_TIMEOUT_MS } from '../lab/image.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { runPoddns } from '../lab/poddns.ts';
import { waitFor } from '../lab/process.ts';
import { namespaceObject, workload } from '../lab/workloads.ts';

let cluster, kubelet, bind;
const containers = [];
beforeAll(builtImage, IMAGE_BUILD_TIMEOUT_MS);
beforeAll(async () => {
  [cluster, bind] = await Promise.all([startCluster(), startBind({ zones: ['example.com'] })]);
  kubelet = await startKubelet(cluster);
});
afterEach(() => Promise.all(containers.splice(0).map((container) => container.stop())));
afterAll(async () => {
  await kubelet?.stop();
  await Promise.all([cluster?.stop(), bind?.stop()]);
});

/** Installs the chart in a new `restricted` namespace, and returns its pods once the API server has admitted them. */
async function install(namespace, values = {}) {
  await cluster.apply([
    namespaceObject(namespace, { 'pod-security.kubernetes.io/enforce': 'restricted' }),
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'tsig', namespace },
      stringData: { secret: bind.key.secret },
    },
  ]);
  const { host, port, key } = bind;
  const rfc2136 = { host, port, zones: ['example.com'], tsigKeyName: key.name, tsigSecret: { name: 'tsig' } };
  const all = {
    txtOwnerId: namespace,
    domainFilters: [`${namespace}.example.com`],
    image: { repository: 'registry.example.com/poddns' },
    provider: { name: 'rfc2136', rfc2136 },
    ...values,
  };
  await cluster.helm(['install', 'poddns', chartPath, `--namespace=${namespace}`, '--values=-'], JSON.stringify(all));
  return kubelet.waitForPods(namespace, 'app.kubernetes.io/name=poddns', all.replicaCount ?? 2);
}

async function run(pods) {
  const started = await Promise.all(pods.map((pod) => startContainer(cluster, pod)));
  containers.push(...started);
  await Promise.all(started.map((container) => container.ready()));
  return started;
}

async function deploy(namespace, hostname, { annotations, ...options } = {}) {
  const all = { 'poddns/hostname': hostname, ...annotations };
  await cluster.apply([
    namespaceObject(namespace),
    ...workload({ name: 'db', namespace, replicas: 1, annotations: all, ...options }),
  ]);
  return (await kubelet.waitForPods(namespace, 'app=db', 1))[0];
}

const resolves = (name, address) =>
  waitFor(`${name} to be ${address}`, async () => (await bind.resolver.resolve4(name)).join() === address);

describe.each([
  ['wide', {}],
  ['listed', { namespaces: ['listed-data', 'listed-idle'] }],
  ['confined', { namespaces: ['confined-data'], clusterId: 'east', txtOwnerId: 'Prod_East' }],
])('RBAC mode: %s', (mode, values) => {
  test('the rendered pods publish and hand over', async () => {
    await cluster.apply(namespaceObject(`${mode}-idle`));
    const [data, name] = [`${mode}-data`, `db.${mode}.example.com`];
    const pod = await deploy(data, name, { annotations: { 'poddns/linger': '1s' } });
    const pods = await install(mode, values);
    const replicas = await run(pods);
    await resolves(`db-0.${name}`, pod.status.podIP);
    await waitFor('an Event on the Service', async () =>
      (await cluster.api.get(`/api/v1/namespaces/${data}/events`)).items.some(
        (event) => event.involvedObject.kind === 'Service' && event.source?.component === 'poddns',
      ),
    );

    const leads = await Promise.all(replicas.map((replica) => replica.metric('poddns_leader')));
    expect(leads.toSorted()).toEqual([0, 1]);
    const [lease] = (await cluster.api.get(`/apis/coordination.k8s.io/v1/namespaces/${mode}/leases`)).items;
    expect(lease.spec.holderIdentity.split('_')[0]).toBe(pods[leads.indexOf(1)].metadata.name);
    expect(await replicas[leads.indexOf(1)].stop()).toMatchObject({ code: 0 });
    await resolves(`db-0.${name}`, await kubelet.movePod(data, 'db-0'));

    // Deleting needs the API server to confirm that the Service is gone.
    await cluster.kubectl(['delete', 'service', 'db', `--namespace=${data}`]);
    await waitFor('the records to go', async () => !(await bind.dump()).some((line) => line.includes(name)));
    for (const replica of replicas) expect(replica.output()).not.toMatch(/forbidden|\b(warn|error)\b/i);

    await cluster.helm(['uninstall', 'poddns', `--namespace=${mode}`]);
    const roles = await cluster.kubectl(['get', 'clusterroles,roles', '--all-namespaces', '--output=name']);
    expect(roles).not.toContain(`${mode}:poddns`);
  });
});

test('the opt-in permissions suffice for node addresses and readiness gates', async () => {
  await cluster.apply(namespaceObject('gates-data'));
  const rbac = { nodes: true, readinessGates: true };
  await run(await install('gates', { namespaces: ['gates-data'], rbac, replicaCount: 1 }));
  const pod = await deploy('gates-data', 'db.gates.example.com', {
    annotations: { 'poddns/endpoints-type': 'NodeExternalIP' },
    podSpec: { readinessGates: [{ conditionType: 'poddns/published' }] },
  });
  const { externalIP } = kubelet.nodes.find((node) => node.name === pod.spec.nodeName);
  expect(await bind.query('db-0.db.gates.example.com')).toEqual([externalIP]);
});

test('a rebuilt cluster takes its records back only when told to, and purge removes them', async () => {
  const name = 'db-0.db.rebuilt.example.com';
  const old = await deploy('rebuilt-data', 'db.rebuilt.example.com');
  const values = { replicaCount: 1, namespaces: ['rebuilt-data'] };
  const reinstall = async (more) => {
    await containers.at(-1).stop();
    await cluster.helm(['uninstall', 'poddns', '--namespace=rebuilt']);
    await kubelet.waitForPods('rebuilt', '', 0);
    return run(await install('rebuilt', { ...values, ...more }));
  };
  await run(await install('rebuilt', { ...values, clusterId: 'old' }));
  await resolves(name, old.status.podIP);

  const [stranger] = await reinstall({});
  const address = await kubelet.movePod('rebuilt-data', 'db-0');
  await stranger.logged('--migrate-from-txt-owner=poddns-rebuilt');
  expect(await bind.query(name)).toEqual([old.status.podIP]);

  const [heir] = await reinstall({ migrateFromTxtOwner: 'poddns-rebuilt' });
  await resolves(name, address);
  await waitFor('every marker', async () => !(await bind.dump()).join().includes('cluster=old'));

  await heir.stop();
  const purge = ['purge', ...bind.flags, '--domain-filter=rebuilt.example.com', '--txt-owner-id=rebuilt', '--yes'];
  expect(await runPoddns(purge, { env: bind.env, kubeconfig: cluster.kubeconfig })).toMatchObject({ code: 0 });
  expect((await bind.dump()).join()).not.toContain('rebuilt');
});

test('a dry run logs its plan without needing to write', async () => {
  await deploy('dry-data', 'db.dry.example.com');
  const [replica] = await run(await install('dry', { dryRun: true, replicaCount: 1, namespaces: ['dry-data'] }));
  await replica.logged('db-0.db.dry.example.com');
  expect((await bind.dump()).join()).not.toContain('dry.example.com');
  expect(replica.output()).not.toMatch(/forbidden|\b(warn|error)\b/i);
});

test.each([
  ['check-wide', {}],
  ['check-own', { namespaced: true }],
  ['check-dry', { dryRun: true }],
])('poddns check passes under kubectl exec, with no flags: %s', async (namespace, values) => {
  const [replica] = await run(await install(namespace, { ...values, replicaCount: 1 }));
  const { code, stdout, stderr } = await replica.exec(['check']);
  expect({ code, stdout, stderr }).toEqual({ code: 0, stdout: expect.stringContaining('example.com'), stderr: '' });
});

test('Pod Security admits the pods with a webhook sidecar, and would refuse laxer ones', async () => {
  const provider = { name: 'webhook', webhook: { image: { repository: 'registry.example.com/hook', tag: 'v1' } } };
  const [pod] = await install('sidecar', { provider, networkPolicy: { enabled: true } });
  delete pod.spec.initContainers[0].securityContext;
  await expect(
    cluster.api.post('/api/v1/namespaces/sidecar/pods', { metadata: { name: 'lax' }, spec: pod.spec }),
  ).rejects.toThrow('violates PodSecurity');
});

test.each(readdirSync('deploy'))('deploy/%s applies, and its pods are admitted', async (file) => {
  await cluster.kubectl(['apply', `--filename=deploy/${file}`]);
  await cluster.kubectl(['rollout', 'status', 'deployment/poddns', '--namespace=poddns', '--timeout=90s']);
  const [pod] = await kubelet.waitForPods('poddns', 'app.kubernetes.io/name=poddns', 2);
  expect(pod.spec.containers[0].env).toContainEqual({ name: 'PODDNS_PROVIDER', value: file.replace('.yaml', '') });
});
