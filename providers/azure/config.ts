import { existsSync, readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import * as z from 'zod/mini';
import { messageOf, UsageError } from '../../src/base/errors.ts';
import { anyOf, quoted } from '../../src/base/wording.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import { USUAL_CONFIG_FILE, type flags } from './flags.ts';

interface Application {
  readonly tenantId: string;
  readonly clientId: string;
}

export type Identity =
  | (Application & { readonly kind: 'service principal'; readonly secret: string })
  | (Application & { readonly kind: 'workload identity'; readonly tokenFile: string })
  | { readonly kind: 'managed identity'; readonly clientId: string | undefined };

export interface Config {
  readonly subscriptionId: string;
  readonly resourceGroup: string;
  readonly identity: Identity;
  /** The origins of Microsoft Entra ID and of Azure Resource Manager. */
  readonly authority: string;
  readonly endpoint: string;
  /** What tokens are asked for. */
  readonly audience: string;
  /** The most text that one TXT set holds. */
  readonly txtBytes: number;
  /** The part of each documented rate that we use; 1 is all of it. */
  readonly rateShare: number;
  readonly setsPerPage: number;
}

const PUBLIC_CLOUD = {
  names: ['AzurePublicCloud', 'AzureCloud'],
  authority: 'https://login.microsoftonline.com',
  endpoint: 'https://management.azure.com',
  txtBytes: 4096,
};
const CLOUDS = [
  PUBLIC_CLOUD,
  {
    names: ['AzureUSGovernmentCloud', 'AzureUSGovernment'],
    authority: 'https://login.microsoftonline.us',
    endpoint: 'https://management.usgovcloudapi.net',
    txtBytes: 1024,
  },
  {
    names: ['AzureChinaCloud'],
    authority: 'https://login.chinacloudapi.cn',
    endpoint: 'https://management.chinacloudapi.cn',
    txtBytes: 1024,
  },
];

const GUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const RESOURCE_GROUP = /^[\p{L}\p{N}_().-]{0,89}[\p{L}\p{N}_()-]$/u;

const text = z.pipe(
  z.nullish(z.string()),
  z.transform((value) => value?.trim() || undefined),
);
const toggle = z.nullish(z.union([z.boolean(), z.stringbool()]));
const fileSchema = z.object({
  cloud: text,
  tenantId: text,
  subscriptionId: text,
  resourceGroup: text,
  aadClientId: text,
  aadClientSecret: text,
  useWorkloadIdentityExtension: toggle,
  useManagedIdentityExtension: toggle,
  userAssignedIdentityID: text,
  activeDirectoryAuthorityHost: text,
  resourceManagerEndpoint: text,
  resourceManagerAudience: text,
});
type File = z.infer<typeof fileSchema>;
type Values = FlagValues<typeof flags>;

/** Flags beat azure.json, which beats the environment. That is the order in external-dns. */
export function readConfig(values: Values, env: NodeJS.ProcessEnv): Config {
  const path = values['azure-config-file'] || (existsSync(USUAL_CONFIG_FILE) ? USUAL_CONFIG_FILE : undefined);
  const file = path ? readFile(path) : fileSchema.parse({});
  const subscriptionId = guid(
    values['azure-subscription-id'] || file.subscriptionId || env.AZURE_SUBSCRIPTION_ID,
    'subscription id',
    'pass --azure-subscription-id, or set subscriptionId in azure.json',
  );
  const resourceGroup = (values['azure-resource-group'] || file.resourceGroup)?.trim() ?? '';
  if (!RESOURCE_GROUP.test(resourceGroup)) {
    const problem = resourceGroup ? `${quoted(resourceGroup)} is not the name of a resource group` : 'is missing';
    throw new UsageError(
      `The Azure resource group ${problem}; pass --azure-resource-group, or set resourceGroup in azure.json.`,
    );
  }
  const authority = originOf(
    file.activeDirectoryAuthorityHost ?? env.AZURE_AUTHORITY_HOST,
    'activeDirectoryAuthorityHost or AZURE_AUTHORITY_HOST',
  );
  const cloud = file.cloud ? cloudNamed(file.cloud) : (CLOUDS.find((it) => it.authority === authority) ?? PUBLIC_CLOUD);
  return {
    subscriptionId,
    resourceGroup,
    identity: chooseIdentity(values, file, env),
    authority: authority ?? cloud.authority,
    endpoint: originOf(file.resourceManagerEndpoint, 'resourceManagerEndpoint') ?? cloud.endpoint,
    audience: file.resourceManagerAudience ?? cloud.endpoint,
    txtBytes: cloud.txtBytes,
    rateShare: values['azure-rate-percent'] / 100,
    setsPerPage: values['azure-sets-per-page'],
  };
}

/** No message quotes the file, which may hold a secret. */
function readFile(path: string): File {
  const mend = (problem: string): UsageError =>
    new UsageError(`The Azure config file ${quoted(path)} ${problem}; correct it, or --azure-config-file.`);
  let source: string;
  let parsed: unknown;
  try {
    source = readFileSync(path, 'utf8');
  } catch (error) {
    throw mend(`cannot be read (${(error as NodeJS.ErrnoException).code ?? messageOf(error)})`);
  }
  try {
    // Older releases of external-dns read the file as YAML, of which JSON is a part.
    parsed = load(source);
  } catch (error) {
    const { mark } = error as { mark?: { line: number } };
    throw mend(`is not JSON or YAML in UTF-8${mark ? ` (line ${mark.line + 1})` : ''}`);
  }
  if (typeof parsed !== 'object' || !parsed || Array.isArray(parsed)) throw mend('does not hold a JSON object');
  // external-dns matches keys in any case, so files with `userAssignedIdentityId` are in use.
  const byKey = new Map(Object.entries(parsed).map(([key, value]) => [key.toLowerCase(), value as unknown]));
  const { data, error } = fileSchema.safeParse(
    Object.fromEntries(Object.keys(fileSchema.shape).map((key) => [key, byKey.get(key.toLowerCase())])),
  );
  if (data) return data;
  const key = error.issues[0]?.path[0] as keyof File;
  throw mend(`needs ${fileSchema.shape[key] === toggle ? 'true or false' : 'a string'} for ${key}`);
}

/** Exactly one way to sign in is chosen, so a mistake in it never falls back to the node's identity. */
function chooseIdentity(values: Values, file: File, env: NodeJS.ProcessEnv): Identity {
  // On a cluster with a managed identity, AKS writes this word in both fields of the service principal.
  const [fileClientId, fileSecret] = [file.aadClientId, file.aadClientSecret].map((it) =>
    it?.toLowerCase() === 'msi' ? undefined : it,
  );
  const application = (): Application => {
    const tenantId = (file.tenantId ?? env.AZURE_TENANT_ID ?? '').trim();
    if (!GUID.test(tenantId) && !/^[a-z\d-]+(\.[a-z\d-]+)+$/i.test(tenantId)) {
      throw new UsageError(
        'The Azure tenant id is missing, or is not a GUID or a domain; set tenantId in azure.json, or AZURE_TENANT_ID.',
      );
    }
    const remedy =
      'set aadClientId in azure.json, or AZURE_CLIENT_ID, which Workload Identity takes from the ServiceAccount';
    return { tenantId, clientId: guid(fileClientId ?? env.AZURE_CLIENT_ID, 'client id', remedy) };
  };
  const workloadIdentity = (): Identity => {
    const tokenFile = env.AZURE_FEDERATED_TOKEN_FILE;
    if (tokenFile) return { kind: 'workload identity', tokenFile, ...application() };
    throw new UsageError(
      'Workload Identity is chosen, but AZURE_FEDERATED_TOKEN_FILE is not set; label the pod azure.workload.identity/use: "true", and enable Workload Identity on the cluster.',
    );
  };
  const managedByFlag = values['azure-user-assigned-identity-client-id'];
  const secret = fileSecret ?? env.AZURE_CLIENT_SECRET?.trim();

  if (fileClientId && fileSecret) return { kind: 'service principal', secret: fileSecret, ...application() };
  if (file.useWorkloadIdentityExtension) return workloadIdentity();
  if (file.useManagedIdentityExtension || managedByFlag) {
    const typed = managedByFlag || file.userAssignedIdentityID;
    const remedy = "give the identity's client id, not its name or resource id";
    return { kind: 'managed identity', clientId: typed && guid(typed, 'user-assigned identity', remedy) };
  }
  if (secret) return { kind: 'service principal', secret, ...application() };
  if (env.AZURE_FEDERATED_TOKEN_FILE) return workloadIdentity();
  throw new UsageError(
    'Azure needs credentials; set up Workload Identity, or put useManagedIdentityExtension or aadClientId and aadClientSecret in azure.json, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET.',
  );
}

/** The message does not repeat the text, in case it is a secret in the wrong field. */
function guid(typed: string | undefined, what: string, remedy: string): string {
  const id = typed?.trim();
  if (id && GUID.test(id)) return id;
  throw new UsageError(`The Azure ${what} is ${id ? 'not a GUID' : 'missing'}; ${remedy}.`);
}

function cloudNamed(name: string): typeof PUBLIC_CLOUD {
  const cloud = CLOUDS.find(({ names }) => names.some((it) => it.toLowerCase() === name.toLowerCase()));
  if (cloud) return cloud;
  const known = anyOf(CLOUDS.flatMap(({ names }) => names.slice(0, 1)));
  throw new UsageError(`azure.json names the unknown cloud ${quoted(name)}; use ${known}.`);
}

/** Secrets and tokens go to these addresses, so plain HTTP is allowed only on this host. */
function originOf(typed: string | undefined, setting: string): string | undefined {
  if (!typed) return undefined;
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  const isLocal = url?.protocol === 'http:' && ['127.0.0.1', '[::1]', 'localhost'].includes(url.hostname);
  if (url && (url.protocol === 'https:' || isLocal)) return url.origin;
  throw new UsageError(`${setting} is not an HTTPS address; give a URL that starts with https://.`);
}
