// Runs at the edge of dns-network.ts. It relays the API server, and plays the kubelet's readiness probes, the Service
// in front of the name servers, and a client. Each key of `orders` is a path on its socket file.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import packet from 'dns-packet';
import type { Json } from './api.ts';
import { API_ADDRESS, BALANCER_ADDRESS } from './dns-network.ts';
import { EDGE_ADDRESS, splice } from './network.ts';

/** A real Service goes on sending to a pod for a while after it stops being ready. */
const ENDPOINT_LAG_MS = 2000;

const [dir] = process.argv.slice(2);
const pods = new Map<string, { port: number; isReady: boolean; unreadySince: number; probing: AbortController }>();

function setReady(address: string, isReady: boolean): void {
  const pod = pods.get(address)!;
  if (pod.isReady && !isReady) pod.unreadySince = performance.now();
  pod.isReady = isReady;
}

async function keepProbing(address: string, probe: Json, stopped: AbortSignal): Promise<void> {
  const { httpGet, periodSeconds, timeoutSeconds, failureThreshold } = probe;
  for (let failures = 0; !stopped.aborted; await sleep(periodSeconds * 1000)) {
    const signal = AbortSignal.timeout(timeoutSeconds * 1000);
    const reply = await fetch(`http://${address}:${httpGet.port}${httpGet.path}`, { signal }).catch(() => undefined);
    failures = reply?.ok ? 0 : failures + 1;
    if (!stopped.aborted && (failures === 0 || failures >= failureThreshold)) setReady(address, failures === 0);
  }
}

const endpoints = () =>
  [...pods].filter(([, { isReady, unreadySince }]) => isReady || performance.now() - unreadySince < ENDPOINT_LAG_MS);

let turn = 0;
function nextEndpoint(): { host: string; port: number } | undefined {
  const all = endpoints();
  const [host, pod] = all[turn++ % all.length] ?? [];
  return pod && { host: host!, port: pod.port };
}

async function exchange(request: Buffer, host: string, port: number): Promise<Buffer | undefined> {
  const socket = createSocket('udp4');
  socket.send(request, port, host);
  const [reply] = await once(socket, 'message', { signal: AbortSignal.timeout(2000) }).catch(() => []);
  socket.close();
  return reply;
}

const balancer = createSocket('udp4').bind(53, BALANCER_ADDRESS);
balancer.on('message', async (request, client) => {
  const endpoint = nextEndpoint();
  const reply = endpoint && (await exchange(request, endpoint.host, endpoint.port));
  if (reply) balancer.send(reply, client.port, client.address);
});
createServer((client) => {
  const endpoint = nextEndpoint();
  if (endpoint) splice(client, connect(endpoint));
  else client.destroy();
}).listen(53, BALANCER_ADDRESS);
createServer((client) => splice(client, connect(join(dir, 'api')))).listen(443, API_ADDRESS);

/** The addresses, or else why there are none. */
async function ask(name: string, host: string, port = 53): Promise<string> {
  const query = packet.encode({ type: 'query', flags: packet.RECURSION_DESIRED, questions: [{ name, type: 'A' }] });
  const bytes = await exchange(query, host, port);
  if (!bytes) return 'silent';
  const { answers = [], rcode, flag_tc } = packet.decode(bytes) as Json;
  if (flag_tc) return 'truncated';
  return answers.map((it: Json) => it.data).join() || (rcode === 'NOERROR' ? 'NODATA' : rcode);
}

function count(tally: Record<string, number>, outcome: string): void {
  tally[outcome] = (tally[outcome] ?? 0) + 1;
}

let asking: NodeJS.Timeout | undefined;
let tallies: Record<string, Record<string, number>> = {};

const orders: Record<string, (body: Json) => unknown> = {
  /** A container has ended, which makes its pod unready at once. With `probe`, all are running again. */
  containers({ address, port, probe }) {
    const pod = pods.get(address) ?? { port, isReady: false, unreadySince: -Infinity, probing: new AbortController() };
    pods.set(address, pod);
    pod.probing.abort();
    pod.probing = new AbortController();
    setReady(address, false);
    if (probe) void keepProbing(address, probe, pod.probing.signal);
  },
  ready: () => [...pods].filter(([, { isReady }]) => isReady).map(([address]) => address),
  endpoints: () => endpoints().map(([address]) => address),
  get: async ({ url }) => (await fetch(url)).text(),
  ask: ({ name, host, port }) => ask(name, host, port),
  async burst({ name, host, port, queries }) {
    const tally = {};
    for (let sent = 0; sent < queries; sent += 20)
      for (const outcome of await Promise.all(Array.from({ length: 20 }, () => ask(name, host, port))))
        count(tally, outcome);
    return tally;
  },
  /** Asks the balancer and the resolver for each name in turn, and counts right answers and each other outcome. */
  startAsking({ expected }) {
    const names = Object.keys(expected);
    const mine = (tallies = { [BALANCER_ADDRESS]: {}, [EDGE_ADDRESS]: {} });
    let index = 0;
    asking = setInterval(() => {
      // A prime step spreads the questions over the zone.
      const name = names[(index += 7919) % names.length];
      for (const [host, tally] of Object.entries(mine))
        void ask(name, host).then((outcome) => count(tally, outcome === expected[name] ? 'right' : outcome));
    }, 15);
  },
  stopAsking() {
    clearInterval(asking);
    return { direct: tallies[BALANCER_ADDRESS], resolved: tallies[EDGE_ADDRESS] };
  },
};

createHttpServer(async (request, response) => {
  const reply = await Promise.resolve(orders[request.url!.slice(1)](await json(request))).catch(String);
  response.end(JSON.stringify(reply ?? null));
}).listen(join(dir, 'agent'), () => console.log('listening'));
