import { NodeHttpHandler } from '@smithy/node-http-handler';
import { proxyFor } from '../../src/provider/proxy.ts';

/** Limits the SDK's own calls to STS. We cannot abort those, and every later request would wait for one that hangs. */
const TIMEOUT = { requestTimeout: 35_000, throwOnRequestTimeout: true };

type Handle = NodeHttpHandler['handle'];

/** The SDK's request handler for Route 53, STS and SSO. It chooses for each request, since NO_PROXY may list only one. */
export class Transport {
  private readonly direct = new NodeHttpHandler(TIMEOUT);
  private readonly byProxy = new Map<string, NodeHttpHandler>();

  async handle(...[request, options]: Parameters<Handle>): ReturnType<Handle> {
    const { protocol, hostname, port } = request;
    const proxy = proxyFor(new URL(`${protocol}//${hostname}${port ? `:${port}` : ''}`));
    return (proxy ? await this.handlerVia(proxy) : this.direct).handle(request, options);
  }

  destroy(): void {
    for (const handler of [this.direct, ...this.byProxy.values()]) handler.destroy();
  }

  private async handlerVia(proxy: URL): Promise<NodeHttpHandler> {
    const { HttpProxyAgent, HttpsProxyAgent } = await import('hpagent');
    const options = { proxy, keepAlive: true, timeout: TIMEOUT.requestTimeout };
    const handler =
      this.byProxy.get(proxy.href) ??
      new NodeHttpHandler({
        ...TIMEOUT,
        httpAgent: new HttpProxyAgent(options),
        httpsAgent: new HttpsProxyAgent(options),
      });
    this.byProxy.set(proxy.href, handler);
    return handler;
  }
}
