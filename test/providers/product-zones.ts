import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import packet from 'dns-packet';
import { startCloudflare, type CloudflareOptions } from '../fakes/cloudflare.ts';
import { FakeNameServer } from '../fakes/name-server.ts';
import { startRoute53, wireSet, type FakeZone, type Route53Options } from '../fakes/route53.ts';
import { startWebhook } from '../fakes/webhook.ts';
import { tempDir } from '../lab/process.ts';
import { azureZone } from './azure-product-zone.ts';
import { google } from './google-zone.ts';

/** The zone example.com on one provider. Tests see it through the stand-in alone, never through the provider. */
export interface ProductZone {
  flags: string[];
  env: Record<string, string>;
  /** Takes `name. ttl IN TYPE value` lines. */
  seed(lines: string[]): void;
  /** Gives such lines, without the apex's SOA and NS. */
  dump(): string[];
  /** Changes with every write, even one that leaves the records as they were. */
  version(): number | string;
  /** Makes the server refuse writes at a name. Absent where there is no server. */
  refuse?(name: string): void;
  stop(): Promise<void>;
}

export function parseLine(line: string) {
  const [, name, ttl, type, value] = /^(\S+)\.\s+(\d+)\s+IN\s+(\S+)\s+(.*)$/.exec(line)!;
  return { name, ttl: Number(ttl), type, value };
}

function setsOf(lines: string[]) {
  const sets = new Map<string, ReturnType<typeof parseLine> & { values: string[] }>();
  for (const record of lines.map(parseLine)) {
    const key = `${record.name} ${record.type}`;
    sets.set(key, { ...record, values: [...(sets.get(key)?.values ?? []), record.value] });
  }
  return [...sets.values()];
}

const withoutDot = (name: string) => name.replace(/\.$/, '');

export const linesOf = (zone: FakeZone): string[] =>
  zone
    .dump()
    .flatMap(({ Name, TTL, Type, ResourceRecords = [] }) =>
      ResourceRecords.map(({ Value }) => `${Name.replace('\\052', '*')} ${TTL} IN ${Type} ${Value}`),
    );

export async function route53(options?: Route53Options) {
  const aws = await startRoute53({ throttle: false, ...options });
  const { zone } = aws;
  return {
    aws,
    flags: ['--provider=route53'],
    env: aws.env,
    seed: (lines: string[]) =>
      zone.seed(setsOf(lines).map(({ name, type, ttl, values }) => wireSet(name, type, values, { TTL: ttl }))),
    dump: () => linesOf(zone),
    version: () => aws.count('ChangeResourceRecordSets'),
    refuse: (name: string) => zone.protect(name),
    stop: () => aws.stop(),
  };
}

export async function cloudflare(options?: CloudflareOptions) {
  const api = await startCloudflare(options);
  return {
    api,
    flags: api.flags,
    env: api.env,
    seed: (lines: string[]) =>
      void api.seed(lines.map(parseLine).map(({ value, ...record }) => ({ ...record, content: withoutDot(value) }))),
    dump: () => api.dump(),
    version: () => api.calls.filter(({ operation }) => operation === 'Batch').length,
    refuse: (name: string) => void api.zone().refusedNames.add(name),
    stop: api.stop,
  };
}

async function webhook(): Promise<ProductZone> {
  const sidecar = await startWebhook();
  return {
    ...sidecar,
    seed: (lines) =>
      sidecar.seed(
        setsOf(lines).map(({ name, type, ttl, values }) => ({
          dnsName: name,
          recordType: type,
          recordTTL: ttl,
          targets: values.map(withoutDot),
        })),
      ),
    version: () => sidecar.calls.filter(({ operation }) => operation === 'ApplyChanges').length,
    refuse: (name) => void sidecar.refusedNames.add(name),
  };
}

const TYPE_NUMBERS: Record<string, number> = { A: 1, CNAME: 5, TXT: 16, AAAA: 28, SRV: 33 };
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the library's types leave its record codecs out
const codecOf = (type: string) => (packet as any).record(type);

function present(type: string, bytes: Buffer): string {
  const data = codecOf(type).decode(Buffer.concat([Buffer.from([bytes.length >> 8, bytes.length]), bytes]));
  if (type === 'TXT') return data.map((text: Buffer) => `"${text.toString()}"`).join(' ');
  if (type === 'SRV') return `${data.priority} ${data.weight} ${data.port} ${data.target}.`;
  return type === 'CNAME' ? `${data}.` : data;
}

async function rfc2136(): Promise<ProductZone> {
  const server = await new FakeNameServer('example.com').start();
  return {
    flags: [
      '--provider=rfc2136',
      `--rfc2136-host=${server.host}`,
      `--rfc2136-port=${server.port}`,
      '--rfc2136-zone=example.com',
      `--rfc2136-tsig-keyname=${server.key.name}`,
    ],
    env: { PODDNS_RFC2136_TSIG_SECRET: server.key.secret },
    seed(lines) {
      for (const { name, ttl, type, value } of lines.map(parseLine)) {
        const data = codecOf(type).encode(value.replaceAll('"', '')).subarray(2);
        server.seed({ name, ttl, type: TYPE_NUMBERS[type], class: 1, data });
      }
    },
    dump: () =>
      server.dump().map(({ name, ttl, type: number, data }) => {
        const type = Object.keys(TYPE_NUMBERS).find((it) => TYPE_NUMBERS[it] === number)!;
        return `${name}. ${ttl} IN ${type} ${present(type, data)}`;
      }),
    version: () => server.requests.filter((operation) => operation === 'UPDATE').length,
    refuse: (name) => void server.refusedNames.add(name),
    stop: () => server.stop(),
  };
}

async function zonefile(): Promise<ProductZone> {
  const folder = tempDir('zonefile');
  const file = join(folder, 'example.com.zone');
  const head = 'example.com. 300 IN SOA ns.example.net. hostmaster.example.net. 1 3600 600 86400 30\n';
  const read = () => (existsSync(file) ? readFileSync(file, 'utf8') : head);
  return {
    flags: ['--provider=zonefile', `--zonefile-dir=${folder}`, '--domain-filter=example.com'],
    env: {},
    seed: (lines) => writeFileSync(file, `${read()}${lines.join('\n')}\n`),
    dump: () =>
      read()
        .split('\n')
        .filter((line) => /\sIN\s+(?!SOA|NS)\w/.test(line))
        .map((line) => line.replace(/\s+/g, ' ')),
    version: read,
    stop: async () => {},
  };
}

export const PROVIDERS: Record<string, () => Promise<ProductZone>> = {
  azure: () => azureZone('public'),
  'azure-private-dns': () => azureZone('private'),
  route53,
  cloudflare,
  google,
  rfc2136,
  webhook,
  zonefile,
};
