import { startBind, type Bind } from '../lab/bind.ts';
import { startCluster } from '../lab/cluster.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { runPoddns, startPoddns } from '../lab/poddns.ts';
import { waitFor } from '../lab/process.ts';
import { expectAnswer, useTracking } from '../support/site.ts';

const NAME = 'cassandra.example.com';
const track = useTracking();

/** A control plane of its own, with the example applied and a poddns that knows of no other. */
async function startSide(owner: string, network: string, bind: Bind, ttl: number) {
  const cluster = track(await startCluster());
  let hosts = 0;
  const nextAddress = () => `${network}.${++hosts}`;
  const kubelet = track(await startKubelet(cluster, { addressesFor: () => [nextAddress()] }));
  await cluster.kubectl(['apply', '-f', 'docs/examples/shared-name.yaml']);
  const flags = [...bind.flags, `--txt-owner-id=${owner}`, `--ttl=${ttl}`, '--interval=500ms', '--linger=2s'];
  return {
    cluster,
    kubelet,
    flags,
    start: async () => track(await startPoddns(flags, { kubeconfig: cluster.kubeconfig, env: bind.env })),
    move: (pod: string) => kubelet.movePod('default', pod, nextAddress()),
    addresses: async (count = 2) =>
      (await kubelet.waitForPods('default', 'app=cassandra', count)).map(({ status }) => status.podIP),
    srv: (count = 2) => Array.from({ length: count }, (_, it) => `0 50 9042 cassandra-${it}.${owner}.${NAME}.`),
  };
}

test('two clusters share a name through DNS alone, and a dead one is purged', async () => {
  const bind = track(await startBind({ zones: ['example.com'] }));
  const empty = await bind.dump();
  const [east, west] = await Promise.all([
    startSide('east', '10.1.0', bind, 60),
    startSide('west', '10.2.0', bind, 20),
  ]);
  const ttls = async () => [
    ...new Set((await bind.dump()).filter((line) => line.startsWith(`${NAME}.`)).map((line) => line.split(' ')[1])),
  ];
  async function expectShared(addresses: string[][], srv: string[][]) {
    await expectAnswer(bind, NAME, addresses.flat());
    await expectAnswer(bind, `_cql._tcp.${NAME}`, srv.flat(), 'SRV');
  }

  // Nobody can join a name whose holder has not opted in.
  const share = (value: boolean) =>
    east.cluster.kubectl(['annotate', '--overwrite', 'service/cassandra', `poddns/shared=${value}`]);
  await share(false);
  const eastern = await east.start();
  await expectShared([await east.addresses()], [east.srv()]);
  const western = await west.start();
  await western.logged('has not opted in to sharing');
  await expectShared([await east.addresses()], [east.srv()]);
  await share(true);
  await expectShared([await east.addresses(), await west.addresses()], [east.srv(), west.srv()]);
  expect(await ttls()).toEqual(['20']);

  for (let round = 0; round < 10; round++) {
    await Promise.all([east, west].map((side) => side.move(`cassandra-${round % 2}`)));
  }
  await west.cluster.kubectl(['scale', 'statefulset/cassandra', '--replicas=3']);
  const both = [await east.addresses(), await west.addresses(3)];
  await expectShared(both, [east.srv(), west.srv(3)]);
  await expectAnswer(bind, `cassandra-1.east.${NAME}`, [both[0][1]]);
  await expectAnswer(bind, `cassandra-1.west.${NAME}`, [both[1][1]]);

  const serial = await bind.serial();
  for (const poddns of [eastern, western]) {
    const calls = () => poddns.metric('poddns_provider_calls_total');
    const before = await calls();
    await waitFor('further reads of the zone', async () => (await calls()) >= before + 3);
  }
  expect(await bind.serial()).toBe(serial);

  await western.stop('SIGKILL');
  const deadId = (await west.cluster.api.get('/api/v1/namespaces/kube-system')).metadata.uid.slice(0, 8);
  await west.kubelet.stop();
  await west.cluster.stop();
  await east.move('cassandra-0');
  await expectShared([await east.addresses(), both[1]], [east.srv(), west.srv(3)]);
  const purge = ['purge', '--yes', `--cluster-id=${deadId}`, ...west.flags];
  expect(await runPoddns(purge, { env: bind.env })).toMatchObject({ code: 0 });
  expect(await bind.query(NAME)).toEqual((await east.addresses()).sort());
  expect((await bind.dump()).filter((line) => line.includes('west'))).toEqual([]);
  expect(await ttls()).toEqual(['60']);

  await east.cluster.kubectl(['delete', 'service/cassandra']);
  await waitFor('the last owner to remove everything', async () => (await bind.dump()).join() === empty.join());
}, 240_000);
