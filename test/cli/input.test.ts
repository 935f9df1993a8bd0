import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readFlags } from '../../src/cli/flag-values.ts';
import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';
import { app, asYaml } from '../support/manifests.ts';
import { expectRefusal } from '../support/refusal.ts';
import { zoneFolder } from '../support/zone-folder.ts';

const EXAMPLE = ['-f', 'docs/examples/kafka.yaml'];

describe('flags', () => {
  test.each([
    [['diff', ...EXAMPLE], '--txt-owner-id'],
    [['diff', ...EXAMPLE, '--txt-owner-id=a,b'], 'comma'],
    [['diff', ...EXAMPLE, '--txt-owner-id=a', '--txt-prefix=a', '--txt-suffix=b'], 'remove one'],
    [['records', ...EXAMPLE, '--tll=5'], '--ttl'],
    [['records', ...EXAMPLE, '--ttl=soon'], '"soon"'],
    [['records', ...EXAMPLE, '-o', 'markdown'], 'table, json or zone'],
    [['records', ...EXAMPLE, '--label-filter=a in b'], 'selector'],
    [['records', ...EXAMPLE, '--fqdn-template={{.Labels.x}}.example.com'], '{{.Name}}'],
    [['records', '-f', 'missing.yaml'], 'missing.yaml'],
    [['run', ...EXAMPLE], 'remove -f'],
    [['run', '--source=service', '--source=ingress'], '--source=ingress'],
    [['run', '--provider=linode'], '--provider=webhook'],
    [['run', '--ovh-endpoint=x'], '--provider=webhook'],
    [['release', '--txt-owner-id=a'], '--to'],
    [['explain', 'not a name'], 'namespace/service'],
    [['explain', 'redis', ...EXAMPLE], 'No Service is named redis'],
    [['diff', '--live', '--txt-owner-id=a'], 'name them with -f'],
    [['sync', '--live', ...EXAMPLE], 'only for diff, records and explain'],
    [['status', '--watch', ...EXAMPLE], 'follows a cluster'],
  ])('%j is refused in one line', (args, part) => expectRefusal(args, part));

  test('a mistyped flag does not echo its value', async () => {
    expect(await expectRefusal(['sync', '--rfc2136-tsig-secrett=hunter2hunter2'], 'secrett')).not.toContain('hunter2');
  });

  test("flags beat our variables, which beat external-dns's", () => {
    const environment = {
      PODDNS_TTL: '1m',
      EXTERNAL_DNS_TTL: '5',
      EXTERNAL_DNS_DOMAIN_FILTER: 'a.org\nb.org',
      PODDNS_PRUNE: 'TRUE',
      PODDNS_POLICY: 'create-only',
    };
    expect(
      readFlags(
        new Map([
          ['policy', ['Upsert-Only']],
          ['provider', ['aws']],
        ]),
        environment,
      ),
    ).toMatchObject({
      ttl: 60_000,
      'domain-filter': ['a.org', 'b.org'],
      prune: true,
      policy: 'upsert-only',
      provider: 'route53',
      linger: 600_000,
    });
  });

  test('a secret is read from a file, less its line break', () => {
    const file = join(tempDir('secret'), 'token');
    writeFileSync(file, 'sesame\r\n');
    expect(readFlags(new Map(), { PODDNS_CLOUDFLARE_API_TOKEN_FILE: file })['cloudflare-api-token']).toBe('sesame');
  });

  test('switches take =false and --no-', async () => {
    const zone = zoneFolder();
    await zone.run(
      'sync',
      app(),
      '--dry-run=false',
      '--no-events',
      '--source',
      'service',
      '--registry=txt',
      '--min-ttl=2m',
    );
    expect(zone.text()).toContain('kafka-0.kafka.example.com. 120 IN A');
  });

  test('help has examples and exits 0', async () => {
    expect(await runPoddns(['diff', '--help'])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/--txt-owner-id[^]*Examples:/),
    });
    expect((await runPoddns([])).code).toBe(2);
  });

  test('bash completes commands, flags and values', async () => {
    const { stdout: script } = await runPoddns(['completion', 'bash']);
    const complete = (...words) =>
      execFileSync(
        'bash',
        [
          '-c',
          `${script}\nCOMP_WORDS=(poddns "$@"); COMP_CWORD=$#; _poddns; echo "\${COMPREPLY[*]}"`,
          'bash',
          ...words,
        ],
        { encoding: 'utf8' },
      ).trim();
    expect([
      complete('re'),
      complete('diff', '--pol'),
      complete('records', '-o', ''),
      complete('run', '--provider', '=', 'r'),
    ]).toEqual(['records release', '--policy', 'table json zone', 'rfc2136 route53']);
  });
});

describe('a Service past a limit is refused within a 128 MiB heap', () => {
  const capped = { nodeArgs: ['--max-old-space-size=128'] };

  const many = (count, make) => Array.from({ length: count }, (_, index) => make(index)).join(',');
  test.each([
    ['a long annotation', { annotations: { target: 'x '.repeat(100_000) } }, '8192 characters'],
    ['hostnames', { annotations: { hostname: many(33, (it) => `h${it}.example.com`) } }, 'at most 32'],
    ['templates', { annotations: { 'pod-name': many(9, (it) => `{pod}-${it}.{hostname}`) } }, 'at most 8'],
    [
      '32 hostnames, 8 templates and 900 endpoints',
      {
        pods: 900,
        annotations: {
          hostname: many(32, (it) => `h${it}.example.com`),
          'pod-name': many(8, (it) => `{pod}-${it}.{hostname}`),
        },
      },
      '--max-records',
    ],
    [
      "records from pods' targets",
      {
        annotations: {
          hostname: many(32, (it) => `h${it}.example.com`),
          'pod-name': many(8, (it) => `{pod}-${it}.{hostname}`),
        },
        pods: Array.from({ length: 300 }, (_, index) => ({
          name: `p-${index}`,
          ip: `10.1.${index >> 8}.${index & 255}`,
          annotations: { 'poddns/target': many(100, (it) => `10.0.0.${it}`) },
        })),
      },
      '--max-records',
    ],
  ])('%s', async (_, spec, part) => {
    const input = asYaml([...app(spec), ...app({ name: 'redis', pods: 1, annotations: { publish: 'service' } })]);
    expect(await runPoddns(['records', '-f', '-', '-o', 'zone'], { ...capped, input })).toMatchObject({
      code: 0,
      stdout: 'redis.example.com. 30 IN A 10.0.0.1\n',
      stderr: expect.stringContaining(part),
    });
  });

  test('a txt annotation that is too long costs only its own record', async () => {
    const input = asYaml(app({ pods: 1, annotations: { publish: 'service', txt: 'x '.repeat(100_000) } }));
    expect(await runPoddns(['records', '-f', '-', '-o', 'zone'], { ...capped, input })).toMatchObject({
      code: 0,
      stdout: 'kafka.example.com. 30 IN A 10.0.0.1\n',
      stderr: expect.stringContaining('8192 characters'),
    });
  });
});
