import { Resolver } from 'node:dns/promises';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { create, remove, update } from '../providers/client.ts';
import { freePort, outputOf, runProcess, startProcess, tempDir } from '../lab/process.ts';
import { HAND_WRITTEN, openZoneFile } from '../support/zonefile.ts';

let folder: string;
let path: string;
const writer = (...args: string[]) => ['--import', 'tsx', 'test/support/zonefile-writer.ts', folder, ...args];

/** The records as BIND reads them, less the SOA. `-i local` keeps it from looking up other zones. */
async function recordsByBind(): Promise<string[]> {
  const dump = await outputOf('named-checkzone', ['-q', '-i', 'local', '-k', 'fail', '-o', '-', 'example.com', path]);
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
