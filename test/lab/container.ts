import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from './api.ts';
import type { Cluster } from './cluster.ts';
import { builtImage, startInImage } from './image.ts';
import { observePoddns, type Poddns } from './poddns.ts';
import { freePort, tempDir, type LabProcess, type ProcessResult } from './process.ts';

export interface Container extends Poddns {
  /** Like `kubectl exec POD -- poddns ...args`. */
  exec(args: string[]): Promise<ProcessResult>;
}

/**
 * Runs the image as the kubelet would run a pod's first container: with its arguments, its environment and its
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
    HOME: '/',
    AWS_EC2_METADATA_DISABLED: 'true',
    HOSTNAME: name,
    KUBERNETES_SERVICE_HOST: apiServer.hostname,
    KUBERNETES_SERVICE_PORT: apiServer.port,
  };
  for (const { name, value, valueFrom } of container.env) {
    env[name] = value ?? (await secretValue(valueFrom.secretKeyRef));
  }
  const address = (env.PODDNS_METRICS_ADDRESS = `127.0.0.1:${await freePort()}`);

  const image = await builtImage();
  const start = (command: string[]): LabProcess => startInImage(image, command, { env, credentials });
  return {
    ...observePoddns(start([...image.config.Entrypoint, ...(container.args ?? image.config.Cmd)]), address),
    exec: (args) => start(['poddns', ...args]).exited,
  };
}
