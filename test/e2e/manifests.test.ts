import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseDocuments } from '../../src/manifests/documents.ts';
import { cleanEnvironment } from '../lab/poddns.ts';
import { outputOf, tempDir } from '../lab/process.ts';
import { app, asYaml } from '../support/manifests.ts';
import { recordsOf } from '../support/records.ts';

test('YAML that breaks the standard means what it means to kubectl', async () => {
  const values = [
    '[\n    "x"\n  ]',
    '[\n"x",\nz\n]',
    '{\n  "x": "z"\n  }',
    `'{\n    "x": 1\n  }'`,
    '"x\nz"',
    '"x\n%z"',
    'x\n  value: z',
    '[\n\tx]',
    '"x"#comment',
    '[x,#comment\n   z]',
    '!vault x',
    '!custom {x: [!!str 1, !other [z]]}',
    '{!!merge <<: {x: a}, <<: {z: b}}',
  ];
  const input = values
    .map((value) => `apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a}\nspec:\n  value: ${value}\n`)
    .join('---\n');
  const printed = await outputOf(
    'kubectl',
    ['annotate', '--local', '-f', '-', 'a=b', '-o', 'jsonpath={.spec}{"\\n"}'],
    {
      input,
      env: await cleanEnvironment(),
    },
  );
  const byKubectl = printed
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(byKubectl).toHaveLength(values.length);
  expect([...parseDocuments(input, 'test.yaml')].map(({ content }) => (content as { spec: unknown }).spec)).toEqual(
    byKubectl,
  );
});

test('the header and notes of helm install --dry-run are passed over', async () => {
  const chart = tempDir('chart');
  mkdirSync(join(chart, 'templates'));
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: kafka\nversion: 1.0.0\n');
  writeFileSync(join(chart, 'values.yaml'), 'kind: Service\nmetadata: {}\n');
  writeFileSync(join(chart, 'templates', 'all.yaml'), asYaml(app()));
  const example = asYaml(app({ name: 'example' }));
  writeFileSync(join(chart, 'templates', 'NOTES.txt'), `Next: run: this\n\n---\n${example}\n---\nThat's all.\n`);
  const printed = await outputOf('helm', ['install', 'kafka', chart, '--dry-run=client', '--debug'], {
    env: await cleanEnvironment(),
  });
  expect(printed).toMatch(/^COMPUTED VALUES:[^]*^NOTES:/m);
  expect(recordsOf(printed).lines).toEqual(recordsOf(app()).lines);
  expect(recordsOf(printed + printed).lines).toEqual(recordsOf(app()).lines);
});
