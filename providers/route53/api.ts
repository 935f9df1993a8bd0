import { ProviderError } from '../../src/base/errors.ts';
import { MAX_REPLY_BYTES } from '../../src/provider/http.ts';
import type { Caller, Send, Zone } from '../../src/provider/provider.ts';
import { callFailure, credentialsFailure, type Identity } from './failures.ts';
import { defaultProvider, loadCredentials, Route53Client, Transport } from './sdk.ts';

const ignore = (): void => {};
/** Without a logger, the credential chain prints its advice to stderr. */
const SILENT = { debug: ignore, info: ignore, warn: ignore, error: ignore };

type Request<Reply> = (client: Route53Client, options: { abortSignal: AbortSignal }) => Promise<Reply>;

/** The SDK's client behind a Caller, with its errors turned into ours. */
export class Api {
  private constructor(
    private readonly client: Route53Client,
    private readonly identity: Identity,
  ) {}

  static async connect(identity: Identity): Promise<Api> {
    // The SDK is bundled, so its notice about what its later releases need is no use to anyone who runs poddns.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    const requestHandler = new Transport();
    const clientConfig = { requestHandler };
    const defaultChain = defaultProvider({ logger: SILENT, clientConfig });
    const client = new Route53Client({
      // Route 53 is global: the region only chooses the partition and the STS endpoint.
      region: process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || 'us-east-1',
      credentials:
        identity.profile || identity.role
          ? (await loadCredentials()).chosenCredentials(identity, defaultChain, clientConfig)
          : defaultChain,
      ...(identity.profile && { profile: identity.profile }),
      // A write whose reply was lost must not be sent again.
      maxAttempts: 1,
      retryMode: 'standard',
      cacheMiddleware: true,
      requestHandler,
      streamCollector: collectBounded,
    });
    return new Api(client, identity);
  }

  read<Reply>(caller: Caller, operation: string, zone: Zone | undefined, request: Request<Reply>): Promise<Reply> {
    return caller.read(operation, this.sender(operation, zone, request));
  }

  write<Reply>(
    caller: Caller,
    operation: string,
    zone: Zone,
    types: readonly string[],
    request: Request<Reply>,
  ): Promise<Reply> {
    return caller.write(operation, this.sender(operation, zone, request, types));
  }

  close(): void {
    this.client.destroy();
  }

  private sender<Reply>(
    operation: string,
    zone: Zone | undefined,
    request: Request<Reply>,
    types?: readonly string[],
  ): Send<Reply> {
    return async (abortSignal) => {
      await this.credentialsReady(abortSignal);
      try {
        return await request(this.client, { abortSignal });
      } catch (error) {
        throw abortSignal.aborted ? error : callFailure(error, operation, zone, types);
      }
    };
  }

  /** Fetches credentials before the call, so that a refusal by STS is not reported as one by Route 53. */
  private credentialsReady(signal: AbortSignal): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const late = 'AWS credentials did not arrive in time; check that AWS STS or the credential agent can be reached.';
      signal.addEventListener('abort', () => reject(new ProviderError('unavailable', late)), { once: true });
      this.client.config.credentials().then(resolve, (error) => reject(credentialsFailure(error, this.identity)));
    });
  }
}

async function collectBounded(body: AsyncIterable<Uint8Array>): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) throw new Error(`the reply is larger than ${MAX_REPLY_BYTES} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
