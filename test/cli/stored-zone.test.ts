import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';
import { app, asYaml, type PodSpec } from '../support/manifests.ts';

// The fixture is as the release that parked with 203.0.113.123 and 100:: wrote it, for the owners east and west. It
// stands for zones that users have, so never write it again with newer code.
const STORED = readFileSync('test/cases/stored/dummy-parking.zone', 'utf8');

const pods = (name: string, addresses: Record<number, string[]>): PodSpec[] =>
  Object.entries(addresses).flatMap(([ordinal, ips]) => ips.map((ip) => ({ name: `${name}-${ordinal}`, ip })));
const shared = (name: string, addresses: Record<number, string[]>) =>
  app({
    name,
    pods: pods(name, addresses),
    ports: [{ name: 'cql', port: 9042 }],
    annotations: { shared: 'true', 'pod-name': '{pod}.{cluster}.{hostname}' },
  });

/** East's cluster when the zone was written: kafka-1 and all of redis and scylla are away, and kafka-2 lost IPv6. */
const east = (kafka1: string[] = []) => [
  ...app({ pods: pods('kafka', { 0: ['10.0.0.1', 'fd00::1'], 1: kafka1, 2: ['10.0.0.3'] }) }),
  ...app({ name: 'redis', pods: 0, ports: [{ name: 'redis', port: 6379 }] }),
  ...shared('cassandra', { 0: ['10.1.0.1'], 1: ['10.1.0.2'] }),
  ...shared('scylla', {}),
];
const PARKED_NAMES = ['kafka-1.kafka', 'redis', 'redis-0.redis', 'scylla', 'scylla-0.east.scylla'].map(
  (name) => `${name}.example.com.`,
);

const now = () => Math.ceil(Date.now() / 1000);
const recordsOf = (text: string) => text.split('\n').filter((line) => / IN (A|AAAA|CNAME|SRV|TXT) /.test(line));
const isEastParking = (line: string) => line.includes('owner=poddns-east') && line.includes('parked-until');
const isEastDummy = (line: string) => / (203\.0\.113\.123|100::)$/.test(line) && !line.includes('.west.');
const deadlinesOf = (records: string[]) =>
  records.filter(isEastParking).map((line) => Number(/parked-until=(\d+)/.exec(line)![1]));

/** The stored zone, with its deadlines moved to this time. */
function storedZone(deadline: number) {
  const file = join(tempDir('zones'), 'example.com.zone');
  const text = STORED.replaceAll(/parked-until=\d+/g, `parked-until=${deadline}`);
  writeFileSync(file, text);
  const run = (command: string, owner: string, objects: object[]) => {
    const flags = [`--zonefile-dir=${join(file, '..')}`, '--domain-filter=example.com', '--linger=10m'];
    const identity = [`--txt-owner-id=${owner}`, `--cluster-id=${owner}0001`];
    // A dual-stack pod is built once for each of its addresses.
    const input = asYaml([...new Map(objects.map((object) => [JSON.stringify(object), object])).values()]);
    return runPoddns([command, ...flags, ...identity, '-f', '-'], { input });
  };
  return {
    before: recordsOf(text),
    /** Syncs, checks that nothing is left to do, and returns the zone's records. */
    async sync(owner: string, objects: object[]) {
      expect(await run('sync', owner, objects)).toMatchObject({ code: 0, stderr: '' });
      expect(await run('diff', owner, objects)).toMatchObject({ code: 0 });
      return recordsOf(readFileSync(file, 'utf8'));
    },
  };
}

test("dummy addresses become the CNAME with the same deadline, and live sets and west's values stay", async () => {
  const deadline = now() + 300;
  const zone = storedZone(deadline);
  const after = await zone.sync('east', east());

  const removed = zone.before.filter((line) => !after.includes(line));
  const isAddressMarker = (line: string) => isEastParking(line) && /^(a|aaaa)-/.test(line);
  expect(removed).toEqual(zone.before.filter((line) => isEastDummy(line) || isAddressMarker(line)));

  const added = after.filter((line) => !zone.before.includes(line));
  expect(added.map((line) => line.replace(/ TXT .*/, ' TXT')).sort()).toEqual(
    PARKED_NAMES.flatMap((name) => [`${name} 5 IN CNAME _poddns-parked.${name}`, `cname-${name} 300 IN TXT`]).sort(),
  );
  expect(deadlinesOf(added)).toEqual(PARKED_NAMES.map(() => deadline));
});

test('a deadline further off than the linger is cut to it', async () => {
  const earliest = now() + 600;
  const deadlines = deadlinesOf(await storedZone(now() + 86_400).sync('east', east()));
  // The two SRV sets are parked too.
  expect(deadlines).toHaveLength(PARKED_NAMES.length + 2);
  expect(Math.min(...deadlines)).toBeGreaterThanOrEqual(earliest);
  expect(Math.max(...deadlines)).toBeLessThanOrEqual(now() + 600);
});

test('past their deadline, the parked sets and their markers go, and nothing else', async () => {
  const zone = storedZone(now() - 10);
  const isParkedSrv = (line: string) => /^_\w+\._tcp\.(redis|scylla)\./.test(line);
  expect(await zone.sync('east', east())).toEqual(
    zone.before.filter((line) => !isEastDummy(line) && !isEastParking(line) && !isParkedSrv(line)),
  );
});

test('a pod that comes back takes the place of its dummy addresses', async () => {
  const after = await storedZone(now() + 300).sync('east', east(['10.0.0.9']));
  expect(after.filter((line) => /^(\w+-)?kafka-1\./.test(line)).sort()).toEqual([
    expect.stringMatching(/^a-kafka-1\..* TXT (?!.*parked-until)/),
    'kafka-1.kafka.example.com. 30 IN A 10.0.0.9',
  ]);
});

test("west recognises its own values in the shared sets, and moves them without touching east's", async () => {
  const after = await storedZone(now() + 300).sync('west', shared('cassandra', { 0: ['10.2.0.9'] }));
  const valuesAt = (name: string) =>
    after.filter((line) => line.startsWith(`${name}.example.com. `)).map((line) => line.split(' ').at(-1));
  expect(valuesAt('cassandra').sort()).toEqual(['10.1.0.1', '10.1.0.2', '10.2.0.9']);
  expect(valuesAt('_cql._tcp.cassandra')).toHaveLength(3);
  expect(valuesAt('cassandra-1.west.cassandra')).toEqual(['_poddns-parked.cassandra-1.west.cassandra.example.com.']);
});
