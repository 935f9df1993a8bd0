import { wireSet } from '../fakes/route53.ts';
import { cloudflare, linesOf, route53 } from './product-zones.ts';
import {
  brief,
  on,
  ourMarker,
  ourTargetMarker,
  service,
  theirMarker,
  withoutMarkers,
  type Product,
} from './product.ts';

// What only one provider has, through the bundle.

describe('Route 53', () => {
  type Zone = Awaited<ReturnType<typeof route53>>;
  const it = (
    title: string,
    body: (zone: Product<Zone>) => Promise<void>,
    zones?: { name: string; private?: boolean }[],
  ) =>
    test.concurrent(
      title,
      on(() => route53({ zones }), body),
    );
  const dataIn = (zone: Zone['aws']['zone']) => withoutMarkers(brief(linesOf(zone)));
  const alias = (name: string) => ({
    Name: name,
    Type: 'A' as const,
    AliasTarget: { DNSName: 'lb.elb.example.net.', HostedZoneId: 'Z35SXDOTRQ7X7K', EvaluateTargetHealth: true },
  });

  it("turns external-dns's alias into a CNAME in one request, and leaves other aliases", async (zone) => {
    const marker = (name: string) => wireSet(`${name}.example.com`, 'TXT', [theirMarker()]);
    zone.aws.zone.seed([alias('kafka.example.com'), marker('kafka'), marker('cname-kafka'), alias('www.example.com')]);
    const annotations = { publish: 'service', target: 'lb.elb.example.net' };
    const { stderr } = await zone.sync(
      service(['10.0.0.1'], { hostname: 'kafka.example.com,www.example.com', annotations }),
    );
    expect(zone.version()).toBe(1);
    expect(zone.records()).toEqual([`cname-kafka TXT ${ourTargetMarker}`, 'kafka CNAME lb.elb.example.net.']);
    expect(zone.aws.zone.at('www.example.com')).toEqual([alias('www.example.com.')]);
    expect(stderr).toContain('www.example.com CNAME is skipped');
  });

  it("adopts and releases a weighted set beside another cluster's, as external-dns would delete it", async (zone) => {
    const weighted = (SetIdentifier: string, Weight: number, address: string, marker: string) => [
      wireSet('a-kafka.example.com.', 'TXT', [marker], { SetIdentifier, Weight }),
      wireSet('kafka.example.com.', 'A', [address], { SetIdentifier, Weight, TTL: 30 }),
    ];
    const green = weighted('green', 1, '10.2.0.1', theirMarker(undefined, 'green'));
    const expectBlue = (...blue: typeof green) => {
      expect(zone.aws.zone.dump()).toEqual([blue[0], green[0], blue[1], green[1]]);
    };
    zone.aws.zone.seed([...green, ...weighted('blue', 5, '10.0.0.1', theirMarker())]);
    const annotations = { publish: 'service', 'set-identifier': 'blue', 'aws-weight': '9' };
    await zone.sync(service(['10.0.0.2'], { annotations }));
    expectBlue(...weighted('blue', 9, '10.0.0.2', ourMarker()));
    await zone.succeed('release', undefined, '--to=prod', '--yes');
    expectBlue(...weighted('blue', 9, '10.0.0.2', theirMarker()));
  });

  it('releases a marker at the TTL that external-dns assumes, after moves have counted it up', async (zone) => {
    for (const address of ['10.0.0.1', '10.0.0.2'])
      await zone.sync(service([address], { annotations: { publish: 'service' } }));
    expect(zone.aws.zone.at('a-kafka.example.com')).toMatchObject([{ TTL: 301 }]);
    await zone.succeed('release', undefined, '--to=prod', '--yes');
    expect(zone.aws.zone.at('a-kafka.example.com')).toEqual([wireSet('a-kafka.example.com.', 'TXT', [theirMarker()])]);
  });

  it("replaces external-dns's multivalue set with one for each address, in one request", async (zone) => {
    const routing = { SetIdentifier: 'blue', MultiValueAnswer: true };
    zone.aws.zone.seed([
      wireSet('kafka.example.com', 'A', ['10.0.0.9'], routing),
      wireSet('a-kafka.example.com', 'TXT', [theirMarker()], routing),
    ]);
    const annotations = { publish: 'service', 'set-identifier': 'blue', 'aws-multi-value-answer': 'true' };
    await zone.sync(service(['10.0.0.1', '10.0.0.2'], { annotations }));
    expect(zone.version()).toBe(1);
    expect(zone.values('kafka', 'A')).toEqual(['10.0.0.1', '10.0.0.2']);
    expect(zone.values('a-kafka', 'TXT')).toEqual([ourMarker(), ourMarker()]);
  });

  it('writes each routing annotation', async (zone) => {
    const policies: Record<string, [Record<string, string>, object]> = {
      latency: [{ 'aws-region': 'eu-west-1' }, { Region: 'eu-west-1' }],
      failover: [
        { 'aws-failover': 'primary', 'aws-health-check-id': 'abc' },
        { Failover: 'PRIMARY', HealthCheckId: 'abc' },
      ],
      geo: [{ 'aws-geolocation-country-code': 'DE' }, { GeoLocation: { CountryCode: 'DE' } }],
    };
    const objects = Object.entries(policies).flatMap(([name, [routing]]) =>
      service(['10.0.0.1'], { name, annotations: { 'set-identifier': 'blue', ...routing } }),
    );
    await zone.sync(objects);
    for (const [name, [, fields]] of Object.entries(policies)) {
      expect(zone.aws.zone.at(`${name}.example.com`)).toMatchObject([{ SetIdentifier: 'blue', ...fields }]);
    }
    await zone.expectSilence(objects);
  });

  for (const routing of [{ 'aws-weight': '9', 'aws-health-check-id': 'abc' }, { 'aws-multi-value-answer': 'true' }])
    it(`parks a set with ${Object.keys(routing)[0]} as a plain CNAME, and brings its routing back`, async (zone) => {
      const annotations = { publish: 'service', 'set-identifier': 'blue', ...routing };
      await zone.sync(service(['10.0.0.1'], { annotations }));
      const routed = zone.aws.zone.dump();
      await zone.sync(service([], { annotations }));
      expect(zone.aws.zone.dump()).toEqual([
        wireSet('cname-kafka.example.com.', 'TXT', [expect.stringContaining('parked-until')]),
        wireSet('kafka.example.com.', 'CNAME', ['_poddns-parked.kafka.example.com.'], { TTL: 5 }),
      ]);
      await zone.sync(service(['10.0.0.1'], { annotations }));
      expect([zone.aws.zone.dump(), zone.version()]).toEqual([routed, 3]);
    });

  it(
    'stores a reverse name with a final dot, and reads it back unchanged',
    async (zone) => {
      const [kafka, slice] = service([]);
      const metadata = { name: 'kafka-0', namespace: 'data' };
      const objects = [
        kafka,
        { ...slice, endpoints: [{ addresses: ['10.0.0.1'], targetRef: { kind: 'Pod', ...metadata } }] },
        { apiVersion: 'v1', kind: 'Pod', metadata, spec: { containers: [] }, status: { podIP: '10.0.0.1' } },
      ];
      await zone.sync(objects, '--create-ptr');
      expect(zone.aws.zones[1].values('1.0.0.10.in-addr.arpa', 'PTR')).toEqual(['kafka-0.kafka.example.com.']);
      await zone.expectSilence(objects, '--create-ptr');
    },
    [{ name: 'example.com' }, { name: '10.in-addr.arpa' }],
  );

  it('turns multivalue answers on and off, each in one request', async (zone) => {
    const addresses = ['10.0.0.1', '10.0.0.2'];
    await zone.sync(service(addresses));
    const plain = zone.records();
    await zone.sync(service(addresses, { annotations: { 'aws-multi-value-answer': 'true' } }));
    expect(zone.version()).toBe(2);
    expect(zone.aws.zone.at('kafka.example.com')).toMatchObject([
      { MultiValueAnswer: true },
      { MultiValueAnswer: true },
    ]);
    expect(zone.values('kafka', 'A')).toEqual(addresses);
    await zone.sync(service(addresses));
    expect(zone.version()).toBe(3);
    expect(zone.records()).toEqual(plain);
  });

  it(
    'keeps private addresses out of the public half of a split zone',
    async (zone) => {
      const open = service(['10.0.0.2'], { name: 'web', annotations: { publish: 'service', target: '93.184.216.34' } });
      await zone.sync([...service(['10.0.0.1']), ...open]);
      const [outside, inside] = zone.aws.zones.map(dataIn);
      expect(outside).toEqual(['web A 93.184.216.34']);
      expect(inside).toEqual([
        '_main._tcp.kafka SRV 0 50 9092 kafka-0.kafka.example.com.',
        'kafka A 10.0.0.1',
        'kafka-0.kafka A 10.0.0.1',
        'web A 93.184.216.34',
      ]);
    },
    [{ name: 'example.com' }, { name: 'example.com', private: true }],
  );

  it(
    'writes to a delegated zone, and nothing below a delegation that it cannot see',
    async (zone) => {
      const delegations = ['db', 'away'].map((name) => `${name}.example.com. 300 IN NS ns.example.net.`);
      zone.seed(delegations);
      const hostname = 'db.example.com,kafka.away.example.com';
      const { stderr } = await zone.sync(service(['10.0.0.1'], { hostname, annotations: { publish: 'pods,service' } }));
      expect(zone.records()).toEqual(brief(delegations));
      expect(dataIn(zone.aws.zones[1])).toEqual(['db A 10.0.0.1', 'kafka-0.db A 10.0.0.1']);
      expect(zone.aws.zones[1].values('_poddns-a.db.example.com', 'TXT')).toEqual([ourMarker()]);
      expect(stderr).toContain('away.example.com is delegated away');
    },
    [{ name: 'example.com' }, { name: 'db.example.com' }],
  );

  const threeZones = ['example.com', 'example.net', 'example.org'].map((name) => ({ name }));
  const everywhere = service(['10.0.0.1'], {
    hostname: threeZones.map(({ name }) => `kafka.${name}`).join(),
    annotations: { publish: 'service' },
  });

  it(
    'names each missing permission and its zone, and goes on with the others',
    async (zone) => {
      zone.aws.deny('ChangeResourceRecordSets', zone.aws.zones[1]);
      zone.aws.deny('ListResourceRecordSets', zone.aws.zones[2]);
      const { code, stderr } = await zone.run('sync', everywhere);
      expect(code).toBe(2);
      expect(stderr).toMatch(/^(?=.*example\.net).*route53:ChangeResourceRecordSets/m);
      expect(stderr).toMatch(/^(?=.*example\.org).*route53:ListResourceRecordSets/m);
      expect(zone.data()).toEqual(['kafka A 10.0.0.1']);
    },
    threeZones,
  );

  it(
    'names a zone that is deleted under it, and goes on with the others',
    async (zone) => {
      const [, doomed, last] = zone.aws.zones;
      zone.aws.onCall = ({ operation, zoneId }) => {
        if (operation === 'ChangeResourceRecordSets' && zoneId === doomed.id) zone.aws.deleteZone(doomed);
      };
      const { code, stderr } = await zone.run('sync', everywhere);
      expect(code).toBe(2);
      expect(stderr).toMatch(/example\.net.*(exist|deleted)/);
      expect([zone.data(), dataIn(last)]).toEqual([['kafka A 10.0.0.1'], ['kafka.example.org A 10.0.0.1']]);
    },
    threeZones,
  );

  it('says that credentials are wrong without showing them', async (zone) => {
    zone.env.AWS_SESSION_TOKEN = 'a-session-token-that-is-wrong';
    expect(await zone.run('sync', service(['10.0.0.1']))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('credentials'),
    });
  });
});

describe('Cloudflare', () => {
  const it = (title: string, body: (zone: Product<Awaited<ReturnType<typeof cloudflare>>>) => Promise<void>) =>
    test.concurrent(
      title,
      on(() => cloudflare({ zones: [{ name: 'example.com', plan: 'free', quota: 10 }] }), body),
    );

  it('says when a plan will not fit, and takes moves and deletions when full', async (zone) => {
    await zone.sync(service(['10.0.0.1', '10.0.0.2']));
    expect(zone.records()).toHaveLength(10);
    const grown = service(['10.0.0.5', '10.0.0.2', '10.0.0.3']);
    const plan = await zone.run('diff', grown);
    expect(plan.stdout + plan.stderr).toMatch(/example\.com.*\b10 records/);

    expect((await zone.run('sync', grown)).code).toBe(2);
    expect(zone.values('kafka-0.kafka', 'A')).toEqual(['10.0.0.5']);
    expect(zone.values('kafka', 'A')).toEqual(['10.0.0.2', '10.0.0.5']);
    expect(zone.values('_main._tcp.kafka', 'SRV').join()).not.toContain('kafka-2');

    await zone.sync(service(['10.0.0.5']), '--linger=0');
    expect(zone.data()).toEqual([
      '_main._tcp.kafka SRV 0 50 9092 kafka-0.kafka.example.com.',
      'kafka A 10.0.0.5',
      'kafka-0.kafka A 10.0.0.5',
    ]);
  });

  it('proxies only when asked, and says so when SRV points at a proxied name', async (zone) => {
    const proxied = () => zone.api.zone().at('kafka-0.kafka.example.com')[0].proxied;
    expect((await zone.sync(service(['93.184.216.34']))).stderr).not.toContain('proxied');
    expect(proxied()).toBe(false);
    const { stderr } = await zone.sync(service(['93.184.216.34'], { annotations: { 'cloudflare-proxied': 'true' } }));
    expect(stderr).toContain('its SRV records point at names with cloudflare-proxied');
    expect(proxied()).toBe(true);
  });

  it('says that a token is wrong without showing it', async (zone) => {
    zone.env.CF_API_TOKEN = 'a-token-that-is-wrong-0123456789';
    expect(await zone.run('sync', service(['10.0.0.1']))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('token'),
    });
  });
});
