import { FINDING_LIFETIME_MS } from '../../providers/webhook/quirks.ts';
import { STUCK_ADDRESS_GRACE_MS } from '../../providers/webhook/retry.ts';
import { WAIT_AFTER_CUT_MS } from '../../providers/webhook/unfinished-writes.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { webhookProvider } from '../fakes/webhook-provider.ts';
import { SIDECARS, startWebhook, type FakeWebhook, type WebhookOptions } from '../fakes/webhook.ts';
import { waitFor } from '../lab/process.ts';
import { contentOf, create, marking, remove, update, ZoneClient } from './client.ts';

// The provider against the faults of real sidecars. webhook-product.test.ts runs the same sidecars under the CLI.

const ZONE = 'example.com';
const POD = `kafka-0.${ZONE}`;
const SRV = `_kafka._tcp.${ZONE}`;
let server: FakeWebhook;
let us: ZoneClient;

const connect = async (timeoutMs?: number) =>
  ZoneClient.open(await webhookProvider(server.url, [ZONE], timeoutMs), ZONE);
async function start(options: WebhookOptions = {}) {
  server = await startWebhook(options);
  us = await connect();
}
afterEach(async () => {
  jest.restoreAllMocks();
  us.close();
  await server.stop();
});

function passTime(ms: number) {
  const later = performance.now() + ms;
  jest.spyOn(performance, 'now').mockReturnValue(later + 1);
}

const ips = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, index) => `10.0.0.${from + index}`);
const address = (values: string[], name = POD) => us.set(name, 'A', values, 30);
const parked = () => us.set(POD, 'CNAME', [`_poddns-parked.${POD}.`], 5);
const markerFor = ({ name, type }: RecordSet) => us.set(`${type.toLowerCase()}-${name}`, 'TXT', ['us'], 300);
const claim = (set: RecordSet) => [create(set), marking(set, create(markerFor(set)))];
const release = (set: RecordSet) => [remove(set), marking(set, remove(markerFor(set)))];
const linesAt = (name: string) => server.dump().filter((line) => line.startsWith(`${name}. `));
const valuesAt = (name: string) => linesAt(name).map((line) => line.split(' ').at(-1));

describe('a TTL floor', () => {
  test('is found once for a whole batch, and a restart sees no drift', async () => {
    await start(SIDECARS.stackit);
    const sets = ips(1, 50).map((ip, index) => address([ip], `kafka-${index}.${ZONE}`));
    await us.apply(...sets.flatMap(claim));
    expect(linesAt(POD)).toEqual([`${POD}. 60 IN A 10.0.0.1`]);
    expect(contentOf(await (await connect()).list())).toEqual(contentOf([...sets, ...sets.map(markerFor)]));
    expect(server.calls.filter(({ status }) => status === 500)).toHaveLength(2);

    server.calls.length = 0;
    await us.apply(...claim(parked()), ...release(sets[0]));
    expect(linesAt(POD)).toEqual([`${POD}. 60 IN CNAME _poddns-parked.${POD}.`]);
  });

  test('is not inferred from a passing fault', async () => {
    await start();
    server.fail('ApplyChanges', { status: 500 }, 1);
    const [data] = await us.apply(...claim(address(['10.0.0.1'])));
    expect(linesAt(POD)).toEqual([`${POD}. 30 IN A 10.0.0.1`]);
    for (const skip of [0, 1]) server.fail('ApplyChanges', { status: 500 }, skip);
    await expect(us.apply(update(data, address(['10.0.0.2'])))).rejects.toMatchObject({ kind: 'refused' });
    expect(linesAt(POD)).toEqual([`${POD}. 30 IN A 10.0.0.1`]);
  });

  test('that is too high to try is named as a likely cause', async () => {
    await start({ refuses: ({ recordTTL }) => recordTTL! < 3600 });
    await expect(us.apply(...claim(address(['10.0.0.1'])))).rejects.toThrow('a TTL as low as 300');
  });
});

describe('a set that does not fit', () => {
  const limits: [string, WebhookOptions][] = [
    ['fails in silence', SIDECARS.azure],
    ['is refused', { refuses: ({ targets }) => targets.length > 20 }],
    ['is deleted and then refused', { deletesFirst: true, refuses: ({ targets }) => targets.length > 20 }],
    ['is cut in silence', { stores: (it) => ({ ...it, targets: it.targets.slice(0, 20) }) }],
  ];

  test.each(limits)('and %s keeps 20 live addresses and no dead one', async (_, options) => {
    await start(options);
    const [data] = await us.apply(...claim(address(ips(1, 20))));
    const [stored] = await us.apply(update(data, address(ips(4, 40))));
    expect(valuesAt(POD)).toEqual(stored.values);
    expect(stored.values).toHaveLength(20);
    expect(ips(4, 40)).toEqual(expect.arrayContaining([...stored.values]));

    expect(address(ips(4, 40)).values).toHaveLength(20);
    expect(address(ips(4, 40), `other.${ZONE}`).values).toHaveLength(37);
    passTime(FINDING_LIFETIME_MS);
    expect(address(ips(4, 40)).values).toHaveLength(37);
  });

  test('for one bad value loses its dead addresses, and is not taken to be too large', async () => {
    await start({ hidesFailures: true, refuses: ({ targets }) => targets.includes('10.0.0.4') });
    const [data] = await us.apply(...claim(address(ips(1, 3))));
    await expect(us.apply(update(data, address(ips(2, 4))))).rejects.toThrow('some sidecars only log a failed write');
    expect(valuesAt(POD)).toEqual(ips(2, 3));
    expect(address(ips(2, 4)).values).toHaveLength(3);
  });

  test("is left alone once a stranger's value arrives", async () => {
    await start(SIDECARS.azure);
    const [data] = await us.apply(...claim(address(ips(1, 20))));
    server.before('ApplyChanges', () => server.seed([{ dnsName: POD, recordType: 'A', targets: ['192.0.2.7'] }]), 1);
    await expect(us.apply(update(data, address(ips(4, 40))))).rejects.toMatchObject({ kind: 'stale' });
    expect(valuesAt(POD)).toEqual(['192.0.2.7']);
  });
});

test('a dead address that cannot be replaced is deleted, but not at the first failure', async () => {
  await start(SIDECARS.azure);
  const [data] = await us.apply(...claim(address(['10.0.0.1'])));
  server.refusedNames.add(POD);
  const move = () => us.apply(update(data, address(['10.0.0.2'])));
  await expect(move()).rejects.toMatchObject({ kind: 'refused' });
  expect(valuesAt(POD)).toEqual(['10.0.0.1']);
  passTime(STUCK_ADDRESS_GRACE_MS);
  await expect(move()).rejects.toMatchObject({ kind: 'unavailable' });
  expect(valuesAt(POD)).toEqual([]);
});

describe('a write that timed out', () => {
  let first: RecordSet;
  let other: RecordSet;
  const moveTo = async (ip: string) => us.apply(update(await us.get(first), address([ip])));
  beforeEach(async () => {
    await start();
    [first, other] = await us.apply(create(address(['10.0.0.1'])), create(address(['10.0.1.1'], `other.${ZONE}`)));
  });

  async function expectOnlyItsNameToWait() {
    await expect(moveTo('10.0.0.3')).rejects.toThrow(`may still be applying an earlier write to ${POD}`);
    await us.apply(update(other, address(['10.0.1.2'], other.name)));
    expect(valuesAt(POD)).toEqual(['10.0.0.1']);
  }

  test.each([true, false])('holds its name until the sidecar answers (it succeeds: %p)', async (succeeds) => {
    us = await connect(1500);
    let finish: () => void;
    const finished = new Promise<void>((resolve) => (finish = resolve));
    server.before('ApplyChanges', () => finished.then(() => (succeeds ? undefined : { status: 500 })));
    await expect(moveTo('10.0.0.2')).rejects.toThrow('no reply came in time');
    passTime(WAIT_AFTER_CUT_MS);
    await expectOnlyItsNameToWait();
    jest.restoreAllMocks();
    finish!();
    await waitFor('the later move', () => moveTo('10.0.0.3'));
    expect(valuesAt(POD)).toEqual(['10.0.0.3']);
  });

  test.each(['cut', 'gateway'] as const)('(%s) holds its name until it shows', async (how) => {
    const land = server.timeOutNextWrite(how);
    await expect(moveTo('10.0.0.2')).rejects.toMatchObject({ kind: 'unavailable' });
    await expectOnlyItsNameToWait();
    land();
    expect(valuesAt(POD)).toEqual(['10.0.0.2']);
    await moveTo('10.0.0.3');
    expect(valuesAt(POD)).toEqual(['10.0.0.3']);
  });

  test('and never shows holds its name for a limited time', async () => {
    server.timeOutNextWrite('cut');
    await expect(moveTo('10.0.0.2')).rejects.toMatchObject({ kind: 'unavailable' });
    passTime(WAIT_AFTER_CUT_MS);
    await moveTo('10.0.0.3');
    expect(valuesAt(POD)).toEqual(['10.0.0.3']);
  });
});

describe('parking', () => {
  /** The calls from the first request that touches the name's data to the last. */
  async function swap(from: RecordSet[], to: RecordSet[]) {
    server.calls.length = 0;
    await us.apply(...to.flatMap(claim), ...from.flatMap(release));
    expect(valuesAt(POD).sort()).toEqual(to.flatMap(({ values }) => values).sort());
    const touches = server.calls.map((it) => it.operation === 'ApplyChanges' && it.body.includes(`"dnsName":"${POD}"`));
    return server.calls.slice(touches.indexOf(true), touches.lastIndexOf(true) + 1).map(({ operation }) => operation);
  }
  const dualStack = () => [address(['10.0.0.1']), us.set(POD, 'AAAA', ['2001:db8::1'])];
  const otherAaaa = { dnsName: `other.${ZONE}`, recordType: 'AAAA', targets: ['2001:db8::2'] };

  test('is one request each way where the sidecar deletes first', async () => {
    await start({ deletesFirst: true });
    server.seed([otherAaaa]);
    await us.apply(...dualStack().flatMap(claim));
    expect(await swap(dualStack(), [parked()])).toEqual(['ApplyChanges']);
    expect(await swap([parked()], dualStack())).toEqual(['ApplyChanges']);
  });

  test('is two consecutive requests once the sidecar has shown that it creates first', async () => {
    await start();
    server.seed([otherAaaa]);
    await us.apply(...dualStack().flatMap(claim));
    await swap(dualStack(), [parked()]);
    expect(await swap([parked()], dualStack())).toEqual(['ApplyChanges', 'ApplyChanges']);
  });

  test("that the sidecar refuses does not bring the dead pod's address back", async () => {
    await start(SIDECARS.mikrotik);
    const [data] = await us.apply(...claim(address(['10.0.0.1'])));
    await expect(us.apply(...claim(parked()), ...release(data))).rejects.toMatchObject({ kind: 'unavailable' });
    expect(server.dump()).toEqual([`a-${POD}. 300 IN TXT "us"`]);
  });
});

test.each<[string, WebhookOptions]>([
  ['as it is sent', {}],
  ["like Hetzner's", SIDECARS.hetzner],
  ['without returning it', { hiddenTypes: ['PTR'] }],
])('PTR has an absolute target through a sidecar that stores it %s', async (_, options) => {
  await start(options);
  const ptr = (target: string) => us.set(`1.reverse.${ZONE}`, 'PTR', [`${target}.${ZONE}.`]);
  const [first] = await us.apply(...claim(ptr('kafka-0')));
  await us.apply(update(first, ptr('kafka-1')));
  expect(valuesAt(first.name)).toEqual([`kafka-1.${ZONE}.`]);
  expect((await (await connect()).get(first)).values).toEqual([`kafka-1.${ZONE}.`]);
});

describe('notes as version 0.1.0 wrote them', () => {
  const txt = (dnsName: string, ...texts: string[]) => ({
    dnsName,
    recordType: 'TXT',
    recordTTL: 900,
    targets: texts.map((text) => `"${text}"`),
  });
  beforeEach(async () => {
    await start();
    server.seed([
      { dnsName: POD, recordType: 'A', recordTTL: 900, targets: ['10.0.0.1'] },
      txt(`a-${POD}`, 'us'),
      txt(`_poddns-sent-a.${POD}`, 'ttl=30,900', `ttl=300,900,a-${POD}`),
      txt(`_poddns-sent-srv.${SRV}`, 'ttl=30,30', `value=0,50,9092,${POD}.`, `value=0,50,9092,kafka-1.${ZONE}.`),
    ]);
  });

  test('are read whole', async () => {
    const pod = address(['10.0.0.1']);
    const srv = us.set(SRV, 'SRV', [`0 50 9092 ${POD}.`, `0 50 9092 kafka-1.${ZONE}.`], 30);
    expect(contentOf(await us.list())).toEqual(contentOf([pod, markerFor(pod), srv]));
  });

  test('do not stand for a missing set once the sidecar returns its type', async () => {
    server.seed([{ dnsName: `_ldap._tcp.${ZONE}`, recordType: 'SRV', targets: [`0 0 389 ldap.${ZONE}.`] }]);
    expect(await us.read(SRV)).toEqual([]);
  });
});

describe('check', () => {
  async function findings() {
    server.calls.length = 0;
    const results = await us.provider.check!([us.zone], us.caller);
    expect(server.calls.map(({ operation }) => operation)).not.toContain('ApplyChanges');
    return results.map(({ status, message }) => `${status}: ${message}`);
  }
  const srv = () => us.set(SRV, 'SRV', [`0 50 9092 ${POD}.`]);
  const matching = (...patterns: RegExp[]) => patterns.map((it) => expect.stringMatching(it));

  test('warns of unproven types, and passes once they are stored', async () => {
    await start();
    expect(await findings()).toEqual(matching(/^warning: .* no TXT .*Pi-hole/, /^warning: .* no SRV/));
    await us.apply(...claim(srv()));
    expect(await findings()).toEqual(matching(/^ok: .* TXT/, /^ok: .* SRV/));
  });

  test('names the types that the sidecar drops', async () => {
    await start({ adjust: SIDECARS.pihole.stores });
    expect(await findings()).toEqual(matching(/^failed: .* cannot store TXT/, /^warning: .* cannot store SRV/));
  });

  test('names an SRV set that was accepted and never returned', async () => {
    await start(SIDECARS.azure);
    await expect(us.apply(...claim(srv()))).rejects.toMatchObject({ kind: 'refused' });
    expect(await findings()).toEqual(
      matching(/^ok/, /no SRV record/, /^warning: The sidecar accepted _kafka._tcp.example.com SRV/),
    );
  });

  test('names raised TTLs, and targets that may be relative', async () => {
    await start(SIDECARS.hetzner);
    await us.apply(...claim(address(['10.0.0.1'])));
    server.seed([{ dnsName: SRV, recordType: 'SRV', targets: [`0 50 9092 ${POD}`] }]);
    expect(await findings()).toEqual(matching(/^ok/, /^ok/, /^warning: .* no final dot/, /^warning: .* 60 s for 30 s/));
  });
});
