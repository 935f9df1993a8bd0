import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from './api.ts';
import type { Cluster } from './cluster.ts';
import { bundlePath, observePoddns, type Poddns } from './poddns.ts';
import { freePort, node24Path, startProcess, tempDir, type LabProcess, type ProcessResult } from './process.ts';

export interface Container extends Poddns {
  /** Like `kubectl exec POD -- poddns ...args`. */
  exec(args: string[]): Promise<ProcessResult>;
}

/** Puts the folder $0 where a pod finds its credentials, in a mount namespace that only this process sees. */
const mountCredentials = `
  set -e
  mount -t tmpfs tmpfs /var/run
  mkdir -p /var/run/secrets/kubernetes.io
  cp -R "$0" /var/run/secrets/kubernetes.io/serviceaccount
  exec "$@"`;

/**
 * Runs the bundle as the kubelet would run a pod's first container: with its arguments, its environment and its
 * ServiceAccount's token, and no kubeconfig. Only the metrics address is changed, to a free loopback port.
 */
export async function startContainer(cluster: Cluster, pod: Json): Promise<Container> {
  const { namespace, name } = pod.metadata;
  const [container] = pod.spec.containers;
  const credentials = tempDir('serviceaccount');
  writeFileSync(join(credentials, 'token'), await cluster.tokenFor(namespace, pod.spec.serviceAccountName));
  writeFileSync(join(credentials, 'namespace'), namespace);
  copyFileSync(cluster.caFile, join(credentials, 'ca.crt'));

  const secretValue = async (reference: Json): Promise<string> =>
    atob((await cluster.api.get(`/api/v1/namespaces/${namespace}/secrets/${reference.name}`)).data[reference.key]);
  const apiServer = new URL(cluster.url);
  const env: NodeJS.ProcessEnv = {
    PATH: process.env.PATH,
    HOME: tempDir('home'),
    HOSTNAME: name,
    KUBERNETES_SERVICE_HOST: apiServer.hostname,
    KUBERNETES_SERVICE_PORT: apiServer.port,
  };
  for (const { name, value, valueFrom } of container.env) {
    env[name] = value ?? (await secretValue(valueFrom.secretKeyRef));
  }
  const address = (env.PODDNS_METRICS_ADDRESS = `127.0.0.1:${await freePort()}`);

  const start = (args: string[]): LabProcess => {
    const command = ['sh', '-c', mountCredentials, credentials, node24Path(), bundlePath, ...args];
    return startProcess('unshare', ['--mount', '--map-root-user', ...command], { env });
  };
  return { ...observePoddns(start(container.args), address), exec: (args) => start(args).exited };
}
