import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- tests reach into objects of every kind
export type Json = any;

const patchTypes = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
};

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A keep-alive client of the lab's API server, addressed by path: `/api/v1/namespaces/default/pods`. */
export class Api {
  private readonly agent: Agent;

  constructor(
    private readonly url: string,
    ca: string,
    private readonly token: string,
  ) {
    this.agent = new Agent({ ca, keepAlive: true, maxSockets: 64 });
  }

  get = (path: string): Promise<Json> => this.call('GET', path);
  post = (path: string, body: Json): Promise<Json> => this.call('POST', path, body);
  put = (path: string, body: Json): Promise<Json> => this.call('PUT', path, body);
  delete = (path: string, options?: Json): Promise<Json> => this.call('DELETE', path, options);
  patch = (path: string, body: Json, type: keyof typeof patchTypes = 'merge'): Promise<Json> =>
    this.call('PATCH', path, body, patchTypes[type]);

  /** Like `get`, but undefined for an object that does not exist. */
  find = (path: string): Promise<Json> => this.get(path).catch(ignoreStatus(404));

  /** Yields watch events until the server or the signal ends the stream. `path` may carry a query. */
  async *watch(path: string, signal?: AbortSignal): AsyncGenerator<{ type: string; object: Json }> {
    const response = await this.open('GET', `${path}${path.includes('?') ? '&' : '?'}watch=true`, { signal });
    const lines = createInterface({ input: response });
    // A cut connection ends the stream like a closed one.
    lines.on('error', () => {});
    response.on('close', () => lines.close());
    try {
      for await (const line of lines) yield JSON.parse(line);
    } catch (error) {
      if (!response.destroyed) throw error;
    } finally {
      response.destroy();
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private async call(method: string, path: string, body?: Json, contentType?: string): Promise<Json> {
    const response = await this.open(method, path, { body, contentType });
    const answer = await text(response);
    return response.headers['content-type']?.includes('json') ? JSON.parse(answer) : answer;
  }

  private async open(
    method: string,
    path: string,
    { body, contentType = 'application/json', signal }: { body?: Json; contentType?: string; signal?: AbortSignal },
  ): Promise<IncomingMessage> {
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.token}`,
      'content-type': contentType,
      'content-length': Buffer.byteLength(payload),
    };
    const sent = request(this.url + path, { method, headers, agent: this.agent, signal }).end(payload);
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    // From here on, failures surface through the response.
    sent.on('error', () => {});
    const status = response.statusCode ?? 0;
    if (status >= 300) throw new ApiError(status, `${method} ${path}: ${status} ${await text(response)}`);
    return response;
  }
}

/** For `catch`: swallows the given HTTP statuses and nothing else. */
export const ignoreStatus =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!(error instanceof ApiError && statuses.includes(error.status))) throw error;
  };
