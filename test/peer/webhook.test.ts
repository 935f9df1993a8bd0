import { contentOf, create, marking, remove, update, ZoneClient } from '../providers/client.ts';
import { describeContract } from '../providers/suite.ts';
import { webhookProvider } from '../fakes/webhook-provider.ts';
import { startBind } from '../lab/bind.ts';
import { startWebhookServer } from './webhook-server.ts';

const ZONE = 'example.com';

describeContract('external-dns as a webhook server, in memory', async () => {
  const server = await startWebhookServer(['--provider=inmemory', `--inmemory-zone=${ZONE}`]);
  return {
    zoneName: ZONE,
    createProvider: () => webhookProvider(server.url, [ZONE]),
    // It validates no value, but drops what lies outside its zones.
    refusedSet: () => ({ name: 'refused.example.org', type: 'A', ttl: 60, values: ['192.0.2.1'] }),
    setsForSeveralPages: 450,
    stop: server.stop,
  };
});

describe('external-dns as a webhook server for BIND, raising TTLs and returning no SRV', () => {
  let bind: Awaited<ReturnType<typeof startBind>>;
  let server: Awaited<ReturnType<typeof startWebhookServer>>;
  let us: ZoneClient;
  let empty: string[];

  const connect = async () => ZoneClient.open(await webhookProvider(server.url, [ZONE]), ZONE);
  const markerFor = ({ name, type }: { name: string; type: string }) =>
    us.set(`${type.toLowerCase()}-${name}`, 'TXT', ['heritage=external-dns,external-dns/owner=poddns-us']);
  const claim = (set: ReturnType<ZoneClient['set']>) => [create(set), marking(set, create(markerFor(set)))];
  const published = async () => (await (await connect()).list()).filter(({ name }) => name.includes('kafka'));

  beforeAll(async () => {
    bind = await startBind({ zones: [ZONE], insecure: true });
    const flags = [...bind.flags, '--rfc2136-tsig-axfr', '--rfc2136-min-ttl=300s'];
    server = await startWebhookServer(flags, bind.port);
    us = await connect();
    empty = await bind.dump();
  });
  afterEach(async () => {
    await us.applyAll((await published()).map(asRemoval));
    expect(await bind.dump()).toEqual(empty);
  });
  afterAll(async () => {
    await server?.stop();
    await bind?.stop();
  });

  function asRemoval(set: ReturnType<ZoneClient['set']>) {
    const [, type, name] = /^(a|cname|srv|txt)-(.+)$/.exec(set.name) ?? [];
    return name ? marking({ name, type: type.toUpperCase() }, remove(set)) : remove(set);
  }

  test('shows a restarted poddns what was sent, and replaces SRV values', async () => {
    const pod = us.set(`kafka-0.${ZONE}`, 'A', ['10.0.0.1'], 30);
    const srv = us.set(`_kafka._tcp.${ZONE}`, 'SRV', [`0 50 9092 kafka-0.${ZONE}.`], 30);
    const txt = us.set(pod.name, 'TXT', ['two words; more', 'y'.repeat(600)], 30);
    const sets = [pod, srv, txt];
    await us.apply(...sets.flatMap(claim));
    expect(contentOf(await published())).toEqual(contentOf([...sets, ...sets.map(markerFor)]));
    expect(await bind.dump()).toContain(`kafka-0.${ZONE}. 300 IN A 10.0.0.1`);

    const restarted = await connect();
    await restarted.apply(update(await restarted.get(srv), { ...srv, values: [`0 50 9092 kafka-1.${ZONE}.`] }));
    expect(await bind.query(srv.name, 'SRV')).toEqual([`0 50 9092 kafka-1.${ZONE}.`]);
  });

  test('turns an address into a CNAME', async () => {
    const [data, marker] = await us.apply(...claim(us.set(`kafka.${ZONE}`, 'A', ['10.0.0.1'])));
    const alias = us.set(data.name, 'CNAME', ['lb.example.net.']);
    await us.apply(...claim(alias), remove(data), marking(data, remove(marker)));
    expect(await bind.query(data.name, 'CNAME')).toEqual(['lb.example.net.']);
  });

  test('loses no value when more sets change than its own batch holds', async () => {
    const version = (last: number) =>
      Array.from({ length: 120 }, (_, index) => us.set(`kafka-${index}.${ZONE}`, 'A', ['10.0.0.1', `10.0.0.${last}`]));
    const before = await us.apply(...version(2).map(create));
    await us.apply(...version(3).map((after, index) => update(before[index], after)));
    expect(contentOf(await published())).toEqual(contentOf(version(3)));
  });

  test('parks a name and brings it back', async () => {
    const pod = us.set(`kafka-0.${ZONE}`, 'A', ['10.0.0.1']);
    const parked = us.set(pod.name, 'CNAME', [`_poddns-parked.${pod.name}.`], 5);
    await us.apply(...claim(pod));
    await us.apply(...claim(parked), remove(pod), marking(pod, remove(markerFor(pod))));
    expect(await bind.query(pod.name, 'CNAME')).toEqual(parked.values);
    await us.apply(...claim(pod), remove(parked), marking(parked, remove(markerFor(parked))));
    expect(await bind.query(pod.name, 'A')).toEqual(pod.values);
  });

  test('cuts a set to the 100 values that BIND takes', async () => {
    const addresses = Array.from({ length: 150 }, (_, index) => `10.0.0.${index}`);
    await us.apply(...claim(us.set(`kafka.${ZONE}`, 'A', addresses)));
    expect((await bind.dump()).filter((line) => line.startsWith(`kafka.${ZONE}. `))).toHaveLength(100);
    expect(us.set(`kafka.${ZONE}`, 'A', addresses).values).toHaveLength(100);
  });

  test('claims nothing through a sidecar that can write but not read', async () => {
    const blind = await startWebhookServer(bind.flags, bind.port);
    const client = await ZoneClient.open(await webhookProvider(blind.url, [ZONE]), ZONE);
    const attempt = client.apply(...claim(us.set(`ns.${ZONE}`, 'A', ['10.0.0.1']))).finally(blind.stop);
    await expect(attempt).rejects.toMatchObject({ kind: 'refused' });
    expect(await bind.dump()).toEqual(empty);
  });

  test('calls an outage of BIND unavailable', async () => {
    await bind.stop();
    const attempt = us.apply(...claim(us.set(`kafka.${ZONE}`, 'A', ['10.0.0.1'])));
    await expect(attempt).rejects.toMatchObject({ kind: 'unavailable' });
    await bind.restart();
  });
});
