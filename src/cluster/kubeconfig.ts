import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { load } from 'js-yaml';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { messageOf, UsageError } from '../provider/errors.ts';
import { anyOf, quoted } from '../util/wording.ts';

export interface KubeconfigChoice {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

interface RawKubeconfig {
  clusters?: { cluster?: { server?: string; 'insecure-skip-tls-verify'?: boolean } }[];
  users?: { user?: { token?: string; tokenFile?: string; 'auth-provider'?: unknown; exec?: { command?: string } } }[];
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

function loadFile(file: string): KubeConfig {
  const config = new KubeConfig();
  const folder = dirname(resolve(file));
  try {
    const raw = (load(readFileSync(file, 'utf8')) ?? {}) as RawKubeconfig;
    // The library ignores tokenFile, runs a relative plugin from the wrong folder, and refuses `kubectl proxy`.
    for (const { user } of raw.users ?? []) {
      if (user?.exec?.command?.includes('/')) user.exec.command = resolve(folder, user.exec.command);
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
