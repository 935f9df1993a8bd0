import { SIDECARS, startWebhook, type WebhookOptions } from '../fakes/webhook.ts';
import { on, service, type Product } from './product.ts';

// The bundle, from manifests to stand-ins for real sidecars.

function through(options: WebhookOptions, body: (zone: Product) => Promise<void>) {
  return on(async () => {
    const sidecar = await startWebhook(options);
    const version = () => sidecar.calls.filter(({ operation }) => operation === 'ApplyChanges').length;
    return { ...sidecar, seed: () => {}, version };
  }, body);
}

const TWO_PODS = service(['10.0.0.1', '10.0.0.2']);
const SRV = '_main._tcp.kafka';
const TARGETS = [0, 1].map((pod) => `0 50 9092 kafka-${pod}.kafka.example.com.`);

test.each(['stackit', 'hetzner'] as const)('%s publishes everything under the default TTL', (name) =>
  through(SIDECARS[name], async (zone) => {
    await zone.sync(TWO_PODS);
    expect(zone.dump()).toContain('kafka-0.kafka.example.com. 60 IN A 10.0.0.1');
    expect(zone.values(SRV, 'SRV')).toEqual(TARGETS);
    await zone.expectSilence(TWO_PODS);
    await zone.sync(service(['10.0.0.3', '10.0.0.2']));
    expect(zone.values('kafka', 'A')).toEqual(['10.0.0.2', '10.0.0.3']);
    await zone.succeed('purge', undefined, '--yes');
    expect(zone.dump()).toEqual([]);
  })(),
);

test(
  'mikrotik is told which flag its SRV records need',
  through(SIDECARS.mikrotik, async (zone) => {
    const { code, stderr } = await zone.run('sync', TWO_PODS);
    expect([code, stderr]).toEqual([2, expect.stringContaining('pass --webhook-omit-final-dot')]);
    expect(zone.values('kafka', 'A')).toHaveLength(2);
    await zone.sync(TWO_PODS, '--webhook-omit-final-dot');
    expect(zone.values(SRV, 'SRV')).toEqual(TARGETS);
    await zone.expectSilence(TWO_PODS, '--webhook-omit-final-dot');
  }),
);

test(
  'unifi holds one SRV value, with a notice',
  through(SIDECARS.unifi, async (zone) => {
    expect((await zone.sync(TWO_PODS)).stderr).toContain('SRV has more values than the provider allows');
    expect(zone.values(SRV, 'SRV')).toEqual([expect.stringMatching(/^0 50 9092 kafka-[01]\./)]);
  }),
);

test(
  'azure says that it has no SRV, and keeps no dead address in a set past 20 values',
  through(SIDECARS.azure, async (zone) => {
    const { code, stderr } = await zone.run('sync', TWO_PODS);
    expect([code, stderr]).toEqual([2, expect.stringContaining('pass --exclude-record-types=SRV')]);

    const ips = (from: number, count: number) => Array.from({ length: count }, (_, index) => `10.0.0.${from + index}`);
    const sync = (addresses: string[]) =>
      zone.sync(service(addresses, { annotations: { txt: 'one\ntwo' } }), '--exclude-record-types=SRV');
    expect((await sync(ips(1, 20))).stderr).toContain('TXT has more values than the provider allows');
    expect((await sync(ips(4, 25))).stderr).toContain('A has more values than the provider allows');
    expect(zone.values('kafka', 'A')).toHaveLength(20);
    expect(ips(4, 25)).toEqual(expect.arrayContaining(zone.values('kafka', 'A')));
  }),
);

test(
  'pihole publishes nothing, and says that it has no TXT',
  through(SIDECARS.pihole, async (zone) => {
    const { code, stderr } = await zone.run('sync', TWO_PODS);
    expect([code, stderr]).toEqual([2, expect.stringContaining('returns no TXT record at all')]);
    expect(zone.dump()).toEqual([]);
  }),
);
