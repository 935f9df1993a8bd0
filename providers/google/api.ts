import { rootCauseOf } from '../../src/provider/http.ts';
import type { Caller, Send, Zone } from '../../src/provider/provider.ts';
import type { Credentials, Identity, Transport } from './credentials.ts';
import { callFailure, type Operation } from './failures.ts';

export interface Call {
  readonly operation: Operation;
  readonly zone?: Zone;
  /** Below the project's address. */
  readonly path: string;
  readonly query?: Readonly<Record<string, string>>;
  /** Makes it a POST. */
  readonly body?: object;
}

/** Takes what it needs from a reply, and throws if the reply lacks it. */
export type Parse<Reply, Result> = (reply: Reply, identity: Identity) => Result;

type Page<Item> = { readonly kind?: string; readonly nextPageToken?: string } & Partial<Record<ListField, Item[]>>;
type ListField = keyof typeof PAGE_KINDS;

/** Google may leave out an empty list, so a page is also known by its `kind`. */
const PAGE_KINDS = { managedZones: 'dns#managedZonesListResponse', rrsets: 'dns#resourceRecordSetsListResponse' };

export function pathOf({ id }: Zone): string {
  return `/managedZones/${encodeURIComponent(id)}`;
}

/** Cloud DNS's REST API behind a Caller. Each call is one request, so a write is never sent twice. */
export class Api {
  constructor(
    private readonly endpoint: string,
    private readonly credentials: Credentials,
    private readonly transport: Transport,
  ) {}

  read<Reply, Result>(caller: Caller, call: Call, parse: Parse<Reply, Result>): Promise<Result> {
    return caller.read(call.operation, this.sender(call, parse));
  }

  write<Reply, Result>(caller: Caller, call: Call, parse: Parse<Reply, Result>): Promise<Result> {
    return caller.write(call.operation, this.sender(call, parse));
  }

  /** Every page of a list, or an error. */
  async pages<Item, Result>(
    caller: Caller,
    call: Call,
    field: ListField,
    parse: (item: Item) => Result,
  ): Promise<Result[][]> {
    const pages: Result[][] = [];
    const tokens = new Set<string>();
    let pageToken: string | undefined;
    do {
      const query = { ...call.query, ...(pageToken && { pageToken }) };
      pageToken = await this.read(caller, { ...call, query }, (page: Page<Item>) => {
        const items = page[field] ?? (page.kind === PAGE_KINDS[field] ? [] : undefined);
        if (!Array.isArray(items)) throw new Error('the reply is not a list');
        if (page.nextPageToken && tokens.has(page.nextPageToken)) throw new Error('the list repeats a page');
        pages.push(items.map(parse));
        return page.nextPageToken;
      });
    } while (pageToken && tokens.add(pageToken));
    return pages;
  }

  private sender<Reply, Result>(call: Call, parse: Parse<Reply, Result>): Send<Result> {
    const query = new URLSearchParams({ ...call.query, prettyPrint: 'false' });
    return async (signal) => {
      const { headers, ...identity } = await this.credentials.authorize(signal);
      const url = `${this.endpoint}/projects/${encodeURIComponent(identity.project)}${call.path}?${query.toString()}`;
      if (call.body) headers.set('content-type', 'application/json');
      const request = { method: call.body ? 'POST' : 'GET', headers, body: JSON.stringify(call.body), signal };
      const reply = await this.transport(url, request).catch((error: unknown) => {
        throw new Error(rootCauseOf(error));
      });

      const json = parseJson(reply.body);
      if (reply.status === 401) this.credentials.forget();
      if (reply.status !== 200) {
        const token = headers.get('authorization')?.split(' ').at(-1) ?? '';
        throw callFailure({ ...call, ...identity, token }, reply, json);
      }
      if (!json) throw new Error('the reply is not JSON');
      return parse(json as Reply, identity);
    };
  }
}

/** The parser's own error would quote the reply. */
function parseJson(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}
