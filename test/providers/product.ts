import { runPoddns } from '../lab/poddns.ts';
import { parseLine, type ProductZone } from './product-zones.ts';

export interface ServiceOptions {
  name?: string;
  /** Without `poddns/`. */
  annotations?: Record<string, string>;

  hostname?: string;
}

/** A headless Service in the namespace `data`, with a pod `<name>-<index>` for each address that is given. */
export function service(addresses: (string | undefined)[], options: ServiceOptions = {}): object[] {
  const { name = 'kafka', hostname = `${name}.example.com` } = options;
  const namespace = 'data';
  const annotations = Object.fromEntries(
    Object.entries({ hostname, ...options.annotations }).map(([key, value]) => [`poddns/${key}`, value]),
  );
  const ports = [{ name: 'main', port: 9092, protocol: 'TCP' }];
  return [
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name, namespace, annotations },
      spec: { clusterIP: 'None', ports },
    },
    {
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: { name, namespace, labels: { 'kubernetes.io/service-name': name } },
      addressType: 'IPv4',
      ports,
      endpoints: addresses.flatMap((address, index) =>
        address ? { addresses: [address], hostname: `${name}-${index}` } : [],
      ),
    },
  ];
}

export const theirMarker = (resource = 'service/data/kafka', owner = 'prod'): string =>
  `"heritage=external-dns,external-dns/owner=${owner},external-dns/resource=${resource}"`;

export const ourMarker = (name = 'kafka'): string =>
  `"heritage=external-dns,external-dns/cluster=one,external-dns/owner=poddns-prod,external-dns/resource=service/data/${name}"`;

/** The marker of a set whose values come from a `target` annotation. */
export const ourTargetMarker = ourMarker().replace(',', ',external-dns/addresses=target,');

/** Sorted `name TYPE value` lines, with `.example.com` left off the name. TTL floors differ, so TTLs are left out. */
export const brief = (lines: string[]): string[] =>
  lines
    .map(parseLine)
    .map(({ name, type, value }) => `${name.replace(/\.example\.com$/, '')} ${type} ${value}`)
    .sort();

export const withoutMarkers = (lines: string[]): string[] => lines.filter((line) => !line.includes('heritage='));

/** The bundle on one zone, as the owner `prod` in the cluster `one` unless later flags say otherwise. */
function productOn<Zone extends ProductZone>(zone: Zone) {
  async function run(command: string, objects?: object[], ...flags: string[]) {
    const args = [command, '--txt-owner-id=prod', '--cluster-id=one', '--log-level=debug', ...zone.flags, ...flags];
    const input = objects && JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
    const result = await runPoddns(objects ? [...args, '-f', '-'] : args, { env: zone.env, input });
    // Every run is at debug level, so that every path is searched for secrets.
    for (const [variable, value] of Object.entries(zone.env)) {
      if (value && /SECRET|TOKEN|AES_KEY/.test(variable)) expect(result.stdout + result.stderr).not.toContain(value);
    }
    return result;
  }
  async function succeed(command: string, objects?: object[], ...flags: string[]) {
    const result = await run(command, objects, ...flags);
    if (result.code !== 0) throw new Error(`${command} ended with ${result.code}:\n${result.stdout}${result.stderr}`);
    return result;
  }
  const sync = (objects: object[], ...flags: string[]) => succeed('sync', objects, ...flags);
  return {
    ...zone,
    run,
    succeed,
    sync,
    records: () => brief(zone.dump()),
    data: () => withoutMarkers(brief(zone.dump())),
    values: (name: string, type: string) =>
      brief(zone.dump()).flatMap((line) => (line.startsWith(`${name} ${type} `) ? line.split(` ${type} `)[1] : [])),
    /** Syncs, and expects that to write nothing. */
    async expectSilence(objects: object[], ...flags: string[]) {
      const before = zone.version();
      const result = await sync(objects, ...flags);
      expect(result.stdout).toMatch(/^No changes/m);
      expect(zone.version()).toBe(before);
      return result;
    },
  };
}

export type Product<Zone extends ProductZone = ProductZone> = ReturnType<typeof productOn<Zone>>;

/** A test body with a zone of its own. */
export const on =
  <Zone extends ProductZone>(start: () => Promise<Zone>, body: (product: Product<Zone>) => Promise<void>) =>
  async (): Promise<void> => {
    const zone = await start();
    await body(productOn(zone)).finally(() => zone.stop());
  };
