import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { loadAll } from 'js-yaml';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { messageOf, UsageError } from '../base/errors.ts';
import { anyOf, quoted } from '../base/wording.ts';
import { proxyFor } from '../provider/proxy.ts';

const PROXY_SCHEMES = ['http', 'https', 'socks5', 'socks5h'];
/** The cluster extension that holds settings for an exec plugin. */
const PLUGIN_EXTENSION = 'client.authentication.k8s.io/exec';

export interface KubeconfigChoice {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

/** One context, with the settings that poddns handles itself rather than through the client library. */
export class ContextConfig extends KubeConfig {
  impersonation: Record<string, string[]> = {};
  usesOidc = false;
}

interface RawCluster {
  server?: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
  'disable-compression'?: boolean;
  extensions?: { name?: string; extension?: unknown }[] | null;
}

interface RawPlugin {
  apiVersion?: string;
  command?: string;
  env?: { name: string; value: string }[] | null;
  provideClusterInfo?: boolean;
}

interface RawUser {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  'client-key-data'?: string;
  'auth-provider'?: { name?: string; config?: Record<string, string> | null } | null;
  exec?: RawPlugin;
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[] | null;
  'as-user-extra'?: Record<string, string[]> | null;
}

interface RawEntries {
  cluster: RawCluster;
  user: RawUser;
  context: { cluster?: string; user?: string; namespace?: string };
}

type Kind = keyof RawEntries;
type NamedEntry = { name?: string } & Partial<RawEntries>;
type RawFile = { 'current-context'?: string } & { [K in Kind as `${K}s`]?: (NamedEntry | null)[] | null };

interface File {
  readonly raw: RawFile;
  /** Paths in the file are relative to this. */
  readonly folder: string;
}

/** Finds the cluster as kubectl does, except that nothing is assumed when there is no configuration. */
export function loadKubeconfig({ kubeconfig, context }: KubeconfigChoice): ContextConfig {
  const listed = process.env['KUBECONFIG']?.split(delimiter).filter(Boolean) ?? [];
  const usual = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const paths = kubeconfig ? [kubeconfig] : usual.filter((path) => existsSync(path));
  const config = new ContextConfig();
  if (paths.length > 0) {
    loadContext(config, paths.map(readFile), context);
  } else if (process.env['KUBERNETES_SERVICE_HOST'] && listed.length === 0) {
    config.loadFromCluster();
    if (context && context !== config.currentContext) throw unusableContext(context, []);
  } else {
    throw new UsageError(`No kubeconfig was found at ${anyOf(usual)}; pass --kubeconfig, or read manifests with -f.`);
  }
  config.clusters = config.clusters.map(withProxy);
  return config;
}

function readFile(path: string): File {
  try {
    const raw = (loadAll(readFileSync(path, 'utf8'))[0] ?? {}) as RawFile;
    const notList = (['clusters', 'users', 'contexts'] as const).find((key) => !Array.isArray(raw[key] ?? []));
    if (notList) throw new TypeError(`its ${notList} are not a list`);
    return { raw, folder: dirname(resolve(path)) };
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    const [reason] = messageOf(error).split('\n');
    throw new UsageError(`Cannot read the kubeconfig ${path} (${reason}); correct it, or pass another --kubeconfig.`);
  }
}

/** The first file that defines a name wins. */
function findEntry<K extends Kind>(files: readonly File[], kind: K, name = ''): [Partial<RawEntries[K]>, string] {
  for (const { raw, folder } of files) {
    const entries: (NamedEntry | null)[] = raw[`${kind}s`] ?? [];
    const entry: Partial<RawEntries> | null | undefined = entries.find((it) => it?.name === name);
    if (entry) return [entry[kind] ?? {}, folder];
  }
  return [{}, ''];
}

/** Reads only the entries that the context uses, so a half-written entry elsewhere does no harm. */
function loadContext(config: ContextConfig, files: readonly File[], chosen: string | undefined): void {
  const name = chosen || files.map(({ raw }) => raw['current-context']).find(Boolean) || '';
  const [context] = findEntry(files, 'context', name);
  const [rawCluster, clusterFolder] = findEntry(files, 'cluster', context.cluster);
  const [rawUser, userFolder] = findEntry(files, 'user', context.user);
  if (!context.cluster) {
    const names = files
      .flatMap(({ raw }) => raw.contexts ?? [])
      .flatMap((it) => (it?.context?.cluster && it.name) || []);
    throw unusableContext(name, names);
  }
  if (
    typeof rawCluster.server !== 'string' ||
    !/^https?:/.test(rawCluster.server) ||
    !URL.canParse(rawCluster.server)
  ) {
    throw new UsageError(
      `The kubeconfig's cluster ${quoted(context.cluster)} has no http or https server; add its URL.`,
    );
  }
  const cluster = toCluster(name, rawCluster, clusterFolder);
  const exec = rawUser.exec && toPlugin(rawUser.exec, userFolder, () => describeCluster(rawCluster, cluster));
  config.loadFromOptions({
    clusters: [cluster],
    users: [{ ...toUser(name, rawUser, userFolder), exec }],
    contexts: [{ name, cluster: name, user: name, namespace: context.namespace || undefined }],
    currentContext: name,
  });
  config.impersonation = impersonationHeaders(rawUser);
  config.usesOidc = rawUser['auth-provider']?.name === 'oidc';
}

function unusableContext(name: string, names: readonly string[]): UsageError {
  const remedy = names.length > 0 ? `pass --context with ${anyOf(names)}` : 'add one, or pass another --kubeconfig';
  return new UsageError(`The kubeconfig has no usable context ${quoted(name)}; ${remedy}.`);
}

function toCluster(name: string, raw: RawCluster, folder: string): Cluster {
  const { server = '', 'certificate-authority': caFile } = raw;
  return {
    name,
    server: server.replace(/\/$/, ''),
    caFile: caFile && resolve(folder, caFile),
    caData: raw['certificate-authority-data'],
    // The library allows plain HTTP, which `kubectl proxy` serves, only with this setting.
    skipTLSVerify: raw['insecure-skip-tls-verify'] === true || server.startsWith('http:'),
    tlsServerName: raw['tls-server-name'],
    proxyUrl: raw['proxy-url'],
  };
}

/** A cluster's own `proxy-url` wins over the environment. */
function withProxy(cluster: Cluster): Cluster {
  if (cluster.proxyUrl && !URL.canParse(cluster.proxyUrl)) {
    throw new UsageError("The kubeconfig's proxy-url is not a URL; give one such as http://proxy.example.com:3128.");
  }
  const proxyUrl = cluster.proxyUrl || proxyFor(new URL(cluster.server), PROXY_SCHEMES)?.href;
  // kubectl has a SOCKS proxy look up the server's name. The library does so only for the scheme socks5h.
  return proxyUrl ? { ...cluster, proxyUrl: proxyUrl.replace(/^socks5:/, 'socks5h:') } : cluster;
}

function toUser(name: string, raw: RawUser, folder: string): User {
  const pathOf = (path: string | undefined): string | undefined => path && resolve(folder, path);
  return {
    name,
    certFile: pathOf(raw['client-certificate']),
    certData: raw['client-certificate-data'],
    keyFile: pathOf(raw['client-key']),
    keyData: raw['client-key-data'],
    username: raw.username,
    password: raw.password,
    ...tokenSource(raw, pathOf(raw.tokenFile)),
  };
}

function tokenSource({ token, 'auth-provider': authProvider }: RawUser, tokenFile: string | undefined): Partial<User> {
  // As an auth provider, the token file is read again after it is rotated.
  if (tokenFile) return { authProvider: { name: 'tokenFile', config: { tokenFile } } };
  // The library would renew an OIDC token without saving the new refresh token, which logs kubectl out.
  if (authProvider?.name === 'oidc') return { token: authProvider.config?.['id-token'] };
  return { authProvider, token };
}

/** Adds what kubectl does and the library does not: a path relative to the kubeconfig, and KUBERNETES_EXEC_INFO. */
function toPlugin(raw: RawPlugin, folder: string, clusterInfo: () => object): RawPlugin {
  const spec = { interactive: false, cluster: raw.provideClusterInfo ? clusterInfo() : undefined };
  const request = JSON.stringify({ apiVersion: raw.apiVersion, kind: 'ExecCredential', spec });
  return {
    ...raw,
    ...(raw.command?.includes('/') && { command: resolve(folder, raw.command) }),
    env: [...(raw.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value: request }],
  };
}

/** The `spec.cluster` of an ExecCredential. */
function describeCluster(raw: RawCluster, { caFile, caData }: Cluster): object {
  try {
    return {
      server: raw.server,
      'tls-server-name': raw['tls-server-name'] || undefined,
      'insecure-skip-tls-verify': raw['insecure-skip-tls-verify'] || undefined,
      'certificate-authority-data': caFile ? readFileSync(caFile, 'base64') : caData || undefined,
      'proxy-url': raw['proxy-url'] || undefined,
      'disable-compression': raw['disable-compression'] || undefined,
      config: raw.extensions?.find(({ name }) => name === PLUGIN_EXTENSION)?.extension ?? null,
    };
  } catch (error) {
    throw new UsageError(
      `Cannot describe the cluster to the exec plugin (${messageOf(error)}); correct the kubeconfig.`,
    );
  }
}

function impersonationHeaders(user: RawUser): Record<string, string[]> {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  const given: [string, string | string[] | null | undefined][] = [
    ['User', user.as],
    ['Uid', user['as-uid']],
    ['Group', user['as-groups']],
    ...extras.map(([key, values]): [string, string[]] => [`Extra-${encodeURIComponent(key)}`, values]),
  ];
  // Node sends each character of a header as one byte, and the API server expects UTF-8.
  const asBytes = (value: string): string => Buffer.from(String(value)).toString('latin1');
  const headers = given
    .map(([name, values]) => [`Impersonate-${name}`, [values || []].flat().map(asBytes)] as const)
    .filter(([, values]) => values.length > 0);
  if (headers.length > 0 && !user.as) {
    throw new UsageError('The kubeconfig has as-groups, as-uid or as-user-extra but no user to act as; add "as".');
  }
  return Object.fromEntries(headers);
}
