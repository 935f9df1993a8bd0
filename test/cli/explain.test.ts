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
  ['it is frozen', POD, app({ annotations: { publish: 'all' } }), [], 'Service', '"all"'],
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
