import { load, loadAll } from 'js-yaml';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { chartPath, renderChart } from '../lab/chart.ts';
import { tempDir } from '../lab/process.ts';

// The chart takes every value that the docs show, today's and the last release's.

const read = (path) => readFileSync(path, 'utf8');
const required = { txtOwnerId: 'prod', provider: { name: 'route53' }, image: { repository: 'example.com/poddns' } };
const kindsFor = async (values) => (await renderChart({ ...required, ...values })).map(({ kind }) => kind);

const markdown = readdirSync('docs', { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.md'));
const pages = ['README.md', ...markdown.map((name) => `docs/${name}`)];
const PAGES_ON_THE_CHART = ['docs/install.md', 'docs/monitoring.md', 'docs/providers/embedded.md'];
/** What those pages name that is Kubernetes's own. */
const OBJECT_FIELDS = ['externalIPs', 'externalTrafficPolicy', 'service.spec.loadBalancerSourceRanges'];

const examples = pages.flatMap((page) =>
  [...read(page).matchAll(/```yaml\n(.*?)```/gs)]
    .filter(([, text]) => PAGES_ON_THE_CHART.includes(page) || /^provider:/m.test(text))
    .map(([, text]) => [page, text]),
);

test.each(examples)('an example in %s renders (%#)', async (_page, text) => {
  expect(await kindsFor(load(text))).toContain('Deployment');
});

function pathsIn({ properties = {} }): string[] {
  return Object.entries(properties).flatMap(([key, schema]) => [key, ...pathsIn(schema).map((it) => `${key}.${it}`)]);
}

function valuesNamedIn(page: string): string[] {
  const text = read(page);
  const isOnAnotherChart = text.includes('examples/values/');
  const patterns = [
    /`((?:provider|rbac)\.[\w.]+)[`:=]/g,
    ...(isOnAnotherChart ? [] : [/chart(?:'s|'s value is|, set| mounts) `(?!poddns )([a-z][\w.]*)[`:]/gi]),
    ...(PAGES_ON_THE_CHART.includes(page) ? [/`([a-z]+[A-Z.][\w.]*)(?<!\.com)[`:]/g] : []),
  ];
  const commands = text.replaceAll('\\\n', '').match(/helm (?:install|upgrade) \S+ charts\/poddns.*/g) ?? [];
  return [
    ...patterns.flatMap((pattern) => [...text.matchAll(pattern)].map(([, name]) => name)),
    ...commands.flatMap((command) => command.match(/(?<=--set '?|,)[\w.]+(?==)/g) ?? []),
  ];
}

test('every value that a page names is in the chart', () => {
  const paths = pathsIn(JSON.parse(read(join(chartPath, 'values.schema.json'))));
  const exists = (name) => OBJECT_FIELDS.includes(name) || paths.some((it) => `.${it}`.endsWith(`.${name}`));
  const named = pages.flatMap((page) => valuesNamedIn(page).map((name) => ({ page, name })));
  expect(named.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['createPtr', 'namespaceDomains', 'rbac.readinessGates', 'migrateFromTxtOwner']),
  );
  expect(named.filter(({ name }) => !exists(name))).toEqual([]);
});

describe('the last release', () => {
  const DEFAULTS = 'test/cases/stored/chart-defaults.yaml';
  const released = loadAll(read('test/cases/stored/chart-examples.yaml'));

  test('its whole values file renders', async () => {
    expect(await kindsFor({ ...load(read(DEFAULTS)), ...required })).toContain('Deployment');
  });

  test.each(released)('its example %# renders, also as `helm upgrade --reuse-values` would', async (values) => {
    expect(await kindsFor(values)).toContain('Deployment');
    // That flag puts the old chart's defaults in place of the new one's.
    const chart = tempDir('chart');
    cpSync(chartPath, chart, { recursive: true });
    cpSync(DEFAULTS, join(chart, 'values.yaml'));
    const reused = await renderChart({ ...required, ...values }, { chart });
    expect(reused.flatMap(({ rules = [] }) => rules.flatMap(({ resources }) => resources))).toContain(
      'services/status',
    );
  });
});
