import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Server } from 'node:net';
import { join } from 'node:path';
import { isNamespaceTerminating } from '../../src/kube/api.ts';
import { HttpApi } from '../../src/kube/http-api.ts';
import { freePort, runProcess, tempDir } from '../lab/process.ts';
import { proxied, startHttpProxy } from '../lab/proxy.ts';
import { eventually, useCluster, type Scene } from '../support/scene.ts';

const { scenario } = useCluster();

async function listening(server: Server): Promise<number> {
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

function editedKubeconfig(scene: Scene, edit: (config) => void): string {
  const config = JSON.parse(readFileSync(scene.kubeconfig, 'utf8'));
  edit(config);
  const kubeconfig = join(tempDir(), 'config');
  writeFileSync(kubeconfig, JSON.stringify(config));
  return kubeconfig;
}

const diffWith = (scene: Scene, edit: (config) => void) =>
  scene.run('diff', [], { kubeconfig: editedKubeconfig(scene, edit) });

/** Each lists the scene's Services with this kubeconfig and environment. */
const clientsOf = (scene: Scene, kubeconfig: string, env = {}) => ({
  kubectl: () =>
    runProcess('kubectl', [`--kubeconfig=${kubeconfig}`, 'get', `--raw=${scene.path('services')}`], {
      env: { PATH: process.env.PATH, HOME: tempDir(), ...env },
    }),
  poddns: () => scene.run('diff', [], { kubeconfig, env }),
});

async function expectDiffWorks(scene: Scene, edit: (config) => void) {
  await scene.writeByHand('db', { one: '10.9.0.1' });
  expect(await diffWith(scene, edit)).toMatchObject({
    code: 1,
    stderr: '',
    stdout: expect.stringContaining('10.9.0.1'),
  });
}

scenario('a SOCKS proxy in the kubeconfig carries the requests', async (scene) => {
  const clusterPort = Number(new URL(scene.cluster.url).port);
  const asked: number[] = [];
  const proxy = createServer(async (client) => {
    client.on('error', () => {});
    await once(client, 'data');
    client.write(Buffer.of(5, 0));
    const [request] = await once(client, 'data');
    asked.push(request.readUInt16BE(request.length - 2));
    client.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    client.pipe(connect(clusterPort, '127.0.0.1').on('error', () => {})).pipe(client);
  });
  const url = `socks5://127.0.0.1:${await listening(proxy)}`;
  await expectDiffWorks(scene, ({ clusters }) => (clusters[0].cluster['proxy-url'] = url));
  expect(new Set(asked)).toEqual(new Set([clusterPort]));
});

scenario("an auth provider's command is asked for the token", async (scene) => {
  await expectDiffWorks(scene, ({ users: [entry] }) => {
    const file = join(tempDir(), 'reply.json');
    writeFileSync(file, JSON.stringify({ credential: { token: entry.user.token, expiry: '2999-01-01T00:00:00Z' } }));
    const keys = { 'token-key': '{.credential.token}', 'expiry-key': '{.credential.expiry}' };
    entry.user = { 'auth-provider': { name: 'gcp', config: { 'cmd-path': 'cat', 'cmd-args': file, ...keys } } };
  });
});

scenario('an OIDC token that the server accepts is used', async (scene) => {
  await expectDiffWorks(scene, ({ users: [entry] }) => {
    entry.user = { 'auth-provider': { name: 'oidc', config: { 'id-token': entry.user.token } } };
  });
});

scenario('an expired OIDC token is left for kubectl to renew', async (scene) => {
  const expired = ['{}', '{"exp":1}', 'x'].map((part) => Buffer.from(part).toString('base64url')).join('.');
  const issuer = `https://127.0.0.1:${await freePort()}`;
  const config = { 'idp-issuer-url': issuer, 'client-id': 'lab', 'id-token': expired, 'refresh-token': 'renew-me' };
  const { code, stderr } = await diffWith(scene, ({ users }) => {
    users[0].user = { 'auth-provider': { name: 'oidc', config } };
  });
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringMatching(/OIDC token has expired.*kubectl/) });
});

scenario('the proxy variables choose the same route as for kubectl', async (scene) => {
  const proxy = await startHttpProxy();
  const { port } = new URL(scene.cluster.url);
  const HTTPS_PROXY = proxy.url;
  const remote = { server: proxied(scene.cluster.url), 'tls-server-name': 'kubernetes' };
  const closedProxy = `http://127.0.0.1:${await freePort()}`;
  const cases: [object, object, boolean][] = [
    [remote, { HTTPS_PROXY }, true],
    [remote, { https_proxy: proxy.url, NO_PROXY: `10.0.0.0/8,0.0.0.0:1` }, true],
    [remote, { HTTP_PROXY: proxy.url }, false],
    [remote, { HTTPS_PROXY, NO_PROXY: '.svc, 0.0.0.0/8' }, false],
    [remote, { HTTPS_PROXY, no_proxy: `0.0.0.0:${port}` }, false],
    [remote, { HTTPS_PROXY, NO_PROXY: '*' }, false],
    [{ ...remote, 'proxy-url': proxy.url }, { HTTPS_PROXY: closedProxy, NO_PROXY: '*' }, true],
    [{}, { HTTPS_PROXY }, false],
  ];
  for (const [cluster, env, isProxied] of cases) {
    const kubeconfig = editedKubeconfig(scene, ({ clusters }) => Object.assign(clusters[0].cluster, cluster));
    for (const [client, run] of Object.entries(clientsOf(scene, kubeconfig, env))) {
      proxy.ports.length = 0;
      const { code, stderr } = await run();
      const result = { client, env, code, stderr, isProxied: proxy.ports.length > 0 };
      expect(result).toEqual({ client, env, code: 0, stderr: '', isProxied });
    }
  }

  const kubeconfig = editedKubeconfig(scene, ({ clusters }) => Object.assign(clusters[0].cluster, remote));
  const refused = await clientsOf(scene, kubeconfig, { HTTPS_PROXY: proxy.url.replace('user', 'other') }).poddns();
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/through the proxy 127.*407.*NO_PROXY/) });
  expect(refused.stderr).not.toContain('secret');

  await scene.start(['--leader-elect'], { kubeconfig, env: { HTTPS_PROXY } });
  await scene.writeByHand('db', { one: '10.9.0.1' });
  await scene.answers('one.db', '10.9.0.1');
  proxy.stop();
});

scenario('provideClusterInfo tells an exec plugin what kubectl tells it', async (scene) => {
  const dir = tempDir();
  const apiVersion = 'client.authentication.k8s.io/v1';
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'lab' } }];
  for (const cluster of [{}, { extensions, 'tls-server-name': 'kubernetes' }]) {
    const kubeconfig = editedKubeconfig(scene, ({ clusters, users: [entry] }) => {
      writeFileSync(join(dir, 'reply'), JSON.stringify({ apiVersion, kind: 'ExecCredential', status: entry.user }));
      const args = ['-c', 'printenv KUBERNETES_EXEC_INFO > "$0/told"; cat "$0/reply"', dir];
      entry.user = { exec: { apiVersion, command: 'sh', args, interactiveMode: 'Never', provideClusterInfo: true } };
      Object.assign(clusters[0].cluster, cluster);
    });
    const told = [];
    for (const run of Object.values(clientsOf(scene, kubeconfig))) {
      expect(await run()).toMatchObject({ code: 0, stderr: '' });
      told.push(JSON.parse(readFileSync(join(dir, 'told'), 'utf8')));
    }
    expect(told[0].spec.cluster.server).toBe(scene.cluster.url);
    expect(told[1]).toEqual(told[0]);
  }
});

scenario('impersonation makes the same user as for kubectl', async (scene) => {
  const { token } = JSON.parse(readFileSync(scene.cluster.kubeconfig, 'utf8')).users[0].user;
  const as = (user: object) => editedKubeconfig(scene, ({ users }) => (users[0].user = { token, ...user }));
  const extra = { 'example.com/team': ['data', 'żółć'] };
  const kubeconfig = as({
    as: 'visitor',
    'as-uid': '7',
    'as-groups': ['a, b', 'system:masters'],
    'as-user-extra': extra,
  });
  const { status } = JSON.parse(
    await scene.cluster.kubectl([`--kubeconfig=${kubeconfig}`, 'auth', 'whoami', '-ojson']),
  );
  expect(status.userInfo).toMatchObject({ username: 'visitor', uid: '7', extra });
  const collection = { apiVersion: 'authentication.k8s.io/v1', resource: 'selfsubjectreviews' };
  expect(await new HttpApi({ kubeconfig }).call({ verb: 'create', collection, body: {} })).toHaveProperty(
    'status',
    status,
  );
  expect(await scene.run('diff', [], { kubeconfig })).toMatchObject({ code: 0, stderr: '' });

  for (const [user, cause] of [
    [{ as: 'visitor' }, 'grant "get namespaces"'],
    [{ 'as-groups': ['system:masters'] }, 'add "as"'],
  ] as const) {
    const { kubectl, poddns } = clientsOf(scene, as(user));
    expect((await kubectl()).code).toBe(1);
    expect(await poddns()).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  }
});

scenario('half-written entries matter only when the context uses them, as for kubectl', async (scene) => {
  const addDrafts = ({ clusters, contexts, users }) => {
    clusters.unshift({ name: 'draft', cluster: { server: '' } }, { name: 'bare' }, { cluster: {} });
    contexts.unshift({ name: 'empty', context: { cluster: '', user: '' } }, { name: 'bare' });
    contexts.push({ name: 'draft', context: { cluster: 'draft', user: 'lab' } });
    users.unshift({ name: 'draft', user: { tokenFile: 'missing', exec: { provideClusterInfo: true } } }, { user: {} });
  };
  const kubeconfig = editedKubeconfig(scene, addDrafts);
  for (const run of Object.values(clientsOf(scene, kubeconfig)))
    expect(await run()).toMatchObject({ code: 0, stderr: '' });
  expect(await scene.run('diff', ['--context=draft'], { kubeconfig })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/cluster .draft. has no http or https server/),
  });
});

scenario('a refusal by RBAC, by admission and by a terminating namespace are told apart', async (scene) => {
  const api = new HttpApi({ kubeconfig: scene.kubeconfig });
  const { namespace } = scene;
  const create = (client: HttpApi, resource: string, body: object) =>
    client
      .call({ verb: 'create', collection: { apiVersion: 'v1', resource, namespace }, body })
      .catch((error) => error);
  const pod = {
    metadata: { name: 'pod' },
    spec: { priorityClassName: 'none', containers: [{ name: 'a', image: 'a' }] },
  };
  expect(await create(api, 'pods', pod)).toMatchObject({
    status: 403,
    message: expect.stringContaining('grant the RBAC'),
  });
  const admin = new HttpApi({ kubeconfig: scene.cluster.kubeconfig });
  expect(await create(admin, 'pods', pod)).toMatchObject({
    status: 403,
    message: expect.stringContaining('PriorityClass'),
  });

  await scene.cluster.api.post(scene.path('configmaps'), {
    metadata: { name: 'stays', finalizers: ['example.com/test'] },
  });
  await scene.cluster.api.delete(`/api/v1/namespaces/${namespace}`);
  const event = { metadata: { generateName: 'event.' }, involvedObject: { namespace } };
  await eventually(async () => expect(isNamespaceTerminating(await create(admin, 'events', event))).toBe(true));
});
