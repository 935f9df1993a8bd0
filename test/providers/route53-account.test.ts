import { ProviderClient } from '../../src/provider/client.ts';
import type { Clock } from '../../src/base/clock.ts';
import type { ProviderOptions } from '../fakes/route53-env.ts';
import { create } from './client.ts';
import { address, useRoute53 } from './route53-support.ts';

const lab = useRoute53();
const idsOf = async (options?: ProviderOptions) => (await lab.zones(options)).map(({ id }) => id);

/** A clock on which a wait for quota takes no time, and a deadline never comes. */
function skippingClock(): Clock {
  let time = 0;
  return {
    now: () => time,
    elapsed: () => time,
    random: () => 0.5,
    after(ms, task) {
      if (ms >= 30_000) return () => {};
      const immediate = setImmediate(() => {
        time += ms;
        task();
      });
      return () => clearImmediate(immediate);
    },
  };
}

describe('zones', () => {
  const zones = [
    { id: 'ZPUBLIC', name: 'example.com', tags: { team: 'data', query: 'a=b' } },
    { id: 'ZPRIVATE', name: 'example.com', private: true, tags: { team: 'web' }, limit: 20_000 },
    { id: 'ZCHILD', name: 'db.example.com' },
    { id: 'ZOTHER', name: 'example.org' },
  ];

  test.each<[ProviderOptions, string[]]>([
    [{}, ['ZPUBLIC', 'ZPRIVATE', 'ZCHILD', 'ZOTHER']],
    [{ flags: { 'aws-zone-type': 'private' } }, ['ZPRIVATE']],
    [{ flags: { 'aws-zone-tags': ['team'] } }, ['ZPUBLIC', 'ZPRIVATE']],
    [{ flags: { 'aws-zone-tags': ['team = web'] } }, ['ZPRIVATE']],
    [{ flags: { 'aws-zone-tags': ['team', 'query=a=b', ''] } }, ['ZPUBLIC']],
    [{ zoneIds: ['/hostedzone/ZCHILD', 'zother', 'ZGONE'] }, ['ZCHILD', 'ZOTHER']],
    [{ domainFilter: { include: ['kafka.db.example.com'], exclude: [] } }, ['ZPUBLIC', 'ZPRIVATE', 'ZCHILD']],
  ])('%j selects %j', async (options, ids) => {
    await lab.start({ zones });
    expect(await idsOf(options)).toEqual(ids);
  });

  test('keeps a public and a private zone of one name apart', async () => {
    const aws = await lab.start({ zones });
    expect((await lab.zones()).slice(0, 2)).toMatchObject([
      { name: 'example.com', visibility: 'public', capacity: { limit: 10_000, counts: 'sets' } },
      { name: 'example.com', visibility: 'private', capacity: { limit: 20_000, counts: 'sets' } },
    ]);
    await (await lab.connect({ flags: { 'aws-zone-type': 'private' } })).apply(create(address('pod', 1)));
    expect(aws.zones.map((zone) => zone.dump().length)).toEqual([0, 1, 0, 0]);
  });

  test('names a zone id that matches nothing', async () => {
    await lab.start({ zones });
    await expect(idsOf({ zoneIds: ['ZGONE'] })).rejects.toThrow(/no hosted zone with the id ZGONE/);
  });

  test('finds 200 zones by tag within one burst, and asks the fullest for their quota', async () => {
    const many = Array.from({ length: 200 }, (_, index) => ({ name: `z${index}.example`, tags: { a: 'b' } }));
    const aws = await lab.start({ zones: many, throttle: true, now: () => 0 });
    aws.zones[150].size = 9000;
    const found = await lab.zones({ flags: { 'aws-zone-tags': ['a=b'] } });
    expect(found).toHaveLength(200);
    expect(found[150].capacity).toBeDefined();
    expect(['ListHostedZones', 'ListTagsForResources', 'GetHostedZoneLimit'].map((it) => aws.count(it))).toEqual([
      2, 20, 10,
    ]);
  });

  test('does without the permission to read quotas, and asks only once', async () => {
    const aws = await lab.start();
    aws.deny('GetHostedZoneLimit');
    const provider = await lab.provider();
    const outcomes = new Set<string>();
    const caller = new ProviderClient(provider, { onCall: (_, outcome) => outcomes.add(outcome) }).caller();
    await provider.listZones(caller);
    expect((await provider.listZones(caller)).map(({ capacity }) => capacity)).toEqual([undefined]);
    expect([aws.count('GetHostedZoneLimit'), [...outcomes]]).toEqual([1, ['ok']]);
  });
});

describe('quotas', () => {
  /** Creates `count` sets as fast as the provider's quotas allow, and returns the simulated seconds that it took. */
  async function fill(count: number, batch: number, flags?: ProviderOptions['flags']) {
    const clock = skippingClock();
    const aws = await lab.start({ zones: [{ name: 'example.com', limit: 20_000 }], throttle: true, now: clock.now });
    const { provider, zone } = await lab.connect({ flags });
    const account = new ProviderClient(provider, { clock });
    for (let done = 0; done < count; done += batch) {
      await new Promise<void>((resolve) =>
        clock.after(account.rateLimiter.waitMs({ changes: batch }, 'bulk'), resolve),
      );
      account.rateLimiter.spend({ changes: batch });
      const changes = Array.from({ length: batch }, (_, index) => create(address(`pod-${done + index}`, 1)));
      await provider.apply(zone, changes, account.caller());
    }
    expect([aws.zone.dump().length, aws.throttled]).toEqual([count, 0]);
    expect(account.rateLimiter.waitMs({ requests: 1, changes: 8 }, 'urgent')).toBe(0);
    return clock.now() / 1000;
  }

  test('a first sync comes within a tenth of the change quota, unthrottled and with room for a move', async () => {
    expect(await fill(11_000, 100)).toBeLessThan(((11_000 - 1500) / 100) * 1.1);
  });

  test('small writes stay under the request quota', async () => {
    expect(await fill(300, 1)).toBeLessThan(((300 - 50) / 10) * 1.1);
  });

  test('both rates can be lowered', async () => {
    expect(await fill(1000, 10, { 'aws-changes-per-second': 20 })).toBeGreaterThan((1000 - 300) / 20);
    const { quotas } = await lab.provider({ flags: { 'aws-requests-per-second': 1, 'aws-changes-per-second': 1 } });
    for (const { burst, perSecond, reserve } of Object.values(quotas)) {
      expect(perSecond).toBeLessThanOrEqual(1);
      expect(burst).toBeGreaterThan(reserve);
    }
  });

  test('--aws-batch-change-size lowers the size of a request but cannot raise it', async () => {
    await lab.start();
    const sizeWith = async (size: number) =>
      (await lab.zones({ flags: { 'aws-batch-change-size': size } }))[0].requestLimits.changes;
    expect([await sizeWith(50), await sizeWith(4000)]).toEqual([50, 1000]);
  });

  test('an empty change bucket is throttling, and writes nothing', async () => {
    const aws = await lab.start({ throttle: true, now: () => 0 });
    const us = await lab.connect();
    const batch = (prefix: string) => Array.from({ length: 800 }, (_, index) => create(address(prefix + index, 1)));
    await us.apply(...batch('a'));
    await expect(us.apply(...batch('b'))).rejects.toMatchObject({ kind: 'throttled' });
    expect([aws.zone.dump().length, aws.throttled]).toEqual([800, 1]);
  });

  test('a read waits out a request bucket that others have emptied', async () => {
    const clock = skippingClock();
    const aws = await lab.start({ throttle: true, now: clock.now });
    const { provider, zone } = await lab.connect();
    for (let other = 0; other < 60; other++) {
      const listing = await provider.listRecords(zone, new ProviderClient(provider, { clock }).caller());
      expect(listing).toMatchObject({ sets: { length: 2 } });
    }
    expect(aws.throttled).toBeGreaterThan(0);
  });

  test('a full zone takes moves and deletions but no more sets', async () => {
    const aws = await lab.start({ zones: [{ name: 'example.com', limit: 3 }] });
    const us = await lab.connect();
    const [pod] = await us.apply(create(address('pod', 1)));
    await expect(us.apply(create(address('more', 1)))).rejects.toMatchObject({ kind: 'full' });
    await us.apply({ key: pod, before: pod, after: address('pod', 2) });
    expect(aws.zone.values(pod.name, 'A')).toEqual(['192.0.2.2']);
  });
});

test('a write is live once its change is INSYNC', async () => {
  let now = 0;
  await lab.start({ insyncAfterMs: 20_000, now: () => now });
  const { provider, zone, caller } = await lab.connect();
  const { receipt } = await provider.apply(zone, [create(address('pod', 1))], caller);
  expect(await provider.isLive!(receipt!, caller)).toBe(false);
  now = 20_000;
  expect(await provider.isLive!(receipt!, caller)).toBe(true);
});
