import { join } from 'node:path';
import { freePort, startProcess, tempDir } from '../lab/process.ts';
import { externalDnsPath } from './external-dns.ts';
import { relay, type Program } from './webhook-relay.ts';

/**
 * Runs programs in one network namespace of their own, as in a pod. Their `ports` are reached through `urls`, and they
 * reach only `dnsPort` on this loopback. All of them end when one does.
 */
export async function startPod(programs: Program[], ports: number[], dnsPort?: number) {
  const dir = tempDir('webhook');
  dnsPort ??= await freePort();
  const relays = [await relay({ path: join(dir, 'dns') }, { host: '127.0.0.1', port: dnsPort })];
  const urls: Record<number, string> = {};
  for (const port of ports) {
    const outside = await freePort();
    relays.push(await relay({ host: '127.0.0.1', port: outside }, { path: join(dir, String(port)) }));
    urls[port] = `http://127.0.0.1:${outside}`;
  }
  const script = `require('./test/peer/webhook-relay.ts').serveInNamespace(...${JSON.stringify([dir, ports, dnsPort, programs])})`;
  const isolation = ['--map-root-user', '--net', '--pid', '--kill-child'];
  const pod = startProcess('unshare', [...isolation, process.execPath, '--require', 'tsx/cjs', '--eval', script], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  return {
    urls,
    /** Waits until a GET succeeds, and returns its body. */
    get: (port: number, path: string) =>
      pod.waitFor(`${path} on port ${port}`, async () => {
        const reply = await fetch(urls[port] + path, { signal: AbortSignal.timeout(2000) });
        return reply.ok && (await reply.text());
      }),
    async stop() {
      await pod.stop('SIGKILL');
      relays.forEach((it) => it.close());
    },
  };
}

/** The real external-dns as a webhook server. Its port is fixed, so it needs a network namespace. */
export async function startWebhookServer(providerFlags: string[], dnsPort?: number) {
  const flags = ['--webhook-server', '--source=fake', '--metrics-address=127.0.0.1:7979', ...providerFlags];
  const pod = await startPod([{ command: [externalDnsPath(), ...flags] }], [8888], dnsPort);
  await pod.get(8888, '/');
  return { url: pod.urls[8888], stop: pod.stop };
}
