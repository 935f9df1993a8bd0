import { dump } from 'js-yaml';
import { execFileSync } from 'node:child_process';
import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readFlags } from '../../src/cli/flag-values.ts';
import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';
import { app, asYaml } from '../support/manifests.ts';
import { recordsOf } from '../support/records.ts';
import { zoneFolder } from '../support/zone-folder.ts';

const EXAMPLE = ['-f', 'docs/examples/kafka.yaml'];
const PLAIN = recordsOf(app()).lines;

async function expectRefusal(args, part, options = {}) {
  const { code, stdout, stderr } = await runPoddns(args, options);
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toMatch(/^error: [^\n]+\n$/);
  expect(stderr).toContain(part);
  return stderr;
}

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
    [['run', '--provider=google'], '--provider=webhook'],
    [['run', '--google-project=x'], '--provider=webhook'],
    [['release', '--txt-owner-id=a'], '--to'],
    [['explain', 'not a name'], 'namespace/service'],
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

describe('manifests', () => {
  const clean = asYaml(app());
  const ballast = Array(9).fill({ apiVersion: 'v1', kind: 'ConfigMap', data: { text: 'x'.repeat(2 ** 20) } });
  const withoutKinds = (objects) => objects.map(({ kind, apiVersion, ...rest }) => rest);

  test.each([
    ['Windows line ends', clean.replaceAll('\n', '\r\n')],
    ['empty documents and comments', `---\n# Source: a\n---\n${clean}\n...\n---\n`],
    ['a List', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: app() }, null, '\t')],
    ['an array', JSON.stringify(app())],
    [
      'a typed list',
      asYaml([...app().slice(0, 3), { apiVersion: 'v1', kind: 'PodList', items: withoutKinds(app().slice(3)) }]),
    ],
    [
      'other kinds and groups',
      asYaml([...app(), { ...app({ name: 'knative' })[0], apiVersion: 'serving.knative.dev/v1' }, { replicas: 3 }]),
    ],
    ['an object given twice', asYaml([...app({ pods: 5 }), ...app()])],
    ['a large JSON List', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [...ballast, ...app()] })],
    ['a List too long to have been typed', JSON.stringify([ballast[0], ...app()])],
    ['the same with a final comma', JSON.stringify([ballast[0], ...app()]).replace(/]$/, ',]')],
    [
      'a large YAML List',
      dump(
        { apiVersion: 'v1', items: [...ballast, ...app()], kind: 'List', metadata: { resourceVersion: '' } },
        { seqNoIndent: true, noRefs: true },
      ),
    ],
    ['a directive', `%YAML 1.2\n---\n${clean}`],
  ])('%s read like the clean file', (_, text) => {
    expect(recordsOf(text).lines).toEqual(PLAIN);
  });

  test('unquoted scalars, empty fields and merge keys mean what was typed', () => {
    const text = `
base: &base {poddns/ttl: 060, poddns/shared: true}
apiVersion: v1
kind: Service
metadata: {name: db, labels: , annotations: {<<: *base, poddns/hostname: db.example.com, poddns/txt: 1.10}}
spec: {clusterIP: None, ports: }`;
    expect(recordsOf(text).sets).toMatchObject([{ ttl: 60, values: ['1.10'], shared: true, services: ['default/db'] }]);
  });

  test('long JSON that is cut short names the line', () => {
    const input = JSON.stringify([ballast[0], ...app()], null, 2).replace(/\n]$/, '');
    return expectRefusal(['records', '-f', '-'], `standard input:${input.split('\n').length}`, { input });
  });

  test('a folder is read at any depth, with a byte-order mark, and --namespace places bare objects', async () => {
    const folder = tempDir('manifests');
    mkdirSync(join(folder, 'deep'));
    writeFileSync(join(folder, 'deep', 'kafka.YML'), `\uFEFF${clean.replaceAll(',"namespace":"data"', '')}`);
    writeFileSync(join(folder, 'notes.txt'), ': not yaml [');
    const { records } = JSON.parse((await runPoddns(['records', '-f', folder, '-n', 'prod', '-o', 'json'])).stdout);
    expect(records.map(({ services }) => services[0])).toEqual(Array(4).fill('prod/kafka'));
  });

  test.each([
    ['a: b\n---\nkind: Service\n  name: [x\n', 'standard input:4:'],
    [
      'a: b\n---\n# c\napiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {ports: [{port: http}]}',
      'standard input:4: in this Service, spec.ports.0.port',
    ],
    ['kind: Service\nmetadata: {name: a}', 'apiVersion'],
    ['apiVersion: V1\nkind: service.\nmetadata: {name: a}', 'write v1 Service'],
    ['apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {clusterIP: none}', 'spec.clusterIP "none"'],
    [
      '[{}, {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: nodeport}}]',
      'item 2: in this Service, spec.type',
    ],
    ['apiVersion: v1\nkind: Service\nkind: Pod', 'standard input:3:'],
    ['\n', 'no Kubernetes object'],
  ])('%j names the place and the fault', (input, part) => expectRefusal(['records', '-f', '-'], part, { input }));
});

describe('input past a limit is refused within a 128 MiB heap', () => {
  const capped = { nodeArgs: ['--max-old-space-size=128'] };

  test('a file that is too large', async () => {
    const file = join(tempDir('large'), 'large.yaml');
    writeFileSync(file, '');
    truncateSync(file, 501 * 2 ** 20);
    await expectRefusal(['records', '-f', file], '500 MiB', capped);
  });

  test('a YAML document that is too large', () =>
    expectRefusal(['records', '-f', '-'], '8 MiB', { ...capped, input: '- a\n'.repeat(3e6) }));

  test('nesting', () =>
    expectRefusal(['records', '-f', '-'], 'standard input:1:', { ...capped, input: '['.repeat(100_000) }));

  test.each([
    [
      'that multiply',
      Array.from(
        { length: 30 },
        (_, level) => `a${level}: &a${level} [${Array(9).fill(level ? `*a${level - 1}` : 'x')}]`,
      ).join('\n'),
    ],
    ['that loop', 'apiVersion: v1\nkind: List\nitems: &all [*all]'],
  ])('aliases %s', (_, input) => expectRefusal(['records', '-f', '-'], 'alias', { ...capped, input }));

  const many = (count, make) => Array.from({ length: count }, (_, index) => make(index)).join(',');
  test.each([
    ['a long annotation', { annotations: { txt: 'x '.repeat(100_000) } }, '8192 characters'],
    ['hostnames', { annotations: { hostname: many(33, (it) => `h${it}.example.com`) } }, 'at most 32'],
    ['templates', { annotations: { 'pod-name': many(9, (it) => `{pod}-${it}.{hostname}`) } }, 'at most 8'],
    [
      'records of one Service',
      {
        pods: 2000,
        annotations: {
          hostname: many(32, (it) => `h${it}.example.com`),
          'pod-name': many(8, (it) => `{pod}-${it}.{hostname}`),
        },
      },
      '500000 records',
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
      '500000 records',
    ],
  ])('%s', async (_, spec, part) => {
    const input = asYaml([...app(spec), ...app({ name: 'redis', pods: 1, annotations: { publish: 'service' } })]);
    expect(await runPoddns(['records', '-f', '-', '-o', 'zone'], { ...capped, input })).toMatchObject({
      code: 0,
      stdout: 'redis.example.com. 30 IN A 10.0.0.1\n',
      stderr: expect.stringContaining(part),
    });
  });
});
