import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { contentOf, create, guard, remove, update, ZoneClient } from '../providers/client.ts';
import { startBind, type Bind, type BindOptions } from '../lab/bind.ts';
import { oversizedSet, rfc2136Provider, ZONE, type Rfc2136Settings } from '../support/rfc2136.ts';

let bind: Bind;
const clients: ZoneClient[] = [];
const UNSIGNED = { 'rfc2136-insecure': true, 'rfc2136-tsig-keyname': undefined, 'rfc2136-tsig-secret': undefined };
const address = (host: string, last = 1) => ({
  name: `${host}.${ZONE}`,
  type: 'A',
  ttl: 30,
  values: [`192.0.2.${last}`],
});
const failure = (kind: string, text: string) => ({ kind, message: expect.stringContaining(text) });
const filler = (count: number) => Array.from({ length: count }, (_, index) => `host-${index} A 192.0.2.1`).join('\n');

async function connect(settings: Rfc2136Settings = {}) {
  const client = await ZoneClient.open(rfc2136Provider(bind, settings), settings['rfc2136-zone']?.[0] ?? ZONE);
  clients.push(client);
  return client;
}

async function start(options: Partial<BindOptions> = {}, settings?: Rfc2136Settings) {
  bind = await startBind({ zones: [ZONE], ...options });
  return connect(settings);
}

afterEach(async () => {
  jest.restoreAllMocks();
  for (const client of clients.splice(0)) client.close();
  await bind.stop();
});

test.each(['hmac-sha1', 'hmac-sha224', 'hmac-sha256', 'hmac-sha384', 'hmac-sha512'])(
  'signs and verifies updates and a long transfer with %s',
  async (algorithm) => {
    const client = await start({ algorithm, records: { [ZONE]: filler(5000) } });
    await client.apply(create(address('pod')));
    expect(await bind.query(`pod.${ZONE}`)).toEqual(['192.0.2.1']);
    expect(await client.list()).toHaveLength(5004);
  },
);

test('works unsigned when told to', async () => {
  const client = await start({ insecure: true }, UNSIGNED);
  await client.apply(create(address('pod')));
  expect(await client.read(`pod.${ZONE}`)).toEqual([address('pod')]);
});

test('calls a zone unchanged while its transfer is the same', async () => {
  const { provider, zone, caller, calls } = await start({ records: { [ZONE]: filler(5000) } });
  const { version } = (await provider.listRecords(zone, caller)) as { version: string };
  expect(await provider.listRecords(zone, caller, version)).toBe('unchanged');
  expect(calls).toEqual(['AXFR', 'AXFR']);
});

test('fills its messages', async () => {
  const client = await start();
  await client.applyAll(Array.from({ length: 5000 }, (_, index) => create(address(`pod-${10_000 + index}`))));
  expect(client.calls).toHaveLength(Math.ceil((5000 * 103) / 65_535));
  expect(await bind.dump()).toHaveLength(5002);
});

test('goes on after the server closes an idle connection, and after a restart', async () => {
  const client = await start({ options: 'tcp-initial-timeout 25; tcp-idle-timeout 1;' });
  await client.apply(create(address('pod')));
  await sleep(3000);
  await client.apply(update(address('pod'), address('pod', 2)));
  await bind.restart();
  await client.apply(update(address('pod', 2), address('pod', 3)));
  expect(await bind.query(`pod.${ZONE}`)).toEqual(['192.0.2.3']);
  expect(client.calls).toHaveLength(3);
});

test('reads 40 zones at once, though BIND allows 10 transfers', async () => {
  const zones = Array.from({ length: 40 }, (_, index) => `zone-${index}.example`);
  const records = Object.fromEntries(zones.map((zone) => [zone, filler(1000)]));
  const { provider, caller } = await start({ zones, records }, { 'rfc2136-zone': zones });
  const listings = await Promise.all(
    (await provider.listZones(caller)).map((zone) => provider.listRecords(zone, caller)),
  );
  expect(listings.map((listing) => listing !== 'unchanged' && listing.sets.length)).toEqual(zones.map(() => 1003));
});

test('guards and deletes records that others spelt differently, by their own bytes', async () => {
  const odd = String.raw`split TXT "a" "b"
split TXT "ab"
binary TXT "\255\000"
UPPER CNAME Target.Example.NET.
_s._tcp SRV 0 50 80 Mixed.Example.COM.
dot\.ted TXT x
mapped AAAA ::ffff:192.0.2.1`;
  const client = await start({ records: { [ZONE]: odd } });
  const sets = (await client.list()).filter(({ name }) => name !== ZONE && name !== `ns.${ZONE}`);
  expect(Object.fromEntries(sets.map(({ name, values }) => [name.slice(0, -12), values]))).toMatchObject({
    split: ['ab'],
    upper: ['target.example.net.'],
    '_s._tcp': ['0 50 80 mixed.example.com.'],
    'dot\\046ted': ['x'],
  });
  await client.apply(...sets.map(guard));
  const split = sets.find(({ name }) => name.startsWith('split'))!;
  const [rewritten] = await client.apply(update(split, { ...split, values: ['new'] }));
  await client.apply(...sets.map((set) => remove(set === split ? rewritten : set)));
  expect(await bind.dump()).toHaveLength(2);
});

test('lists foreign types, and reads at and below a delegation', async () => {
  const foreign = 'mail MX 10 ns\nmail HTTPS 1 . alpn=h2\nchild NS ns.child\nns.child A 192.0.2.53';
  const client = await start({ records: { [ZONE]: foreign } });
  const sets = await client.read(`mail.${ZONE}`, `child.${ZONE}`, `ns.child.${ZONE}`, `other.child.${ZONE}`);
  expect(contentOf(sets).map(({ key }) => key)).toEqual([
    'child.example.com NS',
    'mail.example.com MX',
    'mail.example.com TYPE65',
    'ns.child.example.com A',
  ]);
});

test('keeps an address that a CNAME could not replace because of a rare type beside it', async () => {
  const client = await start();
  await client.apply(create(address('pod')));
  await bind.nsupdate(`add pod.${ZONE} 60 CAA 0 issue "ca.example.net"`);
  const alias = client.set(`pod.${ZONE}`, 'CNAME', ['one.example.net.']);
  await expect(client.apply(remove(address('pod')), create(alias))).rejects.toMatchObject({ kind: 'stale' });
  expect(await bind.query(`pod.${ZONE}`)).toEqual(['192.0.2.1']);
});

test('follows random edits by IXFR alone, and agrees with a whole transfer', async () => {
  const client = await start({ records: { [ZONE]: filler(2000) } });
  const names = ['a', 'B', '*'].map((host) => `${host}.edited.${ZONE}`);
  const edit = fc.tuple(
    fc.constantFrom('add', 'add', 'delete'),
    fc.constantFrom(...names),
    fc.constantFrom(30, 60),
    fc.constantFrom(
      'A 192.0.2.1',
      'A 192.0.2.2',
      'TXT ab',
      'TXT a b',
      'TXT c',
      'SRV 0 0 1 X.example.net',
      'CAA 0 issue "x"',
    ),
  );
  const read = () => client.read(...names.map((name) => name.toLowerCase()));
  let earlier = await read();
  for (const updates of fc.sample(fc.array(fc.array(edit, { minLength: 1, maxLength: 4 }), { maxLength: 3 }), {
    seed: 1995,
    numRuns: 25,
  })) {
    const asHandedOut = JSON.stringify(earlier);
    for (const edits of updates) await bind.nsupdate(edits.map((words) => words.join(' ')));
    const current = await read();
    expect(contentOf(current)).toEqual(contentOf(await (await connect()).list(`edited.${ZONE}`)));
    expect(JSON.stringify(earlier)).toBe(asHandedOut);
    await client.apply(...current.map(guard));
    earlier = current;
  }
  expect(client.calls.filter((call) => call === 'AXFR')).toHaveLength(1);
  expect(bind.log()).not.toContain('AXFR-style IXFR');
});

describe('names the cause and the remedy of', () => {
  test.each<[string, Rfc2136Settings, string]>([
    ['a wrong secret', { 'rfc2136-tsig-secret': 'd3Jvbmc=' }, 'set PODDNS_RFC2136_TSIG_SECRET'],
    ['a wrong key name', { 'rfc2136-tsig-keyname': 'other' }, 'check --rfc2136-tsig-keyname'],
    ['a wrong algorithm', { 'rfc2136-tsig-secret-alg': 'hmac-sha512' }, '--rfc2136-tsig-secret-alg'],
    ['an unknown zone', { 'rfc2136-zone': ['example.org'] }, 'check that --rfc2136-zone'],
    ['a name that is not a zone', { 'rfc2136-zone': [`sub.${ZONE}`] }, 'check that --rfc2136-zone'],
  ])('%s', async (_, settings, remedy) => {
    const client = await start({}, settings);
    const set = { ...address('pod'), name: `pod.${client.zone.name}` };
    await expect(client.list()).rejects.toMatchObject(failure('denied', remedy));
    await expect(client.provider.listRecords(client.zone, client.caller, 'old')).rejects.toMatchObject(
      failure('denied', remedy),
    );
    await expect(client.apply(create(set))).rejects.toMatchObject(failure('denied', remedy));
  });

  test('clock skew', async () => {
    const client = await start();
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 3_600_000);
    await expect(client.list()).rejects.toMatchObject({
      kind: 'denied',
      message: expect.stringMatching(/3[56]\d\d seconds .* synchronise the clocks/),
    });
  });

  test('a server that is down', async () => {
    const client = await start();
    await bind.stop();
    await expect(client.list()).rejects.toMatchObject(failure('unavailable', 'check --rfc2136-host'));
  });

  test('a refused transfer', async () => {
    const client = await start({ allowTransfer: '' });
    await expect(client.list()).rejects.toMatchObject(
      failure('denied', "add the key poddns to the zone's allow-transfer"),
    );
  });

  test('a zone that takes no updates from us', async () => {
    const client = await start({ allowUpdate: 'key person;' });
    await expect(client.apply(create(address('pod')))).rejects.toMatchObject(failure('denied', 'takes no updates'));
  });

  test('one name outside the update-policy', async () => {
    const client = await start({ updatePolicy: `grant poddns subdomain pods.${ZONE} A AAAA CNAME SRV TXT;` });
    await expect(client.apply(create(address('www')))).rejects.toMatchObject(failure('refused', 'update-policy'));
    await client.apply(create(address('a.pods')));
    await client.apply(update(address('a.pods'), address('a.pods', 2)));
    expect(await bind.serial()).toBe(3);
  });

  test('a set past max-records-per-type', async () => {
    const client = await start();
    const write = client.apply(create(oversizedSet(`big.${ZONE}`)));
    await expect(write).rejects.toMatchObject(failure('refused', 'max-records-per-type'));
  });

  test('a zone at its max-records, where moves still work', async () => {
    const client = await start({ options: 'max-records 4;' });
    await client.apply(create(address('pod')));
    await expect(client.apply(create(address('more')))).rejects.toMatchObject(failure('full', 'max-records'));
    await client.apply(update(address('pod'), address('pod', 2)));
  });

  test('a journal that cannot be written', async () => {
    const client = await start({ records: { [ZONE]: 'pod A 192.0.2.1' } });
    mkdirSync(join(bind.dir, `${ZONE}.zone.jnl`));
    const write = client.apply(update(address('pod'), address('pod', 2)));
    await expect(write).rejects.toMatchObject(failure('denied', 'journal'));
  });
});
