import { spawn, execFileSync } from 'node:child_process';
import { connect, createServer, type NetConnectOpts, type ListenOptions } from 'node:net';
import { once } from 'node:events';

/** Passes each connection on. A Unix socket is what reaches across network namespaces. */
export async function relay(from: ListenOptions, to: NetConnectOpts) {
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ ...to, noDelay: true });
    const drop = () => [near, far].forEach((socket) => socket.destroy());
    near.on('error', drop).pipe(far).on('error', drop).pipe(near).unref();
    far.unref();
  });
  await once(server.listen(from), 'listening');
  return server.unref();
}

export interface Program {
  command: string[];
  env?: Record<string, string>;
}

/**
 * Runs inside the namespace: starts the programs, and connects their fixed ports to Unix sockets in `dir`. Each socket
 * that leads in is named after its port.
 */
export async function serveInNamespace(dir: string, ports: number[], dnsPort: number, programs: Program[]) {
  execFileSync('ip', ['link', 'set', 'lo', 'up']);
  for (const port of ports) await relay({ path: `${dir}/${port}` }, { host: '127.0.0.1', port });
  await relay({ host: '127.0.0.1', port: dnsPort }, { path: `${dir}/dns` });
  for (const { command, env } of programs) {
    spawn(command[0], command.slice(1), { stdio: 'inherit', env }).on('exit', () => process.exit(1));
  }
}
