import fc from 'fast-check';
import { dump } from 'js-yaml';
import { mkdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseDocuments, Unreadable } from '../../src/manifests/documents.ts';
import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';
import { app, asYaml } from '../support/manifests.ts';
import { recordsOf } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';

const PLAIN = recordsOf(app()).lines;
const STDIN = ['records', '-f', '-'];
const blockYaml = (content, options = {}) => dump(content, { noRefs: true, noArrayIndent: true, ...options });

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
    [
      'equal copies of each object',
      `${clean}\n---\n${app()
        .map((it) => blockYaml(it, { sortKeys: true }))
        .join('---\n')}`,
    ],
    ['a large JSON List', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [...ballast, ...app()] })],
    ['a long array', JSON.stringify([ballast[0], ...app()])],
    ['the same with a final comma', JSON.stringify([ballast[0], ...app()]).replace(/]$/, ',]')],
    [
      'a large YAML List',
      dump(
        { apiVersion: 'v1', items: [...ballast, ...app()], kind: 'List', metadata: { resourceVersion: '' } },
        { noArrayIndent: true, noRefs: true },
      ),
    ],
    [
      'JSON objects one after another',
      app()
        .map((it) => JSON.stringify(it, null, 2))
        .join('\n'),
    ],
    ['a broken object of another kind', `apiVersion: v1\nkind: ConfigMap\ndata: [a\n---\n${clean}`],
    ['notes after the last object', `${clean}\nNOTES:\n1. Run: kubectl get pods: all\n  kind: Service\n`],
    ['notes as a document', `---\n# Source: a/templates/NOTES.txt\nTry: this: \n kind: Service\n---\n${clean}`],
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

  test('files that are no Kubernetes object are passed over', async () => {
    const folder = tempDir('manifests');
    mkdirSync(join(folder, 'folder.yaml'));
    const files = {
      'kafka.yaml': clean,
      'Chart.yaml': 'apiVersion: v2\nname: kafka',
      'values.yaml': 'kind: Deployment\nreplicas: 3',
      'kustomization.yaml': 'kind: Kustomization\nmetadata: {name: a}\nresources: [kafka.yaml]',
      'patch.yaml': '- {op: add, path: /spec/x, value: 1}',
      'playbook.yml': '{% if x %}\na: b: c',
      'tsconfig.json': '// settings\n{ "a": 1 }\n/* end */',
      'empty.yaml': '',
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    expect(await runPoddns(['records', '-f', folder])).toMatchObject({
      code: 0,
      stdout: (await runPoddns(STDIN, { input: clean })).stdout,
    });
  });

  test.each(['little', 'big'])('UTF-16 with a byte order mark is read, %s-endian', async (order) => {
    const file = join(tempDir('manifests'), 'kafka.yaml');
    const bytes = Buffer.from(`\uFEFF${asYaml(app({ annotations: { txt: 'café' } }))}`, 'utf16le');
    writeFileSync(file, order === 'big' ? bytes.swap16() : bytes);
    expect((await runPoddns(['records', '-f', file, '-o', 'zone'])).stdout).toContain('TXT "caf\\195\\169"');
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
    [`${clean}\n---\napiVersion: v1\nkind: Service\nspec: [`, `standard input:${clean.split('\n').length + 4}:`],
    [`${clean}\n---\napiVersion: v1\nitems: [`, 'correct the YAML'],
    ['apiVersion: v1\nmetadata: {name: a}', 'has no kind'],
    ['Error: render failed: line 3', 'standard input:1:'],
    ['\n', 'no Kubernetes object'],
  ])('%j names the place and the fault', (input, part) => expectRefusal(['records', '-f', '-'], part, { input }));
});

describe('the cases in test/cases/reports', () => {
  test.each(['yaml-closing-bracket', 'yaml-foreign-tag', 'yaml-repeated-key'])('%s', (name) => {
    const { lines } = recordsOf(readFileSync(`test/cases/reports/${name}.yaml`, 'utf8'));
    expect(lines).toEqual(['ledger A 10.1.0.1', 'ledger-0.ledger A 10.1.0.1']);
  });

  test('kustomize-patch', () => {
    const file = 'test/cases/reports/kustomize-patch.yaml';
    const message = `${file}:42: this copy of Service data/ledger differs from the one at ${file}:3;`;
    return expectRefusal(['records', '-f', file], message);
  });
});

describe('two copies of one object', () => {
  test.each([
    ['Pod data/kafka-0', 'Pod', { spec: { nodeName: 'elsewhere' } }],
    ['EndpointSlice data/', 'EndpointSlice', { endpoints: [] }],
  ])('%s', (name, kind, change) => {
    const copy = { ...app().find((it) => it.kind === kind), ...change };
    expect(() => recordsOf([...app(), copy])).toThrow(`this copy of ${name}`);
  });

  test('the places are files and items', async () => {
    const folder = tempDir('manifests');
    writeFileSync(join(folder, 'a.json'), JSON.stringify(app()));
    writeFileSync(join(folder, 'b.yaml'), `# patch\n${blockYaml(app({ annotations: { ttl: '5' } })[0])}`);
    const message = `b.yaml:2: this copy of Service data/kafka differs from the one at ${folder}/a.json:1: item 1;`;
    await expectRefusal(['records', '-f', folder], message);
  });
});

describe('size does not change meaning', () => {
  const service = `{"metadata": {"name": "db", "annotations": {"poddns/hostname": "old.example.com",
    "poddns/hostname": "db.example.com", "poddns/txt": NUMBER}}, "spec": {"clusterIP": "None"}}`;
  const filler = (count) =>
    Array.from({ length: count }, (_, index) => ({ metadata: { name: `s${index}`, uid: 'x'.repeat(2 ** 16) } }));
  const list = (count) => ({ apiVersion: 'v1', items: [...filler(count), 'LAST'], kind: 'ServiceList' });
  const forms = {
    JSON: (content) => JSON.stringify(content, null, 2),
    YAML: blockYaml,
    'indented YAML with CRLF': (content) => blockYaml(content, { noArrayIndent: false }).replaceAll('\n', '\r\n'),
    'YAML with a flow list': (content) => blockYaml(content, { flowLevel: 1 }),
    'flow YAML with comments': (content) => `---\n# it's [a list\n${blockYaml(content, { flowLevel: 0 })}`,
  };

  test.each(Object.keys(forms))('a ServiceList in %s', (form) => {
    for (const [count, number] of [
      [0, '1.10'],
      [20, '1e3'],
      [140, '1.10'],
      [140, '12345678901234567890'],
      [140, '7'],
    ]) {
      const text = forms[form](list(count)).replace(/"?LAST"?/, service.replace('NUMBER', number));
      expect(recordsOf(text).sets).toMatchObject([{ name: 'db.example.com', type: 'TXT', values: [number] }]);
    }
  });

  test('an alias reaches an anchor in a distant item', () => {
    const text = blockYaml(list(20))
      .replace('name: s0', 'name: &first s0\n    namespace: other')
      .replace('LAST', service.replace('NUMBER', '*first'));
    expect(recordsOf(text).sets).toMatchObject([{ values: ['s0'] }]);
  });

  test('a fault deep in a long List names its line', () => {
    const text = blockYaml(list(140)).replace('LAST', 'a: b: c');
    expect(() => recordsOf(text)).toThrow(`test.yaml:${text.split('a: b: c')[0].split('\n').length}: `);
  });

  test('items that look like the places to cut are read as in a short List', () => {
    const tricky = fc.constantFrom(
      '"a\n- b"',
      "'a\nitems:\n- b'",
      "'it''s, [x'",
      '"\\", ]"',
      "it's",
      'a#b',
      'a # c, "d\n',
      '[\n- a\n]',
      '[\na\n]',
      '{a: "}{"}',
      '|\n    - a\n    # b',
      '&a x',
      '*a',
      '{items: [a]}',
      '!tag a',
    );
    const itemsIn = (text) =>
      [...parseDocuments(text, 'test.yaml')].flatMap(({ content }) => {
        const items = content instanceof Unreadable ? [content] : [...(content as { items: Iterable<unknown> }).items];
        return items.some((it) => it instanceof Unreadable) ? ['unreadable'] : items;
      });
    let readable = 0;
    const property = fc.property(fc.array(tricky, { minLength: 1, maxLength: 4 }), fc.boolean(), (items, isFlow) => {
      const withPadding = (length) => {
        const all = items.flatMap((item) => [`pad${'x'.repeat(Math.ceil(length / items.length))}`, item]);
        const text = isFlow ? `{kind: List, items: [${all.join(',\n')}]}` : `items:\n- ${all.join('\n- ')}\nkind: List`;
        return itemsIn(text).filter((item) => !String(item).startsWith('pad'));
      };
      const short = withPadding(0);
      if (short[0] !== 'unreadable') readable++;
      expect(withPadding(2 ** 20)).toEqual(short);
    });
    fc.assert(property, { seed: 15, numRuns: 100 });
    expect(readable).toBeGreaterThan(40);
  });
});

describe('within a 128 MiB heap', () => {
  const capped = { nodeArgs: ['--max-old-space-size=128'] };
  const head = 'apiVersion: v1\nkind: Service\nmetadata: {name: a}\n';
  const fill = (piece) => piece.repeat((7.9 * 2 ** 20) / piece.length);

  test.each([
    [501, '500 MiB'],
    [100, "an eighth of Node's heap"],
  ])('a file of %d MiB is refused', async (size, part) => {
    const file = join(tempDir('large'), 'large.yaml');
    writeFileSync(file, '');
    truncateSync(file, size * 2 ** 20);
    await expectRefusal(['records', '-f', file], part, capped);
  });

  const laughs = Array.from({ length: 30 }, (_, at) => `a${at}: &a${at} [${Array(9).fill(at ? `*a${at - 1}` : 'x')}]`);
  test.each([
    ['a long document', `${head}x:\n${'- a\n'.repeat(3e6)}`, '8 MiB'],
    ['a long flow list in an object', `${head}x: [${fill('a,')}]`, 'keys and values'],
    ['a long flow list of mappings', `${head}x: [${fill('{},')}]`, 'keys and values'],
    ['the same in JSON', `{"kind": "Service", "x": [${'{},'.repeat(690_000)}{}]}`, 'keys and values'],
    ['nesting', head + `x: ${'['.repeat(100_000)}`, 'standard input:4:'],
    ['nesting in JSON', '['.repeat(100_000) + ']'.repeat(100_000), 'nested'],
    [
      'a great many small objects',
      `apiVersion: v1\nkind: PodList\nitems:\n${Array.from({ length: 400_000 }, (_, at) => `- metadata: {name: a${at}}\n`).join('')}`,
      "too many for Node's heap",
    ],
    ['aliases that multiply', head + laughs.join('\n'), 'alias'],
    ['aliases that loop', 'apiVersion: v1\nkind: List\nitems: &all [*all]', 'alias'],
  ])('%s is refused', (_, input, part) => expectRefusal(STDIN, part, { ...capped, input }));

  test('a 7.9 MiB flow list is read', async () => {
    const input = `[${fill('{},')}${JSON.stringify(app()).slice(1)}`;
    const { code, stdout } = await runPoddns([...STDIN, '-o', 'zone'], { ...capped, input });
    expect({ code, lines: stdout.trim().split('\n').length }).toEqual({ code: 0, lines: PLAIN.length });
  });
});
