import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeKubeconfig } from '../lab/kubeconfig.ts';
import { freePort, tempDir, type ProcessResult } from '../lab/process.ts';
import { eventually, RIGHTS, useCluster, type Scene } from '../support/scene.ts';

const { scenario } = useCluster();

/** Exit 2 and one line, which names the cause and goes on to the remedy. */
function expectRefusal({ code, stdout, stderr }: ProcessResult, cause: string | RegExp) {
  const lines = stderr.split('\n').filter((line) => line && !/^\S+ info /.test(line));
  expect({ code, stdout, lines }).toEqual({ code: 2, stdout: '', lines: [expect.stringMatching(cause)] });
  expect(lines[0]).toMatch(/^(\S+ )?error:? .+; .+\.$/);
}

async function expectBothRefuse(scene: Scene, cause: string | RegExp, flags: string[] = [], options = {}) {
  for (const command of ['run', 'diff']) expectRefusal(await scene.run(command, flags, options), cause);
}

const without = (scene: Scene, right: string) =>
  scene.account(
    'limited',
    RIGHTS.filter((it) => it !== right),
  );

function writeIn(dir: string, name: string, content: string | object): string {
  writeFileSync(join(dir, name), typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o700 });
  return join(dir, name);
}

/** The scene's kubeconfig, with other credentials. */
const kubeconfigAs = (scene: Scene, dir: string, user: object) =>
  writeIn(dir, 'config', { ...JSON.parse(readFileSync(scene.kubeconfig, 'utf8')), users: [{ name: 'lab', user }] });

const plugin = { apiVersion: 'client.authentication.k8s.io/v1', command: './plugin' };

/** A token, and a way to revoke it. */
async function revocableToken(scene: Scene, name: string): Promise<[string, () => Promise<void>]> {
  await scene.account(name);
  const token = await scene.cluster.tokenFor(scene.namespace, name);
  const { url, caFile } = scene.cluster;
  const kubeconfig = writeKubeconfig(tempDir(), { server: url, 'certificate-authority': caFile }, token);
  const revoke = async () => {
    await scene.cluster.api.delete(scene.path('serviceaccounts', name));
    // The API server remembers a good token for ten seconds.
    await eventually(async () => {
      await new Promise((resolve) => setTimeout(resolve, 2000));
      await expect(scene.cluster.kubectl([`--kubeconfig=${kubeconfig}`, 'get', '--raw=/api'])).rejects.toThrow(
        'logged in',
      );
    });
  };
  return [token, revoke];
}

scenario('a revoked token is reported, and a rotated tokenFile is taken up without a restart', async (scene) => {
  const proxy = await scene.proxyApi();
  const dir = tempDir();
  const [token, revoke] = await revocableToken(scene, 'first');
  writeIn(dir, 'token', `${token}\n`);
  const [{ status }] = await scene.deploy('db');
  const poddns = await scene.start(['--log-level=debug'], {
    kubeconfig: kubeconfigAs(scene, dir, { tokenFile: 'token' }),
  });
  await scene.answers('db-0.db', status.podIP);

  await revoke();
  proxy.cut();
  proxy.mend();
  await poddns.logged('rejected our credentials');
  const moved = await scene.move('db-0');
  expect((await fetch(`${poddns.url}/healthz`)).status).toBe(200);
  await scene.answers('db-0.db', status.podIP);
  writeIn(dir, 'token', await scene.cluster.tokenFor(scene.namespace, 'poddns'));
  await scene.answers('db-0.db', moved);
  expect(poddns.output()).not.toContain(token);
});

scenario('an exec plugin runs once, and again when its token is rejected', async (scene) => {
  const dir = tempDir();
  const credential = (token: string) => ({ ...plugin, status: { token, expirationTimestamp: '2999-01-01T00:00:00Z' } });
  writeIn(dir, 'first', credential('revoked'));
  writeIn(dir, 'second', credential(await scene.cluster.tokenFor(scene.namespace, 'poddns')));
  const script = 'cd "$FOLDER"; [ -e runs ] && cat second || cat first; echo "$1 $KUBERNETES_EXEC_INFO" >> runs';
  writeIn(dir, 'plugin', `#!/bin/sh\n${script}\n`);
  const exec = { ...plugin, args: ['get-token'], env: [{ name: 'FOLDER', value: dir }] };
  await scene.deploy('db');
  await scene.start([], { kubeconfig: kubeconfigAs(scene, dir, { exec }) });
  await scene.answers('db-0.db', await scene.move('db-0'));
  const run = expect.stringMatching(/^get-token .*"kind":"ExecCredential".*"interactive":false/);
  expect(readFileSync(join(dir, 'runs'), 'utf8').trim().split('\n')).toEqual([run, run]);
});

scenario('an exec plugin that fails, prints something else or is missing is named', async (scene) => {
  const dir = tempDir();
  const kubeconfig = kubeconfigAs(scene, dir, { exec: plugin });
  expectRefusal(await scene.run('diff', [], { kubeconfig }), /Cannot get credentials.*plugin ENOENT/);
  for (const [script, cause] of [
    ['echo "the session has expired" >&2; exit 1', 'the session has expired'],
    ['exit 1', 'its plugin failed'],
    ['echo a-bare-secret', 'did not print an ExecCredential'],
    ['echo {}', 'did not print an ExecCredential'],
  ]) {
    writeIn(dir, 'plugin', `#!/bin/sh\n${script}\n`);
    expectRefusal(await scene.run('diff', [], { kubeconfig }), cause);
  }
});

for (const right of RIGHTS.filter((it) => /(list|watch) (services|endpointslices|pods)|leases/.test(it))) {
  scenario(`run ends and names the missing right to ${right}`, async (scene) => {
    await scene.deploy('db', { replicas: 1 });
    // Only a standby watches the Lease.
    const held = { metadata: { name: 'poddns-test' }, spec: { holderIdentity: 'other', leaseDurationSeconds: 600 } };
    if (right === 'watch leases') await scene.cluster.api.post(scene.path('leases'), held);
    const result = await scene.run('run', ['--leader-elect'], { kubeconfig: await without(scene, right) });
    expectRefusal(result, new RegExp(`Not allowed to ${right}.* in the namespace ${scene.namespace}`));
    expect(await scene.records()).toEqual([]);
  });
}

scenario('without the right to get kube-system, the remedy is --cluster-id', async (scene) => {
  await expectBothRefuse(scene, /get namespaces.*--cluster-id/, [], {
    kubeconfig: await without(scene, 'get namespaces'),
  });
});

scenario('without the right to get services, nothing is deleted and the right is named', async (scene) => {
  await scene.writeByHand('db', { one: '10.9.0.1' });
  await scene.run('sync');
  await scene.cluster.api.delete(scene.path('services', 'db'));
  await expectBothRefuse(scene, 'Not allowed to get services', [], {
    kubeconfig: await without(scene, 'get services'),
  });
  await scene.answers('one.db', '10.9.0.1');
});

for (const right of ['list nodes', 'watch nodes', 'create events']) {
  scenario(`without the right to ${right}, run names it and publishes what it can`, async (scene) => {
    await scene.deploy('outside', { replicas: 1, annotations: { 'poddns/endpoints-type': 'NodeExternalIP' } });
    await scene.deploy('db', { replicas: 1 });
    const kubeconfig = await without(scene, right);
    if (right === 'list nodes') expectRefusal(await scene.run('diff', [], { kubeconfig }), 'list nodes cluster-wide');
    const poddns = await scene.start([], { kubeconfig });
    await poddns.logged(`error Not allowed to ${right}`);
    await scene.answers('db-0.db', await scene.move('db-0'));
    expect(await scene.bind.query('outside-0.outside.example.com')).toHaveLength(right === 'create events' ? 1 : 0);
  });
}

scenario('an unreachable cluster, an untrusted certificate and a wrong token each get one sentence', async (scene) => {
  const { url, caFile } = scene.cluster;
  const options = (cluster: object) => ({ kubeconfig: writeKubeconfig(tempDir(), cluster, 'wrong') });
  const closed = options({ server: `https://127.0.0.1:${await freePort()}` });
  await expectBothRefuse(scene, /Cannot reach the cluster.*ECONNREFUSED/, [], closed);
  await expectBothRefuse(scene, /Cannot reach the cluster.*ECONNREFUSED/, ['--cluster-id=east'], closed);
  await expectBothRefuse(scene, /certificate-authority/, [], options({ server: url }));
  await expectBothRefuse(
    scene,
    'rejected our credentials',
    [],
    options({ server: url, 'certificate-authority': caFile }),
  );
});

scenario('an unreachable name server gets one sentence', async (scene) => {
  await expectBothRefuse(scene, /ECONNREFUSED.*--rfc2136-host/, [`--rfc2136-port=${await freePort()}`]);
});

scenario('a wrong TSIG key gets one sentence', async (scene) => {
  await expectBothRefuse(scene, /secret/i, [], {
    env: { PODDNS_RFC2136_TSIG_SECRET: btoa('another secret altogether') },
  });
  await expectBothRefuse(scene, /stranger/, ['--rfc2136-tsig-keyname=stranger']);
});

scenario('an unknown zone, no owner id and a taken metrics port each get one sentence', async (scene) => {
  await expectBothRefuse(scene, /example\.org/, ['--rfc2136-zone=example.org']);
  await expectBothRefuse(scene, /--txt-owner-id/, ['--txt-owner-id=']);
  expectRefusal(await scene.run('run', [`--metrics-address=127.0.0.1:${scene.wire.port}`]), 'EADDRINUSE');
});

scenario('kubeconfig files merge as they do for kubectl, and --context chooses among them', async (scene) => {
  const dir = tempDir();
  const { users } = JSON.parse(readFileSync(scene.kubeconfig, 'utf8'));
  writeIn(dir, 'ca.crt', readFileSync(scene.cluster.caFile, 'utf8'));
  const contexts = ['down', 'up'].map((name) => ({ name, context: { cluster: name, user: 'lab' } }));
  const clusters = [
    { name: 'down', cluster: { server: `https://127.0.0.1:${await freePort()}` } },
    { name: 'up', cluster: { server: scene.cluster.url, 'certificate-authority': 'ca.crt' } },
  ];
  const files = [
    writeIn(tempDir(), 'contexts', { 'current-context': 'down', contexts, users }),
    join(dir, 'missing'),
    writeIn(dir, 'empty', ''),
    writeIn(dir, 'clusters', { 'current-context': 'up', clusters, users: [{ name: 'lab', user: { token: 'wrong' } }] }),
  ];
  const diff = (...flags: string[]) => scene.run('diff', flags, { kubeconfig: files.join(':') });
  expectRefusal(await diff(), 'ECONNREFUSED');
  expect(await diff('--context=up')).toMatchObject({ code: 0, stderr: '' });
  expect(await diff(`--kubeconfig=${scene.kubeconfig}`)).toMatchObject({ code: 0, stderr: '' });
  expectRefusal(await diff('--context=sideways'), /sideways.*down or up/);
  const broken = await diff(`--kubeconfig=${writeIn(dir, 'broken', 'users:\n- token: a-secret\n  user: [')}`);
  expectRefusal(broken, 'Cannot read the kubeconfig');
  expect(broken.stderr).not.toContain('a-secret');
});
