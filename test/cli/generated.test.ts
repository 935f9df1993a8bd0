import { load } from 'js-yaml';
import { readFileSync } from 'node:fs';
import { expectCurrent } from '../support/generated.ts';

test('the files that `npm run generate` writes without Helm are current', async () => {
  const chartFiles = ['values.schema.json', 'README.md', 'files/dashboard.json'].map((it) => `charts/poddns/${it}`);
  await expectCurrent(['providers/index.ts', 'docs/flags.md', ...chartFiles]);
});

test("the chart installs the package's version", () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(load(readFileSync('charts/poddns/Chart.yaml', 'utf8'))).toMatchObject({ appVersion: version });
});
