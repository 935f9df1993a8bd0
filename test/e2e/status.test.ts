import { GRACE_MS } from '../../src/controller/published-conditions.ts';
import { spawnPoddns } from '../lab/poddns.ts';
import { freePort } from '../lab/process.ts';
import { eventually, HOSTNAME, RIGHTS, useCluster } from '../support/scene.ts';

const { scenario } = useCluster();
const TYPE = 'poddns/Published';
const STATUS_RIGHT = 'patch services/status';
const WITHOUT = RIGHTS.filter((it) => it !== STATUS_RIGHT);

const conditionsOf = async (scene, name) =>
  (await scene.cluster.api.get(scene.path('services', name))).status.conditions ?? [];
const reaches = (scene, name, fields) =>
  eventually(async () =>
    expect((await conditionsOf(scene, name)).find(({ type }) => type === TYPE)).toEqual(
      fields && expect.objectContaining(fields),
    ),
  );
const patches = (scene) =>
  scene.apiRequests().filter(({ verb, resource }) => verb === 'patch' && resource === 'services');
const allow = async (scene) => (scene.kubeconfig = await scene.account('writer', [...WITHOUT, STATUS_RIGHT]));

/** Shows that the controller has looked at the Services again since the last step. */
async function publishAnother(scene, name) {
  await scene.writeByHand(name, { one: '10.9.0.1' });
  await reaches(scene, name, { status: 'True' });
}

scenario(
  'kubectl wait ends once the names answer, and neither a move nor a restart writes the condition',
  async (scene) => {
    await allow(scene);
    const poddns = await scene.start(['--leader-elect']);
    const [pod] = await scene.deploy('db');
    await scene.cluster.kubectl([
      'wait',
      '-n',
      scene.namespace,
      'service/db',
      `--for=condition=${TYPE}`,
      '--timeout=60s',
    ]);
    expect(await scene.bind.query('db.example.com', 'A')).not.toEqual([]);
    await scene.answers('db-0.db', pod.status.podIP);
    await reaches(scene, 'db', { reason: 'Published', message: expect.stringContaining('db.example.com') });

    await scene.answers('db-0.db', await scene.move('db-0'));
    await scene.answers('db-1.db', (await scene.kubelet.restartPod(scene.namespace, 'db-1')).status.podIP);
    await publishAnother(scene, 'second');
    await poddns.stop();
    await scene.start(['--leader-elect']);
    await publishAnother(scene, 'third');
    await eventually(() => expect(patches(scene)).toHaveLength(3));
  },
);

scenario("the condition follows a Service's problem, and goes with its annotation", async (scene) => {
  await allow(scene);
  await scene.deploy('db');
  const theirs = {
    type: 'Other',
    status: 'True',
    reason: 'Fine',
    message: '',
    lastTransitionTime: '2024-01-01T00:00:00Z',
  };
  await scene.cluster.api.patch(`${scene.path('services', 'db')}/status`, { status: { conditions: [theirs] } });
  const poddns = await scene.start();
  await reaches(scene, 'db', { status: 'True' });
  await scene.annotate('db', { 'poddns/publish': 'all' });
  await reaches(scene, 'db', { status: 'False', reason: 'InvalidValue', message: expect.stringContaining('"all"') });
  await scene.annotate('db', { 'poddns/publish': null });
  await reaches(scene, 'db', { status: 'True' });

  await scene.cluster.api.patch(`${scene.path('services', 'db')}/status`, { status: { conditions: [theirs] } });
  await reaches(scene, 'db', { status: 'True' });
  await publishAnother(scene, 'unwatched');
  await scene.annotate('db', { [HOSTNAME]: null });
  await eventually(async () => expect(await conditionsOf(scene, 'db')).toEqual([theirs]));

  await poddns.stop();
  await scene.annotate('unwatched', { [HOSTNAME]: null });
  await scene.start();
  await reaches(scene, 'unwatched', undefined);
});

scenario('a change that cannot be written, or a Service with no pod, is false only once that lasts', async (scene) => {
  await allow(scene);
  await scene.deploy('db');
  await scene.deploy('empty', { replicas: 0 });
  await scene.start();
  await reaches(scene, 'db', { status: 'True' });
  await scene.bind.stop('SIGKILL');
  const movedAt = Date.now();
  await scene.move('db-0');
  await reaches(scene, 'db', { status: 'False', reason: 'Pending' });
  expect(Date.now() - movedAt).toBeGreaterThanOrEqual(GRACE_MS);
  await reaches(scene, 'empty', { status: 'False', reason: 'NoPods' });
});

scenario("two installations leave each other's condition alone, and a failure shows", async (scene) => {
  await allow(scene);
  await scene.deploy('db');
  await scene.start();
  await reaches(scene, 'db', { status: 'True' });
  await scene.start(['--txt-owner-id=elsewhere', '--label-filter=tier=none']);
  await scene.start(['--txt-owner-id=rival']);
  await reaches(scene, 'db', { status: 'False', reason: 'Conflict', message: expect.stringContaining('poddns-rival') });
  await scene.answers('db-0.db', await scene.move('db-0'));
  await scene.writeByHand('last', { one: '10.9.0.1' }, { 'poddns/ttl': 'soon' });
  await reaches(scene, 'last', { reason: 'InvalidValue' });
  await reaches(scene, 'db', { status: 'False', reason: 'Conflict' });
  expect(patches(scene).length).toBeLessThanOrEqual(10);
});

scenario('a write that the API server refuses is tried again', async (scene) => {
  await allow(scene);
  const { api } = scene.cluster;
  const admission = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
  // Nothing listens on the webhook's port, so each write of a Service's status fails.
  const webhook = {
    name: 'refuse.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: `https://127.0.0.1:${await freePort()}` },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': scene.namespace } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['services/status'] }],
  };
  await api.post(admission, { metadata: { name: scene.namespace }, webhooks: [webhook] });
  await scene.deploy('db');
  await eventually(() => expect(api.patch(`${scene.path('services', 'db')}/status`, {})).rejects.toThrow('refuse'));
  const poddns = await scene.start();
  await poddns.logged(`${TYPE} cannot be set`);
  await api.delete(`${admission}/${scene.namespace}`);
  await reaches(scene, 'db', { status: 'True' });
});

scenario('without the permission, it is said once and all else goes on', async (scene) => {
  scene.kubeconfig = await scene.account('reader', WITHOUT);
  await scene.deploy('db');
  const poddns = await scene.start();
  await poddns.logged('services/status');
  await scene.writeByHand('second', { one: '10.9.0.1' });
  await scene.answers('one.second', '10.9.0.1');
  await scene.answers('db-0.db', await scene.move('db-0'));
  expect(await conditionsOf(scene, 'db')).toEqual([]);
  expect(poddns.output().match(/services\/status| error /g)).toEqual(['services/status']);
});

scenario('status --watch follows a Service until the controller has published it, and until it goes', async (scene) => {
  await scene.deploy('db');
  expect(await scene.run('status')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/\/db +db\.example\.com +0\/2 +0 +Pending/),
  });
  const options = { kubeconfig: scene.kubeconfig, env: scene.bind.env };
  const [table, json] = await Promise.all(
    [[], ['-o', 'json']].map((more) => spawnPoddns(['status', '--watch', ...scene.flags(more)], options)),
  );
  scene.started.push(table, json);
  const lastLine = (fields) =>
    eventually(() => expect(JSON.parse(json.output().trim().split('\n').at(-1))).toMatchObject(fields));
  await lastLine({ podsPublished: 0, inSync: false });
  await eventually(() => expect(table.output()).toMatch(/^SERVICE .*\n.* 0\/2 /));
  await scene.start();
  await lastLine({ podsPublished: 2, inSync: true });
  await scene.scale('db', 1);
  await lastLine({ podsWanted: 1, parkedNames: ['db-1.db.example.com'], inSync: true });
  await eventually(() => expect(table.output()).toMatch(/ 1\/1 +1 +in sync\n$/));
  expect(await table.stop('SIGINT')).toMatchObject({ code: 0 });
  expect((await scene.run('status')).code).toBe(0);
  await scene.cluster.api.delete(scene.path('services', 'db'));
  await lastLine({ gone: true });
});
