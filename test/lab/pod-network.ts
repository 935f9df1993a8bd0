import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EDGE_ADDRESS, startNetwork } from './network.ts';
import { outputOf, startProcess, tempDir, toolPath, type LabProcess, type ProcessOptions } from './process.ts';
import { startUnbound, type UnboundOptions } from './unbound.ts';

/** What a container runtime gives a pod: an address, a host name, and processes that end together. */
export interface Sandbox {
  address: string;
  /** Starts a program inside, given by name (see `toolPath`) or by path. */
  start(program: string, args: readonly string[], options?: ProcessOptions): LabProcess;
  /** Runs a program that must succeed, and returns its stdout without the final newline. */
  outputOf(program: string, args: readonly string[], options?: ProcessOptions): Promise<string>;
  /** Kills everything in it, as the loss of its node would. Its address then answers nothing. */
  stop(): Promise<void>;
}

export interface PodNetwork {
  /** Each sandbox has an address that no earlier one had. */
  startSandbox(hostname: string): Promise<Sandbox>;
  stop(): Promise<void>;
}

const GATEWAY = '10.245.0.1';

/**
 * Sandboxes on one bridge, whose /etc/resolv.conf names a caching Unbound in front of these zones. The bridge has no
 * link to the machine's network, and silently drops a packet for any other address, as a firewall does.
 */
export async function startPodNetwork(zones: UnboundOptions['zones']): Promise<PodNetwork> {
  const network = await startNetwork(['unused.example.com']);
  for (const { port } of Object.values(zones)) await network.relay(port);
  await startUnbound({ zones, network });
  const resolvConf = join(tempDir('sandbox'), 'resolv.conf');
  writeFileSync(resolvConf, `nameserver ${EDGE_ADDRESS}\n`);

  async function configureEdge(commands: string[]): Promise<void> {
    const { code, stderr } = await network.start('ip', ['-batch', '-'], { input: `${commands.join('\n')}\n` }).exited;
    if (code !== 0) throw new Error(`The pod network could not be set up: ${stderr}`);
  }
  // Without a MAC address of its own, a bridge borrows a port's, and loses it when that sandbox stops.
  await configureEdge([
    'link add name pods address 02:00:00:00:00:01 type bridge',
    `address add ${GATEWAY}/24 dev pods`,
    'link set pods up',
  ]);

  let sandboxCount = 0;
  async function startSandbox(hostname: string): Promise<Sandbox> {
    const serial = ++sandboxCount;
    const address = `10.245.0.${serial + 1}`;
    // The first process of a PID namespace takes all the others with it when it ends.
    const init = network.start('unshare', [
      ...['--net', '--mount', '--uts', '--pid', '--kill-child', 'sh', '-ec'],
      'mount --bind "$1" /etc/resolv.conf; hostname "$2"; echo started; exec sleep infinity',
      ...['sh', resolvConf, hostname],
    ]);
    await init.waitFor('its namespaces', () => init.stdout().includes('started'));
    const inside = (program: string, args: readonly string[]): string[] => [
      ...[`--target=${init.pid}`, '--user', '--net', '--mount', '--uts', '--preserve-credentials'],
      ...[`--pid=/proc/${init.pid}/ns/pid_for_children`, `--wd=${process.cwd()}`],
      ...[program.includes('/') ? program : toolPath(program), ...args],
    ];
    const sandbox: Sandbox = {
      address,
      start: (program, args, options) => startProcess('nsenter', inside(program, args), options),
      outputOf: async (program, args, options) => (await outputOf('nsenter', inside(program, args), options)).trimEnd(),
      stop: async () => void (await init.stop('SIGKILL')),
    };

    await configureEdge([
      `link add name pod${serial} type veth peer name eth0 netns ${init.pid}`,
      `link set pod${serial} master pods up`,
    ]);
    const commands = [`address add ${address}/24 dev eth0`, 'link set eth0 up', `route add default via ${GATEWAY}`];
    await sandbox.outputOf('ip', ['-batch', '-'], { input: [...commands, 'link set lo up', ''].join('\n') });
    return sandbox;
  }

  return { startSandbox, stop: network.stop };
}
