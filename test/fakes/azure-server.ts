import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createProvider, type Runtime } from '../../providers/azure/index.ts';
import { systemClock } from '../../src/base/clock.ts';
import { fetchBounded } from '../../src/provider/http.ts';
import type { ProviderContext } from '../../src/provider/provider.ts';
import { tempDir } from '../lab/process.ts';
import type { Kind } from './azure-zone.ts';
import { ACCOUNT, FakeAzure, operationOf, PROVIDER_NAMES, type AzureOptions } from './azure.ts';
import { startHttpStandIn } from './http-stand-in.ts';

export type Values = Parameters<typeof createProvider>[0];

/** Lifts the provider's pacing, so that tests on the real clock do not wait for it. */
export const UNPACED = 1_000_000;

/** The content of an azure.json whose every address is `url`. By default it holds a service principal. */
export const configFor = (url: string, changes: object = {}) => ({
  tenantId: ACCOUNT.tenantId,
  subscriptionId: ACCOUNT.subscriptionId,
  resourceGroup: ACCOUNT.resourceGroup,
  aadClientId: ACCOUNT.clientId,
  aadClientSecret: ACCOUNT.secret,
  activeDirectoryAuthorityHost: url,
  resourceManagerEndpoint: url,
  ...changes,
});

export function writeConfig(content: object | string): string {
  const file = join(tempDir('azure'), 'azure.json');
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
  return file;
}

/** Whatever a test configures, no request leaves this host. */
const loopbackOnly: Runtime['transport'] = async (url, init) => {
  if (new URL(url).hostname !== '127.0.0.1') throw new Error(`A test tried to reach ${url}.`);
  return fetchBounded(url, init);
};

/** The real provider, on the real libraries. */
export function azureProvider(
  kind: Kind,
  values: Partial<Values>,
  runtime: Partial<Runtime> = {},
  context: Partial<ProviderContext> = {},
) {
  return createProvider(
    { 'azure-rate-percent': UNPACED, 'azure-sets-per-page': 1000, ...values } as Values,
    { name: PROVIDER_NAMES[kind], domainFilter: { include: [], exclude: [] }, zoneIds: [], ...context },
    { env: {}, clock: systemClock, transport: loopbackOnly, ...runtime },
  );
}

/** The stand-in on a loopback port. */
export async function startAzure(options: AzureOptions) {
  const azure = new FakeAzure(options);
  const server = await startHttpStandIn(operationOf, (request) =>
    azure.handle({ ...request, url: Object.assign(request.url, { host: request.headers.host }) }),
  );
  const config = (changes?: object) => writeConfig(configFor(server.url, changes));
  const configFile = config();
  return {
    ...server,
    azure,
    zone: azure.zone,
    config,
    flags: [
      `--provider=${PROVIDER_NAMES[options.kind]}`,
      `--azure-config-file=${configFile}`,
      `--azure-rate-percent=${UNPACED}`,
    ],
    /** It sends the library's managed-identity requests here, and never to a metadata address. */
    env: { AZURE_POD_IDENTITY_AUTHORITY_HOST: server.url } as Record<string, string>,
    provider: (values: Partial<Values> = {}, runtime?: Partial<Runtime>, context?: Partial<ProviderContext>) =>
      azureProvider(options.kind, { 'azure-config-file': configFile, ...values }, runtime, context),
    count: (...operations: string[]) => server.calls.filter(({ operation }) => operations.includes(operation)).length,
  };
}

export type AzureServer = Awaited<ReturnType<typeof startAzure>>;
