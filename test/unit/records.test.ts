import { app, node } from '../support/manifests.ts';
import { recordsOf } from '../support/records.ts';

const PLAIN = recordsOf(app()).lines;
const FIRST_POD = recordsOf(app({ pods: 1 })).lines;
const only = (lines, type) => lines.filter((line) => line.split(' ')[1] === type);
const namesIn = (lines) => [...new Set(lines.map((line) => line.split(' ')[0]))];
const pod = (index, more = {}) => ({ name: `kafka-${index}`, ip: `10.0.0.${index + 1}`, ...more });
const since = (day) => ({ creationTimestamp: `2026-01-0${day}T00:00:00Z` });

test('a StatefulSet gets pod names, a Service name and SRV', () => {
  expect(PLAIN).toEqual([
    '_kafka._tcp.kafka SRV 0 50 9092 kafka-0.kafka',
    '_kafka._tcp.kafka SRV 0 50 9092 kafka-1.kafka',
    'kafka A 10.0.0.1',
    'kafka A 10.0.0.2',
    'kafka-0.kafka A 10.0.0.1',
    'kafka-1.kafka A 10.0.0.2',
  ]);
});

test('with A excluded, there is no SRV value either, since its target would not exist', () => {
  expect(recordsOf(app(), { 'exclude-record-types': 'A' }).lines).toEqual([]);
  expect(recordsOf(app(), { 'exclude-record-types': 'AAAA' }).lines).toEqual(PLAIN);
});

describe('which Services', () => {
  const legacy = { hostname: null, 'external-dns.alpha.kubernetes.io/hostname': 'kafka.example.com' };

  test.each([
    ['an empty annotation falls through to the next prefix', { annotations: { ...legacy, hostname: ' ' } }, {}, PLAIN],
    [
      '--annotation-prefix replaces the external-dns prefixes',
      { annotations: legacy },
      { 'annotation-prefix': 'dns.example.org/' },
      [],
    ],
    [
      '--annotation-prefix is read',
      { annotations: { hostname: null, 'x.org/hostname': 'kafka.example.com' } },
      { 'annotation-prefix': 'x.org' },
      PLAIN,
    ],
    ['a ClusterIP Service needs our own prefix', { annotations: legacy, spec: { clusterIP: '10.96.0.5' } }, {}, []],
    ['a ClusterIP Service is read like a headless one', { spec: { clusterIP: '10.96.0.5' } }, {}, PLAIN],
    [
      'a label filter matches',
      { metadata: { labels: { tier: 'db' } } },
      { 'label-filter': 'tier in (db, cache),!old' },
      PLAIN,
    ],
    ['a label filter leaves out', { metadata: { labels: { tier: 'web' } } }, { 'label-filter': 'tier==db' }, []],
    ['an annotation filter leaves out', {}, { 'annotation-filter': 'poddns/hostname!=kafka.example.com' }, []],
    [
      'a template names a bare Service',
      { annotations: { hostname: null } },
      { 'fqdn-template': '{{ .Name }}.example.com' },
      PLAIN,
    ],
    ['an annotation replaces the template', {}, { 'fqdn-template': '{{.Name}}.{{.Namespace}}.example.com' }, PLAIN],
    [
      'a template skips Services with a cluster IP',
      { annotations: { hostname: null }, spec: { clusterIP: '10.96.0.5' } },
      { 'fqdn-template': '{{.Name}}.example.com' },
      [],
    ],
  ])('%s', (_, spec, flags, lines) => {
    expect(recordsOf(app(spec), flags)).toMatchObject({ lines, notices: '' });
  });

  test('--managed-record-types limits the types', () => {
    expect(recordsOf(app(), { 'managed-record-types': 'A,CNAME' }).lines).toEqual(only(PLAIN, 'A'));
  });
});

describe('bad values', () => {
  test.each([
    ['endpoints-type', 'NodeIP', 'PodIP, HostIP, NodeExternalIP, NodeInternalIP, NodeExternalDNS or Network:<name>'],
    ['publish', 'pod', 'pods, service, srv or pod-srv'],
    ['ip-families', 'v4', 'IPv4 or IPv6'],
    ['target', '10.0.0.256', 'IP addresses'],
    ['target', '010.0.0.1', 'IP addresses'],
    ['target', 'https://lb.example.com', 'DNS name'],
    ['pod-name', '{name}.{hostname}', '{ordinal}'],
    ['pod-name', '{pod}', 'full DNS name'],
    ['pod-name', '{{pod}}.{hostname}', '{label:KEY}'],
    ['pod-name', '_poddns-a.{hostname}', 'full DNS name'],
    ['shared', 'yes please', 'true or false'],
  ])('%s: %s publishes nothing on a guess, and the notice quotes it and lists what is valid', (key, value, valid) => {
    const { lines, notices } = recordsOf(app({ annotations: { [key]: value } }));
    expect(lines).toEqual([]);
    for (const part of ['data/kafka', `poddns/${key}`, value, valid]) expect(notices).toContain(part);
  });

  test.each([
    ['max-values', '0', '1 to 4000', PLAIN],
    ['linger', 'a while', 'a duration', PLAIN],
    ['srv-ports', 'kafkaa', 'kafka (9092)', only(PLAIN, 'A')],
    ['txt', 'heritage=external-dns,external-dns/owner=x', 'ownership marker', PLAIN],
    ['txt', 'A'.repeat(120), 'ownership marker', PLAIN],
  ])('%s: %s costs only that setting', (key, value, valid, left) => {
    const { lines, notices } = recordsOf(app({ annotations: { [key]: value } }));
    expect(lines).toEqual(left);
    for (const part of ['data/kafka', `poddns/${key}`, value, valid]) expect(notices).toContain(part);
  });

  test.each([
    ['tll', PLAIN],
    ['traget', []],
    ['note-to-ourselves', PLAIN],
  ])('the unknown key %s costs what a bad value of the key that it nearly spells would', (key, left) => {
    const result = recordsOf(app({ annotations: { [key]: '60' } }));
    expect(result).toMatchObject({ lines: left, notices: expect.stringContaining(`poddns/${key}`) });
  });

  test('a line of txt that is only a question mark is a value like any other', () => {
    const { sets } = recordsOf(app({ annotations: { txt: 'one\n?\ntwo' } }));
    expect(sets.find(({ type }) => type === 'TXT').values.toSorted()).toEqual(['?', 'one', 'two']);
  });

  test('an unknown key names the nearest known one, even with no hostname', () => {
    const { notices } = recordsOf(app({ annotations: { hostname: null, hostnme: 'kafka.example.com' } }));
    expect(notices).toMatch(/"poddns\/hostnme".*nearest is poddns\/hostname\b/);
  });

  test('a bad value on a pod costs only that pod, and the notice names it', () => {
    const result = recordsOf(app({ pods: [pod(0), pod(1, { annotations: { 'poddns/target': '1.2.3' } })] }));
    expect(result).toMatchObject({ lines: FIRST_POD, notices: expect.stringMatching(/pod kafka-1.*"1\.2\.3"/) });
  });

  test.each([['soon'], ['0'], ['-5'], ['1.5'], ['500ms'], ['99999999999']])(
    'the ttl %s gets the default and a notice',
    (ttl) => {
      const { sets, notices } = recordsOf(app({ annotations: { ttl } }), { ttl: '45' });
      expect(new Set(sets.map((set) => set.ttl))).toEqual(new Set([45]));
      expect(notices).toContain(`"${ttl}"`);
    },
  );

  test.each([
    ['90', 90],
    ['1m30s', 90],
    ['1H', 3600],
    ['2 minutes', 120],
    ['060', 60],
  ])('the ttl %s is %d', (ttl, seconds) => {
    expect(recordsOf(app({ annotations: { ttl } })).sets[0].ttl).toBe(seconds);
  });

  test('a bad name is skipped and the rest go on', () => {
    const result = recordsOf(app({ annotations: { hostname: 'bad..example.com, kafka.example.com' } }));
    expect(result).toMatchObject({ lines: PLAIN, notices: expect.stringContaining('"bad..example.com"') });
  });

  test('a Service in doubt does not stop another that shares its hostname', () => {
    const shared = { hostname: 'kafka.example.com' };
    const { lines } = recordsOf([
      ...app({ name: 'red', annotations: { ...shared, publish: 'all' } }),
      ...app({ name: 'blue', annotations: shared }),
    ]);
    expect(namesIn(lines)).toEqual(['_kafka._tcp.kafka', 'blue-0.kafka', 'blue-1.kafka', 'kafka']);
  });
});

describe('names', () => {
  test.each([
    ['bücher.example.com', 'xn--bcher-kva'],
    ['KAFKA.Example.COM.', 'kafka'],
  ])('the hostname %s is %s', (hostname, name) => {
    expect(namesIn(recordsOf(app({ annotations: { hostname, publish: 'service' } })).lines)).toEqual([name]);
  });

  test('a wildcard gets only the Service-wide set', () => {
    expect(namesIn(recordsOf(app({ annotations: { hostname: '*.kafka.example.com' } })).lines)).toEqual(['*.kafka']);
  });

  test('long pod names that differ only at the end stay apart', () => {
    const pods = [1, 2].map((index) => ({
      name: `a.${'x'.repeat(70)}${index}`,
      ip: `10.0.0.${index}`,
      hostname: null,
    }));
    const labels = namesIn(recordsOf(app({ pods, annotations: { publish: 'pods' } })).lines).map(
      (name) => name.split('.')[0],
    );
    expect(labels).toEqual([
      expect.stringMatching(/^a-x{52}-[0-9a-f]{8}$/),
      expect.stringMatching(/^a-x{52}-[0-9a-f]{8}$/),
    ]);
  });

  test('every placeholder is one label', () => {
    const annotations = {
      publish: 'pods',
      'pod-name': '{ Ordinal }.{node}.{zone}.{ip}.{namespace}.{cluster}.{label:a.io/Role}.{hostname}.',
    };
    const pods = [pod(7, { node: 'ip-1.ec2.internal', zone: 'eu-1a', labels: { 'a.io/Role': 'Main_1' } })];
    expect(recordsOf(app({ annotations, pods }), { 'txt-owner-id': 'prod' }).lines).toEqual([
      '7.ip-1-ec2-internal.eu-1a.10-0-0-8.data.prod.main-1.kafka A 10.0.0.8',
    ]);
  });

  test('a name that pods share holds the ready ones, or all while none is', () => {
    const linesWith = (ready) =>
      recordsOf(
        app({
          annotations: { publish: 'pods', 'pod-name': 'all.{hostname}' },
          pods: [pod(0, { ready }), pod(1, { ready: false })],
        }),
      ).lines;
    expect(linesWith(true)).toEqual(['all.kafka A 10.0.0.1']);
    expect(linesWith(false)).toEqual(['all.kafka A 10.0.0.1', 'all.kafka A 10.0.0.2']);
  });

  test('a pod without the label has no such name, and no notice', () => {
    const pods = [pod(0, { labels: { role: 'primary' } }), pod(1)];
    const result = recordsOf(
      app({
        annotations: { publish: 'pods', 'pod-name': '{label:role}.{hostname} {label:constructor}.{hostname}' },
        pods,
      }),
    );
    expect(result).toMatchObject({ lines: ['primary.kafka A 10.0.0.1'], notices: '' });
  });

  test('a template cannot leave --domain-filter, and SRV does not follow it there', () => {
    const { lines, notices } = recordsOf(app({ annotations: { 'pod-name': '{pod}.elsewhere.org' } }), {
      'domain-filter': 'example.com',
    });
    expect(namesIn(lines)).toEqual(['kafka']);
    expect(notices).toBe('');
  });

  test('only names that can come back are lasting', () => {
    const pods = [
      pod(0),
      { name: 'web-7c9d-24567', ip: '10.0.0.9', hostname: null },
      { name: 'pg-1', ip: '10.0.0.8', hostname: null },
    ];
    const { sets } = recordsOf(app({ pods, annotations: { publish: 'pods' } }));
    expect(sets.filter((set) => set.ephemeral).map((set) => set.name)).toEqual(['web-7c9d-24567.kafka.example.com']);
  });
});

describe('addresses and ports', () => {
  const hostPort = { containers: [{ ports: [{ containerPort: 9092, hostPort: 19092 }] }] };
  const nodes = [node('n0', { '203.0.113.1': 'ExternalIP', '192.168.0.1': 'InternalIP', 'FD00:0::1': 'InternalIP' })];
  const onNode = [pod(0, { node: 'n0', spec: hostPort, status: { hostIP: '192.168.0.1' } })];
  const own = (spec) =>
    recordsOf([...app({ pods: onNode, ...spec }), ...nodes]).lines.filter((line) => !line.startsWith('kafka '));
  const srv = (port) => `_kafka._tcp.kafka SRV 0 50 ${port} kafka-0.kafka`;
  const ports = [{ name: 'kafka', port: 9094, targetPort: 9092, nodePort: 31000 }];

  test.each([
    [
      'NodeInternalIP',
      { annotations: { 'endpoints-type': 'NodeInternalIP' } },
      [srv(19092), 'kafka-0.kafka A 192.168.0.1', 'kafka-0.kafka AAAA fd00::1'],
    ],
    [
      'ip-families',
      { annotations: { 'endpoints-type': 'NodeExternalIP NodeInternalIP', 'ip-families': 'ipv6' } },
      [srv(19092), 'kafka-0.kafka AAAA fd00::1'],
    ],
    [
      'a fallback to PodIP',
      { annotations: { 'endpoints-type': 'Network:voice, PodIP' } },
      [srv(9092), 'kafka-0.kafka A 10.0.0.1'],
    ],
    [
      'a target, which keeps the port',
      { annotations: { 'endpoints-type': 'HostIP', target: '198.51.100.1' } },
      [srv(19092), 'kafka-0.kafka A 198.51.100.1'],
    ],
    ['NodePort', { ports, spec: { type: 'NodePort', clusterIP: '' } }, [srv(31000), 'kafka-0.kafka A 203.0.113.1']],
    [
      'NodePort with HostIP',
      { ports, spec: { type: 'NodePort' }, annotations: { 'endpoints-type': 'HostIP' } },
      [srv(31000), 'kafka-0.kafka A 192.168.0.1'],
    ],
    [
      'a balancer with a name',
      { ports, spec: { type: 'LoadBalancer' }, status: { loadBalancer: { ingress: [{ hostname: 'LB.aws.test' }] } } },
      [srv(9094), 'kafka-0.kafka CNAME lb.aws.test.'],
    ],
    ['a balancer with no address yet', { ports, spec: { type: 'LoadBalancer' } }, []],
    [
      'the host network',
      {
        annotations: { 'endpoints-type': 'HostIP' },
        pods: [pod(0, { spec: { hostNetwork: true }, status: { hostIP: '10.0.0.1' } })],
      },
      [srv(9092), 'kafka-0.kafka A 10.0.0.1'],
    ],
  ])('%s', (_, spec, lines) => {
    expect(own(spec)).toEqual(lines);
  });

  test('a node address with no hostPort gives no SRV value, and a notice', () => {
    const { lines, notices } = recordsOf(app({ pods: [pod(0, { status: { hostIP: '192.168.0.1' } })] }), {
      'publish-host-ip': 'true',
    });
    expect(only(lines, 'SRV')).toEqual([]);
    expect(notices).toMatch(/kafka-0.*hostPort/);
  });

  test('a target does not replace an address kind that the inner names ask for', () => {
    const annotations = {
      target: '198.51.100.1',
      'internal-hostname': 'in.example.com',
      'internal-endpoints-type': 'PodIP',
      publish: 'service',
    };
    expect(recordsOf(app({ annotations, pods: 1 })).lines).toEqual(['in A 10.0.0.1', 'kafka A 198.51.100.1']);
  });

  test('srv-ports picks ports by name or number, and labels unnamed ones', () => {
    const named = [
      { name: 'db', port: 5432, targetPort: 6432 },
      { name: 'dns', port: 53, protocol: 'UDP' },
      { name: 'metrics', port: 9187 },
    ];
    const srvNames = (list, text) =>
      namesIn(only(recordsOf(app({ ports: list, annotations: { 'srv-ports': text } })).lines, 'SRV'));
    expect(srvNames(named, 'postgres = 5432, pooler=6432, 53')).toEqual([
      '_dns._udp.kafka',
      '_pooler._tcp.kafka',
      '_postgres._tcp.kafka',
    ]);
    expect(srvNames([{ port: 27017 }], '_mongodb=27017')).toEqual(['_mongodb._tcp.kafka']);
    expect(srvNames([{ port: 27017 }], null)).toEqual([]);
  });

  test.each([
    ['addresses', { target: '198.51.100.1, lb.example.org' }, ['kafka A 198.51.100.1']],
    ['TXT', { target: 'lb.example.org', txt: 'a=b' }, ['kafka TXT "a=b"']],
    ['the apex', { target: 'lb.example.org', hostname: 'example.com' }, []],
  ])('a CNAME gives way to %s', (_, annotations, lines) => {
    const result = recordsOf(app({ annotations: { ...annotations, publish: 'service' } }));
    expect(result).toMatchObject({ lines, notices: expect.stringContaining('lb.example.org') });
  });

  test('publishNotReadyAddresses offers unready pods to clients', () => {
    const pods = [pod(0), pod(1, { ready: false })];
    expect(recordsOf(app({ pods, spec: { publishNotReadyAddresses: true } })).lines).toEqual(PLAIN);
    expect(recordsOf(app({ pods }), { 'always-publish-not-ready-addresses': 'true' }).lines).toEqual(PLAIN);
  });
});

describe('unknown inputs', () => {
  test('a pod that has not been seen does not hold back its siblings', () => {
    const { lines, notices } = recordsOf(app().slice(0, -1));
    expect(lines).toEqual(FIRST_POD);
    expect(notices).toContain('kafka-1');
  });

  test('an unready pod that has not been seen holds back only its own name', () => {
    const { lines } = recordsOf(app({ pods: [pod(0), pod(1, { ready: false })] }).slice(0, -1));
    expect(lines).toEqual(recordsOf(app({ pods: 1 })).lines);
  });

  test('an older pod of the same name is not the pod', () => {
    const objects = JSON.parse(JSON.stringify(app({ pods: 1 })));
    objects[1].endpoints[0].targetRef.uid = 'new';
    objects[3].metadata.uid = 'old';
    expect(recordsOf(objects).lines).toEqual([]);
  });
});

describe('large sets', () => {
  const subset = (pods, annotations = {}) =>
    recordsOf(app({ pods, annotations })).sets.find(({ name }) => name === 'kafka.example.com').values;

  test('hold max-values, with a notice, and every pod keeps its name', () => {
    const { lines, notices } = recordsOf(app({ pods: 150 }));
    expect(only(lines, 'SRV')).toHaveLength(100);
    expect(only(lines, 'A')).toHaveLength(250);
    expect(notices).toContain('max-values');
    expect(subset(150, { 'max-values': '150' })).toHaveLength(150);
  });

  test('change by at most one value when a pod is added', () => {
    for (let pods = 120; pods < 130; pods++) {
      const before = subset(pods);
      expect(subset(pods + 1).filter((value) => !before.includes(value)).length).toBeLessThanOrEqual(1);
    }
  });
});

describe('namespaces', () => {
  const holder = app({ metadata: since(1) });
  const guest = (annotations) => app({ name: 'guest', namespace: 'other', metadata: since(2), annotations });

  test.each([
    ["a pod's name", { hostname: 'kafka-0.kafka.example.com' }],
    ['a name that a pod could have', { hostname: 'kafka-9.kafka.example.com' }],
    ['pod names under it', { hostname: 'kafka.example.com', publish: 'pods' }],
    ['a template under it', { publish: 'pods', 'pod-name': 'kafka-{ordinal}.kafka.example.com' }],
    ['sharing that the holder has not chosen', { hostname: 'kafka.example.com', shared: 'true' }],
  ])('another namespace cannot take %s', (_, annotations) => {
    expect(recordsOf([...guest(annotations), ...holder])).toMatchObject({
      lines: PLAIN,
      notices: expect.stringMatching(/^other\/guest: .*data/),
    });
  });

  test('with publish: pods, two namespaces share a parent', () => {
    const annotations = { hostname: 'db.example.com', publish: 'pods' };
    const { lines, notices } = recordsOf([...app({ annotations, pods: 1 }), ...guest(annotations)]);
    expect(namesIn(lines)).toEqual(['guest-0.db', 'guest-1.db', 'kafka-0.db']);
    expect(notices).toBe('');
  });

  test('a younger Service cannot take names away by asking for their parent', () => {
    const { lines } = recordsOf([
      ...app({ metadata: since(1), annotations: { hostname: 'kafka.eu.example.com', publish: 'service' } }),
      ...guest({ hostname: 'eu.example.com', publish: 'service' }),
    ]);
    expect(namesIn(lines)).toEqual(['eu', 'kafka.eu']);
  });

  test('shared namespaces add to one set, and a clash of pod names stays with the older', () => {
    const annotations = { hostname: 'kafka.example.com', shared: 'true', publish: 'pods,service' };
    const { lines, notices } = recordsOf([
      ...app({ annotations, metadata: since(1), pods: 1 }),
      ...app({ annotations, metadata: since(2), namespace: 'other', pods: [{ name: 'kafka-0', ip: '10.9.0.1' }] }),
    ]);
    expect(lines).toEqual(['kafka A 10.0.0.1', 'kafka A 10.9.0.1', 'kafka-0.kafka A 10.0.0.1']);
    expect(notices).toContain('other/kafka');
  });
});

test('multi-value answers make one set for each address of the Service name only', () => {
  const { sets } = recordsOf(app({ annotations: { 'aws-multi-value-answer': 'True' } }));
  expect(sets.flatMap(({ name, setIdentifier }) => (setIdentifier ? `${name} ${setIdentifier}` : [])).sort()).toEqual([
    'kafka.example.com poddns-10.0.0.1',
    'kafka.example.com poddns-10.0.0.2',
  ]);
});
