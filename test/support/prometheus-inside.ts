import { execFileSync, spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { relay } from '../peer/webhook-relay.ts';

/**
 * Runs in a network and mount namespace of its own, since Prometheus asks only the name servers of /etc/resolv.conf.
 * Its queries leave by the socket `dns` in `dir`, and its API is reached by `web`. No other address has a route.
 */
export async function servePrometheus(program: string, dir: string): Promise<void> {
  execFileSync('ip', ['link', 'set', 'lo', 'up']);
  writeFileSync(`${dir}/resolv.conf`, 'nameserver 127.0.0.1\n');
  execFileSync('mount', ['--bind', `${dir}/resolv.conf`, '/etc/resolv.conf']);
  await relay({ path: `${dir}/web` }, { host: '127.0.0.1', port: 9090 });

  const udp = createSocket('udp4').bind(53, '127.0.0.1');
  udp.on('message', (query, asker) => {
    const tcp = connect(`${dir}/dns`).on('error', () => {});
    tcp.write(Buffer.concat([Buffer.from([query.length >> 8, query.length]), query]));
    tcp.once('data', (reply) => {
      udp.send(reply.subarray(2), asker.port, asker.address);
      tcp.destroy();
    });
  });
  const args = [`--config.file=${dir}/prometheus.yml`, `--storage.tsdb.path=${dir}/data`];
  spawn(program, [...args, '--web.listen-address=127.0.0.1:9090'], { stdio: 'inherit', env: { GODEBUG: 'netdns=go' } });
}
