import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { startCloudflare } from '../fakes/cloudflare.ts';
import { startRoute53, wireSet } from '../fakes/route53.ts';
import { startWebhook } from '../fakes/webhook.ts';
import { bundlePath } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';
import { foreignLines, foreignRecords, Writes, type Backend, type Calls, type Store, type Zones } from './backend.ts';

const PLENTY = 100_000_000;

function tally(calls: { operation: string }[], write: string): Calls {
  const writes = calls.filter(({ operation }) => operation === write).length;
  return { writes, reads: calls.length - writes };
}

let unpaced: string | undefined;

/** No flag lets poddns go faster than Route 53's quota, so this copy of the bundle has other numbers for it. */
function unpacedBundle(): string {
  if (unpaced) return unpaced;
  const dir = tempDir('unpaced');
  cpSync(dirname(bundlePath), dir, { recursive: true });
  let replaced = 0;
  const lift = (_: string, call: string) => (replaced++, `${call}({burst:${PLENTY},perSecond:${PLENTY}`);
  const chunk = join(dir, 'chunks', readdirSync(join(dir, 'chunks')).find((name) => name.startsWith('route53-')) ?? '');
  writeFileSync(chunk, readFileSync(chunk, 'utf8').replace(/(shareOf\d*)\(\{burst:\d+,perSecond:[\d.]+/g, lift));
  if (replaced !== 2) throw new Error(`Found ${replaced} Route 53 quotas in the bundle, and expected 2.`);
  return (unpaced = join(dir, basename(bundlePath)));
}

export async function route53Backend({ names, foreign = 0 }: Zones, throttle = false) {
  const server = await startRoute53({ zones: names.map((name) => ({ name, limit: PLENTY })), throttle });
  server.zone.seed(foreignRecords(names[0], foreign).map(({ name, address }) => wireSet(name, 'A', [address])));
  const writes = new Writes();
  server.onChange = writes.note;
  const allSets = () => server.zones.flatMap((zone) => zone.list(zone.size));
  return {
    server,
    flags: ['--provider=route53'],
    env: server.env,
    bundle: throttle ? undefined : unpacedBundle(),
    writes,
    addressesAt: (name: string) =>
      server.zone.at(name).flatMap((set) => set.ResourceRecords?.map(({ Value }) => Value!) ?? []),
    countNames: () => allSets().filter(({ Type }) => Type === 'A').length - foreign,
    calls: () => tally(server.calls, 'ChangeResourceRecordSets'),
    stop: () => server.stop(),
  };
}

export async function cloudflareBackend({ names, foreign = 0 }: Zones, throttle = false): Promise<Backend> {
  const server = await startCloudflare({ zones: names, ...(!throttle && { requestLimit: Infinity }) });
  server.seed(foreignRecords(names[0], foreign).map(({ name, address }) => ({ name, type: 'A', content: address })));
  const writes = new Writes();
  server.onChange(writes.note);
  const allRecords = () => names.flatMap((name) => [...server.zone(name).byId.values()]);
  return {
    flags: [...server.flags, ...(throttle ? [] : [`--cloudflare-request-limit=${PLENTY}`])],
    env: server.env,
    writes,
    addressesAt: (name) =>
      server
        .zone()
        .at(name)
        .map(({ content }) => content),
    countNames: () => new Set(allRecords().flatMap(({ type, name }) => (type === 'A' ? name : []))).size - foreign,
    calls: () => tally(server.calls, 'Batch'),
    stop: server.stop,
  };
}

export async function webhookStore({ names, foreign = 0 }: Zones): Promise<Store> {
  const server = await startWebhook({ zones: names });
  server.seed(
    foreignRecords(names[0], foreign).map((it) => ({ dnsName: it.name, recordType: 'A', targets: [it.address] })),
  );
  const countNames = () => server.endpoints().filter(({ recordType }) => recordType === 'A').length - foreign;
  return { flags: server.flags, env: {}, countNames, stop: server.stop };
}

export async function zonefileStore({ names, foreign = 0 }: Zones): Promise<Store> {
  const dir = tempDir('zones');
  const fileOf = (zone: string) => join(dir, `${zone}.zone`);
  const head = '$TTL 300\n@ IN SOA ns.example.net. hostmaster 1 3600 600 86400 30\n@ IN NS ns.example.net.\n';
  if (foreign > 0) writeFileSync(fileOf(names[0]), head + foreignLines(names[0], foreign));
  const namesIn = (zone: string) => new Set(readFileSync(fileOf(zone), 'utf8').match(/^\S+(?=\s+\d+\s+IN\s+A\s)/gm));
  return {
    flags: ['--provider=zonefile', `--zonefile-dir=${dir}`, ...names.map((it) => `--domain-filter=${it}`)],
    env: {},
    countNames: () => names.reduce((sum, zone) => sum + namesIn(zone).size, 0) - foreign,
    stop: async () => rmSync(dir, { recursive: true }),
  };
}
