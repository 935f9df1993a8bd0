import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Server } from 'node:net';
import { join } from 'node:path';
import { freePort, tempDir } from '../lab/process.ts';
import { useCluster, type Scene } from '../support/scene.ts';

// The bundle loads the libraries behind these on first use, or leaves them out.

const { scenario } = useCluster();

async function listening(server: Server): Promise<number> {
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

function diffWith(scene: Scene, edit: (config) => void) {
  const config = JSON.parse(readFileSync(scene.kubeconfig, 'utf8'));
  edit(config);
  const kubeconfig = join(tempDir(), 'config');
  writeFileSync(kubeconfig, JSON.stringify(config));
  return scene.run('diff', [], { kubeconfig });
}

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

scenario('an expired OIDC token is left for kubectl to renew', async (scene) => {
  const expired = ['{}', '{"exp":1}', 'x'].map((part) => Buffer.from(part).toString('base64url')).join('.');
  const issuer = `https://127.0.0.1:${await freePort()}`;
  const config = { 'idp-issuer-url': issuer, 'client-id': 'lab', 'id-token': expired, 'refresh-token': 'renew-me' };
  const { code, stderr } = await diffWith(scene, ({ users }) => {
    users[0].user = { 'auth-provider': { name: 'oidc', config } };
  });
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringMatching(/OIDC token has expired.*kubectl/) });
});
