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

/** The part that runs inside the namespace: external-dns on its fixed port, and a way in and out. */
export async function serveInNamespace(dir: string, dnsPort: number, command: string[]): Promise<void> {
  execFileSync('ip', ['link', 'set', 'lo', 'up']);
  await relay({ path: `${dir}/webhook` }, { host: '127.0.0.1', port: 8888 });
  await relay({ host: '127.0.0.1', port: dnsPort }, { path: `${dir}/dns` });
  spawn(command[0], command.slice(1), { stdio: 'inherit' });
}
