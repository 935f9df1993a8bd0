import { startBind } from '../lab/bind.ts';
import { eventually, useCluster, ZONE, type Scene } from '../support/scene.ts';

const { alone } = useCluster();

/** Ordinary writes that have nothing to do with DNS. Returns etcd's revision after them. */
async function writeUnrelated(scene: Scene, count: number): Promise<number> {
  const write = () => scene.cluster.api.post(scene.path('configmaps'), { metadata: { generateName: 'unrelated-' } });
  await Promise.all(Array.from({ length: count }, write));
  return Number((await write()).metadata.resourceVersion);
}

/** An installation with its own name server and its own route to the API server. */
async function install(scene: Scene, flags: string[]) {
  const bind = await startBind({ zones: [ZONE] });
  const proxy = await scene.proxyApi();
  await scene.start([...bind.flags, '--linger=0s', ...flags], { env: bind.env });
  const answers = () => Promise.all(['one.manual', 'one.new', 'db-0.db'].map((it) => bind.query(`${it}.${ZONE}`)));
  return { bind, proxy, answers };
}

alone('DNS follows a restored etcd whose revision has overtaken the one that poddns knew', async (scene) => {
  const { cluster } = scene;
  await scene.writeByHand('manual', { one: '10.9.0.1' });
  const [{ status }] = await scene.deploy('db', { replicas: 1 });
  const installations = [await install(scene, []), await install(scene, ['--leader-elect']), await install(scene, [])];
  const [cutOff, leader, silenced] = installations;
  const expectAnswers = (expected: string[][]) =>
    eventually(async () => {
      expect(await Promise.all(installations.map(({ answers }) => answers()))).toEqual([expected, expected, expected]);
    });
  try {
    const snapshot = await cluster.backUpEtcd();
    // The API server must start again well below the versions that poddns knows, or it would answer 410.
    await writeUnrelated(scene, 100);
    const change = [{ op: 'replace', path: '/endpoints/0/addresses/0', value: '10.9.0.2' }];
    await cluster.api.patch(scene.path('endpointslices', 'manual'), change, 'json');
    await scene.writeByHand('new', { one: '10.9.0.3' });
    await scene.annotate('db-0', { 'poddns/target': '192.0.2.9' }, 'pods');
    await expectAnswers([['10.9.0.2'], ['10.9.0.3'], ['192.0.2.9']]);
    const lastRevision = await writeUnrelated(scene, 0);

    for (const { proxy } of [cutOff, leader]) proxy.cut();
    silenced.proxy.silence();
    await cluster.restoreEtcd(snapshot);
    expect(await writeUnrelated(scene, 0)).toBeLessThan(lastRevision - 50);
    expect(await writeUnrelated(scene, 200)).toBeGreaterThan(lastRevision);
    for (const { proxy } of [cutOff, leader]) proxy.mend();

    await eventually(async () => {
      for (const { answers } of installations) {
        const [manual, gone, pod] = await answers();
        expect([manual, pod]).toEqual([['10.9.0.1'], [status.podIP]]);
        expect(gone).not.toContain('10.9.0.3');
      }
    });
  } finally {
    await Promise.all(installations.map(({ bind }) => bind.stop()));
  }
});
