import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { runPoddns } from '../lab/poddns.ts';
import { node24Path, outputOf, tempDir } from '../lab/process.ts';
import { proxied, PROXIED_HOST, startHttpProxy, type HttpProxy } from '../lab/proxy.ts';
import { PROVIDERS, route53, type ProductZone } from '../providers/product-zones.ts';
import { service } from '../providers/product.ts';
import { useTracking } from '../support/site.ts';

const ROLE = 'arn:aws:iam::123456789012:role/dns';
const track = useTracking();
const dir = tempDir();
const [keyFile, certFile] = [join(dir, 'key.pem'), join(dir, 'cert.pem')];
let proxy: HttpProxy;

beforeAll(async () => {
  const subject = ['-subj', '/CN=lab', '-addext', `subjectAltName=IP:${PROXIED_HOST}`];
  await outputOf('openssl', [
    'req',
    '-x509',
    '-newkey',
    'rsa:2048',
    '-nodes',
    '-keyout',
    keyFile,
    '-out',
    certFile,
    ...subject,
  ]);
  proxy = await startHttpProxy();
});
beforeEach(() => void (proxy.ports.length = 0));
afterAll(() => proxy.stop());

/** Serves a stand-in over TLS, on a port of its own. */
async function behindTls(url: string): Promise<URL> {
  const server = createServer({ key: readFileSync(keyFile), cert: readFileSync(certFile) }, (client) => {
    const upstream = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
    client
      .on('error', () => {})
      .pipe(upstream)
      .pipe(client);
  });
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return new URL(`https://${PROXIED_HOST}:${(server.address() as AddressInfo).port}`);
}

async function expectSync(zone: ProductZone, flags: string[], env: object, node?: string) {
  const args = ['sync', '--txt-owner-id=prod', '--cluster-id=one', '-f', '-', ...flags];
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: service(['10.0.0.1']) });
  const result = await runPoddns(args, { input, node, env: { ...zone.env, NODE_EXTRA_CA_CERTS: certFile, ...env } });
  expect(result).toMatchObject({ code: 0, stderr: '' });
  expect(zone.dump().join()).toContain('10.0.0.1');
}

const portsUsed = () => [...new Set(proxy.ports)].map(String);

describe.each([
  ['this Node', () => process.execPath],
  ['Node 24', node24Path],
])('on %s', (_, node) => {
  test.each(['cloudflare', 'webhook'])('%s honours HTTPS_PROXY and NO_PROXY', async (name) => {
    const zone = track(await PROVIDERS[name]());
    const [origin] = /http:\/\/127\.0\.0\.1:\d+/.exec(zone.flags.join(' '))!;
    const front = await behindTls(origin);
    const flags = zone.flags.map((flag) => flag.replace(origin, front.origin));
    await expectSync(zone, flags, { HTTPS_PROXY: proxy.url }, node());
    expect(portsUsed()).toEqual([front.port]);
    proxy.ports.length = 0;
    await expectSync(zone, flags, { HTTPS_PROXY: proxy.url, NO_PROXY: `${PROXIED_HOST}/8` }, node());
    expect(portsUsed()).toEqual([]);
  });
});

test('HTTP_PROXY carries a remote webhook, but never a sidecar on loopback', async () => {
  const zone = track(await PROVIDERS.webhook());
  await expectSync(zone, zone.flags.map(proxied), { HTTP_PROXY: proxy.url });
  expect(portsUsed()).toHaveLength(1);
  proxy.ports.length = 0;
  await expectSync(zone, zone.flags, { HTTP_PROXY: proxy.url });
  expect(portsUsed()).toEqual([]);
});

test.each(['a role flag', 'a web identity', 'a profile'])('Route 53 and STS use the proxy with %s', async (way) => {
  const zone = track(await route53());
  zone.aws.identities.roles.set(ROLE, { webIdentityToken: 'dummy-token' });
  const [api, sts] = [await behindTls(zone.env.AWS_ENDPOINT_URL), await behindTls(zone.env.AWS_ENDPOINT_URL)];
  const [tokenFile, configFile] = [join(dir, 'token'), join(dir, 'config')];
  writeFileSync(tokenFile, 'dummy-token');
  writeFileSync(configFile, `[profile dns]\nrole_arn = ${ROLE}\ncredential_source = Environment\n`);
  const webIdentity = {
    AWS_ACCESS_KEY_ID: '',
    AWS_SECRET_ACCESS_KEY: '',
    AWS_ROLE_ARN: ROLE,
    AWS_WEB_IDENTITY_TOKEN_FILE: tokenFile,
  };
  const [flags, identity] = {
    'a role flag': [[`--aws-assume-role=${ROLE}`], {}],
    'a web identity': [[], webIdentity],
    'a profile': [['--aws-profile=dns'], { AWS_CONFIG_FILE: configFile }],
  }[way] as [string[], object];
  const env = {
    ...identity,
    AWS_ENDPOINT_URL_ROUTE_53: api.origin,
    AWS_ENDPOINT_URL_STS: sts.origin,
    HTTPS_PROXY: proxy.url,
  };

  await expectSync(zone, [...zone.flags, ...flags], env);
  expect(portsUsed()).toEqual([sts.port, api.port]);
  proxy.ports.length = 0;
  await expectSync(zone, [...zone.flags, ...flags], { ...env, NO_PROXY: sts.host });
  expect(portsUsed()).toEqual([api.port]);
});
