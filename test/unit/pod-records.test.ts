import { app, node } from '../support/manifests.ts';
import { recordsOf } from '../support/records.ts';

const only = (lines, type) => lines.filter((line) => line.split(' ')[1] === type);
const pod = (index, more = {}) => ({ name: `kafka-${index}`, ip: `10.0.0.${index + 1}`, ...more });
const onHost = (index, hostPort, more = {}) =>
  pod(index, {
    node: 'n0',
    spec: { containers: [{ ports: [{ containerPort: 9092, hostPort }] }] },
    status: { hostIP: '192.168.0.1' },
    ...more,
  });

test("pod-srv gives each pod's own port, ready or not", () => {
  const annotations = { publish: 'pods, pod-srv', 'endpoints-type': 'HostIP' };
  const { lines, notices } = recordsOf(
    app({ annotations, pods: [onHost(0, 7001), onHost(1, 7002, { ready: false })] }),
  );
  expect([only(lines, 'SRV'), notices]).toEqual([
    ['_kafka._tcp.kafka-0.kafka SRV 0 50 7001 kafka-0.kafka', '_kafka._tcp.kafka-1.kafka SRV 0 50 7002 kafka-1.kafka'],
    '',
  ]);
});

test("NodeExternalDNS makes a CNAME to the node's name, and can fall back", () => {
  const annotations = { publish: 'pods', 'endpoints-type': 'NodeExternalDNS, NodeExternalIP' };
  const nodes = [node('n0', { 'EC2-1.aws.test': 'ExternalDNS' }), node('n1', { '203.0.113.2': 'ExternalIP' })];
  const { lines } = recordsOf([
    ...app({ annotations, pods: [pod(0, { node: 'n0' }), pod(1, { node: 'n1' })] }),
    ...nodes,
  ]);
  expect(lines).toEqual(['kafka-0.kafka CNAME ec2-1.aws.test.', 'kafka-1.kafka A 203.0.113.2']);
});

test.each([
  [undefined, 2],
  ['ready', 2],
  ['Serving', 1],
])('with publishNotReadyAddresses, the readiness %s pools %d pods and names both', (readiness, pooled) => {
  const objects = app({ annotations: { readiness: readiness ?? null }, spec: { publishNotReadyAddresses: true } });
  objects[1].endpoints[1].conditions = { ready: true, serving: false };
  const { lines } = recordsOf(objects);
  expect([lines.filter((it) => it.startsWith('kafka A')).length, only(lines, 'SRV').length]).toEqual([pooled, pooled]);
  expect(lines).toContain('kafka-1.kafka A 10.0.0.2');
});

describe('a ClusterIP Service that publishes service and srv', () => {
  const pods = [onHost(0, 7001), onHost(1, 7002, { ready: false })];
  const bootstrap = app({
    name: 'bootstrap',
    pods,
    annotations: { hostname: 'kafka.example.com', publish: 'service, srv' },
    spec: { clusterIP: '10.96.0.5', selector: { app: 'kafka' } },
  }).slice(0, 3);

  test.each([
    ['PodIP', 9092],
    ['HostIP', 7001],
  ])("points SRV at its sibling's %s names, on the port that reaches those", (kind, port) => {
    const headless = app({ pods, annotations: { publish: 'pods', 'endpoints-type': kind } });
    for (const objects of [
      [...headless, ...bootstrap],
      [...bootstrap, ...headless],
    ]) {
      const { lines, notices } = recordsOf(objects);
      expect([only(lines, 'SRV'), notices]).toEqual([[`_kafka._tcp.kafka SRV 0 50 ${port} kafka-0.kafka`], '']);
    }
  });

  test('says so if no sibling names its pods', () => {
    const { lines, notices } = recordsOf([...bootstrap, ...app({ pods }).slice(3)]);
    expect(only(lines, 'SRV')).toEqual([]);
    expect(notices).toContain('no name for SRV to point at');
  });
});

describe('--create-ptr', () => {
  const pointers = (spec, flags = {}) => only(recordsOf(app(spec), { 'create-ptr': 'true', ...flags }).lines, 'PTR');

  test("points each address at its pod's first name, IPv6 too", () => {
    const pods = [pod(0), pod(1, { ip: 'fd00::1f', ready: false })];
    expect(pointers({ pods, annotations: { hostname: 'z.example.com, a.example.com' } })).toEqual([
      '1.0.0.10.in-addr.arpa PTR kafka-0.z',
      `f.1.${'0.'.repeat(28)}d.f.ip6.arpa PTR kafka-1.z`,
    ]);
  });

  test.each([
    [
      'an address that pods share',
      { pods: [onHost(0, 1), onHost(1, 2)], annotations: { 'endpoints-type': 'HostIP' } },
      {},
    ],
    ['a target', { pods: 1, annotations: { target: '192.0.2.1' } }, {}],
    ['a name that is refused', {}, { 'namespace-domains': 'data=other.example.com' }],
    ['a reverse zone that the filter leaves out', {}, { 'domain-filter': 'example.com' }],
  ])('makes none for %s', (_, spec, flags) => {
    expect(pointers(spec, flags)).toEqual([]);
  });

  test("makes one for a balancer's address, but none for spec.externalIPs, which can be anybody's", () => {
    const behind = (spec) => {
      const objects = app({ pods: 1, annotations: { publish: 'pods' } });
      const service = objects.find(({ kind }) => kind === 'Service');
      service.spec = { ...service.spec, clusterIP: '10.96.0.1', type: 'LoadBalancer', ...spec };
      service.status = { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } };
      const { lines } = recordsOf(objects, { 'create-ptr': 'true' });
      return [only(lines, 'A').length, only(lines, 'PTR').length];
    };
    expect([behind({}), behind({ externalIPs: ['192.0.2.2'] })]).toEqual([
      [1, 1],
      [1, 0],
    ]);
  });

  test('needs no reverse domain in --namespace-domains', () => {
    expect(pointers({}, { 'namespace-domains': 'data=example.com' })).toHaveLength(2);
  });
});

describe('one name in hostname and internal-hostname', () => {
  const annotations = {
    'internal-hostname': 'kafka.example.com',
    'internal-endpoints-type': 'PodIP',
    'pod-name': 'b{ordinal}.example.com',
  };
  const expected = (address) => [`_kafka._tcp.kafka SRV 0 50 9092 b0`, `b0 A ${address}`, `kafka A ${address}`];

  test.each([
    [{}, '198.51.100.1'],
    [{ 'zone-visibility': 'public' }, '198.51.100.1'],
    [{ 'zone-visibility': 'private' }, '10.0.0.1'],
  ])('with %j has the address %s', (flags, address) => {
    const objects = app({ pods: 1, annotations: { ...annotations, target: '198.51.100.1' } });
    expect(recordsOf(objects, flags)).toMatchObject({ lines: expected(address), notices: '' });
  });

  test('leaves poddns/expose to the public installation', () => {
    const objects = app({ pods: 1, annotations: { ...annotations, expose: 'LoadBalancer' } });
    expect(recordsOf(objects, { 'zone-visibility': 'private' })).toMatchObject({
      lines: expected('10.0.0.1'),
      notices: '',
    });
  });
});
