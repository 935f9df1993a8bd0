import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readFlags } from '../../src/cli/flag-values.ts';
import { renderChart } from '../lab/chart.ts';
import { outputOf, tempDir } from '../lab/process.ts';

async function render(provider, values = {}) {
  const common = { txtOwnerId: 'prod', domainFilters: ['pods.example.com'], image: { repository: 'poddns' } };
  const objects = await renderChart({ ...common, provider, ...values });
  const find = (kind, name = 'poddns') => objects.find((it) => it.kind === kind && it.metadata.name === name);
  const { metadata, spec } = find('Deployment').spec.template;
  const env = Object.fromEntries(spec.containers[0].env.map((it) => [it.name, it.value]));
  return { find, metadata, spec, env, flags: readFlags(new Map(), env) };
}

describe('embedded', () => {
  const embedded = (settings = {}, values = {}) => render({ name: 'embedded', embedded: settings }, values);

  test('needs no owner id, and has a TTL of 5 s unless told otherwise', async () => {
    const defaults = { 'txt-owner-id': 'poddns-poddns', ttl: 5000, 'embedded-negative-ttl': 5000 };
    expect((await embedded({}, { txtOwnerId: '' })).flags).toMatchObject(defaults);
    const chosen = { ttl: 60_000, 'embedded-negative-ttl': 60_000 };
    expect((await embedded({}, { ttl: '1m' })).flags).toMatchObject(chosen);
  });

  test('BIND accepts its configuration, with zones as people type them', async () => {
    const zones = ['Pods.Example.com.', '.pods.example.com', '*.b.example', '10.in-addr.arpa'];
    const { find, flags } = await embedded({ zones, rateLimit: { exemptClients: ['10.0.0.0/8', 'fd00::1'] } });
    const dir = tempDir();
    writeFileSync(join(dir, 'named.conf'), find('ConfigMap', 'poddns-dns').data['named.conf']);
    const parsed = await outputOf('named-checkconf', ['-p', join(dir, 'named.conf')]);
    expect(parsed.match(/(?<=^zone ")[^"]+/gm)).toEqual(flags['embedded-zone']);
    expect(flags['embedded-zone']).toEqual(['pods.example.com', 'b.example', '10.in-addr.arpa']);
    expect(parsed).toMatch(/exempt-clients\s+\{\s+10\.0\.0\.0\/8;\s+fd00::1\/128;/);
  });

  test('the Service and the network policy lead to both of its ports', async () => {
    const { find, spec } = await embedded({}, { networkPolicy: { enabled: true } });
    const ports = spec.initContainers[0].ports.map(({ containerPort: port, protocol }) => ({ port, protocol }));
    expect(ports.map(({ protocol }) => protocol)).toEqual(['UDP', 'TCP']);
    expect(find('NetworkPolicy').spec.ingress).toContainEqual({ ports });
    expect(find('Service', 'poddns-dns').spec).toMatchObject({
      externalTrafficPolicy: 'Local',
      ports: ports.map(({ port, protocol }) => ({ port: 53, targetPort: port, protocol })),
    });
    const inside = await embedded({ service: { type: 'ClusterIP', spec: { clusterIP: '10.96.0.53' } } });
    expect(inside.find('Service', 'poddns-dns').spec).toMatchObject({ type: 'ClusterIP', clusterIP: '10.96.0.53' });
    expect(inside.find('Service', 'poddns-dns').spec).not.toHaveProperty('externalTrafficPolicy');
  });

  test("a change to BIND's configuration restarts the pods", async () => {
    const [limited, unlimited] = await Promise.all([embedded(), embedded({ rateLimit: { responsesPerSecond: 0 } })]);
    expect(limited.metadata.annotations).not.toEqual(unlimited.metadata.annotations);
  });

  test.each([
    [{}, { domainFilters: [] }, 'Set domainFilters or provider.embedded.zones'],
    [{ zones: ['a"; include "b'] }, {}, "is not a zone's name"],
    [{ rateLimit: { exemptClients: ['any; }'] } }, {}, '/exemptClients/0'],
    [{ service: { type: 'NodePort' } }, {}, '/service/type'],
    [{ drainSeconds: 60 }, {}, 'Set terminationGracePeriodSeconds higher'],
    [{}, { dryRun: true }, 'would serve an empty zone'],
    [{}, { policy: 'upsert-only' }, 'set policy to sync'],
  ])('%j with %j is refused', async (settings, values, message) => {
    await expect(embedded(settings, values)).rejects.toThrow(message);
  });
});

/** The Secret and key behind a path in poddns's container. */
function secretAt({ containers, volumes }, path) {
  const mount = containers[0].volumeMounts.find(({ mountPath }) => path.startsWith(`${mountPath}/`));
  const { secretName, items } = volumes.find(({ name }) => name === mount.name).secret;
  return `${secretName}/${items.find((item) => join(mount.mountPath, item.path) === path).key}`;
}

test('Google has a key file only when a Secret is named', async () => {
  const { spec, env } = await render({ name: 'google', google: { credentialsSecret: { name: 'gcp', key: 'sa' } } });
  expect(secretAt(spec, env.GOOGLE_APPLICATION_CREDENTIALS)).toBe('gcp/sa');
  const keyless = await render({ name: 'google', google: { project: 'mine' } });
  expect(keyless.flags['google-project']).toBe('mine');
  expect(JSON.stringify(keyless.spec)).not.toMatch(/credentials/i);
});

test('Google can act as a service account, through the ServiceAccount that its page names', async () => {
  const annotations = { 'iam.gke.io/gcp-service-account': 'dns@mine.iam.gserviceaccount.com' };
  const { find, spec } = await render({ name: 'google' }, { serviceAccount: { annotations } });
  expect(find('ServiceAccount').metadata).toMatchObject({ namespace: 'poddns', annotations });
  expect(spec.serviceAccountName).toBe('poddns');
});

test.each(['azure', 'azure-private-dns'])('%s takes one identity, or azure.json', async (name) => {
  const { find, metadata } = await render({ name, azure: { workloadIdentityClientId: 'id' } });
  expect(find('ServiceAccount').metadata.annotations).toEqual({ 'azure.workload.identity/client-id': 'id' });
  expect(metadata.labels).toMatchObject({ 'azure.workload.identity/use': 'true' });
  const { spec } = await render({ name, azure: { configSecret: { name: 'az' } } });
  expect(secretAt(spec, '/etc/kubernetes/azure.json')).toBe('az/azure.json');
  const azure = { subscriptionId: 'sub', resourceGroup: 'dns', managedIdentityClientId: 'node' };
  const managed = await render({ name, azure });
  expect(managed.flags).toMatchObject({
    'azure-subscription-id': 'sub',
    'azure-resource-group': 'dns',
    'azure-user-assigned-identity-client-id': 'node',
  });
  expect(managed.metadata.labels).not.toHaveProperty(['azure.workload.identity/use']);
  const both = { workloadIdentityClientId: 'a', managedIdentityClientId: 'b' };
  await expect(render({ name, azure: both })).rejects.toThrow('Set only one');
});
