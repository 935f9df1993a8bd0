import {
  chmodSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { ZoneDocument } from '../../providers/zonefile/document.ts';
import { ZoneSyntaxError } from '../../providers/zonefile/entries.ts';
import { FileLock } from '../../providers/zonefile/file-lock.ts';
import { UsageError } from '../../src/base/errors.ts';
import type { Caller, Listing } from '../../src/provider/provider.ts';
import { contentOf, create, guard, remove, update } from './client.ts';
import { tempDir } from '../lab/process.ts';
import { HAND_WRITTEN, openZoneFile, zonefileProvider } from '../support/zonefile.ts';

const HEAD = '$TTL 60\n@ SOA ns me 7 1 1 1 1\n';
const address = (host: string, last = 1) => ({
  name: `${host}.example.com`,
  type: 'A',
  ttl: 30,
  values: [`192.0.2.${last}`],
});
let folder: string;
let path: string;
const text = () => readFileSync(path, 'utf8');
const openWith = (content: string | Buffer) => {
  writeFileSync(path, content);
  return openZoneFile(folder);
};

beforeEach(() => {
  folder = tempDir('zonefile');
  path = join(folder, 'example.com.zone');
});

test('reading creates nothing, and the first write creates the folder', async () => {
  const client = await openZoneFile(join(folder, 'a', 'b'));
  expect((await client.list()).map(({ type }) => type)).toEqual(['SOA', 'NS']);
  expect(await client.read('pod.example.com')).toEqual([]);
  expect(readdirSync(folder)).toEqual([]);
  await client.apply(create(address('pod')));
  expect(readdirSync(join(folder, 'a', 'b'))).toEqual(['example.com.zone']);
});

test('writes this format, which later releases must read', async () => {
  const client = await openWith(`${HEAD}; mine\nwww A 192.0.2.80`);
  await client.apply(create(address('pod')), create(client.set('a-pod.example.com', 'TXT', ['é"\n$INCLUDE x'], 30)));
  await client.apply(update(address('pod'), address('pod', 2)));
  expect(text()).toBe(String.raw`$TTL 60
@ SOA ns me 9 1 1 1 1
; mine
www A 192.0.2.80
pod.example.com. 30 IN A 192.0.2.2
a-pod.example.com. 30 IN TXT "\195\169\"\010$INCLUDE x"
`);
});

test('the serial wraps around, and a write of guards alone leaves it', async () => {
  const client = await openWith(HEAD.replace('7', '4294967295'));
  await client.apply(create(address('pod')));
  await client.apply(guard(address('pod')));
  expect(text()).toContain('me 1 1 1 1 1');
  expect(contentOf(await client.list())).toEqual(contentOf(await (await openZoneFile(folder)).list()));
});

test.each([
  ['LF', HAND_WRITTEN],
  ['CRLF and a BOM', `\ufeff${HAND_WRITTEN.replaceAll('\n', '\r\n')}`],
])('with %s, removing or changing any one set leaves the others and every comment', async (_, content) => {
  const withoutSoa = async () => (await (await openZoneFile(folder)).list()).filter(({ type }) => type !== 'SOA');
  writeFileSync(path, HAND_WRITTEN);
  const sets = await withoutSoa();
  expect(sets).toHaveLength(14);
  for (const set of sets) {
    for (const after of set.type === 'A' ? [undefined, { ...set, ttl: 1, values: ['192.0.2.99'] }] : [undefined]) {
      await (await openWith(content)).apply({ key: set, before: set, after });
      expect(contentOf(await withoutSoa())).toEqual(
        contentOf(sets.flatMap((other) => (other === set ? (after ?? []) : other))),
      );
      for (const comment of ['café', '; who', '; serial', '; first pod', '; a note between', '; why'])
        expect(text()).toContain(comment);
      expect(text()).not.toMatch(content === HAND_WRITTEN ? /\r/ : /[^\r]\n|\ufeff/);
    }
  }
});

test('a damaged file is either refused, or survives the removal of its sets in any order', () => {
  const damage = fc.array(
    fc.tuple(fc.nat(HAND_WRITTEN.length), fc.nat(3), fc.constantFrom(...' \n\t;"()\\.@$1x', '')),
    { maxLength: 2 },
  );
  let survivors = 0;
  fc.assert(
    fc.property(damage, fc.array(fc.nat(), { maxLength: 8 }), (edits, picks) => {
      const content = edits.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), HAND_WRITTEN);
      let document: ZoneDocument;
      try {
        document = new ZoneDocument('example.com', { text: Buffer.from(content).toString('latin1'), path });
      } catch (error) {
        return expect(error).toBeInstanceOf(ZoneSyntaxError);
      }
      survivors++;
      for (const pick of picks) {
        const sets = document.allSets().filter(({ type }) => type !== 'SOA');
        document.edit(sets.length > 0 ? [remove(sets[pick % sets.length])] : []);
      }
      const reread = new ZoneDocument('example.com', { text: document.toBytes().toString('latin1'), path });
      expect(contentOf(reread.allSets())).toEqual(contentOf(document.allSets()));
    }),
    { seed: 1035, numRuns: 1500 },
  );
  expect(survivors).toBeGreaterThan(300);
});

test.each<[string | Buffer, string]>([
  [`${HEAD}$INCLUDE other\n`, ':3: cannot include'],
  [`${HEAD}$INCLUDE .\n`, ':3: cannot include'],
  [`${HEAD}$IMPORT other\n`, ':3: "$IMPORT" is not a directive'],
  [`${HEAD}$GENERATE 2-1 h$ A 192.0.2.$\n`, ':3: "2-1" is not a range'],
  [`${HEAD}$GENERATE 1-2/0 h$ A 192.0.2.$\n`, ':3: "1-2/0" is not a range'],
  [`${HEAD}$GENERATE 1-2 h\${0,9999999999} A 192.0.2.$\n`, ':3: "${0,9999999999}" is not a modifier'],
  [`${HEAD}$GENERATE 255-256 h$ A 192.0.2.$\n`, ':3: "192.0.2.256" is not the data'],
  [`${HEAD}$GENERATE 0-2000000000 h$ A 192.0.2.1\n`, ":3: $GENERATE is past the zone's limit"],
  [`${HEAD}$GENERATE 0-9999 h$ SPF ${'x'.repeat(500_000)}\n`, ":3: $GENERATE is past the zone's limit"],
  [`${HEAD}a TXT "open\n`, ':3: a quote is not closed'],
  [`${HEAD}a TXT ( "x"\nb A 192.0.2.1\n`, ':3: a parenthesis is not closed'],
  [`${HEAD}a A 192.0.2.256\n`, ':3: "192.0.2.256" is not the data'],
  [`${HEAD} www A 192.0.2.1\n`, ':3: "www" is not a record type'],
  [`${HEAD}a CH A 192.0.2.1\n`, ':3: "CH" is not a record type of class IN'],
  [`${HEAD}a..b A 192.0.2.1\n`, ':3: "a..b" is not a DNS name'],
  [`${HEAD}a 5x A 192.0.2.1\n`, ':3: "5x" is not a TTL'],
  [`${HEAD}a \x1b[31m\n`, ':3: "?[31m" is not'],
  [`${HEAD}a TXT "${'x'.repeat(256)}"\n`, ':3: a TXT string is over 255'],
  [`${HEAD}a TXT ${'x'.repeat(2 ** 21)}\n`, ':3: an entry is over 1 MiB'],
  [`${HEAD}@ RRSIG SOA 13 2 60 1 1 1 example.com. AA==\n`, ':3: the zone is signed'],
  [`${HEAD}@ SOA ns me 8 1 1 1 1\n`, ':3: this SOA differs'],
  ['$ORIGIN example.org.\n@ 60 SOA ns me 7 1 1 1 1\n', ': it has no SOA record for example.com'],
  [`${HEAD}sub SOA ns me 7 1 1 1 1\n`, ':3: an SOA must be at example.com'],
  ['a A 192.0.2.1\n@ SOA ns me 7 1 1 1 1\n', ':1: the record has no TTL'],
  [Buffer.from(`\ufeff${HEAD}`, 'utf16le'), ':1: the text is not UTF-8'],
  ['', ': it has no SOA record'],
  [HEAD + '\n'.repeat(1_000_000), ' is past the limit'],
])('refuses bad file %# with its line, and leaves it', async (content, message) => {
  const client = await openWith(content);
  const refusal = { kind: 'denied', message: expect.stringContaining(path + message) };
  await expect(client.list()).rejects.toMatchObject(refusal);
  await expect(client.apply(create(address('pod')))).rejects.toMatchObject(refusal);
  expect(readFileSync(path).equals(Buffer.from(content))).toBe(true);
  expect(readdirSync(folder)).toEqual(['example.com.zone']);
});

describe('$INCLUDE', () => {
  const include = (content: string, name = 'other') => writeFileSync(join(folder, name), content);

  test.each([
    ['a A 192.0.2.1\nb A 192.0.2.256\n', 'other:2: "192.0.2.256" is not the data'],
    ['hunter2 hunter2\n', 'other:1: this is not a valid record or directive;'],
    ['$INCLUDE other\n', 'other:1: a file includes itself'],
    ['@ SOA ns me 7 1 1 1 1\n', 'other:1: the SOA must be in the zone file itself'],
    ['$INCLUDE empty\n'.repeat(1000), 'other:1000: the zone includes files more than 1000 times'],
    ['\n'.repeat(999_999), 'example.com.zone:3: with this $INCLUDE, the zone is past the limit'],
  ])('refuses bad file %#', async (content, message) => {
    include(content);
    include('', 'empty');
    await expect((await openWith(`${HEAD}$INCLUDE other\n`)).list()).rejects.toThrow(message);
  });

  test('an edit to an included file is seen', async () => {
    include('pod 30 A 192.0.2.1\n');
    const { provider, zone } = await openWith(`${HEAD}$INCLUDE other\n`);
    const caller = { read: (_, send) => send() } as Caller;
    const { version } = (await provider.listRecords(zone, caller)) as Listing;
    expect(await provider.listRecords(zone, caller, version)).toBe('unchanged');
    include('pod 30 A 192.0.2.2\n');
    expect(await provider.listRecords(zone, caller, version)).toMatchObject({
      sets: [{ type: 'SOA' }, { ...address('pod', 2), unmodelled: 'other' }],
    });
  });

  test('an included set is never changed, and keeps a CNAME from its name', async () => {
    include('pod 30 A 192.0.2.1\n');
    const client = await openWith(`${HEAD}$INCLUDE other\n`);
    await expect(client.apply(remove(address('pod')))).rejects.toMatchObject({ kind: 'refused' });
    const alias = client.set('pod.example.com', 'CNAME', ['example.org.']);
    await expect(client.apply(create(alias))).rejects.toMatchObject({ kind: 'stale' });
    expect(text()).toBe(`${HEAD}$INCLUDE other\n`);
  });

  test('a record that an included file inherits from can move, but cannot go', async () => {
    include('  TXT note\n');
    const client = await openWith(`${HEAD}pod 30 A 192.0.2.1\n$INCLUDE other\n`);
    await client.apply(update(address('pod'), address('pod', 2)));
    await expect(client.apply(remove(address('pod', 2)))).rejects.toThrow("state both on the file's first record");
    include('pod 60 TXT note\n');
    await client.apply(remove(address('pod', 2)));
    expect(await client.read('pod.example.com')).toMatchObject([{ type: 'TXT' }]);
  });
});

test('refuses a huge file', async () => {
  const client = await openWith(HEAD);
  truncateSync(path, 2 ** 32);
  await expect(client.list()).rejects.toThrow('past the limit of 128 MiB');
});

test('sees a hand edit that keeps the size, serial and time', async () => {
  const client = await openWith(HEAD);
  await client.apply(create(address('pod')));
  const { atime, mtime } = statSync(path);
  writeFileSync(path, text().replace('192.0.2.1', '192.0.2.7'));
  utimesSync(path, atime, mtime);
  await expect(client.apply(update(address('pod'), address('pod', 2)))).rejects.toMatchObject({ kind: 'stale' });
  expect(await client.read('pod.example.com')).toEqual([address('pod', 7)]);
});

test('a move does not parse the file again', async () => {
  const client = await openWith(`${HEAD}www A 192.0.2.80\npod A 192.0.2.1\n`);
  const [before] = await client.read('www.example.com');
  await client.apply(update(address('pod'), address('pod', 2)));
  expect((await client.read('www.example.com'))[0]).toBe(before);
});

test('keeps the mode, and writes through a symbolic link', async () => {
  const real = join(tempDir('zonefile'), 'db.example');
  writeFileSync(real, HEAD);
  chmodSync(real, 0o640);
  symlinkSync(real, path);
  await (await openZoneFile(folder)).apply(create(address('pod')));
  expect(lstatSync(path).isSymbolicLink()).toBe(true);
  expect(statSync(real).mode & 0o777).toBe(0o640);
  expect(readFileSync(real, 'utf8')).toContain('pod.example.com.');
});

test('a writer that stalls loses the lock, and cannot overwrite the next one', async () => {
  const stalled = await FileLock.acquire(path, AbortSignal.timeout(60_000));
  const [draft] = readdirSync(folder);
  await expect(FileLock.acquire(path, AbortSignal.timeout(100))).rejects.toThrow(/aborted/);
  utimesSync(join(folder, draft), 0, 0);
  const next = await FileLock.acquire(path, AbortSignal.timeout(60_000));
  expect(await stalled.replace(Buffer.from('late'), undefined)).toBe(false);
  expect(existsSync(path)).toBe(false);
  expect(await next.replace(Buffer.from('next'), undefined)).toBe(true);
  await Promise.all([stalled.release(), next.release()]);
  expect(text()).toBe('next');
});

test('a file that a person saves during a write is not overwritten', async () => {
  writeFileSync(path, 'old');
  const read = statSync(path);
  const lock = await FileLock.acquire(path, AbortSignal.timeout(60_000));
  writeFileSync(path, 'by hand');
  expect(await lock.replace(Buffer.from('ours'), read)).toBe(false);
  await lock.release();
  expect(text()).toBe('by hand');
});

test('refuses a name that would stop BIND loading the zone, or add a line', async () => {
  const client = await openWith(HEAD);
  expect(client.provider.storedForm(client.zone, address('my_pod'))).toMatch(/no underscore/);
  await expect(client.apply(create(address('a A 192.0.2.9\nb')))).rejects.toMatchObject({ kind: 'refused' });
  expect(text()).toBe(HEAD);
});

test('names a missing setting, or a folder that is a file', async () => {
  expect(() => zonefileProvider(undefined)).toThrow('--zonefile-dir');
  expect(() => zonefileProvider(folder, [])).toThrow('--domain-filter');
  expect(() => zonefileProvider(folder, ['../x'])).toThrow(UsageError);
  writeFileSync(path, HEAD);
  await expect((await openZoneFile(path)).list()).rejects.toThrow('check that --zonefile-dir is a folder');
});
