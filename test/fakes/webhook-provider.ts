import { createProvider } from '../../providers/webhook/index.ts';

/** The real provider, pointed at a stand-in or a real sidecar. */
export function webhookProvider(url: string, domains: string[] = [], timeoutMs = 30_000, omitsFinalDot = false) {
  return createProvider(
    {
      'webhook-provider-url': url,
      'webhook-provider-read-timeout': 30_000,
      'webhook-provider-write-timeout': timeoutMs,
      'webhook-omit-final-dot': omitsFinalDot,
    },
    { domainFilter: { include: domains, exclude: [] }, zoneIds: [] },
  );
}
