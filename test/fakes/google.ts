import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../lab/process.ts';
import { FakeIdentity, PROJECT } from './google-identity.ts';
import { FakeManagedZone, GoogleError, READINGS, USUAL_QUOTA, type Reading, type Rrset } from './google-zone.ts';
import { startHttpStandIn, type Reply, type Request } from './http-stand-in.ts';

export interface GoogleOptions {
  project?: string;
  /** `ManagedZone` resources. Only `dnsName` is needed. */
  zones?: ({ dnsName: string } & Record<string, unknown>)[];
  quota?: Partial<typeof USUAL_QUOTA>;
  reading?: Reading;
  /** In any 60 s, reads and writes together, which is stricter than Google's separate quotas. */
  requestsPerMinute?: number;
  pageSize?: number;
  /** How long a change stays `pending`. */
  pendingMs?: number;
  now?: () => number;
}

const ROUTES: [string, RegExp][] = [
  ['token', /^POST \/token$/],
  ['impersonate', /^POST \/v1\/projects\/-\/serviceAccounts\/[^/]+:generateAccessToken$/],
  ['metadata', /^GET \/computeMetadata\//],
  ['projects.get', /^GET \/dns\/v1\/projects\/[^/]+$/],
  ['managedZones.list', /^GET \/dns\/v1\/projects\/[^/]+\/managedZones$/],
  ['managedZones.testIamPermissions', /^POST \/dns\/v1\/projects\/[^/]+\/managedZones\/[^/]+:testIamPermissions$/],
  ['resourceRecordSets.list', /^GET \/dns\/v1\/projects\/[^/]+\/managedZones\/[^/]+\/rrsets$/],
  ['changes.create', /^POST \/dns\/v1\/projects\/[^/]+\/managedZones\/[^/]+\/changes$/],
  ['changes.get', /^GET \/dns\/v1\/projects\/[^/]+\/managedZones\/[^/]+\/changes\/\d+$/],
];
const PARAMETERS = ['prettyPrint', 'fields', 'pageToken', 'name'];

export const operationOf = (method: string, path: string): string =>
  ROUTES.find(([, route]) => route.test(`${method} ${path}`))?.[0] ?? 'unknown';

export const googleError = (status: number, reason: string, message = reason, details?: object[]): Reply => ({
  status,
  body: { error: { code: status, message, errors: [{ domain: 'global', reason, message }], details } },
});

/** Cloud DNS's v1 API for one project, with no server around it, so that it can also run on a simulated clock. */
export class FakeCloudDns {
  readonly identity = new FakeIdentity();
  readonly quota: typeof USUAL_QUOTA;
  readonly zones: FakeManagedZone[];
  /** The IAM permissions that the caller lacks. */
  readonly withheld = new Set<string>();
  throttled = 0;
  onChange: (zone: FakeManagedZone, deletions: Rrset[], additions: Rrset[]) => void = () => {};
  private readonly now: () => number;
  private lastMinute: number[] = [];

  constructor(readonly options: GoogleOptions = {}) {
    const { zones = [{ dnsName: 'example.com.' }], reading = READINGS[0], now = Date.now } = options;
    this.now = now;
    this.quota = { ...USUAL_QUOTA, ...options.quota };
    this.zones = zones.map((zone, index) => {
      const resource = { id: `900719925474099300${index}`, name: `zone-${index}`, visibility: 'public', ...zone };
      return new FakeManagedZone(resource, this.quota, reading);
    });
  }

  get zone(): FakeManagedZone {
    return this.zones[0];
  }

  handle(request: Request): Reply {
    if (request.operation === 'token') return this.identity.token(request);
    if (request.operation === 'impersonate') return this.identity.impersonate(request);
    if (request.operation === 'metadata') return this.identity.metadata(request);
    try {
      this.admit(request);
      return { status: 200, body: this.serve(request) };
    } catch (error) {
      if (error instanceof GoogleError) return googleError(error.status, error.reason, error.message);
      throw error;
    }
  }

  private admit({ operation, headers, url, body }: Request): void {
    if (operation === 'unknown') throw new GoogleError(404, 'notFound', 'No such method.');
    if (!this.identity.tokens.has(headers.authorization?.replace(/^Bearer /, '') ?? ''))
      throw new GoogleError(401, 'authError', `Invalid credentials: ${headers.authorization}`);
    if ([...url.searchParams.keys()].some((it) => !PARAMETERS.includes(it)))
      throw new GoogleError(400, 'invalid', 'Unknown parameter.');
    if (body && headers['content-type'] !== 'application/json') throw new GoogleError(400, 'parseError', 'Not JSON.');
    if (url.pathname.split('/')[4] !== (this.options.project ?? PROJECT))
      throw new GoogleError(403, 'forbidden', 'Forbidden');
    this.require(operation === 'managedZones.testIamPermissions' ? 'managedZones.list' : operation);

    if (!this.options.requestsPerMinute) return;
    this.lastMinute = this.lastMinute.filter((at) => at > this.now() - 60_000);
    if (this.lastMinute.length >= this.options.requestsPerMinute) {
      this.throttled++;
      throw new GoogleError(429, 'rateLimitExceeded', 'Resource has been exhausted (e.g. check quota).');
    }
    this.lastMinute.push(this.now());
  }

  private require(permission: string): void {
    if (this.withheld.has(`dns.${permission}`)) throw new GoogleError(403, 'forbidden', 'Forbidden');
  }

  private serve({ operation, url, body }: Request): object {
    if (operation === 'projects.get') return { kind: 'dns#project', quota: { kind: 'dns#quota', ...this.quota } };
    if (operation === 'managedZones.list') {
      const zones = this.zones.map(({ resource }) => resource);
      return this.page(url, 'managedZones', 'dns#managedZonesListResponse', zones, ({ id }) => id);
    }
    const [id, , changeId] = url.pathname.split(/[/:]/).slice(6);
    const zone = this.zones.find(({ resource }) => resource.name === id || resource.id === id);
    if (!zone) throw new GoogleError(404, 'notFound', `The managed zone ${id} does not exist.`);

    switch (operation) {
      case 'changes.create':
        return this.change(zone, JSON.parse(body));
      case 'changes.get':
        return { status: this.statusOf(zone, Number(changeId)) };
      case 'managedZones.testIamPermissions':
        return { permissions: JSON.parse(body).permissions.filter((it: string) => !this.withheld.has(it)) };
      default: {
        const name = url.searchParams.get('name');
        if (name?.endsWith('.') === false) throw new GoogleError(400, 'invalid', "Invalid value for 'parameters.name'");
        const sets = name ? zone.at(name).sort((a, b) => (a.type < b.type ? -1 : 1)) : zone.all();
        return this.page(url, 'rrsets', 'dns#resourceRecordSetsListResponse', sets, (it) => `${it.name} ${it.type}`);
      }
    }
  }

  private change(zone: FakeManagedZone, { deletions = [], additions = [] }: Record<string, Rrset[]>): object {
    const [deleted, added] = [deletions, additions].map((sets) => new Set(sets.map((it) => `${it.name} ${it.type}`)));
    for (const key of added) this.require(`resourceRecordSets.${deleted.has(key) ? 'update' : 'create'}`);
    for (const key of deleted) if (!added.has(key)) this.require('resourceRecordSets.delete');
    const stored = zone.change(deletions, additions);
    const id = zone.changeTimes.push(this.now()) - 1;
    this.onChange(zone, deletions, stored);
    return { kind: 'dns#change', id: String(id), status: this.statusOf(zone, id), deletions, additions: stored };
  }

  private statusOf(zone: FakeManagedZone, id: number): string {
    if (id >= zone.changeTimes.length) throw new GoogleError(404, 'notFound', `The change ${id} does not exist.`);
    return this.now() - zone.changeTimes[id] < (this.options.pendingMs ?? 0) ? 'pending' : 'done';
  }

  /** Pages are no snapshot: each starts after the last key of the one before. An empty list is left out. */
  private page<Item>(url: URL, field: string, kind: string, items: Item[], keyOf: (item: Item) => string): object {
    const last = Buffer.from(url.searchParams.get('pageToken') ?? '', 'base64').toString();
    const rest = items.filter((item) => keyOf(item) > last);
    const page = rest.slice(0, this.options.pageSize ?? 1000);
    const nextPageToken = rest.length > page.length ? Buffer.from(keyOf(page.at(-1)!)).toString('base64') : undefined;
    return { kind, [field]: page.length > 0 ? page : undefined, nextPageToken };
  }
}

export function writeKeyFile(content: object | string): string {
  const path = join(tempDir('google'), 'key.json');
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content, null, 2));
  return path;
}

/** Every place where credentials are looked for is a temporary file or the stand-in at `url`. */
export function googleEnv(dns: FakeCloudDns, url: string) {
  return {
    GOOGLE_APPLICATION_CREDENTIALS: writeKeyFile(dns.identity.keyFile(`${url}/token`)),
    CLOUDSDK_CONFIG: tempDir('gcloud'),
    METADATA_SERVER_DETECTION: 'none',
    GCE_METADATA_IP: '',
    GCE_METADATA_HOST: new URL(url).host,
    PODDNS_GOOGLE_ENDPOINT: `${url}/dns/v1`,
  };
}

export async function startGoogle(options?: GoogleOptions) {
  const dns = new FakeCloudDns(options);
  const server = await startHttpStandIn(operationOf, (request) => dns.handle(request));
  const count = (operation: string) => server.calls.filter((call) => call.operation === operation).length;
  return { ...server, dns, count, env: googleEnv(dns, server.url) as Record<string, string> };
}

export type FakeGoogle = Awaited<ReturnType<typeof startGoogle>>;
