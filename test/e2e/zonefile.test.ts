import { Resolver } from 'node:dns/promises';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { zoneLines } from '../../src/dns/presentation.ts';
import { app } from '../support/manifests.ts';
import { zoneFolder } from '../support/zone-folder.ts';
import { create, remove, update } from '../providers/client.ts';
import { freePort, outputOf, runProcess, startProcess, tempDir } from '../lab/process.ts';
import { HAND_WRITTEN, openZoneFile } from '../support/zonefile.ts';

let folder: string;
let path: string;
const lowerCase = (text: string) => text.toLowerCase();
const writer = (...args: string[]) => ['--import', 'tsx', 'test/support/zonefile-writer.ts', folder, ...args];

/** The records as BIND reads them, less the SOA. `-i local` keeps it from looking up other zones. */
async function recordsByBind(): Promise<string[]> {
  const flags = ['-q', '-i', 'local', '-k', 'fail', '-w', folder, '-o', '-'];
  const dump = await outputOf('named-checkzone', [...flags, 'example.com', path]);
  const lines = dump.split('\n').map((line) => line.replace(/\s+/g, ' '));
  return lines.filter((line) => line && !line.includes(' SOA ')).sort();
}

beforeEach(() => {
  folder = tempDir('zonefile');
  path = join(folder, 'example.com.zone');
});

test('BIND accepts a new file, and CoreDNS serves it and follows a move', async () => {
  const client = await openZoneFile(folder);
  const note = `say "hi"; \\ (${'x'.repeat(300)})`;
  const [pod] = await client.apply(
    create(client.set('pod.example.com', 'A', ['192.0.2.1'])),
    create(client.set('pod.example.com', 'AAAA', ['100::'])),
    create(client.set('pod.example.com', 'TXT', [note])),
    create(client.set('*.any.example.com', 'CNAME', ['pod.example.com.'])),
    create(client.set('_kafka._tcp.example.com', 'SRV', ['0 50 9092 pod.example.com.'])),
  );
  expect(await recordsByBind()).toHaveLength(6);

  const port = await freePort();
  const corefile = join(tempDir('coredns'), 'Corefile');
  writeFileSync(corefile, `example.com:${port} {\n bind 127.0.0.1\n file ${path} {\n reload 1s\n }\n}\n`);
  const coredns = startProcess('coredns', ['-conf', corefile]);
  const resolver = new Resolver({ timeout: 1000 });
  resolver.setServers([`127.0.0.1:${port}`]);
  try {
    expect(await coredns.waitFor('an answer', () => resolver.resolve4(pod.name))).toEqual(['192.0.2.1']);
    expect(await resolver.resolve6(pod.name)).toEqual(['100::']);
    expect((await resolver.resolveTxt(pod.name)).flat().join('')).toBe(note);
    expect(await resolver.resolveCname('x.any.example.com')).toEqual([pod.name]);
    expect(await resolver.resolveSrv('_kafka._tcp.example.com')).toMatchObject([{ name: pod.name, port: 9092 }]);
    await client.apply(update(pod, { ...pod, values: ['192.0.2.2'] }));
    await coredns.waitFor('the move', async () => (await resolver.resolve4(pod.name))[0] === '192.0.2.2');
  } finally {
    await coredns.stop();
  }
});

test('BIND reads a hand-written file as poddns does, before and after each removal', async () => {
  writeFileSync(path, `${HAND_WRITTEN}\n`);
  let expected = await recordsByBind();
  const client = await openWith(`\ufeff${HAND_WRITTEN.replaceAll('\n', '\r\n')}`);
  const sets = (await client.list()).filter(({ name }) => name !== 'example.com' && !name.startsWith('ns.'));
  expect(sets).toHaveLength(11);
  for (const set of sets) {
    const start = `${set.name.replace('\\046', '\\.')}. ${set.ttl} IN ${set.type} `.toLowerCase();
    const others = expected.filter((line) => !line.toLowerCase().startsWith(start));
    expect(expected.length - others.length).toBe(set.values.length);
    await client.apply(remove(set));
    expected = others;
    expect(await recordsByBind()).toEqual(expected);
  }
});

const SOA = '@ SOA ns me 7 1h 10m 2w 77';
const APEX = '@ NS ns\nns A 192.0.2.53';
const INCLUDED: Record<string, string> = {
  hosts: 'h1 A 192.0.2.31\n$ORIGIN deep\nh2 A 192.0.2.32\n$INCLUDE "more hosts" more\n  TXT "of h2"\n',
  'more hosts': '@ 19 A 192.0.2.33\n$GENERATE 1-2 g$ CNAME @\n',
  ttl: '$TTL 99\n',
};

test.each([
  ['no $TTL', `${SOA}\n${APEX}\na 5 A 192.0.2.1\nb A 192.0.2.2`],
  ['a late $TTL', `${SOA}\n${APEX}\n$TTL 9\na A 192.0.2.1\nb 4000000000 A 192.0.2.2`],
  ['the SOA not first', `a 5 A 192.0.2.1\n${SOA}\n${APEX}\nb 6 A 192.0.2.2\nb 7 A 192.0.2.3\nc A 192.0.2.4`],
  ['the SOA repeated', `${SOA}\n${APEX}\na A 192.0.2.1\nexample.com. SOA NS me.example.com. ( 7 3600 600 2w 77 )`],
  ['$INCLUDE', `${SOA}\n${APEX}\na A 192.0.2.1\n$INCLUDE hosts sub ; lab\n  TXT "of a"\n$INCLUDE ttl\nb A 192.0.2.2`],
  [
    '$GENERATE',
    String.raw`a 5 A 192.0.2.1
$GENERATE 1-5/2 h$ A 192.0.2.$ ; odd ones
  TXT "of a"
${SOA}
${APEX}
$DATE 20200101000000
$generate 9-11 d$<-10,3>.o$<0,3,o>.x$<250,0,X> IN 8 PTR p$<+1>
$GENERATE 255-256 $<0,7,n>.n 9 IN AAAA 2001:db8::$<0,4,x>
$GENERATE 1-2 _s._tcp SRV "0 5 8$ h$"
$GENERATE 1-1 t$ TXT "\"cost $$$ \$\""
b A 192.0.2.2`.replace(/<(.*?)>/g, '{$1}'),
  ],
])('with %s, poddns reads what BIND loads, and each removal changes nothing else', async (_, content) => {
  for (const [name, text] of Object.entries(INCLUDED)) writeFileSync(join(folder, name), text);
  const client = await openWith(`${content}\n`);
  const sets = (await client.list()).filter(({ type }) => type !== 'SOA');
  let expected = await recordsByBind();
  expect(sets.flatMap(zoneLines).map(lowerCase).sort()).toEqual(expected.map(lowerCase).sort());

  const removable = sets.filter(({ name }) => /^[abc]\.example/.test(name));
  expect(removable.length).toBeGreaterThan(0);
  for (const set of removable) {
    await client.apply(remove(set));
    expected = expected.filter((line) => !zoneLines(set).includes(line));
    expect(await recordsByBind()).toEqual(expected);
  }
  const loaded = await outputOf('named-checkzone', ['-i', 'local', '-w', folder, 'example.com', path]);
  expect(loaded).toContain(`loaded serial ${7 + removable.length}`);
  for (const [name, text] of Object.entries(INCLUDED)) expect(readFileSync(join(folder, name), 'utf8')).toBe(text);
});

test.each(readdirSync('test/cases/zones'))('sync adds its records to %s, and keeps its lines', async (name) => {
  const zone = zoneFolder();
  [folder, path] = [zone.folder, join(zone.folder, 'example.com.zone')];
  const original = readFileSync(`test/cases/zones/${name}`, 'utf8');
  writeFileSync(path, original);
  const before = await recordsByBind();
  expect((await zone.run('sync', app())).code).toBe(0);
  expect(await recordsByBind()).toEqual(
    expect.arrayContaining([...before, 'kafka-0.kafka.example.com. 30 IN A 10.0.0.1']),
  );
  expect(zone.text()).toContain(original.replace('2027010101', '2027010102').replaceAll(' 41 ', ' 42 '));
  expect((await zone.run('diff', app())).code).toBe(0);
});

test('included and generated records are conflicts, even for adopt', async () => {
  const zone = zoneFolder();
  [folder, path] = [zone.folder, join(zone.folder, 'example.com.zone')];
  writeFileSync(join(folder, 'hosts'), 'kafka-0.kafka A 192.0.2.1\n');
  writeFileSync(path, `${SOA}\n${APEX}\n$INCLUDE hosts\n$GENERATE 1-1 kafka-$.kafka CNAME ns\n`);
  const podRecords = async () => (await recordsByBind()).filter((line) => /^kafka-[01]\./.test(line));
  const before = await podRecords();
  await zone.run('adopt', app(), '--yes');
  const { skipped } = JSON.parse((await zone.run('sync', app(), '-o', 'json')).stdout);
  expect(skipped).toMatchObject([0, 1].map((pod) => ({ name: `kafka-${pod}.kafka.example.com`, cause: 'conflict' })));
  expect(await podRecords()).toEqual(before);
  expect(await recordsByBind()).toContain('kafka.example.com. 30 IN A 10.0.0.1');
});

test('BIND loads a name swapped between addresses and a CNAME in one write, and a PTR', async () => {
  const client = await openZoneFile(folder);
  const address = client.set('pod.example.com', 'A', ['192.0.2.1'], 30);
  const parked = client.set('pod.example.com', 'CNAME', ['_poddns-parked.pod.example.com.'], 5);
  const pointer = client.set('1.example.com', 'PTR', ['pod.example.com.'], 30);
  const service = client.set('_db._tcp.example.com', 'SRV', ['0 0 1 pod.example.com.'], 30);
  const others = await client.apply(create(pointer), create(service));
  await client.apply(create(address));
  for (const [from, to] of [
    [address, parked],
    [parked, address],
  ]) {
    await client.apply(create(to), remove(from));
    const records = (await recordsByBind()).filter((line) => !line.includes(' NS '));
    expect(records).toEqual([to, ...others].flatMap(zoneLines).sort());
  }
});

test('three processes that edit one set lose no value', async () => {
  const client = await openZoneFile(folder);
  const [shared] = await client.apply(create(client.set('shared.example.com', 'TXT', ['first'])));
  await Promise.all(['a', 'b', 'c'].map((owner) => outputOf(process.execPath, writer(owner, '100'))));
  expect((await client.get(shared)).values).toHaveLength(301);
  expect(readdirSync(folder)).toEqual(['example.com.zone']);
});

test('a write that runs out of room half-way leaves the old file whole', async () => {
  const client = await openWith(`${HAND_WRITTEN}\n${'; padding\n'.repeat(300_000)}`);
  await client.apply(create(client.set('shared.example.com', 'TXT', ['first'])));
  const before = readFileSync(path);
  const limited = ['-c', 'ulimit -f 1024 && exec "$@"', 'bash', process.execPath, ...writer('a', '1')];
  const { code, stderr } = await runProcess('bash', limited);
  expect(code).toBe(1);
  expect(stderr).toContain('the file is as it was, so make room');
  expect(readFileSync(path).equals(before)).toBe(true);
  expect(readdirSync(folder)).toEqual(['example.com.zone']);
});

function openWith(content: string) {
  writeFileSync(path, content);
  return openZoneFile(folder);
}
