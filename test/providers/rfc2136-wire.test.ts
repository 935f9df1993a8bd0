import packet from 'dns-packet';
import fc from 'fast-check';
import { decodeValue, encodeValue, heldData, typeName } from '../../providers/rfc2136/rdata.ts';
import { SignedExchange } from '../../providers/rfc2136/tsig.ts';
import { encodeUpdate } from '../../providers/rfc2136/update.ts';
import { BadReply, dataOf, decodeMessage, encodeName, Reader } from '../../providers/rfc2136/wire.ts';
import { ProviderError, UsageError } from '../../src/base/errors.ts';
import { create, guard, guardAbsent, marking, remove, update, ZoneClient } from './client.ts';
import { rfc2136Provider, ZONE, type Rfc2136Settings } from '../support/rfc2136.ts';

const SEEDED = { seed: 2136, numRuns: 3000 };
const neverContacted = {
  host: '127.0.0.1',
  port: 1,
  key: { name: 'poddns', algorithm: 'hmac-sha256', secret: 'c2VjcmV0' },
};
const open = (settings?: Rfc2136Settings) => ZoneClient.open(rfc2136Provider(neverContacted, settings), ZONE);

describe('the wire format', () => {
  const key = { name: 'poddns', algorithm: 'hmac-sha256', secret: Buffer.from('secret') };
  const unsigned = packet.encode({
    type: 'response',
    questions: [{ name: ZONE, type: 'AXFR' }],
    answers: [
      { name: ZONE, type: 'SOA', data: { mname: 'ns.example.com', rname: 'me.example.com', serial: 7 } },
      { name: 'A.example.com', type: 'A', data: '192.0.2.1' },
      { name: 'a.example.com', type: 'AAAA', data: '2001:db8:0:0:0:0:0:1' },
      { name: 'a.example.com', type: 'TXT', data: ['one', 'two'] },
      { name: 'c.example.com', type: 'CNAME', data: 'A.example.com' },
      { name: 's.example.com', type: 'SRV', data: { priority: 1, weight: 2, port: 3, target: 'a.example.com' } },
    ],
  });
  const valuesOf = (bytes: Buffer) => {
    const message = decodeMessage(bytes);
    return message.answers.map((record) => decodeValue(typeName(record.type), dataOf(message, record)).value);
  };

  test('reads what another encoder wrote', () => {
    expect(valuesOf(unsigned)).toEqual([
      'ns.example.com. me.example.com. 7 0 0 0 0',
      '192.0.2.1',
      '2001:db8::1',
      'onetwo',
      'a.example.com.',
      '1 2 3 a.example.com.',
    ]);
  });

  test('damaged or forged messages are never accepted, and never fail in another way', () => {
    const exchange = () => new SignedExchange(key, unsigned, 'server');
    const signedAsRequest = exchange().request;
    const edits = fc.array(fc.tuple(fc.nat(signedAsRequest.length - 1), fc.oneof(fc.nat(255), fc.constant(0xc0))), {
      maxLength: 6,
    });
    fc.assert(
      fc.property(edits, fc.option(fc.nat(signedAsRequest.length)), (changes, cut) => {
        const bytes = Buffer.from(signedAsRequest);
        for (const [at, byte] of changes) bytes[at] = byte;
        const damaged = bytes.subarray(0, cut ?? undefined);
        const failureOf = (read: () => unknown) => {
          try {
            read();
            return 'none';
          } catch (error) {
            return error instanceof BadReply || error instanceof ProviderError ? 'clean' : error;
          }
        };
        expect(['none', 'clean']).toContain(failureOf(() => valuesOf(damaged)));
        expect(failureOf(() => exchange().verify(decodeMessage(damaged)))).toBe('clean');
      }),
      SEEDED,
    );
  });

  test.each([
    ['points at itself', [0xc0, 0]],
    ['points back into itself', [1, 97, 0xc0, 0]],
    ['points forward', [0xc0, 2, 0]],
    ['has a reserved label type', [0x40, ...Array(64).fill(97), 0]],
    ['is over 255 bytes', [...Array(128).fill([1, 97]).flat(), 0]],
    ['has no end', [3, 97]],
  ])('refuses a name that %s', (_, bytes) => {
    expect(() => new Reader(Buffer.from(bytes)).name()).toThrow(BadReply);
  });

  const withLengths = (parts: Uint8Array[]) => Buffer.concat(parts.flatMap((part) => [Buffer.of(part.length), part]));

  test('any name keeps its bytes', () => {
    const labels = fc.array(fc.uint8Array({ minLength: 1, maxLength: 63 }), { maxLength: 3 });
    fc.assert(
      fc.property(labels, (parts) => {
        const bytes = withLengths([...parts, new Uint8Array()]);
        return encodeName(new Reader(bytes).name()).equals(bytes);
      }),
      SEEDED,
    );
  });

  test('any TXT record keeps its bytes, and any text its value', () => {
    const strings = fc.array(fc.uint8Array({ maxLength: 255 }), { maxLength: 3 });
    fc.assert(
      fc.property(strings, fc.string({ unit: 'grapheme', maxLength: 300, size: 'max' }), (parts, text) => {
        const bytes = withLengths(parts);
        const { value, exact } = decodeValue('TXT', new Reader(bytes));
        const [held] = heldData({
          name: ZONE,
          type: 'TXT',
          ttl: 0,
          values: [value],
          stored: exact === undefined ? undefined : [exact],
        });
        const written = typeof held === 'string' ? encodeValue('TXT', held) : held;
        expect(written.toString('hex')).toBe(bytes.toString('hex'));
        expect(decodeValue('TXT', new Reader(encodeValue('TXT', text)))).toEqual({ value: text });
      }),
      { ...SEEDED, numRuns: 300 },
    );
  });
});

describe('sizes', () => {
  test('a change weighs what it adds to a message, or a little more for a new CNAME', async () => {
    const client = await open();
    const address = client.set(`a.${ZONE}`, 'A', ['192.0.2.1', '192.0.2.2']);
    const text = client.set(`t.${ZONE}`, 'TXT', ['é'.repeat(300)]);
    const alias = client.set(address.name, 'CNAME', ['b.example.net.']);
    const added = (...changes: Parameters<typeof encodeUpdate>[1]) =>
      encodeUpdate(ZONE, changes).length - encodeUpdate(ZONE, []).length;
    const weight = (change: ReturnType<typeof create>) => client.provider.weigh(change).bytes;
    for (const change of [
      create(address),
      update(text, { ...text, ttl: 1 }),
      remove(alias),
      guard(text),
      guardAbsent(text),
    ]) {
      expect(weight(change)).toBe(added(change));
    }
    expect(weight(create(alias)) + weight(remove(address))).toBeGreaterThanOrEqual(
      added(create(alias), remove(address)),
    );
  });

  test('a large set keeps its first values, and can be rewritten beside a marker that lists them', async () => {
    const { provider, zone } = await open();
    const values = Array.from({ length: 5000 }, (_, index) => `10.0.${index >> 8}.${index & 255}`);
    const cut = provider.storedForm(zone, { name: `kafka.${ZONE}`, type: 'A', ttl: 30, values });
    if (typeof cut === 'string') throw new Error(cut);
    expect(cut.values).toEqual(values.slice(0, 655));
    const marker = { name: `a-kafka.${ZONE}`, type: 'TXT', ttl: 30, values: [cut.values.join()] };
    const bytes = [cut, marker].reduce((sum, set) => sum + provider.weigh(update(set, { ...set })).bytes, 0);
    expect(bytes).toBeLessThanOrEqual(zone.requestLimits.bytes);
  });

  test('what cannot fit is refused before it is sent', async () => {
    const client = await open();
    const huge = { name: `t.${ZONE}`, type: 'TXT', ttl: 30, values: ['x'.repeat(65_000)] };
    expect(client.provider.storedForm(client.zone, huge)).toMatch(/shorten it/);
    await expect(client.apply(create(huge))).rejects.toMatchObject({ kind: 'refused' });
    expect(client.calls).toEqual([]);
  });
});

describe('settings', () => {
  test('the TTL floor and the batch size apply, and markers do not count', async () => {
    const client = await open({
      'rfc2136-min-ttl': 90_000,
      'rfc2136-batch-change-size': 5,
      'rfc2136-zone': ['Example.COM.'],
    });
    const set = client.set(`a.${ZONE}`, 'A', ['192.0.2.1'], 30);
    expect(set.ttl).toBe(90);
    expect(client.zone.requestLimits.changes).toBe(5);
    expect([create(set), marking(set, create(set))].map((change) => client.provider.weigh(change).changes)).toEqual([
      1, 0,
    ]);
  });

  test('an IPv6 server may be given with or without brackets', () => {
    for (const host of ['::1', '[::1]'])
      expect(rfc2136Provider({ ...neverContacted, host }).nameServer).toBe('[::1]:1');
  });

  test.each<[Rfc2136Settings, string]>([
    [{ 'rfc2136-host': undefined }, 'set --rfc2136-host'],
    [{ 'rfc2136-host': 'ns.example.com:53' }, 'any port in --rfc2136-port'],
    [{ 'rfc2136-zone': [] }, 'name each one with --rfc2136-zone'],
    [{ 'rfc2136-zone': ['a..b'] }, '"a..b" is not'],
    [{ 'rfc2136-tsig-secret': undefined }, 'set PODDNS_RFC2136_TSIG_SECRET'],
    [{ 'rfc2136-tsig-keyname': undefined, 'rfc2136-tsig-secret': undefined }, '--rfc2136-insecure'],
    [{ 'rfc2136-tsig-keyname': 'two words' }, 'not a DNS name'],
    [{ 'rfc2136-tsig-secret': 'key "k" { secret "c2VjcmV0"; };' }, 'not base64'],
    [{ 'rfc2136-insecure': true }, 'remove one of the two'],
  ])('%j is a usage error that shows no secret', (settings, remedy) => {
    const start = () => rfc2136Provider(neverContacted, settings);
    expect(start).toThrow(UsageError);
    expect(start).toThrow(remedy);
    expect(start).not.toThrow('c2VjcmV0');
  });
});
