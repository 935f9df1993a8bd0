import { dump } from 'js-yaml';
import { renderChart } from '../../test/lab/chart.ts';

const common = {
  txtOwnerId: 'my-cluster',
  domainFilters: ['example.com'],
  image: { repository: 'registry.example.com/poddns' },
};

const NO_ID = '00000000-0000-0000-0000-000000000000';
const azure = { subscriptionId: NO_ID, resourceGroup: 'dns', workloadIdentityClientId: NO_ID };

const providers = {
  embedded: { provider: { name: 'embedded' }, domainFilters: ['pods.example.com'] },
  google: { provider: { name: 'google', google: { project: 'my-project' } } },
  azure: { provider: { name: 'azure', azure } },
  'azure-private-dns': { provider: { name: 'azure-private-dns', azure } },
  route53: {
    provider: { name: 'route53' },
    serviceAccount: { annotations: { 'eks.amazonaws.com/role-arn': 'arn:aws:iam::111122223333:role/poddns' } },
  },
  cloudflare: { provider: { name: 'cloudflare', cloudflare: { apiTokenSecret: { name: 'poddns' } } } },
  rfc2136: {
    provider: {
      name: 'rfc2136',
      rfc2136: {
        host: 'ns.example.com',
        zones: ['example.com'],
        tsigKeyName: 'poddns',
        tsigSecret: { name: 'poddns' },
      },
    },
  },
};

const header = `# Made by \`npm run generate\` from charts/poddns. Copy it and replace every example value:
# the image, the domain, the provider's settings, and my-cluster, which also names the Lease.
`;
const namespace = {
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name: 'poddns', labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
};
const helmLabels = ['helm.sh/chart', 'app.kubernetes.io/managed-by'];

async function manifest(values: object): Promise<string> {
  const rendered = JSON.stringify(await renderChart({ ...common, ...values }));
  const objects = JSON.parse(rendered, (key, value) => (helmLabels.includes(key) ? undefined : value));
  return header + [namespace, ...objects].map((object) => dump(object, { lineWidth: -1 })).join('---\n');
}

export const manifests = Object.fromEntries(
  Object.entries(providers).map(([name, values]) => [`deploy/${name}.yaml`, () => manifest(values)]),
);
