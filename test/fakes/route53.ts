import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { XMLBuilder, XMLParser } from 'fast-xml-parser';
import { awsEnv } from './route53-env.ts';
import { FakeIdentities } from './route53-identity.ts';
import { AwsError, FakeZone, invalidInput, type WireChange, type WireSet, type ZoneSpec } from './route53-zone.ts';

export { route53Provider } from './route53-env.ts';
export { AwsError, wireSet, type FakeZone, type WireChange, type WireSet } from './route53-zone.ts';

export interface Route53Options {
  /** By default, one public zone: example.com. */
  zones?: ZoneSpec[];
  /** Whether the account's two token buckets are enforced. They are by default. */
  throttle?: boolean;
  /** How long a change stays PENDING. */
  insyncAfterMs?: number;
  /** How long a write takes. Another write to its zone meanwhile gets PriorRequestNotComplete. */
  writeMs?: number;
  /** Milliseconds, for the buckets and for `insyncAfterMs`. */
  now?: () => number;
}

export interface Call {
  operation: string;
  at: number;
  zoneId?: string;
  principal?: string;
  /** The tokens that a write costs. */
  changes: number;
  /** `ok`, an error's code, or an injected fault. */
  outcome: string;
}

/**
 * An AwsError is returned in place of doing the work. `lost-reply` does the work and drops the connection, `cut-reply`
 * does so half-way through the reply, `silence` never answers, and `{ body }` answers 200 with that text.
 */
export type Fault = AwsError | 'lost-reply' | 'cut-reply' | 'silence' | { body: string };

/** A policy's `ForAllValues:StringLike` conditions on ChangeResourceRecordSets. A key that is left out allows all. */
export interface IamConditions {
  /** route53:ChangeResourceRecordSetsRecordTypes */
  types?: string[];
  /** route53:ChangeResourceRecordSetsNormalizedRecordNames: lower case, with no final dot. */
  names?: string[];
}

const isLike = (value: string, patterns = ['*']): boolean =>
  patterns.some((it) =>
    new RegExp(`^${it.replace(/[.\\]/g, '\\$&').replaceAll('*', '.*').replaceAll('?', '.')}$`).test(value),
  );

function accessDenied({ principal, operation }: Call): AwsError {
  return new AwsError(403, 'AccessDenied', `User: ${principal} is not authorized to perform: route53:${operation}`);
}

const ROUTES: [string, RegExp][] = [
  ['ListHostedZones', /^GET \/2013-04-01\/hostedzone$/],
  ['ListResourceRecordSets', /^GET \/2013-04-01\/hostedzone\/(\w+)\/rrset\/?$/],
  ['ChangeResourceRecordSets', /^POST \/2013-04-01\/hostedzone\/(\w+)\/rrset\/?$/],
  ['GetHostedZoneLimit', /^GET \/2013-04-01\/hostedzonelimit\/(\w+)\/MAX_RRSETS_BY_ZONE$/],
  ['ListTagsForResources', /^POST \/2013-04-01\/tags\/hostedzone$/],
  ['GetChange', /^GET \/2013-04-01\/change\/\w+$/],
  ['AssumeRole', /^POST \/$/],
];

const TYPED: Record<string, (text: string) => unknown> = {
  TTL: Number,
  Weight: Number,
  Bias: Number,
  MultiValueAnswer: (text) => text === 'true',
  EvaluateTargetHealth: (text) => text === 'true',
};
const parser = new XMLParser({
  parseTagValue: false,
  isArray: (tag) => ['Change', 'ResourceRecord', 'ResourceId'].includes(tag),
});
const builder = new XMLBuilder();

function typed(parsed: object): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(parsed).map(([tag, value]) => {
      if (tag === 'ResourceRecords') return [tag, value.ResourceRecord ?? []];
      return [tag, typeof value === 'object' ? typed(value) : (TYPED[tag]?.(value) ?? value)];
    }),
  );
}

class Bucket {
  private tokens: number;

  constructor(
    private readonly burst: number,
    private readonly perSecond: number,
    private at: number,
  ) {
    this.tokens = burst;
  }

  take(count: number, now: number): void {
    this.tokens = Math.min(this.burst, this.tokens + ((now - this.at) / 1000) * this.perSecond);
    this.at = now;
    if (count > this.tokens) throw new AwsError(400, 'Throttling', 'Rate exceeded');
    this.tokens -= count;
  }
}

/** Route 53 and STS on loopback. Where AWS's documents leave a point open, it takes the less forgiving reading. */
export class FakeRoute53 {
  url = '';
  /** The environment that points poddns here. */
  env: Record<string, string> = {};
  readonly zones: FakeZone[] = [];
  readonly identities = new FakeIdentities();
  /** Every request, oldest first. It may be emptied. */
  readonly calls: Call[] = [];
  connections = 0;
  conditions: IamConditions = {};
  /** Called as a request arrives, before it is served. */
  onCall: ((call: Call) => void) | undefined;
  /** Called once a batch is stored, before the reply. */
  onChange: ((zone: FakeZone, changes: WireChange[]) => void) | undefined;

  private readonly now: () => number;
  private readonly requestBucket: Bucket;
  private readonly changeBucket: Bucket;
  private readonly denied = new Set<string>();
  private readonly faults = new Map<string, (Fault | undefined)[]>();
  private readonly busy = new Set<FakeZone>();
  private readonly submittedAt: number[] = [];
  private zonesMade = 0;
  private readonly server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    this.serve(request, response).catch(() => response.destroy());
  }).on('connection', () => this.connections++);

  constructor(private readonly options: Route53Options) {
    this.now = options.now ?? (() => performance.now());
    this.requestBucket = new Bucket(50, 10, this.now());
    this.changeBucket = new Bucket(1500, 100, this.now());
    for (const spec of options.zones ?? [{ name: 'example.com' }]) this.addZone(spec);
  }

  /** The first zone. */
  get zone(): FakeZone {
    return this.zones[0];
  }

  get throttled(): number {
    return this.calls.filter(({ outcome }) => ['Throttling', 'PriorRequestNotComplete'].includes(outcome)).length;
  }

  count(operation: string): number {
    return this.calls.filter((call) => call.operation === operation).length;
  }

  addZone(spec: ZoneSpec): FakeZone {
    const zone = new FakeZone(spec.id ?? `Z${String(++this.zonesMade).padStart(8, '0')}`, spec);
    this.zones.push(zone);
    return zone;
  }

  deleteZone(zone: FakeZone): void {
    if (this.zones.includes(zone)) this.zones.splice(this.zones.indexOf(zone), 1);
  }

  /** Takes a permission away, in one zone or in all. Returns a way to give it back. */
  deny(operation: string, zone?: FakeZone): () => void {
    const rule = `${operation} ${zone?.id ?? '*'}`;
    this.denied.add(rule);
    return () => void this.denied.delete(rule);
  }

  /** The next calls of `operation` each meet one of these, in order; `undefined` lets one through. */
  inject(operation: string, ...faults: (Fault | undefined)[]): void {
    this.faults.set(operation, [...(this.faults.get(operation) ?? []), ...faults]);
  }

  async start(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    this.env = awsEnv(this.url);
    return this;
  }

  async stop(): Promise<void> {
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.server.closeAllConnections();
    await closed;
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(request);
    const url = new URL(request.url ?? '', this.url);
    const line = `${request.method} ${url.pathname}`;
    const [operation = line, route] = ROUTES.find(([, pattern]) => pattern.test(line)) ?? [];
    const call: Call = { operation, at: this.now(), zoneId: route?.exec(line)?.[1], changes: 0, outcome: 'ok' };
    this.calls.push(call);
    this.onCall?.(call);

    const fault = this.faults.get(operation)?.shift();
    if (typeof fault === 'string') call.outcome = fault;
    if (fault === 'silence') return;
    let status = 200;
    let xml: string;
    try {
      if (fault instanceof AwsError) throw fault;
      if (typeof fault === 'object') xml = fault.body;
      else xml = builder.build({ [`${operation}Response`]: await this.answer(call, request, url, body) });
    } catch (cause) {
      const error = cause instanceof AwsError ? cause : invalidInput(`Invalid XML ; ${cause}`);
      [status, call.outcome] = [error.status, error.code];
      const fields = { Type: status < 500 ? 'Sender' : 'Receiver', Code: error.code, Message: error.message };
      xml = builder.build({ ErrorResponse: { Error: fields, RequestId: this.calls.length } });
    }
    if (fault === 'lost-reply') return void response.destroy();
    response.writeHead(status, { 'content-type': 'text/xml', 'content-length': Buffer.byteLength(xml) });
    if (fault === 'cut-reply') response.write(xml.slice(0, xml.length >> 1), () => response.destroy());
    else response.end(xml);
  }

  private answer(call: Call, { headers }: IncomingMessage, url: URL, body: string): object | Promise<object> {
    const { operation, zoneId } = call;
    if (operation === 'AssumeRole') return this.identities.assume(new URLSearchParams(body), headers);
    call.principal = this.identities.authenticate(headers);
    this.spend(this.requestBucket, 1);
    if (this.denied.has(`${operation} *`) || this.denied.has(`${operation} ${zoneId}`)) throw accessDenied(call);
    switch (operation) {
      case 'ListHostedZones':
        return this.listZones(url.searchParams);
      case 'ListResourceRecordSets':
        return listSets(this.zoneWith(zoneId), url.searchParams);
      case 'ChangeResourceRecordSets':
        return this.change(this.zoneWith(zoneId), body, call);
      case 'GetHostedZoneLimit': {
        const { limit, size } = this.zoneWith(zoneId);
        return { Limit: { Type: 'MAX_RRSETS_BY_ZONE', Value: limit }, Count: size };
      }
      case 'ListTagsForResources':
        return this.listTags(parser.parse(body).ListTagsForResourcesRequest.ResourceIds.ResourceId);
      case 'GetChange':
        return this.changeInfo(Number(url.pathname.split('/C')[1]));
      default:
        throw new AwsError(404, 'UnknownOperationException', operation);
    }
  }

  private spend(bucket: Bucket, tokens: number): void {
    if (this.options.throttle !== false) bucket.take(tokens, this.now());
  }

  private zoneWith(id: string | undefined): FakeZone {
    const zone = this.zones.find((it) => it.id === id);
    if (!zone) throw new AwsError(404, 'NoSuchHostedZone', `No hosted zone found with ID: ${id}`);
    return zone;
  }

  private listZones(query: URLSearchParams): object {
    const marker = query.get('marker');
    const start = marker ? this.zones.indexOf(this.zoneWith(marker)) : 0;
    const MaxItems = Math.min(100, Number(query.get('maxitems') ?? 100));
    const HostedZone = this.zones.slice(start, start + MaxItems).map(({ id, name, spec, size }) => ({
      Id: `/hostedzone/${id}`,
      Name: name,
      CallerReference: id,
      Config: { PrivateZone: spec.private ?? false },
      ResourceRecordSetCount: size,
    }));
    const NextMarker = this.zones[start + MaxItems]?.id;
    return { HostedZones: { HostedZone }, IsTruncated: Boolean(NextMarker), NextMarker, MaxItems };
  }

  private listTags(ids: string[]): object {
    if (ids.length > 10) throw invalidInput('At most 10 resource ids are allowed');
    const ResourceTagSet = ids.map((id) => ({
      ResourceType: 'hostedzone',
      ResourceId: id,
      Tags: { Tag: Object.entries(this.zoneWith(id).spec.tags ?? {}).map(([Key, Value]) => ({ Key, Value })) },
    }));
    return { ResourceTagSets: { ResourceTagSet } };
  }

  private async change(zone: FakeZone, body: string, call: Call): Promise<object> {
    const changes: WireChange[] = (
      parser.parse(body).ChangeResourceRecordSetsRequest.ChangeBatch.Changes.Change ?? []
    ).map(typed);
    call.changes = changes.length + changes.filter(({ Action }) => Action === 'UPSERT').length;
    const { types, names } = this.conditions;
    for (const { ResourceRecordSet: set } of changes)
      if (!isLike(set.Type, types) || !isLike(set.Name.toLowerCase().replace(/\.$/, ''), names))
        throw accessDenied(call);
    // A batch that goes on to be rejected has still spent its tokens.
    this.spend(this.changeBucket, call.changes);
    if (this.busy.has(zone)) {
      const message = 'The request was rejected because Route 53 was still processing a prior request.';
      throw new AwsError(400, 'PriorRequestNotComplete', message);
    }
    if (this.options.writeMs) {
      this.busy.add(zone);
      await sleep(this.options.writeMs);
      this.busy.delete(zone);
    }
    zone.change(changes);
    this.onChange?.(zone, changes);
    return this.changeInfo(this.submittedAt.push(this.now()) - 1, 'PENDING');
  }

  private changeInfo(number: number, status?: string): object {
    const at = this.submittedAt[number];
    if (at === undefined) throw new AwsError(404, 'NoSuchChange', 'Could not find resource with this ID');
    const Status = status ?? (this.now() - at >= (this.options.insyncAfterMs ?? 0) ? 'INSYNC' : 'PENDING');
    return { ChangeInfo: { Id: `/change/C${number}`, Status, SubmittedAt: new Date().toISOString() } };
  }
}

function listSets(zone: FakeZone, query: URLSearchParams): object {
  const [name, type, identifier] = ['name', 'type', 'identifier'].map((key) => query.get(key) ?? undefined);
  if ((type && !name) || (identifier && !type)) throw invalidInput('The input is not valid.');
  const MaxItems = Math.min(300, Number(query.get('maxitems') ?? 300));
  const sets = zone.list(MaxItems + 1, name, type, identifier);
  const next: WireSet | undefined = sets[MaxItems];
  const ResourceRecordSet = sets
    .slice(0, MaxItems)
    .map((set) => ({ ...set, ResourceRecords: set.ResourceRecords && { ResourceRecord: set.ResourceRecords } }));
  return {
    ResourceRecordSets: { ResourceRecordSet },
    IsTruncated: Boolean(next),
    NextRecordName: next?.Name,
    NextRecordType: next?.Type,
    NextRecordIdentifier: next?.SetIdentifier,
    MaxItems,
  };
}

export const startRoute53 = (options: Route53Options = {}): Promise<FakeRoute53> => new FakeRoute53(options).start();
