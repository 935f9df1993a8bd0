import { join } from 'node:path';
import { startCluster } from '../lab/cluster.ts';
import { tempDir } from '../lab/process.ts';
import { HOSTNAME, RIGHTS, useCluster, type Scene } from '../support/scene.ts';
import { useTracking } from '../support/site.ts';

// Which cluster's records `purge` and `release` act on. The scene's cluster is production.

const { alone } = useCluster();
const track = useTracking();
const COMMANDS = [['purge'], ['release', '--to=old']];
const NO_KUBECONFIG = { kubeconfig: join(tempDir(), 'missing') };

async function publishProduction(scene: Scene) {
  await scene.writeByHand('db', { one: '10.9.0.1' });
  expect(await scene.run('sync')).toMatchObject({ code: 0 });
  const { metadata } = await scene.cluster.api.get('/api/v1/namespaces/kube-system');
  return { id: metadata.uid.slice(0, 8), records: await scene.records() };
}

alone("a staging cluster with production's owner id removes only its own records", async (scene) => {
  const production = await publishProduction(scene);
  const staging = track(await startCluster());
  const fromStaging = (command: string, ...flags: string[]) =>
    scene.run(command, ['--namespace=default', `--namespace=${scene.namespace}`, ...flags], {
      kubeconfig: staging.kubeconfig,
    });

  for (const [command, ...flags] of COMMANDS) {
    const stderr = expect.stringMatching(`"${production.id}" are left alone.*--cluster-id`);
    expect(await fromStaging(command, ...flags, '--yes')).toMatchObject({ code: 2, stderr });
  }
  expect(await scene.records()).toEqual(production.records);

  const annotations = { [HOSTNAME]: 'staging.example.com', 'poddns/target': '192.0.2.1' };
  await staging.api.post('/api/v1/namespaces/default/services', {
    metadata: { name: 'web', annotations },
    spec: { clusterIP: 'None' },
  });
  await fromStaging('sync');
  await scene.answers('staging', '192.0.2.1');
  expect(await fromStaging('purge', '--yes')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(production.id),
  });
  expect(await scene.records()).toEqual(production.records);

  expect(await scene.run('purge', ['--yes'])).toMatchObject({ code: 0, stderr: '' });
  expect(await scene.records()).toEqual([]);
});

alone('with no cluster to ask, only a person who types its id can go on', async (scene) => {
  const { id, records } = await publishProduction(scene);
  const forbidden = await scene.account(
    'limited',
    RIGHTS.filter((it) => it !== 'get namespaces'),
  );
  const proxy = await scene.proxyApi();
  proxy.cut();
  for (const options of [NO_KUBECONFIG, { kubeconfig: forbidden }, {}]) {
    for (const [command, ...flags] of COMMANDS) {
      const stderr = expect.stringMatching(`"${id}"; --yes is not enough.*--cluster-id`);
      expect(await scene.run(command, [...flags, '--yes'], options)).toMatchObject({ code: 2, stderr });
    }
  }
  expect(await scene.run('purge', [], { input: 'yes\n' })).toMatchObject({ code: 2 });
  expect(await scene.run('purge', ['--dry-run'])).toMatchObject({ code: 0, stderr: expect.stringContaining(id) });
  expect(await scene.run('purge', ['--context=mistyped'], { input: `${id}\n` })).toMatchObject({ code: 2 });
  expect(await scene.records()).toEqual(records);

  expect(await scene.run('purge', [], { input: `${id}\n` })).toMatchObject({ code: 0 });
  expect(await scene.records()).toEqual([]);
});

alone('--cluster-id purges a dead cluster, or what manifests published, and nothing else', async (scene) => {
  await scene.writeByHand('old', { one: '10.9.0.2' });
  await scene.run('sync', ['--cluster-id=dead']);
  await scene.cluster.api.delete(scene.path('services', 'old'));
  const annotations = { [HOSTNAME]: 'file.example.com', 'poddns/target': '192.0.2.1' };
  const metadata = { name: 'file', namespace: scene.namespace, annotations };
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'Service', metadata, spec: { clusterIP: 'None' } });
  await scene.run('sync', ['--filename=-'], { input });
  const { records } = await publishProduction(scene);
  const hosts = async () => (await scene.records()).flatMap((line) => /^(\w+)\.example\.com\. /.exec(line)?.[1] ?? []);
  expect(await hosts()).toEqual(['db', 'file', 'old']);

  expect(await scene.run('purge', ['--yes', '--cluster-id=dead'])).toMatchObject({ code: 0 });
  expect(await hosts()).toEqual(['db', 'file']);
  expect(await scene.run('purge', ['--yes', '--cluster-id=files'], NO_KUBECONFIG)).toMatchObject({ code: 0 });
  expect(await scene.records()).toEqual(records.filter((line) => !/file|old/.test(line)));
});
