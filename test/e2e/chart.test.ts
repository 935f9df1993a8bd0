import { load } from 'js-yaml';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readFlags } from '../../src/cli/flag-values.ts';
import { ALL_FLAGS, PROVIDER_NAMES, variableFor } from '../../src/cli/flags.ts';
import { exposePermissions } from '../../src/expose/kinds.ts';
import { chartPath, renderChart } from '../lab/chart.ts';
import { runProcess, tempDir } from '../lab/process.ts';
import { webhookRecipe } from '../fakes/webhook-recipe.ts';
import { expectCurrent } from '../support/generated.ts';

const required = { txtOwnerId: 'prod', provider: { name: 'route53' }, image: { repository: 'example.com/poddns' } };
const render = (values = {}, options = {}) => renderChart({ ...required, ...values }, options);

const find = (objects, kind) => objects.find((object) => object.kind === kind);
const kinds = (objects) => objects.map((object) => object.kind).sort();
const podOf = (objects) => find(objects, 'Deployment').spec.template;
const envOf = (objects) =>
  Object.fromEntries(podOf(objects).spec.containers[0].env.map((it) => [it.name, it.value ?? it.valueFrom]));

/** Every rule as `scope resource[names]: verbs`, where the scope is a namespace or `*`. */
const grants = (objects) =>
  objects
    .flatMap(({ metadata, rules = [] }) =>
      rules.map(({ resources, resourceNames, verbs }) => {
        const names = resourceNames ? `[${resourceNames}]` : '';
        return `${metadata.namespace ?? '*'} ${resources}${names}: ${verbs.join(' ')}`;
      }),
    )
    .sort();

describe('by default', () => {
  let objects;
  beforeAll(async () => void (objects = await render()));

  test('two replicas elect a leader, spread over nodes, and drain one at a time', () => {
    const { replicas, selector, strategy } = find(objects, 'Deployment').spec;
    expect(replicas).toBe(2);
    expect(strategy).toEqual({ type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } });
    expect(envOf(objects)).toMatchObject({ PODDNS_LEADER_ELECT: 'true', PODDNS_LEADER_ELECT_NAMESPACE: 'poddns' });
    expect(podOf(objects).spec.topologySpreadConstraints).toMatchObject([
      { topologyKey: 'kubernetes.io/hostname', labelSelector: selector },
    ]);
    expect(find(objects, 'PodDisruptionBudget').spec).toMatchObject({ maxUnavailable: 1, selector });
    expect(find(objects, 'Service').spec.selector).toEqual(selector.matchLabels);
  });

  test('it may only read, report and hold its own Lease', () => {
    expect(grants(objects)).toEqual([
      '* endpointslices: list watch',
      '* events: create',
      '* namespaces[kube-system]: get',
      '* nodes: list watch',
      '* pods: list watch',
      '* services/status: patch',
      '* services: get list watch',
      'poddns leases: create',
      'poddns leases[poddns-prod]: get watch update',
    ]);
  });

  test('probes are separate, and service links cannot pose as flags', () => {
    expect(podOf(objects).spec).toMatchObject({
      enableServiceLinks: false,
      containers: [
        {
          image: 'example.com/poddns:0.1.0',
          args: ['run'],
          livenessProbe: { httpGet: { path: '/healthz', port: 'http' } },
          readinessProbe: { httpGet: { path: '/readyz', port: 'http' } },
          securityContext: { readOnlyRootFilesystem: true },
        },
      ],
    });
  });

  test('nothing needs a custom resource', () => {
    expect(kinds(objects).join(' ')).toBe(
      'ClusterRole ClusterRoleBinding Deployment PodDisruptionBudget Role RoleBinding Service ServiceAccount',
    );
  });
});

describe('RBAC', () => {
  const added = async (values) => {
    const before = grants(await render());
    return grants(await render(values)).filter((grant) => !before.includes(grant));
  };
  const writable = (resource) =>
    `* ${resource}: ${resource === 'services' ? 'get ' : ''}list watch create patch delete`;
  const [services, slices, gateways] = [writable('services'), writable('endpointslices'), '* gateways: list watch'];

  test.each([
    ['EndpointSlice', [slices]],
    ['LoadBalancer', [slices, services, '* statefulsets: list watch']],
    ['NodePort', [slices, services, '* statefulsets: list watch']],
    ['Ingress', [slices, writable('ingresses'), services]],
    ['HTTPRoute', [slices, gateways, writable('httproutes'), services]],
    ['TLSRoute', [slices, gateways, services, writable('tlsroutes')]],
  ])('allowing %s adds only what it needs', async (kind, expected) => {
    expect(await added({ allowExpose: [kind] })).toEqual(expected);
  });

  test.each(ALL_FLAGS['allow-expose'].choices)('allowing %s grants all that the code asks for', async (kind) => {
    const { rules } = find(await render({ allowExpose: [kind] }), 'ClusterRole');
    for (const { verb, collection } of exposePermissions([kind])) {
      const apiGroups = [collection.apiVersion.split('/').at(-2) ?? ''];
      expect(rules).toContainEqual({
        apiGroups,
        resources: [collection.resource],
        verbs: expect.arrayContaining([verb]),
      });
    }
  });

  test('readiness gates are opt-in', async () => {
    expect(await added({ rbac: { readinessGates: true } })).toEqual(['* pods/status: patch']);
  });

  test('annotating pods is opt-in, and the status of Services opt-out', async () => {
    expect(await added({ annotatePods: true })).toEqual(['* pods: list watch patch']);
    expect(grants(await render({ rbac: { serviceStatus: false } })).join()).not.toContain('patch');
  });

  test('further rules are passed on', async () => {
    const additionalPermissions = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get'] }];
    expect(await added({ rbac: { additionalPermissions } })).toEqual(['* configmaps: get']);
  });

  test('listed namespaces get Roles, and the cluster gives only its id', async () => {
    const objects = await render({ namespaces: ['a', '123', 'a'] });
    expect(envOf(objects).PODDNS_NAMESPACE).toBe('a,123');
    expect(grants(objects).filter((grant) => /^\*|services/.test(grant))).toEqual([
      '* namespaces[kube-system]: get',
      '123 services/status: patch',
      '123 services: get list watch',
      'a services/status: patch',
      'a services: get list watch',
    ]);
  });

  test('with a cluster id, a namespaced release stays inside its namespace', async () => {
    const objects = await render({ namespaced: true, clusterId: 'east', namespaceOverride: 'team' });
    expect(envOf(objects)).toMatchObject({ PODDNS_NAMESPACE: 'team', PODDNS_CLUSTER_ID: 'east' });
    expect(new Set(objects.map((object) => object.metadata.namespace))).toEqual(new Set(['team']));
  });

  test.each([
    [{ rbac: { nodes: false } }, false],
    [{ namespaced: true, rbac: { nodes: true } }, true],
    [{ namespaced: true, allowExpose: ['NodePort'] }, true],
  ])('with %j, reading Nodes is %s', async (values, allowed) => {
    expect(grants(await render(values)).includes('* nodes: list watch')).toBe(allowed);
  });

  test('a dry run can write nothing and takes no Lease', async () => {
    const objects = await render({
      dryRun: true,
      annotatePods: true,
      allowExpose: ['Ingress'],
      rbac: { readinessGates: true },
    });
    expect(grants(objects).join()).not.toMatch(/create|patch|update|delete/);
    expect(envOf(objects).PODDNS_DRY_RUN).toBe('true');
    expect(envOf(objects)).not.toHaveProperty('PODDNS_LEADER_ELECT');
  });

  test('releases of one name in two namespaces share no role', async () => {
    const [a, b] = await Promise.all(['a', 'b'].map((namespace) => render({}, { namespace })));
    expect(find(a, 'ClusterRole').metadata.name).not.toBe(find(b, 'ClusterRole').metadata.name);
  });

  test('roles and the ServiceAccount can be your own', async () => {
    const objects = await render({ rbac: { create: false }, serviceAccount: { create: false, name: 'mine' } });
    expect(kinds(objects)).toEqual(['Deployment', 'PodDisruptionBudget', 'Service']);
    expect(podOf(objects).spec.serviceAccountName).toBe('mine');
  });
});

describe('values', () => {
  test('text stays text, and zero and large numbers survive', async () => {
    const text = { fqdnTemplate: '{{.Name}}.example.com', labelFilter: 'tier in (a, b),x: "y" #z', clusterId: '1e3' };
    const objects = await render({ ...text, linger: 0, ttl: 2_000_000, domainFilters: ['a.example', 'b.example'] });
    expect(envOf(objects)).toMatchObject({
      PODDNS_FQDN_TEMPLATE: text.fqdnTemplate,
      PODDNS_LABEL_FILTER: text.labelFilter,
      PODDNS_CLUSTER_ID: '1e3',
      PODDNS_LINGER: '0',
      PODDNS_TTL: '2000000',
      PODDNS_DOMAIN_FILTER: 'a.example,b.example',
    });
  });

  test('defaults are those of the flags', async () => {
    const env = envOf(await render({ replicaCount: 1, leaderElection: { enabled: false } }));
    const set = { PODDNS_PROVIDER: 'route53', PODDNS_TXT_OWNER_ID: 'prod', PODDNS_METRICS_ADDRESS: ':7979' };
    expect(readFlags(new Map(), env)).toEqual(readFlags(new Map(), set));
  });

  test.each(PROVIDER_NAMES)('with every value set, each variable is a flag: %s', async (name) => {
    const filled = (value) => (value === '' ? 'x' : value === false ? true : Array.isArray(value) ? ['x'] : value);
    const defaults = Object.entries(load(readFileSync(join(chartPath, 'values.yaml'), 'utf8')));
    const keys = defaults.map(([key]) => key);
    const behaviour = [
      ...defaults.slice(0, keys.indexOf('policy')),
      ...defaults.slice(keys.indexOf('namespaced'), keys.indexOf('logLevel')),
    ];
    const values = Object.fromEntries(behaviour.map(([key, value]) => [key, filled(value)]));
    const provider = {
      name,
      aws: { zoneType: 'public', assumeRole: 'x' },
      embedded: { nameServers: ['x'], addresses: ['x'], hostmaster: 'x' },
      google: { project: 'x', zoneVisibility: 'public' },
      azure: { subscriptionId: 'x', resourceGroup: 'x', managedIdentityClientId: 'x' },
      cloudflare: { apiTokenSecret: { name: 'x' } },
      rfc2136: { host: 'x', zones: ['x'], tsigKeyName: 'x', tsigSecret: { name: 'x' } },
      webhook: { url: 'x' },
      zonefile: { volume: { emptyDir: {} } },
    };
    const unset = name === 'route53' ? 'txtPrefix' : 'txtSuffix';
    const variables = Object.keys(
      envOf(
        await render({
          ...values,
          provider,
          allowExpose: ['Ingress'],
          zoneVisibility: 'public',
          dryRun: false,
          [unset]: '',
        }),
      ),
    );
    expect(variables.length).toBeGreaterThan(behaviour.length);
    expect(Object.keys(ALL_FLAGS).map((flag) => variableFor(flag))).toEqual(expect.arrayContaining(variables));
  });

  test.each([
    ['namespaceDomains', ['a=db.example.com', '*={namespace}.example.com'], 'namespace-domains'],
    ['maxRecords', 2_000_000, 'max-records'],
    ['createPtr', true, 'create-ptr'],
    ['zoneVisibility', 'private', 'zone-visibility'],
    ['exposeAnnotationPrefixes', ['cert-manager.io/', 'example.com/auth-'], 'expose-annotation-prefixes'],
    ['annotatePods', true, 'allow-annotate-pods'],
  ])('%s: %j reaches --%s, and no other flag', async (key, value, flag) => {
    const [before, after] = await Promise.all([render(), render({ [key]: value })]);
    expect(readFlags(new Map(), envOf(after))).toEqual({ ...readFlags(new Map(), envOf(before)), [flag]: value });
  });

  test('env wins over a value, without a second entry', async () => {
    const entry = { name: 'PODDNS_TTL', value: '5' };
    const { env } = podOf(await render({ env: [entry] })).spec.containers[0];
    expect(env.filter((it) => it.name === entry.name)).toEqual([entry]);
  });

  test("only the chosen provider's settings are passed, with secrets by reference", async () => {
    const provider = {
      name: 'cloudflare',
      cloudflare: { apiTokenSecret: { name: 'cf' } },
      aws: { zoneType: 'public' },
    };
    const env = envOf(await render({ provider }));
    expect(env.PODDNS_CLOUDFLARE_API_TOKEN).toEqual({ secretKeyRef: { name: 'cf', key: 'token' } });
    expect(Object.keys(env).join()).not.toMatch(/AWS|RFC2136/);
  });

  test('a webhook is a sidecar with the same restrictions', async () => {
    const webhook = { image: { repository: 'hook', tag: 'v1' }, securityContext: { readOnlyRootFilesystem: false } };
    const { initContainers, containers } = podOf(await render({ provider: { name: 'webhook', webhook } })).spec;
    const securityContext = { ...containers[0].securityContext, readOnlyRootFilesystem: false };
    expect(initContainers).toMatchObject([{ image: 'hook:v1', restartPolicy: 'Always', securityContext }]);
    expect(containers[0].securityContext.readOnlyRootFilesystem).toBe(true);
  });

  test('the documented external-dns sidecar leaves poddns its port, and is probed on its own', async () => {
    const recipe = webhookRecipe();
    const { initContainers, containers } = podOf(await render(recipe)).spec;
    const [{ args, startupProbe }] = initContainers;
    expect(args).toEqual([...recipe.provider.webhook.args, `--metrics-address=:${startupProbe.httpGet.port}`]);
    expect(args).toEqual(expect.arrayContaining(['--webhook-server', '--policy=sync']));
    expect(startupProbe.httpGet.port).not.toBe(containers[0].ports[0].containerPort);
  });

  const withSidecar = (webhook) => ({
    provider: { name: 'webhook', webhook: { image: { repository: 'hook', tag: 'v1' }, ...webhook } },
  });

  test.each([
    {},
    { args: ['--verbose'] },
    { args: ['--webhook-server', '--metrics-address', ':9000'] },
    { args: ['--webhook-server'], env: [{ name: 'EXTERNAL_DNS_METRICS_ADDRESS', value: ':9000' }] },
  ])('a sidecar with %j keeps its arguments', async (webhook) => {
    expect(podOf(await render(withSidecar(webhook))).spec.initContainers[0].args).toEqual(webhook.args);
  });

  test('zone files go to their volume', async () => {
    const volume = { persistentVolumeClaim: { claimName: 'zones' } };
    const objects = await render({ provider: { name: 'zonefile', zonefile: { volume } } });
    expect(podOf(objects).spec).toMatchObject({
      volumes: [{ name: 'zones', ...volume }],
      containers: [{ volumeMounts: [{ name: 'zones', mountPath: envOf(objects).PODDNS_ZONEFILE_DIR }] }],
    });
  });

  test('a lone replica without a Lease is recreated, and blocks no drain', async () => {
    const objects = await render({ replicaCount: 1, leaderElection: { enabled: false } });
    expect(find(objects, 'Deployment').spec.strategy).toEqual({ type: 'Recreate' });
    expect(kinds(objects)).not.toContain('PodDisruptionBudget');
    expect(grants(objects).join()).not.toContain('leases');
  });

  test('pod settings are passed on', async () => {
    const digest = `sha256:${'a'.repeat(64)}`;
    const same = {
      nodeSelector: { pool: 'system' },
      tolerations: [{ operator: 'Exists' }],
      affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [] } },
      priorityClassName: 'high',
      imagePullSecrets: [{ name: 'pull' }],
      initContainers: [{ name: 'first' }],
    };
    const [envFrom, volumeMounts] = [[{ secretRef: { name: 'keys' } }], [{ name: 'ca', mountPath: '/ca' }]];
    const pod = podOf(
      await render({
        ...same,
        envFrom,
        image: { repository: 'poddns', digest },
        extraArgs: ['--strict'],
        extraVolumes: [{ name: 'ca' }],
        extraVolumeMounts: volumeMounts,
        extraContainers: [{ name: 'beside' }],
        podAnnotations: { a: 'b' },
      }),
    );
    expect(pod.metadata.annotations).toMatchObject({ a: 'b' });
    expect(pod.spec).toMatchObject({
      ...same,
      volumes: [{ name: 'ca' }],
      containers: [{ image: `poddns@${digest}`, args: ['run', '--strict'], envFrom, volumeMounts }, { name: 'beside' }],
    });
  });

  test('labels reach every object and cannot break the selector', async () => {
    const objects = await render({ commonLabels: { team: 'data' }, podLabels: { 'app.kubernetes.io/name': 'other' } });
    for (const { metadata } of objects) expect(metadata.labels).toMatchObject({ team: 'data' });
    expect(podOf(objects).metadata.labels).toMatchObject(find(objects, 'Deployment').spec.selector.matchLabels);
  });

  test('extra objects are templates, and a change to them restarts the pods', async () => {
    const secret = (token) => ({ kind: 'Secret', metadata: { name: '{{ .Release.Name }}' }, stringData: { token } });
    const [one, two] = await Promise.all(['1', '2'].map((token) => render({ extraObjects: [secret(token)] })));
    expect(find(one, 'Secret').metadata.name).toBe('poddns');
    expect(podOf(one).metadata.annotations).not.toEqual(podOf(two).metadata.annotations);
  });

  test("monitoring is scoped to the release's own Service", async () => {
    const on = { enabled: true };
    const values = { serviceMonitor: { ...on, interval: '15s' }, prometheusRule: on, grafanaDashboard: on };
    const objects = await render(values, { release: 'east', namespace: 'dns' });
    const service = find(objects, 'Service');
    const { selector, endpoints } = find(objects, 'ServiceMonitor').spec;
    expect(service.metadata.labels).toMatchObject(selector.matchLabels);
    expect(endpoints).toEqual([{ port: service.spec.ports[0].name, path: '/metrics', interval: '15s' }]);
    const queries = find(objects, 'PrometheusRule').spec.groups[0].rules.map((rule) => rule.expr);
    expect(
      new Set(
        queries
          .join()
          .match(/\b(up|poddns_\w+)\b(\{job="[^"]*",namespace="[^"]*")?/g)
          ?.map(scopeOf),
      ),
    ).toEqual(new Set([`job="${service.metadata.name}",namespace="dns"`]));
    expect(JSON.parse(find(objects, 'ConfigMap').data['poddns.json']).title).toBe('poddns');
  });
  const scopeOf = (selector) => selector.split('{')[1];

  test('the network policy limits egress only when asked', async () => {
    const policy = async (values) =>
      find(await render({ networkPolicy: { enabled: true, ...values } }), 'NetworkPolicy').spec;
    expect(await policy({})).toMatchObject({ policyTypes: ['Ingress'], ingress: [{ ports: [{ port: 'http' }] }] });
    const [from, egress] = [[{ podSelector: {} }], [{ ports: [{ port: 443 }] }]];
    expect(await policy({ from, egress })).toMatchObject({
      policyTypes: ['Ingress', 'Egress'],
      ingress: [{ from }],
      egress,
    });
  });

  test.each([
    [{ txtOwnerId: '' }, 'Set txtOwnerId'],
    [{ provider: {} }, 'Set provider.name'],
    [{ image: {} }, 'Set image.repository'],
    [{ leaderElection: { enabled: false } }, 'Several replicas would all write'],
    [{ txtPrefix: 'a', txtSuffix: 'b' }, 'exclude each other'],
    [{ provider: { name: 'zonefile' } }, 'Set provider.zonefile.volume'],
    [{ provider: { name: 'webhook' } }, 'to run a sidecar'],
    [{ provider: { name: 'webhook', webhook: { image: { repository: 'hook' } } } }, 'Set provider.webhook.image.tag'],
    [withSidecar({ args: ['--metrics-address=0.0.0.0:7979'] }), 'poddns listens on port 7979'],
    [{ serviceAccount: { create: false } }, 'Set serviceAccount.name'],
    [{ serviceMonitor: { enabled: true }, service: { enabled: false } }, 'set service.enabled'],
    [{ allowExpose: ['NodePort'], rbac: { nodes: false } }, 'set rbac.nodes'],
    [{ domainFilter: ['example.com'] }, "'domainFilter' not allowed"],
    [{ rbac: { readinessGate: true } }, "'readinessGate' not allowed"],
    [{ domainFilters: 'example.com' }, '/domainFilters'],
    [{ namespaces: [''] }, '/namespaces/0'],
    [{ allowExpose: ['Route'] }, '/allowExpose/0'],
    [{ policy: 'upsert' }, '/policy'],
  ])('%j is refused', async (values, message) => {
    await expect(render(values)).rejects.toThrow(message);
  });
});

test('it works as a subchart', async () => {
  const chart = tempDir('parent');
  const dependencies = [{ name: 'poddns', version: '*', condition: 'poddns.enabled' }];
  writeFileSync(
    join(chart, 'Chart.yaml'),
    JSON.stringify({ apiVersion: 'v2', name: 'p', version: '1.0.0', dependencies }),
  );
  cpSync(chartPath, join(chart, 'charts/poddns'), { recursive: true });
  const global = { imagePullSecrets: [{ name: 'pull' }] };
  const objects = await renderChart({ global, poddns: { ...required, enabled: true } }, { chart });
  expect(podOf(objects).spec).toMatchObject(global);
});

test('helm lint finds nothing', async () => {
  const options = { input: JSON.stringify(required), env: { HOME: tempDir('helm') } };
  expect(await runProcess('helm', ['lint', '--strict', '--values=-', chartPath], options)).toMatchObject({ code: 0 });
});

test('the plain manifests are current', async () => {
  await expectCurrent(readdirSync('deploy').map((name) => `deploy/${name}`));
});
