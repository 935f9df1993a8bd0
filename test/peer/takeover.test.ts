import { runPoddns, startPoddns } from '../lab/poddns.ts';
import { startProcess, waitFor } from '../lab/process.ts';
import { workload } from '../lab/workloads.ts';
import { expectAnswer, useSite } from '../support/site.ts';
import { keepAsking, startExternalDns } from './external-dns.ts';

// The steps of docs/migration.md, with the real external-dns on a real control plane and BIND.

const ANNOTATION = 'external-dns.alpha.kubernetes.io';
const site = useSite();
const { track } = site;
let { cluster, kubelet, bind, namespace } = site;

beforeEach(() => {
  ({ cluster, kubelet, bind, namespace } = site);
  // Older releases of external-dns read Endpoints, which the lab's controllers do not write.
  const flags = ['--controllers=endpoints-controller', '--leader-elect=false', '--secure-port=0'];
  track(startProcess('kube-controller-manager', [`--kubeconfig=${cluster.kubeconfig}`, ...flags]));
});

/** A command line of external-dns, which both programs are given. */
const commandLine = (owner: string, ...more: string[]) => [
  ...bind.flags,
  `--rfc2136-tsig-secret=${bind.key.secret}`,
  '--rfc2136-tsig-axfr',
  `--kubeconfig=${cluster.kubeconfig}`,
  `--namespace=${namespace}`,
  '--source=service',
  '--domain-filter=example.com',
  '--registry=txt',
  '--policy=sync',
  '--events',
  '--interval=1s',
  '--min-event-sync-interval=1s',
  `--txt-owner-id=${owner}`,
  ...more,
];

async function deployKafka(hostname = 'kafka.example.com', replicas = 3) {
  const annotations = { [`${ANNOTATION}/hostname`]: hostname, [`${ANNOTATION}/ttl`]: '60' };
  await cluster.apply(workload({ name: 'kafka', namespace, replicas, annotations }));
  await kubelet.waitForPods(namespace, 'app=kafka', replicas);
}

async function deployIngress() {
  const path = `/apis/networking.k8s.io/v1/namespaces/${namespace}/ingresses`;
  await cluster.api.post(path, { metadata: { name: 'shop' }, spec: { rules: [{ host: 'shop.example.com' }] } });
  return async (ip: string) => {
    await cluster.api.patch(`${path}/shop/status`, { status: { loadBalancer: { ingress: [{ ip }] } } });
    await answers('shop.example.com', ip);
  };
}

const answers = (name: string, ...addresses: string[]) => expectAnswer(bind, name, addresses);
const linesWith = async (text: string) => (await bind.dump()).filter((line) => line.includes(text));
const addressLines = () => linesWith(' IN A ');
const ownersOfKafka = async () =>
  new Set((await linesWith(`resource=service/${namespace}/kafka`)).map((line) => /owner=([^,]+)/.exec(line)![1]));
const annotate = (setting: string) => cluster.kubectl(['annotate', '-n', namespace, 'service/kafka', setting]);
const scale = (replicas: number) => cluster.kubectl(['scale', '-n', namespace, 'sts/kafka', `--replicas=${replicas}`]);

/** Waits until a pod's name, and the Service's, show where the pods are now. */
async function follows(pod: string, replicas: number) {
  const pods = await kubelet.waitForPods(namespace, 'app=kafka', replicas);
  await answers(`${pod}.kafka.example.com`, pods.find((it) => it.metadata.name === pod).status.podIP);
  await answers('kafka.example.com', ...pods.map((it) => it.status.podIP));
}

async function move(pod: string, replicas = 3) {
  await kubelet.movePod(namespace, pod);
  await follows(pod, replicas);
}

async function succeed(...args: string[]) {
  const result = await runPoddns(args);
  expect(result).toMatchObject({ code: 0 });
  return result;
}

test.each([
  ['the same owner id', 'old', []],
  ['another owner id', 'new', ['--migrate-from-txt-owner=old']],
])(
  'takes over from a running external-dns under %s, and rolls back',
  async (_, owner, migration) => {
    await deployKafka();
    const moveIngress = await deployIngress();
    const peer = track(await startExternalDns(commandLine('old', '--source=ingress')));
    await moveIngress('192.0.2.80');
    await follows('kafka-2', 3);
    await peer.idle();
    const names = ['shop', 'kafka', 'kafka-0.kafka', 'kafka-1.kafka', 'kafka-2.kafka'].map((it) => `${it}.example.com`);
    const client = track(keepAsking(bind, names, (address) => /^(10\.244|192\.0\.2)\./.test(address)));
    const [addresses, ingress] = [await addressLines(), await linesWith('shop')];

    const flags = commandLine(owner, ...migration);
    const plan = JSON.parse((await runPoddns(['diff', ...flags, '-o', 'json'])).stdout);
    expect(plan.totals).toMatchObject({ adopt: 4, create: 1, update: 0, delete: 0, skip: 0 });
    const poddns = track(await startPoddns(flags));
    async function expectPeace() {
      await peer.idle();
      const serial = await bind.serial();
      const calls = await poddns.metric('poddns_provider_calls_total');
      await peer.idle(3);
      await waitFor(
        'poddns to read again',
        async () => (await poddns.metric('poddns_provider_calls_total')) > calls + 1,
      );
      expect(await bind.serial()).toBe(serial);
      expect(await ownersOfKafka()).toEqual(new Set([`poddns-${owner}`]));
    }
    await waitFor('the SRV set', async () => (await bind.query('_main._tcp.kafka.example.com', 'SRV')).length === 3);
    await expectPeace();
    expect([await addressLines(), await linesWith('shop')]).toEqual([addresses, ingress]);

    // Both programs still want these names. The new pod's is one that either may create first.
    for (const pod of ['kafka-0', 'kafka-1', 'kafka-2']) await move(pod);
    await scale(4);
    await follows('kafka-3', 4);
    await waitFor('the new name to be ours', async () => (await ownersOfKafka()).size === 1);
    await expectPeace();

    expect((await succeed('diff', ...flags)).stdout).toBe('No changes.\n');
    await annotate(`${ANNOTATION}/controller=poddns`);
    await move('kafka-0', 4);
    await moveIngress('192.0.2.81');
    await expectPeace();

    // external-dns must want the names again before it gets them, or it deletes them.
    await annotate(`${ANNOTATION}/controller-`);
    await peer.idle();
    await poddns.stop();
    await succeed('purge', '--managed-record-types=SRV,TXT', '--yes', ...flags);
    await succeed('release', '--to=old', '--yes', ...flags);
    await peer.idle();
    expect(await ownersOfKafka()).toEqual(new Set(['old']));
    await move('kafka-1', 4);
    const tally = await client.stop();
    expect(tally.unanswered).toEqual([]);
    expect(tally.queries).toBeGreaterThan(500);

    // It deletes a marker by rebuilding its text, so this shows that the released text is exact.
    await cluster.kubectl(['delete', '-n', namespace, 'service/kafka']);
    await answers('kafka.example.com');
    await peer.idle();
    expect(await linesWith('kafka')).toEqual([]);
    expect(peer.output()).not.toMatch(/level=(fatal|error).*(RFC2136|rcode)/i);
  },
  240_000,
);

/** Lets external-dns publish a Service, and returns it with the addresses that it wrote. */
async function publishWithPeer(annotations: Record<string, string>, { replicas = 2, serviceSpec = {} } = {}) {
  const all = { [`${ANNOTATION}/hostname`]: 'kafka.example.com', [`${ANNOTATION}/ttl`]: '60', ...annotations };
  await cluster.apply(workload({ name: 'kafka', namespace, replicas, annotations: all, serviceSpec }));
  await kubelet.waitForPods(namespace, 'app=kafka', replicas);
  const peer = track(await startExternalDns(commandLine('old')));
  await waitFor('its records', async () => (await bind.query('kafka.example.com')).length > 0);
  await peer.idle();
  return { peer, addresses: await addressLines() };
}

/** Steps 2 to 4 of the guide, after which every address that external-dns had must still be there. */
async function expectTakeoverKeeps({ peer, addresses }: Awaited<ReturnType<typeof publishWithPeer>>) {
  await succeed('sync', ...commandLine('old'));
  expect((await succeed('diff', ...commandLine('old'))).stdout).toBe('No changes.\n');
  await annotate(`${ANNOTATION}/controller=poddns`);
  await peer.idle();
  expect(await addressLines()).toEqual(expect.arrayContaining(addresses));
  expect(await ownersOfKafka()).toEqual(new Set(['poddns-old']));
}

const OPT_IN = { 'poddns/hostname': 'kafka.example.com' };
const NOT_HEADLESS = { clusterIP: undefined };
const nodePort = { ...NOT_HEADLESS, type: 'NodePort', externalTrafficPolicy: 'Local' };

test.each([
  ['a target and no pod', { [`${ANNOTATION}/target`]: '192.0.2.7' }, { replicas: 0 }, /^192\.0\.2\.7$/],
  [
    'externalIPs on a load balancer',
    OPT_IN,
    { serviceSpec: { ...NOT_HEADLESS, type: 'LoadBalancer', externalIPs: ['192.0.2.8'] } },
    /^192\.0\.2\.8$/,
  ],
  [
    'externalIPs in place of an ExternalName',
    OPT_IN,
    {
      replicas: 0,
      serviceSpec: {
        ...NOT_HEADLESS,
        type: 'ExternalName',
        externalName: 'db.example.net',
        externalIPs: ['192.0.2.9'],
      },
    },
    /^192\.0\.2\.9$/,
  ],
  ['access: private', { ...OPT_IN, [`${ANNOTATION}/access`]: 'private' }, { serviceSpec: nodePort }, /^192\.168\./],
  ['access: public', { ...OPT_IN, [`${ANNOTATION}/access`]: 'public' }, { serviceSpec: nodePort }, /^198\.51\./],
])('a Service with %s keeps the answer that external-dns gave', async (_, annotations, options, address) => {
  const published = await publishWithPeer(annotations, options);
  const theirs = await bind.query('kafka.example.com');
  expect(theirs).toEqual(theirs.map(() => expect.stringMatching(address)));
  await expectTakeoverKeeps(published);
  expect(await bind.query('kafka.example.com')).toEqual(theirs);
});

test('a Service with a target keeps its name when its pods are not ready', async () => {
  const published = await publishWithPeer({ [`${ANNOTATION}/target`]: '192.0.2.7' });
  for (const pod of ['kafka-0', 'kafka-1']) await kubelet.setReady(namespace, pod, false);
  await published.peer.idle();
  await expectTakeoverKeeps(published);
  await answers('kafka.example.com', '192.0.2.7');
});

test.each([
  // external-dns takes an unknown value as the default.
  [
    'a value that poddns cannot read',
    `${ANNOTATION}/endpoints-type`,
    'HostPI',
    ['kafka', 'kafka-0.kafka', 'kafka-1.kafka'],
  ],
  ['names that poddns does not publish', 'poddns/publish', 'service', ['kafka-0.kafka', 'kafka-1.kafka']],
])('for a Service with %s, diff lists what external-dns still holds and exits 1', async (_, key, value, left) => {
  const published = await publishWithPeer({ [key]: value });
  await runPoddns(['sync', ...commandLine('old')]);
  expect(await addressLines()).toEqual(published.addresses);
  const { code, stdout } = await runPoddns(['diff', ...commandLine('old')]);
  const listed = stdout.split('\n').filter((line) => line.includes('"old" still holds it'));
  expect(listed.map((line) => /(\S+)\.example\.com/.exec(line)?.[1]).sort()).toEqual(left);
  expect({ code, saysNoChanges: stdout.includes('No changes.') }).toEqual({ code: 1, saysNoChanges: false });

  await annotate(`${key}-`);
  await expectTakeoverKeeps(published);
});

const KEY = '--txt-encrypt-aes-key=0123456789abcdef0123456789abcdef';

test.each([
  ['its defaults', [], []],
  ['a prefix', ['--txt-prefix=own.', '--txt-wildcard-replacement=any'], []],
  ['a prefix with the type', ['--txt-prefix=%{record_type}-own.', '--txt-wildcard-replacement=any'], []],
  ['a suffix', ['--txt-suffix=-own', '--txt-wildcard-replacement=any'], []],
  ['a suffix with the type', ['--txt-suffix=-own-%{record_type}', '--txt-wildcard-replacement=any'], []],
  ['encryption', [KEY, '--txt-wildcard-replacement=any'], ['--txt-encrypt-enabled']],
])('adopts and releases the markers that external-dns writes with %s', async (_, naming, onlyTheirs) => {
  await deployKafka('kafka.example.com', 1);
  const wild = workload({ name: 'wild', namespace, kind: 'Deployment', replicas: 1 });
  wild[0].metadata.annotations = { [`${ANNOTATION}/hostname`]: '*.wild.example.com', [`${ANNOTATION}/ttl`]: '60' };
  await cluster.apply(wild);
  const empty = await bind.dump();
  const flags = commandLine('old', ...naming);
  const first = track(await startExternalDns([...flags, ...onlyTheirs]));
  await follows('kafka-0', 1);
  await waitFor('the wildcard', async () => (await bind.query('x.wild.example.com')).length > 0);
  await first.stop();
  const [addresses, theirMarkers] = [await addressLines(), await linesWith(' IN TXT ')];
  expect(theirMarkers.some((line) => line.includes('heritage='))).toBe(onlyTheirs.length === 0);

  const { stdout } = await succeed('sync', ...flags, '--exclude-record-types=SRV');
  expect(stdout).toContain('0 to create, 0 to update, 0 to delete, 3 to adopt.');
  expect(await addressLines()).toEqual(addresses);
  const markers = await linesWith(' IN TXT ');
  expect(markers).toEqual(Array(3).fill(expect.stringContaining('owner=poddns-old,')));

  await succeed('release', '--to=old', '--yes', ...flags);
  const placeOf = (line: string) => line.split(' ')[0];
  expect(theirMarkers.map(placeOf)).toEqual(expect.arrayContaining((await linesWith(' IN TXT ')).map(placeOf)));
  const second = track(await startExternalDns(flags));
  await move('kafka-0', 1);
  await cluster.kubectl(['delete', '-n', namespace, 'service/kafka', 'service/wild']);
  await answers('x.wild.example.com');
  await second.idle();
  expect(await bind.dump()).toEqual(empty);
});
