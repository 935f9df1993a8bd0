import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInThisContext } from 'node:vm';
import { labDir, outputOf, startProcess, tempDir, type LabProcess } from './process.ts';

export interface Image {
  /** The folder that holds its files. */
  root: string;
  config: { User: string; Env: string[]; Entrypoint: string[]; Cmd: string[]; Labels: Record<string, string> };
}

export const IMAGE_BUILD_TIMEOUT_MS = 900_000;

// Jest gives each test file its own modules, so the image is kept on the real `process` for all files to share.
const host = runInThisContext('process') as { labImage?: Promise<Image> };

/** The image of the working tree's Dockerfile. The first call builds it. */
export const builtImage = (): Promise<Image> => (host.labImage ??= buildImage());

/** Pulls no image: the base is the one that `npm run lab:install` made. Needs root. */
async function buildImage(): Promise<Image> {
  const folder = tempDir('image');
  const [root, npmrc] = [join(folder, 'root'), join(folder, 'npmrc')];
  const storage = [
    `--root=${folder}/storage`,
    `--runroot=${folder}/run`,
    '--storage-driver=overlay',
    `--storage-opt=overlay.imagestore=${labDir}/images/storage`,
  ];
  const buildah = (...args: string[]): Promise<string> =>
    outputOf('unshare', ['--mount', 'buildah', ...storage, ...args]);
  const npmSetting = async (name: string): Promise<string> =>
    (await outputOf('npm', ['config', 'get', name], { env: process.env })).trim();

  // npm in the build gets this machine's registry, cache and trusted certificates.
  const certificates = process.env.NODE_EXTRA_CA_CERTS;
  const settings = ['prefer-offline=true', 'audit=false', `registry=${await npmSetting('registry')}`];
  writeFileSync(npmrc, [...settings, ...(certificates ? ['cafile=/root/ca.pem'] : [])].join('\n'));
  await buildah(
    'bud',
    '--isolation=chroot',
    '--pull-never',
    `--volume=${npmrc}:/root/.npmrc:ro`,
    `--volume=${await npmSetting('cache')}:/root/.npm`,
    ...(certificates ? [`--volume=${certificates}:/root/ca.pem:ro`] : []),
    `--output=type=local,dest=${root}`,
    '--tag=poddns',
    '.',
  );
  // buildah exports into a folder that only root may enter.
  chmodSync(root, 0o755);
  // A container engine makes these mount points too.
  for (const path of ['dev', 'proc', 'run']) mkdirSync(join(root, path), { recursive: true });
  return { root, config: JSON.parse(await buildah('inspect', '--type=image', 'poddns')).OCIv1.config };
}

export interface RunOptions {
  /** Added to the image's environment. */
  env?: NodeJS.ProcessEnv;
  input?: string;
  /** A folder to copy to where a pod finds its ServiceAccount's credentials. */
  credentials?: string;
}

/** Takes the root folder, the user, the credentials' folder and a command. Only /run and /tmp are writable. */
const enterImage = `
  set -e
  root=$1 user=$2 credentials=$3
  shift 3
  mount --bind -o ro "$root" "$root"
  mount --rbind /dev "$root/dev"
  mount -t proc proc "$root/proc"
  mount -t tmpfs tmpfs "$root/tmp"
  mount -t tmpfs -o mode=755 tmpfs "$root/run"
  mkdir -p "$root/run/secrets/kubernetes.io"
  [ -z "$credentials" ] || cp -R "$credentials" "$root/run/secrets/kubernetes.io/serviceaccount"
  chmod -R a+rX "$root/run"
  exec chroot --userspec="$user" "$root" env -i "$@"`;

/**
 * Starts a command in the image, as its user, on a read-only root and the host's network.
 * `buildah run` would not do: it stays between us and the command, and does not pass SIGTERM on.
 */
export function startInImage({ root, config }: Image, command: string[], options: RunOptions = {}): LabProcess {
  const { env = {}, input, credentials = '' } = options;
  const variables = [...config.Env, ...Object.entries(env).map(([name, value]) => `${name}=${value}`)];
  const args = ['--mount', 'sh', '-c', enterImage, 'sh', root, config.User, credentials, ...variables, ...command];
  return startProcess('unshare', args, { input, env: { PATH: `${process.env.PATH}:/usr/sbin` } });
}
