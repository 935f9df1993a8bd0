import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from './api.ts';
import { renderChart } from './chart.ts';
import { bundlePath, cleanEnvironment, observePoddns, spawnPoddns, type Poddns, type PoddnsOptions } from './poddns.ts';
import { freePort, startProcess, tempDir, toolPath, type LabProcess } from './process.ts';

/** Takes pairs of a folder and where to mount it, then `--` and a command. */
const mountAndRun = `
  while [ "$1" != -- ]; do mount --bind "$1" "$2"; shift 2; done
  shift
  exec "$@"`;

export interface EmbeddedPod {
  /** The folder that stands for the pod's emptyDir. */
  dataDir: string;
  /** Resolves once BIND listens. */
  startBind(): Promise<LabProcess>;
  /** With no arguments, the container's own; with some, `kubectl exec POD -- poddns ...args`. */
  startPoddns(kubeconfig: string, args?: string[]): Promise<LabProcess>;
}

const environmentOf = ({ env }: Json): NodeJS.ProcessEnv =>
  Object.fromEntries(env.map(({ name, value }: Json) => [name, value]));

/**
 * Runs the containers of a pod of `provider.name=embedded`, with their own commands, environment and mounts. The lab's
 * BIND and the bundle stand in for the images. BIND runs as the pod's user, with no capabilities. Needs root.
 * `enter` is a command that runs another in the pod's network.
 */
export function embeddedPod(spec: Json, files: Record<string, string>, enter: string[]): EmbeddedPod {
  const folders = Object.fromEntries<string>(spec.volumes.map(({ name }: Json) => [name, tempDir('volume')]));
  for (const folder of Object.values(folders)) chmodSync(folder, 0o777);
  const folderOf = (kind: string): string => folders[spec.volumes.find((volume: Json) => volume[kind]).name];
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folderOf('configMap'), name), text);

  const start = ({ volumeMounts }: Json, command: string[], env?: NodeJS.ProcessEnv): LabProcess => {
    const mounts = volumeMounts.flatMap(({ name, mountPath }: Json) => [folders[name], mountPath]);
    return startProcess('unshare', ['--mount', 'sh', '-ec', mountAndRun, 'sh', ...mounts, '--', ...enter, ...command], {
      env,
    });
  };
  return {
    dataDir: folderOf('emptyDir'),
    async startBind() {
      const { runAsUser, runAsGroup } = spec.securityContext;
      const restricted = ['--clear-groups', '--no-new-privs', '--bounding-set=-all'];
      const asUser = [toolPath('setpriv'), `--reuid=${runAsUser}`, `--regid=${runAsGroup}`, ...restricted];
      const container = spec.initContainers.at(-1);
      const bind = start(container, [...asUser, ...container.command]);
      await bind.waitFor('its zones to load', () => /\brunning$/m.test(bind.output()));
      return bind;
    },
    async startPoddns(kubeconfig, args) {
      const [container] = spec.containers;
      const env = { ...(await cleanEnvironment()), ...environmentOf(container), KUBECONFIG: kubeconfig };
      return start(container, [process.execPath, bundlePath, ...(args ?? container.args)], env);
    },
  };
}

export interface LoopbackReplica {
  host: string;
  port: number;
  dataDir: string;
  bind: LabProcess;
  poddns: Poddns;
  stop(): Promise<void>;
}

/** One replica with the chart's settings, but on free loopback ports. It does not wait for readiness. */
export async function startLoopbackReplica(
  kubeconfig: string,
  values: object,
  options: PoddnsOptions = {},
): Promise<LoopbackReplica & { startedAt: number }> {
  const objects = await renderChart({ image: { repository: 'poddns' }, ...values }, { namespace: 'default' });
  const { spec } = objects.find(({ kind }) => kind === 'Deployment').spec.template;
  const { data } = objects.find(({ kind }) => kind === 'ConfigMap');
  const [host, port, metrics] = ['127.0.0.1', await freePort(), `127.0.0.1:${await freePort()}`];
  const listeners = /listen-on port \d+ \{ any; \};\s+listen-on-v6 port \d+ \{ any; \};/;
  if (!listeners.test(data['named.conf'])) throw new Error("The chart's listen-on statements have changed.");
  const onLoopback = data['named.conf'].replace(
    listeners,
    `listen-on port ${port} { ${host}; }; listen-on-v6 { none; };`,
  );
  const pod = embeddedPod(spec, { ...data, 'named.conf': onLoopback }, []);

  const startedAt = performance.now();
  const bind = await pod.startBind();
  const flags = [`--embedded-port=${port}`, `--embedded-session-key=${pod.dataDir}/session.key`];
  const env = environmentOf(spec.containers[0]);
  const daemon = await spawnPoddns(['run', ...flags, `--metrics-address=${metrics}`], { ...options, kubeconfig, env });
  const stop = async (): Promise<void> => void (await daemon.stop().then(() => bind.stop('SIGKILL')));
  return { host, port, dataDir: pod.dataDir, bind, poddns: observePoddns(daemon, metrics), startedAt, stop };
}
