import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { loadAll } from 'js-yaml';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { messageOf, UsageError } from '../base/errors.ts';
import { anyOf, quoted } from '../base/wording.ts';

export interface KubeconfigChoice {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

interface Plugin {
  apiVersion?: string;
  command?: string;
  env?: { name: string; value: string }[] | null;
}

interface RawKubeconfig {
  clusters?: { cluster?: { server?: string; 'insecure-skip-tls-verify'?: boolean } }[];
  users?: { user?: { token?: string; tokenFile?: string; 'auth-provider'?: unknown; exec?: Plugin } }[];
}

/** Finds the cluster as kubectl does, except that nothing is assumed when there is no configuration. */
export function loadKubeconfig({ kubeconfig, context }: KubeconfigChoice): KubeConfig {
  const listed = process.env['KUBECONFIG']?.split(delimiter).filter(Boolean) ?? [];
  const usual = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const files = kubeconfig ? [kubeconfig] : usual.filter((file) => existsSync(file));
  const config = new KubeConfig();
  if (files.length > 0) {
    // The first file to define a name wins, and so does the first entry of a list.
    const parts = files.map(loadFile);
    config.loadFromOptions({
      clusters: parts.flatMap(({ clusters }) => clusters),
      users: parts.flatMap(({ users }) => users),
      contexts: parts.flatMap(({ contexts }) => contexts),
      currentContext: parts.find(({ currentContext }) => currentContext)?.currentContext ?? '',
    });
  } else if (process.env['KUBERNETES_SERVICE_HOST'] && listed.length === 0) {
    config.loadFromCluster();
  } else {
    throw new UsageError(`No kubeconfig was found at ${anyOf(usual)}; pass --kubeconfig, or read manifests with -f.`);
  }

  if (context) config.setCurrentContext(context);
  if (!config.getCurrentCluster()) {
    const names = config.contexts.map(({ name }) => name);
    const remedy = names.length > 0 ? `pass --context with ${anyOf(names)}` : 'add one, or pass another --kubeconfig';
    throw new UsageError(`The kubeconfig has no usable context ${quoted(config.currentContext)}; ${remedy}.`);
  }
  // The library applies a cluster's certificate authority only when the context has a user.
  if (!config.getCurrentUser()) config.users.push({ name: config.getContextObject(config.currentContext)?.user ?? '' });
  return config;
}

/** As kubectl does and the library does not: a path is relative to the kubeconfig, and the plugin is told not to ask. */
function preparePlugin(plugin: Plugin, folder: string): void {
  if (plugin.command?.includes('/')) plugin.command = resolve(folder, plugin.command);
  const request = { apiVersion: plugin.apiVersion, kind: 'ExecCredential', spec: { interactive: false } };
  plugin.env = [...(plugin.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify(request) }];
}

function loadFile(file: string): KubeConfig {
  const config = new KubeConfig();
  const folder = dirname(resolve(file));
  try {
    const raw = (loadAll(readFileSync(file, 'utf8'))[0] ?? {}) as RawKubeconfig;
    // The library ignores tokenFile, and refuses `kubectl proxy`.
    for (const { user } of raw.users ?? []) {
      if (user?.exec) preparePlugin(user.exec, folder);
      if (!user?.tokenFile) continue;
      user['auth-provider'] = { name: 'tokenFile', config: { tokenFile: resolve(folder, user.tokenFile) } };
      delete user.token;
    }
    for (const { cluster } of raw.clusters ?? []) {
      if (cluster?.server?.startsWith('http:')) cluster['insecure-skip-tls-verify'] = true;
    }
    config.loadFromString(JSON.stringify(raw));
    config.makePathsAbsolute(folder);
    return config;
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    const [reason] = messageOf(error).split('\n');
    throw new UsageError(`Cannot read the kubeconfig ${file} (${reason}); correct it, or pass another --kubeconfig.`);
  }
}
