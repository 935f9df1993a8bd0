import { runPoddns } from '../lab/poddns.ts';
import { app, asYaml, node } from '../support/manifests.ts';
import { zoneFolder } from '../support/zone-folder.ts';

const zone = zoneFolder();
const POD = 'kafka-0.kafka.example.com';
const pod = (more) => [{ name: 'kafka-0', ip: '10.0.0.1', ...more }];

beforeAll(async () => {
  await zone.run('sync', app());
  zone.append('taken A 192.0.2.1');
  zone.append('child NS ns.example.org.');
});

test.each([
  ['nothing is wrong', POD, app(), [], null, 'agrees'],
  ['no Service asks', 'other.example.com', app(), [], 'Service', 'No Service asks'],
  ['the Service is missing', 'data/redis', app(), [], 'Service', 'not found'],
  [
    'it has no annotation',
    'data/kafka',
    app({ annotations: { hostname: null } }),
    [],
    'Service',
    'no hostname annotation',
  ],
  ['it is filtered out', POD, app(), ['-l', 'tier=db'], 'Service', '--label-filter'],
  ['it is given away', POD, app({ annotations: { controller: 'other' } }), [], 'Service', 'another controller'],
  [
    'it is not headless',
    POD,
    app({
      annotations: { hostname: null, 'external-dns.kubernetes.io/hostname': 'kafka.example.com' },
      spec: { clusterIP: '' },
    }),
    [],
    'Service',
    'not headless',
  ],
  ['a value is bad', POD, app({ annotations: { publish: 'all' } }), [], 'Service', '"all"'],
  ['it has no slice', POD, app().slice(0, 1), [], 'Service', 'no EndpointSlice'],
  ['it does not publish pods', POD, app({ annotations: { publish: 'service' } }), [], 'Service', 'publish'],
  ['there is no such pod', 'kafka-7.kafka.example.com', app(), [], 'Pod', POD],
  ['no pod is ready', 'kafka.example.com', app({ pods: pod({ ready: false }) }), [], 'Pod', 'No pod is ready'],
  ['the pod has not been seen', POD, app().slice(0, 3), [], 'Pod', 'not been seen'],
  [
    'its node has no such address',
    POD,
    [...app({ pods: pod({ node: 'n0' }), annotations: { 'endpoints-type': 'NodeExternalIP' } }), node('n0', {})],
    [],
    'Pod',
    'n0 has no ExternalIP',
  ],
  [
    'its target may not be looked up',
    POD,
    app({ annotations: { target: 'db.vendor.test', resolve: 'true' } }),
    [],
    'Pod',
    '--resolve-domains',
  ],
  [
    'another namespace holds it',
    'guest-0.kafka.example.com',
    [...app(), ...app({ name: 'guest', namespace: 'aaa', annotations: { hostname: 'kafka.example.com' } })],
    [],
    'Wanted',
    'namespace data',
  ],
  ['the filter leaves it out', POD, app(), ['--exclude-domains=kafka.example.com'], 'Wanted', '--exclude-domains'],
  [
    'it is delegated',
    'db.child.example.com',
    app({ annotations: { hostname: 'db.child.example.com' } }),
    [],
    'Wanted',
    'delegated',
  ],
  [
    'someone else has it',
    'taken.example.com',
    app({ annotations: { hostname: 'taken.example.com' } }),
    [],
    'Owner',
    'no owner',
  ],
  [
    'the policy forbids it',
    POD,
    app({ pods: pod({ ip: '10.0.0.9' }) }),
    ['--policy=create-only'],
    'Provider',
    'create-only',
  ],
  ['it has not been written', POD, app({ pods: pod({ ip: '10.0.0.9' }) }), [], 'Provider', '10.0.0.1 -> 10.0.0.9'],
  ['the Service is given by its bare name', 'Kafka', app(), [], null, 'agrees'],
  [
    'its namespace may not use the domain',
    POD,
    app(),
    ['--namespace-domains=data=db.example.com'],
    'Service',
    'only db.example.com',
  ],
  [
    'a template leaves its domain',
    'kafka-0.example.com',
    app({ annotations: { 'pod-name': '{pod}.example.com' } }),
    ['--namespace-domains=data=kafka.example.com'],
    'Wanted',
    '--namespace-domains gives the namespace data only kafka.example.com',
  ],
  [
    'a label starts with an underscore',
    '_acme-challenge.example.com',
    app({ pods: 0, annotations: { hostname: '_acme-challenge.example.com', txt: 'token' } }),
    [],
    'Service',
    'starts with "_"',
  ],
  ['a setting is bad', 'data/kafka', app({ annotations: { ttl: 'soon' } }), [], 'Service', 'the default is used'],
  [
    "a pod's annotation is bad",
    'data/kafka',
    app({ pods: pod({ annotations: { 'poddns/target': '10.0.0.1o' } }) }),
    [],
    'Pod',
    '10.0.0.1o',
  ],
  ['reverse names have no zone', 'data/kafka', app(), ['--create-ptr'], null, 'agrees'],
  ['a name of the Service is behind', 'data/kafka', app({ pods: 3 }), [], 'Names', '3 names of 5'],
])('explains when %s', async (_, subject, objects, flags, partsAt, verdict) => {
  const { code, stdout } = await zone.run('explain', objects, subject, '-o', 'json', ...flags);
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ partsAt, verdict: expect.stringContaining(verdict) });
});

test('shows each stage', async () => {
  expect((await zone.run('explain', app({ pods: pod({ node: 'n0' }) }), 'Kafka-0.kafka.example.com.')).stdout)
    .toBe(`${POD}
  Service   data/kafka asks for kafka.example.com, with PodIP addresses
  Pod       kafka-0 at 10.0.0.1 on n0, ready
  Wanted    A 10.0.0.1  ttl 30
  Owner     A: poddns-test (us) for service/data/kafka
  Provider  A 10.0.0.1  ttl 30  in example.com (zonefile)
  DNS       not asked; name a server with --resolver

Every stage that was read agrees.
`);
});

test('needs no provider to follow the cluster side', async () => {
  const { code, stdout } = await runPoddns(['explain', POD, '-f', '-'], { input: asYaml(app()) });
  expect(code).toBe(0);
  expect(stdout).toMatch(/Wanted +A 10\.0\.0\.1[^]*--txt-owner-id/);
});

test('a bare name that several namespaces have is refused', async () => {
  const { code, stderr } = await zone.run('explain', [...app(), ...app({ namespace: 'other' })], 'kafka');
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('data/kafka, other/kafka') });
});

test.each([
  [
    { ready: true, serving: false },
    { publishNotReadyAddresses: true },
    [],
    'not ready, but published because of publishNotReadyAddresses',
  ],
  [
    { ready: false },
    {},
    ['--always-publish-not-ready-addresses'],
    'not ready, but published because of --always-publish',
  ],
  [{ ready: false }, {}, [], 'not ready, so it has only its own records'],
  [{ ready: false, serving: true }, {}, [], 'terminating, so it has only its own records'],
])('a pod with the conditions %j is not called ready', async (conditions, spec, flags, words) => {
  const objects = app({ pods: 1, spec });
  objects[1].endpoints[0].conditions = conditions;
  expect((await zone.run('explain', objects, POD, ...flags)).stdout).toContain(`kafka-0 at 10.0.0.1, ${words}`);
});

test('shows that a name is parked, and until when', async () => {
  const own = zoneFolder();
  await own.run('sync', app());
  await own.run('sync', app({ pods: 1 }));
  expect((await own.run('explain', app({ pods: 1 }), 'kafka-1.kafka.example.com')).stdout).toMatch(
    /Wanted +parked while its pod is away, and deleted if the pod is not back by \d{4}-.*\n.*\n +Provider +parked: a CNAME[^]*First problem, at Pod/,
  );
});

test.each([
  ['1.0.0.10.in-addr.arpa', {}, `PTR ${POD}.`],
  [`_kafka._tcp.${POD}`, { publish: 'pods, pod-srv' }, `SRV 0 50 9092 ${POD}.`],
])('follows %s to its pod', async (name, annotations, wanted) => {
  const input = asYaml(app({ annotations }));
  const { stdout } = await runPoddns(['explain', name, '-f', '-', '--create-ptr', '-o', 'json'], { input });
  const { stages, partsAt } = JSON.parse(stdout);
  expect(partsAt).toBeNull();
  expect(stages.slice(1, 3)).toEqual([
    { stage: 'Pod', facts: ['kafka-0 at 10.0.0.1, ready'] },
    { stage: 'Wanted', facts: [`${wanted}  ttl 30`] },
  ]);
});

test.each([
  ['public', '198.51.100.1'],
  ['private', '10.0.0.1'],
])('under split horizon, explain and records give the %s side its address', async (side, address) => {
  const annotations = {
    'internal-hostname': 'kafka.example.com',
    'internal-endpoints-type': 'PodIP',
    target: '198.51.100.1',
  };
  const run = async (...args) =>
    (await runPoddns([...args, '-f', '-', `--zone-visibility=${side}`], { input: asYaml(app({ annotations })) }))
      .stdout;
  expect(await run('explain', POD)).toContain(`Wanted    A ${address}  ttl 30`);
  expect(await run('records', '-o', 'zone')).toContain(`${POD}. 30 IN A ${address}\n`);
});
