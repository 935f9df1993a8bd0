import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readFlags } from '../../src/cli/flag-values.ts';
import { recordSettingsOf } from '../../src/cli/settings.ts';
import { trimService } from '../../src/kube/trim.ts';
import { distinctLabel } from '../../src/expose/objects.ts';
import { narrowedRanges } from '../../src/expose/restrictions.ts';
import { readService } from '../../src/desired/annotations/service-config.ts';
import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';
import { workload } from '../lab/workloads.ts';

const EVERY_KIND = 'LoadBalancer,NodePort,Ingress,HTTPRoute,TLSRoute,EndpointSlice';
const own = (options) => Object.fromEntries(Object.entries(options).map(([key, value]) => [`poddns/${key}`, value]));

function read(options, { serviceSpec = {}, allow = EVERY_KIND, prefixes = [] } = {}) {
  const [service] = workload({ name: 'db', annotations: own({ hostname: 'db.example.com', ...options }), serviceSpec });
  const flags = new Map([
    ['allow-expose', [allow]],
    ['expose-annotation-prefixes', prefixes],
  ]);
  const { config, doubts } = readService(trimService(service), recordSettingsOf(readFlags(flags, {})));
  // Each of these stops the whole Service, so that nothing is created on a guess.
  expect(doubts.filter(({ scope }) => scope !== 'service')).toEqual([]);
  return { expose: config.expose, faults: doubts.map(({ text }) => text).join('\n') };
}

describe('options', () => {
  const balancer = { expose: 'LoadBalancer' };
  const route = { expose: 'HTTPRoute', 'expose-gateway': 'edge' };
  const twoPorts = {
    ports: [
      { name: 'sql', port: 3306 },
      { name: 'debug', port: 80 },
    ],
  };

  test.each([
    [
      { ...balancer, 'expose-annotations': 'a.io/on: true\r\na.io/size: 010\r\n' },
      { annotations: { 'a.io/on': 'true', 'a.io/size': '010' } },
    ],
    [{ ...balancer, 'expose-annotations': '{"a.io/on": "true"}' }, { annotations: { 'a.io/on': 'true' } }],
    [
      { ...balancer, 'expose-source-ranges': '10.0.0.0/8, 192.0.2.1\n2001:DB8::/32' },
      { sourceRanges: ['10.0.0.0/8', '192.0.2.1/32', '2001:db8::/32'] },
    ],
    [
      { expose: ' nodeport ', 'expose-traffic-policy': 'LOCAL', 'expose-class': '' },
      { kind: 'NodePort', trafficPolicy: 'Local' },
    ],
    [route, { gateway: { namespace: 'default', name: 'edge' }, byPath: false }],
    [
      { ...route, 'expose-gateway': 'infra / edge', 'expose-by': 'Path' },
      { gateway: { namespace: 'infra', name: 'edge' }, byPath: true },
    ],
  ])('reads %j', (options, expose) => expect(read(options)).toMatchObject({ expose, faults: '' }));

  test.each([
    [{ expose: 'HTTPRoute' }, 'needs a Gateway'],
    [{ ...route, 'expose-gateway': 'a/b/c' }, '"a/b/c"'],
    [{ ...route, 'expose-by': 'path', 'expose-hostname': 'true' }, 'unknown pods'],
    [{ expose: 'NodePort', 'expose-source-ranges': '10.0.0.0/8' }, 'applies only to LoadBalancer'],
    [{ ...balancer, 'expose-source-ranges': '10.0.0.1/8' }, '"10.0.0.1/8"'],
    [{ ...balancer, 'expose-source-ranges': '10.0.0.0/33' }, '"10.0.0.0/33"'],
    [{ ...balancer, 'expose-ports': 'nope' }, 'main (9092)'],
    [{ ...balancer, 'expose-annotations': 'a=b' }, '"key: value"'],
    [{ ...balancer, 'expose-annotations': 'a: [b]' }, '"key: value"'],
    [{ ...balancer, 'expose-annotations': 'not a key: b' }, '"not a key"'],
    [{ ...balancer, 'expose-port': 'main' }, 'the nearest is poddns/expose-ports'],
    [{ 'resolve-in-cluster': 'true' }, 'no selector'],
    [{ hostname: '', 'resolve-in-cluster': 'maybe' }, '"maybe"'],
  ])('refuses %j', (options, fault) => expect(read(options).faults).toContain(fault));

  test.each([
    'poddns/hostname',
    'external-dns.kubernetes.io/controller',
    'external-dns.alpha.kubernetes.io/hostname',
    'zalando.org/dnsname',
    'expose.poddns/pod',
  ])('does not pass on %s', (key) => {
    expect(read({ ...balancer, 'expose-annotations': `${key}: x` }).faults).toContain(`passes on "${key}"`);
  });

  test.each([
    ['31000', {}, { main: 31000 }],
    [' MAIN = 31000 ', {}, { main: 31000 }],
    ['sql=31000,\n80=32000', twoPorts, { sql: 31000, debug: 32000 }],
  ])('reads the node ports %j', (typed, serviceSpec, bases) => {
    const { expose, faults } = read({ ...balancer, 'expose-node-ports': typed }, { serviceSpec });
    expect([Object.fromEntries(expose.nodePortBases), faults]).toEqual([bases, '']);
  });

  test.each([
    [{ 'expose-node-ports': '31000' }, 'use port=base'],
    [{ 'expose-node-ports': 'sql=70000' }, '"sql=70000"'],
    [{ 'expose-node-ports': 'sql=31000,3306=32000' }, 'two bases'],
    [{ 'expose-node-ports': 'debug=31000', 'expose-ports': 'sql' }, 'for sql (3306)'],
    [{ ...route, 'expose-node-ports': 'sql=31000', 'expose-ports': 'sql' }, 'applies only to LoadBalancer or NodePort'],
  ])('refuses the node ports of %j', (options, fault) =>
    expect(read({ ...balancer, ...options }, { serviceSpec: twoPorts }).faults).toContain(fault),
  );

  const passing = (key, prefixes = [], kind = { expose: 'Ingress' }) =>
    read({ ...kind, 'expose-annotations': `${key}: x` }, { prefixes }).faults;

  test.each([
    'nginx.ingress.kubernetes.io/server-alias',
    'nginx.ingress.kubernetes.io/from-to-www-redirect',
    'nginx.ingress.kubernetes.io/canary',
    'nginx.ingress.kubernetes.io/configuration-snippet',
    'nginx.ingress.kubernetes.io/auth-snippet',
    'nginx.ingress.kubernetes.io/auth-url',
    'nginx.ingress.kubernetes.io/auth-tls-match-cn',
    'traefik.ingress.kubernetes.io/router.tls.domains.0.main',
    'alb.ingress.kubernetes.io/conditions.db-db-0',
    'alb.ingress.kubernetes.io/group.name',
    'cert-manager.io/alt-names',
    'cert-manager.io/common-name',
    'example.com/unknown',
  ])('%s reaches an Ingress or route only if the administrator allows it', (key) => {
    expect(passing(key)).toContain('--expose-annotation-prefixes');
    expect(passing(key, [], route)).toContain('--expose-annotation-prefixes');
    expect([passing(key, [key.slice(0, -2)]), passing(key, [], balancer)]).toEqual(['', '']);
  });

  test.each([
    'nginx.ingress.kubernetes.io/auth-secret',
    'traefik.ingress.kubernetes.io/router.tls',
    'alb.ingress.kubernetes.io/auth-type',
    'cert-manager.io/cluster-issuer',
  ])('%s is in the default list, which the flag replaces or extends', (key) => {
    expect([passing(key), passing(key, ['default', 'example.com/'])]).toEqual(['', '']);
    expect(passing(key, ['example.com/'])).toContain('not allowed');
  });

  test.each([
    ['Staff only - sign in', ''],
    ['a"; return 200; #', 'whose value is not allowed'],
    ['a\nb', 'whose value is not allowed'],
  ])('an nginx value %j is passed on by default only if it is plain text', (realm, fault) => {
    const key = 'nginx.ingress.kubernetes.io/auth-realm';
    const options = { expose: 'Ingress', 'expose-annotations': JSON.stringify({ [key]: realm }) };
    expect(read(options).faults).toEqual(fault && expect.stringContaining(fault));
    expect(read(options, { prefixes: [key] }).faults).toBe('');
  });

  test('a route among several ports must be told which', () => {
    expect(read(route, { serviceSpec: twoPorts }).faults).toContain('sql (3306) or debug (80)');
    expect(read({ ...route, 'expose-ports': '80' }, { serviceSpec: twoPorts }).expose.ports).toMatchObject([
      { name: 'debug' },
    ]);
  });

  test("the Service's own source ranges are never dropped", () => {
    const serviceSpec = { loadBalancerSourceRanges: ['10.0.0.0/8'] };
    expect(read(balancer, { serviceSpec }).expose.sourceRanges).toEqual(['10.0.0.0/8']);
    expect(read(route, { serviceSpec }).faults).toContain('cannot enforce');
  });

  test('a kind must be allowed', () => {
    expect(read(balancer, { allow: 'Ingress' }).faults).toContain('add it to --allow-expose');
  });
});

test.each([
  [[], ['10.0.0.0/8'], ['10.0.0.0/8']],
  [['10.0.0.0/8'], ['10.1.0.0/16', '192.0.2.0/24'], ['10.1.0.0/16']],
  [['10.1.0.0/16', '192.0.2.0/24'], ['10.0.0.0/8'], ['10.1.0.0/16']],
  [['10.0.0.0/8'], ['192.0.2.0/24'], ['0.0.0.0/32']],
  [['10.0.0.0/8', '2001:db8::/32'], ['10.0.0.0/8'], ['10.0.0.0/8', '::/128']],
  [['10.1.0.0/16'], ['10.0.0.0/8'], undefined],
  [['10.0.0.0/8'], [], undefined],
])('in doubt, the source ranges %j and the request %j give %j', (current, asked, expected) => {
  expect(narrowedRanges(current, asked)).toEqual(expected);
  expect(narrowedRanges(expected ?? current, asked)).toBeUndefined();
});

test('names that must be altered stay valid and apart', () => {
  const long = 'x'.repeat(250);
  const labels = ['db-a-b', 'db-a.b', 'db-A-b', `${long}1`, `${long}2`, '///'].map(distinctLabel);
  expect(new Set(labels).size).toBe(labels.length);
  for (const label of labels) expect(label).toMatch(/^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/);
});

describe('with manifests, and no cluster to reach', () => {
  const run = (command, ...flags) =>
    runPoddns([
      command,
      '--provider=zonefile',
      `--zonefile-dir=${tempDir()}`,
      '--domain-filter=example.com',
      '--txt-owner-id=test',
      `--allow-expose=${EVERY_KIND}`,
      '-ojson',
      ...flags,
    ]);

  test.each([
    [
      'expose-ingress',
      [
        'EndpointSlice default/db-db-0-ipv4',
        'EndpointSlice default/db-db-1-ipv4',
        'Ingress default/db-pods',
        'Service default/db-db-0',
        'Service default/db-db-1',
      ],
    ],
    [
      'expose-http-host',
      [
        'EndpointSlice default/worker-worker-?0-ipv4',
        'EndpointSlice default/worker-worker-?1-ipv4',
        'HTTPRoute default/worker-worker-?0',
        'HTTPRoute default/worker-worker-?1',
        'Service default/worker-worker-?0',
        'Service default/worker-worker-?1',
      ],
    ],
    ['expose-load-balancer', ['Service default/mongo-mongo-0', 'Service default/mongo-mongo-1']],
  ])('diff predicts the objects of %s', async (example, objects) => {
    const { code, stdout, stderr } = await run('diff', '-f', `docs/examples/${example}.yaml`);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/^Pods are predicted.*\n$/) });
    expect(JSON.parse(stdout).objects).toMatchObject(
      objects.map((object) => ({ action: 'create', object, predicted: true })),
    );
  });

  test('diff predicts pinned node ports', async () => {
    const { stdout } = await run('diff', '-f', 'docs/examples/kafka-node-ports.yaml');
    expect(JSON.parse(stdout).objects.map(({ reason }) => reason)).toEqual(
      [31000, 31001, 31002].map((port) => `node port ${port}`),
    );
  });

  test('sync says that it writes no object, and publishes no pod address', async () => {
    const metadata = { name: 'db-0', labels: { 'kubernetes.io/service-name': 'db' } };
    const endpoints = [{ addresses: ['10.0.0.1'], targetRef: { kind: 'Pod', name: 'db-0' } }];
    const file = join(tempDir(), 'db.json');
    const [service] = workload({
      name: 'db',
      annotations: own({ hostname: 'db.example.com', expose: 'LoadBalancer' }),
    });
    const slice = {
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata,
      addressType: 'IPv4',
      endpoints,
    };
    writeFileSync(file, JSON.stringify([service, slice, { apiVersion: 'v1', kind: 'Pod', metadata }]));
    const { code, stdout } = await run('sync', '-f', file);
    const { objects, changes } = JSON.parse(stdout);
    expect({ code, changes }).toEqual({ code: 0, changes: [] });
    expect(objects).toMatchObject(Array(2).fill({ action: 'skip', reason: 'no object is written under -f' }));
  });
});
