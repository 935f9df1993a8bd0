import { webhookRecipe } from '../fakes/webhook-recipe.ts';
import { renderChart } from '../lab/chart.ts';
import { bundlePath, cleanEnvironment } from '../lab/poddns.ts';
import { externalDnsPath } from './external-dns.ts';
import { startPod } from './webhook-server.ts';

test('the documented recipe, as the chart renders it, starts external-dns beside poddns', async () => {
  // The pod reaches no API server, so it gets a cluster id and takes no Lease.
  const alone = { clusterId: 'one', replicaCount: 1, leaderElection: { enabled: false } };
  const objects = await renderChart({ ...webhookRecipe(), ...alone, image: { repository: 'poddns' } });
  const { initContainers, containers } = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;
  const [[sidecar], [poddns]] = [initContainers, containers];

  const args = sidecar.args.filter((it: string) => !/^--(provider=|pdns-)/.test(it));
  const env = Object.fromEntries(poddns.env.map(({ name, value }) => [name, value]));
  const [probe, metricsPort] = [sidecar.startupProbe.httpGet, poddns.ports[0].containerPort];
  const pod = await startPod(
    [
      { command: [externalDnsPath(), ...args, '--provider=inmemory', '--inmemory-zone=example.com'] },
      { command: [process.execPath, bundlePath, ...poddns.args], env: { ...(await cleanEnvironment()), ...env } },
    ],
    [probe.port, metricsPort, 8888],
  );
  try {
    expect(await pod.get(probe.port, probe.path)).toBe('OK');
    expect(await pod.get(metricsPort, '/metrics')).toContain('poddns_');
    expect(await pod.get(probe.port, '/metrics')).toContain('external_dns_');
    expect(JSON.parse(await pod.get(8888, '/records')) ?? []).toEqual([]);
  } finally {
    await pod.stop();
  }
});
