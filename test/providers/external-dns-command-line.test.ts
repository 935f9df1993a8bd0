import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FOREIGN_FLAGS } from '../../src/cli/external-dns-flags.ts';
import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';
import { cloudflare, route53 } from './product-zones.ts';
import { on, service } from './product.ts';

const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: service(['10.0.0.1']) });
const sync = (args: string[], env: Record<string, string> = {}) =>
  runPoddns(['sync', '-f', '-', ...args], { env, input });

test.concurrent(
  'takes the arguments of an installation on Route 53',
  on(route53, async (zone) => {
    const args = `--log-level=info --log-format=json --interval=1m --events --source=service --policy=upsert-only
      --registry=txt --txt-owner-id=arn:aws:eks:eu-west-1:123456789012:cluster/prod --txt-prefix=k8s.
      --txt-new-format-only --domain-filter=example.com --provider=aws --aws-zone-type= --aws-zone-tags= --namespace=
      --zone-id-filter=/hostedzone/${zone.aws.zone.id} --aws-batch-change-size=4000 --aws-batch-change-interval=10s
      --aws-api-retries=3 --aws-zones-cache-duration=3h --no-aws-evaluate-target-health --aws-prefer-cname
      --txt-cache-interval=1h --min-event-sync-interval=5s --metrics-address=:7979 --min-ttl=2m
      --managed-record-types=A --managed-record-types=CNAME --no-txt-encrypt-enabled`.split(/\s+/);
    expect(await sync([...args, '--dry-run'], zone.env)).toMatchObject({ code: 0 });
    expect(zone.records()).toEqual([]);
    expect(await sync(args, zone.env)).toMatchObject({ code: 0 });
    expect(zone.data()).toEqual(['kafka A 10.0.0.1', 'kafka-0.kafka A 10.0.0.1']);
    expect(zone.dump()).toContain('kafka.example.com. 120 IN A 10.0.0.1');
    expect(zone.values('k8s.a-kafka', 'TXT')).toEqual([expect.stringContaining('owner=poddns-arn:aws:eks:')]);
  }),
);

test.concurrent(
  'takes the variables of an installation on Cloudflare, below flags and its own variables',
  on(cloudflare, async (zone) => {
    const tokenFile = join(tempDir(), 'token');
    writeFileSync(tokenFile, `${zone.api.token}\n`);
    const env = {
      CLOUDFLARE_BASE_URL: zone.api.baseUrl,
      CF_API_TOKEN: `file:${tokenFile}`,
      EXTERNAL_DNS_PROVIDER: 'cloudflare',
      EXTERNAL_DNS_SOURCE: 'service',
      EXTERNAL_DNS_DOMAIN_FILTER: 'example.org\nexample.com',
      EXTERNAL_DNS_MANAGED_RECORD_TYPES: 'A\nAAAA',
      EXTERNAL_DNS_EVENTS: '1',
      EXTERNAL_DNS_DRY_RUN: 'true',
      EXTERNAL_DNS_TXT_OWNER_ID: 'theirs',
      PODDNS_TXT_OWNER_ID: 'ours',
    };
    expect(await sync([], env)).toMatchObject({ code: 0 });
    expect(zone.records()).toEqual([]);
    expect(await sync(['--no-dry-run'], env)).toMatchObject({ code: 0 });
    expect(zone.data()).toEqual(['kafka A 10.0.0.1', 'kafka-0.kafka A 10.0.0.1']);
    expect(zone.values('a-kafka', 'TXT')).toEqual([expect.stringContaining('owner=poddns-ours,')]);
  }),
);

test.concurrent.each([
  [['--source=service', '--source=ingress'], {}, /--source=ingress is not supported.*keep external-dns running/],
  [['--registry=dynamodb'], {}, /--registry=dynamodb is not supported.*poddns adopt/],
  [['--provider=linode'], {}, /--provider .*--provider=webhook/],
  [['--oci-zone-scope=GLOBAL'], {}, /--oci-zone-scope is not supported.*--provider=webhook/],
  [['--txt-encrypt-enabled'], {}, /--txt-encrypt-enabled is not supported.*--txt-encrypt-aes-key/],
  [[], { EXTERNAL_DNS_REGEX_DOMAIN_FILTER: 'x' }, /EXTERNAL_DNS_REGEX_DOMAIN_FILTER is not supported.*--domain-filter/],
])('refuses %j %j by name, with the alternative', async (args, env, message) => {
  expect(await sync(args, env)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test('the migration guide lists every flag that is ignored or refused, under the right heading', () => {
  const [, ignored, refused] = readFileSync('docs/migration.md', 'utf8').split(/^### (?:Ignored|Refused)$/m);
  const unlisted = [...FOREIGN_FLAGS].filter(
    ([name, { refusal }]) => !(refusal ? refused : ignored).includes(`\`--${name}\``),
  );
  expect(unlisted.map(([name]) => name)).toEqual([]);
});
