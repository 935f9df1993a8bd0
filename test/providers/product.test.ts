import { createCipheriv, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { PROVIDERS } from './product-zones.ts';
import { brief, on, ourMarker, ourTargetMarker, service, theirMarker, withoutMarkers } from './product.ts';

// The bundle, from manifests to each provider's stand-in.

const NEIGHBOURS = [
  'www.example.com. 300 IN A 192.0.2.80',
  'kafka.example.com. 300 IN TXT "v=spf1 -all"',
  'kafka-9.kafka.example.com. 300 IN A 192.0.2.9',
];
const srvTo = (pod: string) => `_main._tcp.kafka SRV 0 50 9092 ${pod}.kafka.example.com.`;
const sorted = (...lines: string[]) => lines.sort();

function encrypted(marker: string, key: Buffer): string {
  const nonce = randomBytes(12);
  const cipher = createCipheriv('aes-256-gcm', key, nonce);
  const parts = [nonce, cipher.update(gzipSync(marker.slice(1, -1))), cipher.final(), cipher.getAuthTag()];
  return `"${Buffer.concat(parts).toString('base64')}"`;
}

describe.each(Object.entries(PROVIDERS))('%s', (provider, start) => {
  const it = (title: string, body: Parameters<typeof on>[1]) => test.concurrent(title, on(start, body));

  it('publishes, moves, parks and purges beside records that are not ours', async (zone) => {
    zone.seed(NEIGHBOURS);
    const two = service(['10.0.0.1', '10.0.0.2']);
    const plan = await zone.run('diff', two);
    expect(plan).toMatchObject({ code: 1, stdout: expect.stringContaining('4 to create, 0 to update, 0 to delete.') });
    expect(zone.records()).toEqual(brief(NEIGHBOURS));

    await zone.sync(two);
    expect(zone.records()).toEqual(
      sorted(
        ...brief(NEIGHBOURS),
        ...['kafka A 10.0.0.1', 'kafka A 10.0.0.2', 'kafka-0.kafka A 10.0.0.1', 'kafka-1.kafka A 10.0.0.2'],
        ...['kafka-0', 'kafka-1'].map(srvTo),
        ...['a-kafka', 'a-kafka-0.kafka', 'a-kafka-1.kafka', 'srv-_main._tcp.kafka'].map(
          (name) => `${name} TXT ${ourMarker()}`,
        ),
      ),
    );
    await zone.expectSilence(two);

    const one = service(['10.0.0.3']);
    await zone.sync(one);
    const live = [...brief(NEIGHBOURS), 'kafka A 10.0.0.3', 'kafka-0.kafka A 10.0.0.3', srvTo('kafka-0')];
    expect(zone.data()).toEqual(sorted(...live, 'kafka-1.kafka CNAME _poddns-parked.kafka-1.kafka.example.com.'));
    expect(zone.values('a-kafka-1.kafka', 'TXT')).toEqual([]);
    expect(zone.values('cname-kafka-1.kafka', 'TXT')).toEqual([expect.stringMatching(/parked-until=\d+,/)]);
    await zone.expectSilence(one);
    await zone.sync(one, '--linger=0');
    expect(zone.data()).toEqual(sorted(...live));

    await zone.succeed('purge', undefined, '--yes', '--managed-record-types=SRV');
    expect(zone.data()).toEqual(sorted(...live.filter((line) => !line.includes(' SRV '))));
    await zone.succeed('purge', undefined, '--yes');
    expect(zone.records()).toEqual(brief(NEIGHBOURS));
  });

  it('changes a name from addresses to a CNAME and back', async (zone) => {
    const annotations = { publish: 'service' };
    const asAddress = service(['10.0.0.1'], { annotations });
    await zone.sync(asAddress);
    await zone.sync(service(['10.0.0.1'], { annotations: { ...annotations, target: 'proxy.example.net' } }));
    expect(zone.records()).toEqual([`cname-kafka TXT ${ourTargetMarker}`, 'kafka CNAME proxy.example.net.']);
    await zone.sync(asAddress);
    expect(zone.records()).toEqual([`a-kafka TXT ${ourMarker()}`, 'kafka A 10.0.0.1']);
  });

  // A file has no server that could refuse a record.
  if (provider !== 'zonefile') {
    it('loses only the record that the server refuses, and points no SRV value at it', async (zone) => {
      zone.refuse!('kafka-1.kafka.example.com');
      const { code, stderr } = await zone.run('sync', service(['10.0.0.1', '10.0.0.2']));
      expect(code).toBe(2);
      expect(stderr).toContain('kafka-1.kafka.example.com A');
      expect(zone.data()).toEqual([
        srvTo('kafka-0'),
        'kafka A 10.0.0.1',
        'kafka A 10.0.0.2',
        'kafka-0.kafka A 10.0.0.1',
      ]);
      expect(zone.values('a-kafka-1.kafka', 'TXT')).toEqual([]);
    });
  }

  it("adopts external-dns's records in each format, leaves its others alone, and releases them", async (zone) => {
    const real = readFileSync('test/cases/external-dns.zone', 'utf8').replaceAll('example.test', 'example.com');
    const marked = (name: string, place: string, resource: string, owner = 'old') => [
      `${name}.example.com. 60 IN A 192.0.2.1`,
      `${place}.example.com. 300 IN TXT ${theirMarker(resource, owner)}`,
    ];
    const untouchable = [
      ...marked('shop', 'a-shop', 'ingress/data/shop'),
      ...marked('cache', 'a-cache', 'service/data/other'),
      ...marked('queue', 'a-queue', 'service/data/queue', 'stranger'),
      ...marked('unasked', 'a-unasked', 'service/data/unasked'),
    ];
    const theirs = [
      ...real.trim().split('\n'),
      ...marked('legacy', 'legacy', 'service/data/legacy'),
      ...marked('current', 'a-current', 'service/data/current'),
    ];
    zone.seed([...theirs, ...untouchable]);
    const asking = (address: string) => (name: string) =>
      service([address], { name, annotations: { publish: 'service' } });
    const objects = [
      ...service(['10.1.0.1', '10.1.0.2'], { annotations: { publish: 'pods,service' } }),
      ...['legacy', 'current'].flatMap(asking('192.0.2.1')),
      ...['shop', 'cache', 'queue'].flatMap(asking('10.9.9.9')),
    ];
    const from = '--migrate-from-txt-owner=old';
    const plan = JSON.parse((await zone.run('diff', objects, from, '-o', 'json')).stdout);
    expect(plan.totals).toMatchObject({ adopt: 5, create: 0, delete: 0, skip: 3 });

    const { stderr } = await zone.sync(objects, from, '--prune');
    expect(stderr).toMatch(/shop\.example\.com A is skipped: it is owned by "old" for "ingress\/data\/shop"/);
    const places = {
      kafka: 'kafka',
      'kafka-0.kafka': 'kafka',
      'kafka-1.kafka': 'kafka',
      legacy: 'legacy',
      current: 'current',
    };
    const expected = (markerFor: (name: string) => string) =>
      sorted(
        ...brief([...untouchable, ...withoutMarkers(theirs)]),
        ...Object.entries(places).map(([place, name]) => `a-${place} TXT ${markerFor(name)}`),
      );
    expect(zone.records()).toEqual(expected(ourMarker));

    await zone.succeed('release', undefined, '--to=old', '--yes');
    expect(zone.records()).toEqual(expected((name) => theirMarker(`service/data/${name}`, 'old')));
  });

  it('takes only the legacy marker out of the TXT set at a name, and can publish its own text there', async (zone) => {
    const marked = (name: string) => [
      `${name}.example.com. 60 IN A 10.0.0.1`,
      `${name}.example.com. 60 IN TXT ${theirMarker(`service/data/${name}`)}`,
    ];
    zone.seed([...marked('kafka'), 'kafka.example.com. 60 IN TXT "v=spf1"', ...marked('mongo')]);
    await zone.sync([
      ...service(['10.0.0.1'], { annotations: { publish: 'service' } }),
      ...service(['10.0.0.1'], { name: 'mongo', annotations: { publish: 'service', txt: 'replicaSet=rs0' } }),
    ]);
    expect([zone.values('kafka', 'TXT'), zone.values('mongo', 'TXT')]).toEqual([['"v=spf1"'], ['"replicaSet=rs0"']]);
    expect(zone.values('a-kafka', 'TXT')).toEqual([ourMarker()]);
  });

  it('adopts encrypted markers under a prefix with the type in it, for a wildcard too', async (zone) => {
    const key = randomBytes(32);
    zone.env.EXTERNAL_DNS_TXT_ENCRYPT_AES_KEY = key.toString('base64');
    const data = ['kafka.example.com. 60 IN A 10.0.0.1', '*.kafka.example.com. 60 IN A 10.0.0.1'];
    const places = ['own-a.kafka', 'own-a.any.kafka'];
    zone.seed([...data, ...places.map((place) => `${place}.example.com. 300 IN TXT ${encrypted(theirMarker(), key)}`)]);
    const hostname = 'kafka.example.com,*.kafka.example.com';
    const objects = service(['10.0.0.1'], { hostname, annotations: { publish: 'service' } });
    await zone.sync(objects, '--txt-prefix=own-%{record_type}.', '--txt-wildcard-replacement=any');
    expect(zone.records()).toEqual(sorted(...brief(data), ...places.map((place) => `${place} TXT ${ourMarker()}`)));
  });

  it('adopts under a suffix with the type in it, and takes a record with no owner only when told to', async (zone) => {
    zone.seed([
      'kafka.example.com. 60 IN A 10.0.0.8',
      `kafka-a-own.example.com. 300 IN TXT ${theirMarker()}`,
      'kafka-0.kafka.example.com. 60 IN A 10.0.0.8',
    ]);
    const objects = service(['10.0.0.1'], { annotations: { publish: 'pods,service' } });
    const suffix = '--txt-suffix=-%{record_type}-own';
    expect((await zone.sync(objects, suffix)).stderr).toContain('take it over with poddns adopt');
    const adopted = ['kafka A 10.0.0.1', `kafka-a-own TXT ${ourMarker()}`];
    expect(zone.records()).toEqual(sorted(...adopted, 'kafka-0.kafka A 10.0.0.8'));

    expect((await zone.succeed('adopt', objects, suffix, '--yes')).stdout).toContain('adopt from nobody');
    expect(zone.records()).toEqual(
      sorted(...adopted, 'kafka-0.kafka A 10.0.0.1', `kafka-0-a-own.kafka TXT ${ourMarker()}`),
    );
  });

  const shared = (address: string, ttl: string) =>
    service([address], { annotations: { shared: 'true', ttl, 'pod-name': '{pod}-{cluster}.{hostname}' } });
  const [east, west] = [shared('10.1.0.1', '120'), shared('10.2.0.1', '60')];
  const asWest = ['--txt-owner-id=west', '--cluster-id=two'];

  if (provider !== 'webhook') {
    it('shares a name between two owners, each of which takes out only its own values', async (zone) => {
      await zone.sync(east);
      const alone = zone.dump().sort();
      await zone.sync(west, ...asWest);
      expect(
        zone
          .dump()
          .filter((line) => line.startsWith('kafka.example.com.'))
          .sort(),
      ).toEqual(['kafka.example.com. 60 IN A 10.1.0.1', 'kafka.example.com. 60 IN A 10.2.0.1']);
      expect(zone.data()).toEqual(expect.arrayContaining(['kafka-0-prod', 'kafka-0-west'].map(srvTo)));
      await zone.expectSilence(east);
      await zone.succeed('purge', undefined, ...asWest, '--yes');
      expect(zone.dump().sort()).toEqual(alone);
    });
  } else {
    it('says that it cannot share a name, and leaves it with its first owner', async (zone) => {
      await zone.sync(east);
      expect((await zone.sync(west, ...asWest)).stderr).toContain('cannot share a name between clusters');
      expect(zone.values('kafka', 'A')).toEqual(['10.1.0.1']);
    });
  }
});
