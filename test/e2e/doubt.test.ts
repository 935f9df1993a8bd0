import { addressesOf, eventually, HOSTNAME, useCluster, type Scene } from '../support/scene.ts';

// Whatever poddns is unsure of, no name may keep an address that the cluster has taken away from its Service.

const { scenario, alone } = useCluster();

/** Publishes three pods, and returns their addresses. */
async function published(scene: Scene) {
  const addresses = addressesOf(await scene.deploy('db', { replicas: 3 }));
  const poddns = await scene.start();
  await scene.answers('db', addresses);
  return { poddns, addresses };
}

/** Moves db-1, and gives its old address to a pod of another Service. Returns db-1's new address. */
async function reuseAddress(scene: Scene, address: string): Promise<string> {
  await scene.deploy('stranger', { replicas: 1, annotations: { [HOSTNAME]: undefined as never } });
  const moved = await scene.move('db-1');
  await scene.move('stranger-0', address);
  await eventually(async () => expect((await scene.records()).filter((it) => it.endsWith(` ${address}`))).toEqual([]));
  return moved;
}

scenario('with a mistyped ttl key, the names go on following their pods', async (scene) => {
  const { poddns, addresses } = await published(scene);
  await scene.annotate('db', { 'poddns/tll': '60' });
  await poddns.logged(/notice .*poddns\/tll/);
  const moved = await reuseAddress(scene, addresses[1]);
  await scene.answers('db-1.db', moved);
  await scene.answers('db', [addresses[0], moved, addresses[2]]);
  expect(await poddns.metric('poddns_services_in_doubt', { reason: 'invalid' })).toBe(1);
});

scenario("a bad target on one pod costs only that pod's new address", async (scene) => {
  const { poddns, addresses } = await published(scene);
  await scene.annotate('db-0', { 'poddns/target': 'not a target!' }, 'pods');
  await poddns.logged(/notice .*db-0, poddns\/target has the bad value/);
  const moved = await reuseAddress(scene, addresses[1]);
  await scene.answers('db', [addresses[0], moved, addresses[2]]);
  await scene.answers('db-0.db', addresses[0]);
  await scene.move('db-0');
  await scene.parked('db-0.db');
  await scene.answers('db', [moved, addresses[2]]);
});

scenario('a bad value that decides addresses keeps only those that are still true', async (scene) => {
  const { poddns, addresses } = await published(scene);
  await scene.annotate('db', { 'poddns/endpoints-type': 'HostPI' });
  await poddns.logged(/notice .*HostPI/);
  const moved = await reuseAddress(scene, addresses[1]);
  await scene.parked('db-1.db');
  await scene.answers('db', [addresses[0], addresses[2]]);
  await scene.answers('db-0.db', addresses[0]);
  await scene.annotate('db', { 'poddns/endpoints-type': null });
  await scene.answers('db-1.db', moved);
});

scenario('a held Service keeps only the addresses that are still its own', async (scene) => {
  const { poddns, addresses } = await published(scene);
  await poddns.stop();
  await (await scene.start(['--label-filter=team=other'])).logged(/notice .*--prune/);
  await reuseAddress(scene, addresses[1]);
  await scene.parked('db-1.db');
  await scene.answers('db', [addresses[0], addresses[2]]);
  await scene.answers('db-0.db', addresses[0]);
});

scenario('an endpoint that names a missing pod does not hold its siblings back', async (scene) => {
  const { addresses } = await published(scene);
  const targetRef = { kind: 'Pod', namespace: scene.namespace, name: 'missing' };
  await scene.cluster.api.post(scene.path('endpointslices'), {
    metadata: { name: 'dangling', labels: { 'kubernetes.io/service-name': 'db' } },
    addressType: 'IPv4',
    endpoints: [{ addresses: ['10.9.0.1'], targetRef }],
  });
  const moved = await reuseAddress(scene, addresses[1]);
  await scene.answers('db-1.db', moved);
  await eventually(async () =>
    expect(await scene.bind.query('db.example.com')).toEqual(expect.arrayContaining([addresses[0], moved])),
  );
});

scenario('a bad pod-name does not stop a Service whose hostname is below it', async (scene) => {
  const [team] = addressesOf(await scene.deploy('team', { replicas: 1 }));
  await scene.deploy('db', { replicas: 1, annotations: { [HOSTNAME]: 'db.team.example.com' } });
  const poddns = await scene.start();
  await scene.answers('team-0.team', team);
  await scene.annotate('team', { 'poddns/pod-name': '{ordnial}.{hostname}' });
  await poddns.logged(/notice .*ordnial/);
  await scene.answers('db-0.db.team', await scene.move('db-0'));
  await scene.scale('db', 2);
  await scene.answers('db-1.db.team', addressesOf(await scene.kubelet.waitForPods(scene.namespace, 'app=db', 2))[1]);
  await scene.answers('team-0.team', team);
});

alone("a Service that is too large is refused within the chart's heap, and the others go on", async (scene) => {
  // The image gives the heap 80% of the chart's memory limit of 512 MiB.
  const withChartHeap = { nodeArgs: ['--max-old-space-size=409', '--max-semi-space-size=4'] };
  await scene.deploy('db');
  const first = await scene.start([], withChartHeap);
  const times = (length: number, text: (index: number) => string) => Array.from({ length }, (_, index) => text(index));
  const endpoints = times(900, String).map((it) => [`pod-${it}`, `10.9.${Number(it) >> 8}.${Number(it) & 255}`]);
  await scene.writeByHand('huge', Object.fromEntries(endpoints), {
    [HOSTNAME]: times(32, (index) => `huge${index}.example.com`).join(),
    'poddns/pod-name': times(8, (index) => `{pod}-t${index}.{hostname}`).join(),
  });
  await first.logged(/notice .*huge.*--max-records/);
  await scene.answers('db-0.db', await scene.move('db-0'));
  expect(await first.stop()).toMatchObject({ code: 0 });

  const restarted = await scene.start([], withChartHeap);
  await restarted.logged(/notice .*huge.*--max-records/);
  await scene.answers('db-0.db', await scene.move('db-0'));
  expect(await restarted.metric('poddns_services_in_doubt', { reason: 'over-limit' })).toBe(1);
  expect((await scene.records()).join()).not.toContain('huge');
});
