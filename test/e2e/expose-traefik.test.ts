import { startBind } from '../lab/bind.ts';
import { startCluster } from '../lab/cluster.ts';
import { installGatewayApi } from '../lab/gateway-api.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { EDGE_ADDRESS, startNetwork } from '../lab/network.ts';
import { runPoddns, startPoddns } from '../lab/poddns.ts';
import { startTraefik } from '../lab/traefik.ts';
import { eventually } from '../support/scene.ts';

// The guide's manifests, from a name in BIND through a real Traefik to the pod's own server.

let cluster, kubelet, bind, network, poddns, flags, options;
beforeAll(async () => {
  [cluster, bind, network] = await Promise.all([
    startCluster(),
    startBind({ zones: ['example.com'] }),
    startNetwork(['*.db.example.com', '*.broker.example.com', 'broker.example.com']),
  ]);
  kubelet = await startKubelet(cluster, { addressesFor: async (pod) => [await network.addPod(pod.metadata.name)] });
  await installGatewayApi(cluster);
  flags = [...bind.flags, '--txt-owner-id=lab', '--linger=0', '--allow-expose=Ingress,HTTPRoute,TLSRoute'];
  options = { kubeconfig: cluster.kubeconfig, env: bind.env };
  await startTraefik(cluster, network);
  poddns = await startPoddns(flags, options);
});
afterAll(async () => {
  await Promise.all([poddns?.stop(), kubelet?.stop()]);
  await Promise.all([network?.stop(), bind?.stop(), cluster?.stop()]);
});

const applyExample = (name) => cluster.kubectl(['apply', `--filename=docs/examples/${name}.yaml`]);

/** Returns the pods' names. */
async function scale(kind, name, replicas) {
  await cluster.api.patch(`/apis/apps/v1/namespaces/default/${kind}s/${name}`, { spec: { replicas } });
  return (await kubelet.waitForPods('default', `app=${name}`, replicas)).map(({ metadata }) => metadata.name);
}

async function visit(host, how) {
  const [address] = await bind.resolver.resolve4(host);
  return network.visit({ address, host, ...how });
}

/** A client that knows only the SRV name reaches exactly these pods, before and after scaling both ways. */
async function followsScaling(kind, name, portName, { tls = false } = {}) {
  const hostname = `${name}.example.com`;
  const seen = new Set<string>();
  let pods;
  for (const replicas of [2, 4, 1]) {
    pods = await scale(kind, name, replicas);
    for (const pod of pods) seen.add(pod);
    await eventually(async () => {
      const targets = await bind.resolver.resolveSrv(`_${portName}._tcp.${hostname}`);
      const answers = targets.map(async ({ name, port }) => `${name}: ${await visit(name, { port, tls, path: '/x' })}`);
      expect((await Promise.all(answers)).sort()).toEqual(pods.map((pod) => `${pod}.${hostname}: ${pod} /x`).sort());
    });
  }
  const gone = [...seen].filter((pod) => !pods.includes(pod));
  await eventually(async () => {
    for (const pod of gone) expect(await bind.query(`${pod}.${hostname}`)).toEqual([]);
    const { items } = await cluster.api.get(`/api/v1/services?labelSelector=poddns/service=${name}`);
    expect(items.map(({ metadata }) => metadata.name)).toEqual([`${name}-${pods[0]}`]);
  });
  return { left: pods[0], gone: gone[0] };
}

/** Waits until DNS and the proxy have had the news, which is when the pod must still answer. */
async function makeUnready(name, pod) {
  await kubelet.setReady('default', pod, false);
  await eventually(async () => expect(await bind.query(`${name}.example.com`)).toEqual([]));
}

test('Ingress: each pod answers at its name, over TLS', async () => {
  const { cert, key } = network.identity;
  const secret = { metadata: { name: 'db-wildcard' }, stringData: { 'tls.crt': cert, 'tls.key': key } };
  await cluster.api.post('/api/v1/namespaces/default/secrets', { ...secret, type: 'kubernetes.io/tls' });
  await applyExample('expose-ingress');
  await followsScaling('statefulset', 'db', 'debug', { tls: true });
  const how = { port: 443, tls: true };
  await eventually(async () =>
    expect(await network.visit({ address: EDGE_ADDRESS, host: 'db-3.db.example.com', ...how })).toBe('404'),
  );
  expect(await bind.query('_mysql._tcp.db.example.com', 'SRV')).toEqual([]);
  // The annotation that was passed on keeps it off the plain port.
  expect(await visit('db-0.db.example.com', { port: 80 })).toBe('404');

  await kubelet.restartPod('default', 'db-0');
  await eventually(async () => expect(await bind.query('db.example.com')).toEqual([EDGE_ADDRESS]));
  await makeUnready('db', 'db-0');
  const serving = ['get', 'endpointslices', '-lkubernetes.io/service-name=db-db-0', '-ojsonpath={..conditions}'];
  await eventually(async () => expect(await cluster.kubectl(serving)).toBe('{"ready":true}'));
  await eventually(async () => expect(await visit('db-0.db.example.com', how)).toBe('db-0 /'));
});

test("HTTPRoute by host: a Deployment's pods answer, ready or not, and wherever they move", async () => {
  await applyExample('expose-http-host');
  const { left, gone } = await followsScaling('deployment', 'worker', 'http');
  await eventually(async () =>
    expect(await network.visit({ address: EDGE_ADDRESS, port: 80, host: `${gone}.worker.example.com` })).toBe('404'),
  );
  await makeUnready('worker', left);
  await kubelet.movePod('default', left, await network.addPod('moved'));
  await eventually(async () => expect(await visit(`${left}.worker.example.com`, { port: 80 })).toBe('moved /'));
});

test('HTTPRoute by path: the prefix is stripped, and an unknown pod is a 404', async () => {
  await applyExample('expose-http-path');
  const ask = (path) => visit('cache.example.com', { port: 80, path });
  for (const replicas of [2, 4, 1]) {
    await scale('statefulset', 'cache', replicas);
    await eventually(async () => {
      for (const ordinal of [0, 1, 2, 3, 10])
        expect(await ask(`/cache-${ordinal}/status`)).toBe(ordinal < replicas ? `cache-${ordinal} /status` : '404');
    });
  }
  expect(await ask('/cache-0')).toBe('cache-0 /');
  expect(await ask('/')).toBe('404');

  await kubelet.setReady('default', 'cache-0', false);
  await cluster.kubectl(['annotate', 'service', 'cache', 'poddns/ttl=7']);
  await eventually(async () => expect(await bind.dump()).toContain(`cache.example.com. 7 IN A ${EDGE_ADDRESS}`));
  expect(await ask('/cache-0/status')).toBe('cache-0 /status');
});

test("TLSRoute: brokers share a Gateway by SNI, and SRV has the listener's port", async () => {
  await applyExample('expose-tls');
  await followsScaling('statefulset', 'broker', 'kafka', { tls: true });
  expect(await bind.query('_kafka._tcp.broker.example.com', 'SRV')).toEqual(['0 50 9094 broker-0.broker.example.com.']);
  await eventually(async () => expect(await visit('broker.example.com', { port: 9094, tls: true })).toBe('broker-0 /'));
});

test('a second pass has nothing to do, and purge leaves nothing', async () => {
  await eventually(async () =>
    expect(await runPoddns(['diff', ...flags], options)).toMatchObject({ code: 0, stderr: '' }),
  );
  await poddns.stop();
  const ours = ['get', 'services,ingresses,httproutes,tlsroutes,endpointslices', '--selector=poddns/owner', '-oname'];
  expect(await cluster.kubectl(ours)).toContain('tlsroute');
  expect(await runPoddns(['purge', '--yes', ...flags], options)).toMatchObject({ code: 0 });
  await eventually(async () => expect(await cluster.kubectl(ours)).toBe(''));
  expect(await bind.dump()).toHaveLength(2);
});
