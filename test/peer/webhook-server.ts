import { join } from 'node:path';
import { freePort, startProcess, tempDir } from '../lab/process.ts';
import { externalDnsPath } from './external-dns.ts';
import { relay } from './webhook-relay.ts';

/**
 * The real external-dns as a webhook server. Its port is fixed, so it runs in a network namespace of its own, from
 * which it reaches only `dnsPort` on this loopback.
 */
export async function startWebhookServer(providerFlags: string[], dnsPort?: number) {
  const program = externalDnsPath();
  const dir = tempDir('webhook');
  const port = await freePort();
  dnsPort ??= await freePort();
  const relays = [
    await relay({ host: '127.0.0.1', port }, { path: join(dir, 'webhook') }),
    await relay({ path: join(dir, 'dns') }, { host: '127.0.0.1', port: dnsPort }),
  ];
  const command = [program, '--webhook-server', '--source=fake', '--metrics-address=127.0.0.1:7979', ...providerFlags];
  const script = `require('./test/peer/webhook-relay.ts').serveInNamespace(...${JSON.stringify([dir, dnsPort, command])})`;
  const isolation = ['--map-root-user', '--net', '--pid', '--kill-child'];
  const server = startProcess('unshare', [...isolation, process.execPath, '--require', 'tsx/cjs', '--eval', script], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  const url = `http://127.0.0.1:${port}`;
  await server.waitFor('negotiation', async () => (await fetch(url, { signal: AbortSignal.timeout(2000) })).json());
  return {
    url,
    async stop() {
      await server.stop('SIGKILL');
      relays.forEach((it) => it.close());
    },
  };
}
