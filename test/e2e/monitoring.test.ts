import { load } from 'js-yaml';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { startBind } from '../lab/bind.ts';
import { startCluster } from '../lab/cluster.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { startPoddns } from '../lab/poddns.ts';
import { freePort, outputOf, startProcess, tempDir, waitFor } from '../lab/process.ts';
import { workload } from '../lab/workloads.ts';

const rulesFile = resolve('charts/poddns/files/alerts.yaml');
const rules = load(readFileSync(rulesFile, 'utf8')).groups.flatMap((group) => group.rules);
const { panels } = JSON.parse(readFileSync('charts/poddns/files/dashboard.json', 'utf8'));

test('the alert rules pass their promtool tests, which fire every one', async () => {
  const cases = 'test/e2e/alerts.test.yaml';
  expect(await outputOf('promtool', ['test', 'rules', cases])).toContain('SUCCESS');
  for (const { alert } of rules) expect(readFileSync(cases, 'utf8')).toContain(`alertname="${alert}"`);
});

describe('a real Prometheus that scrapes poddns', () => {
  let cluster, kubelet, bind, poddns, prometheus, url;

  async function query(expression) {
    const variables = { $namespace: 'dns', $job: 'poddns', $__rate_interval: '5m' };
    const query = expression.replace(/\$\w+/g, (name) => variables[name]);
    const answer = await (await fetch(`${url}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    if (answer.status !== 'success') throw new Error(answer.error);
    return answer.data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
  }
  const samplesOf = (expression) =>
    waitFor(expression, async () => {
      const samples = await query(expression);
      return samples.length > 0 && samples.every(({ value }) => Number.isFinite(value)) && samples;
    });

  beforeAll(async () => {
    const records = { 'example.com': 'db-1.db A 192.0.2.1' };
    [cluster, bind] = await Promise.all([startCluster(), startBind({ zones: ['example.com'], records })]);
    kubelet = await startKubelet(cluster);
    await cluster.apply(workload({ name: 'db', replicas: 2, annotations: { 'poddns/hostname': 'db.example.com' } }));
    await kubelet.waitForPods('default', 'app=db', 2);
    poddns = await startPoddns([...bind.flags, '--txt-owner-id=test'], {
      kubeconfig: cluster.kubeconfig,
      env: bind.env,
    });

    const dir = tempDir('prometheus');
    const targets = { targets: [new URL(poddns.url).host], labels: { namespace: 'dns' } };
    const config = {
      global: { scrape_interval: '250ms', evaluation_interval: '1s' },
      rule_files: [rulesFile],
      scrape_configs: [{ job_name: 'poddns', static_configs: [targets] }],
    };
    writeFileSync(join(dir, 'prometheus.yml'), JSON.stringify(config));
    const address = `127.0.0.1:${await freePort()}`;
    url = `http://${address}`;
    prometheus = startProcess('prometheus', [`--web.listen-address=${address}`], { cwd: dir });
    await samplesOf('poddns_records_owned > 0');

    // Give every counter something to count.
    const address0 = await kubelet.movePod('default', 'db-0');
    await waitFor('the move', async () => (await bind.query('db-0.db.example.com')).includes(address0));
    await cluster.restartApiServer();
  });
  afterAll(async () => {
    await Promise.all([prometheus?.stop(), poddns?.stop(), kubelet?.stop()]);
    await Promise.all([cluster?.stop(), bind?.stop()]);
  });

  test.each(panels)('the dashboard panel "$title" has data and its legend has labels', async ({ targets }) => {
    for (const { expr, legendFormat = '' } of targets) {
      const legendLabels = [...legendFormat.matchAll(/\{\{(\w+)\}\}/g)].map((match) => match[1]);
      const [{ labels }] = await samplesOf(expr);
      expect(Object.keys(labels)).toEqual(expect.arrayContaining(legendLabels));
    }
  });

  // The records are db-0's, the Service's and the SRV set; db-1's name was taken.
  test.each([
    ['Leaders', 1],
    ['Records owned', 3],
    ['Conflicts', 1],
    ['Backlog', 0],
    ['Held deletions', 0],
  ])('the figure "%s" is %d', async (title, expected) => {
    const [{ expr }] = panels.find((panel) => panel.title === title).targets;
    expect(await samplesOf(`(${expr}) == ${expected}`)).toHaveLength(1);
  });

  test('every metric that an alert reads is exported', async () => {
    const names = new Set(rules.flatMap((rule) => rule.expr.match(/\bpoddns_\w+/g) ?? []));
    for (const name of names) expect(await samplesOf(name)).not.toHaveLength(0);
  });

  test('the conflict raises its alert', async () => {
    expect(await samplesOf('ALERTS{alertname="PoddnsConflicts"}')).toMatchObject([{ labels: { namespace: 'dns' } }]);
  });

  test('the monitoring page lists every metric and alert', async () => {
    const page = readFileSync('docs/monitoring.md', 'utf8');
    const metrics = (await poddns.metrics()).match(/(?<=^# TYPE )poddns_\w+/gm);
    for (const name of [...metrics, ...rules.map((rule) => rule.alert)]) expect(page).toContain(`\`${name}\``);
  });
});
