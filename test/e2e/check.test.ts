import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startCloudflare } from '../fakes/cloudflare.ts';
import { startBind } from '../lab/bind.ts';
import { startCluster } from '../lab/cluster.ts';
import { runPoddns } from '../lab/poddns.ts';
import { runProcess, tempDir, toolPath } from '../lab/process.ts';
import { namespaceObject } from '../lab/workloads.ts';

let cluster;
let bind;

const published = (name, hostname, namespace = 'data') => [
  {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace, annotations: { 'poddns/hostname': hostname } },
    spec: { clusterIP: 'None' },
  },
  {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name, namespace, labels: { 'kubernetes.io/service-name': name } },
    addressType: 'IPv4',
    endpoints: [{ addresses: ['10.0.0.1'], hostname: `${name}-0` }],
  },
];

const poddns = (args, options = {}) =>
  runPoddns([...args, ...bind.flags], { kubeconfig: cluster.kubeconfig, env: bind.env, ...options });

async function check(flags, options) {
  const { code, stdout } = await poddns(['check', '-o', 'json', ...flags], options);
  const said = (status) =>
    JSON.parse(stdout)
      .checks.filter((it) => it.status === status)
      .map((it) => it.message)
      .join('\n');
  return { code, failed: said('failed'), warnings: said('warning'), ok: said('ok') };
}

beforeAll(async () => {
  [cluster, bind] = await Promise.all([startCluster({ controllers: false }), startBind({ zones: ['example.test'] })]);
  await cluster.apply([namespaceObject('data'), namespaceObject('lost')]);
  await cluster.apply([...published('db', 'db.example.test'), ...published('web', 'web.nowhere.test', 'lost')]);
});

afterAll(() => Promise.all([cluster?.stop(), bind?.stop()]));

describe('check', () => {
  test('passes a sound set-up, and writes nothing', async () => {
    const serial = await bind.serial();
    expect(await check(['--txt-owner-id=prod', '-n', 'data', '--leader-elect'])).toMatchObject({
      code: 0,
      failed: '',
      ok: expect.stringContaining('example.test'),
    });
    expect(await bind.serial()).toBe(serial);
    expect(await cluster.kubectl(['get', 'leases,events', '-n', 'default', '-o', 'name'])).not.toContain('poddns');
  });

  test('reports every failure at once', async () => {
    await cluster.kubectl(['create', 'serviceaccount', 'lister', '-n', 'data']);
    await cluster.kubectl(['create', 'clusterrole', 'lister', '--verb=list', '--resource=services']);
    await cluster.kubectl([
      'create',
      'clusterrolebinding',
      'lister',
      '--clusterrole=lister',
      '--serviceaccount=data:lister',
    ]);
    const env = { PODDNS_RFC2136_TSIG_SECRET: Buffer.from('not the right key').toString('base64') };
    const { code, failed, ok } = await check([], { kubeconfig: await cluster.kubeconfigFor('data', 'lister'), env });
    expect(code).toBe(2);
    for (const part of [
      '--txt-owner-id',
      '--cluster-id',
      'get services',
      'watch services',
      'list endpointslices',
      'watch pods',
      'create events',
      'TSIG',
    ]) {
      expect(failed).toContain(part);
    }
    expect(failed).not.toContain('list services');
    expect(failed).not.toContain('services/status');
    expect(ok).toMatch(/Optional.*poddns\/Published.*patch services\/status/);
  });

  test('checks the zones when the cluster is out of reach', async () => {
    expect(await check(['--txt-owner-id=prod'], { kubeconfig: undefined })).toMatchObject({
      code: 2,
      failed: expect.stringContaining('Cannot reach the cluster'),
      ok: expect.stringContaining('Read 1 zone'),
    });
  });

  test('finds a name with no zone, an owner id in two clusters and a long negative TTL', async () => {
    await bind.nsupdate([
      'update add a-x.example.test 300 TXT "heritage=external-dns,external-dns/cluster=0ther,external-dns/owner=poddns-twin,external-dns/resource=service/a/x"',
      `update add example.test 3600 SOA ns.example.test. admin.example.test. ${(await bind.serial()) + 5} 3600 600 86400 1800`,
    ]);
    const { failed, warnings } = await check(['--txt-owner-id=twin']);
    expect(failed).toMatch(/another cluster \("0ther"\)[^]*lost\/web: no zone holds web\.nowhere\.test/);
    expect(warnings).toContain('1800 s');
  });

  test('says when the plan will not fit the quota', async () => {
    const cloudflare = await startCloudflare({ zones: [{ name: 'example.test', quota: 3 }] });
    const options = { kubeconfig: cluster.kubeconfig, env: cloudflare.env };
    const { code, stdout } = await runPoddns(
      ['check', '--txt-owner-id=prod', '-n', 'data', ...cloudflare.flags],
      options,
    );
    await cloudflare.stop();
    expect(code).toBe(2);
    expect(stdout).toMatch(/failed +quota +example\.test holds 0 of 3 records, and 4 once/);
  });
});

test('explain compares the provider with the live answer', async () => {
  const explain = async (...flags) =>
    (await poddns(['explain', 'db-0.db.example.test', '--txt-owner-id=prod', ...flags])).stdout;
  expect(await explain()).toMatch(/DNS +A no answer[^]*First problem, at Provider/);
  await poddns(['sync', '--txt-owner-id=prod', '-n', 'data']);
  expect(await explain()).toMatch(new RegExp(`DNS +A 10.0.0.1 +from 127.0.0.1:${bind.port}[^]*agrees`));

  const behind = await startBind({ zones: ['example.test'], records: { 'example.test': 'db-0.db A 10.9.9.9' } });
  const stale = await explain(`--resolver=127.0.0.1:${behind.port}`);
  await behind.stop();
  expect(stale).toMatch(/DNS +A 10\.9\.9\.9[^]*First problem, at DNS/);
});

describe('completion', () => {
  async function scriptFor(shell) {
    const file = join(tempDir('completion'), 'script');
    writeFileSync(file, (await runPoddns(['completion', shell])).stdout);
    return file;
  }

  test('works in fish', async () => {
    const env = { PATH: process.env.PATH, HOME: tempDir('fish') };
    const { stdout } = await runProcess(
      toolPath('fish'),
      ['--no-config', '-c', `source ${await scriptFor('fish')}; complete -C 'poddns diff --policy up'`],
      { env },
    );
    expect(stdout).toMatch(/^upsert-only\t/);
  });

  test('works in zsh', async () => {
    const session = `zmodload zsh/zpty; zpty shell zsh -fi
      zpty -w shell 'autoload compinit; compinit -uD; source ${await scriptFor('zsh')}; poddns() { print -r -- "ran <$*>" }; print re""ady'
      zpty -r shell line '*ready*'
      zpty -w shell $'poddns dif\\t--pol\\tup\\t'
      zpty -r shell line '*ran <d*>*'; print -r -- $line`;
    const { stdout } = await runProcess(toolPath('zsh'), ['-fc', session], {
      env: { PATH: process.env.PATH, TERM: 'xterm' },
    });
    expect(stdout).toContain('ran <diff --policy=upsert-only>');
  });
});
