import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import type { Json } from '../lab/api.ts';
import { startBind } from '../lab/bind.ts';
import { startPoddns } from '../lab/poddns.ts';
import { freePort, outputOf, startProcess, tempDir, toolPath, waitFor } from '../lab/process.ts';
import { relay } from '../peer/webhook-relay.ts';
import { expectAnswer, useSite } from '../support/site.ts';

// The manifests of docs/guides, on a real control plane and BIND. No container runs.

const site = useSite();
const kubectl = (...args: string[]) => site.cluster.kubectl(['-n', site.namespace, ...args]);
const answers = (name: string, values: string[], type?: string) =>
  expectAnswer(site.bind, `${name}.example.com`, values, type);
const podsOf = (app: string, count: number) => site.kubelet.waitForPods(site.namespace, `app=${app}`, count);
const externalAddressOf = (pod) => site.kubelet.nodes.find(({ name }) => name === pod.spec.nodeName)!.externalIP!;

async function startController(...flags: string[]) {
  const { bind, cluster, namespace } = site;
  const all = [...bind.flags, '--txt-owner-id=guides', '-n', namespace, ...flags];
  return site.track(await startPoddns(all, { kubeconfig: cluster.kubeconfig, env: bind.env }));
}

async function publish(example: string, ...flags: string[]) {
  await kubectl('apply', '-f', `docs/examples/${example}.yaml`);
  return startController(...flags);
}

/** For an example whose operator does not run here. The test makes the objects that the operator would. */
const objectsOf = (example: string) => loadAll(readFileSync(`docs/examples/${example}.yaml`, 'utf8')) as Json[];
const create = (resource: string, object: object) =>
  site.cluster.api.post(`/api/v1/namespaces/${site.namespace}/${resource}`, object);

test("Kafka on host ports has its nodes' addresses, and follows a node that loses one", async () => {
  await publish('kafka-host-ports');
  const pods = await podsOf('kafka', 3);
  for (const pod of pods) await answers(`${pod.metadata.name}.kafka`, [externalAddressOf(pod)]);
  await answers('kafka', [...new Set<string>(pods.map(externalAddressOf))]);
  await answers(
    '_kafka._tcp.kafka',
    [0, 1, 2].map((it) => `0 50 19094 kafka-${it}.kafka.example.com.`),
    'SRV',
  );

  const path = `/api/v1/nodes/${pods[0].spec.nodeName}/status`;
  const { addresses } = (await site.cluster.api.get(path)).status;
  await site.cluster.api.patch(path, { status: { addresses: addresses.filter(({ type }) => type === 'InternalIP') } });
  await answers('kafka-0.kafka', [pods[0].status.hostIP]);
  await site.cluster.api.patch(path, { status: { addresses } });
  await answers('kafka-0.kafka', [externalAddressOf(pods[0])]);
});

test('per-pod LoadBalancer and NodePort Services merge into pod names and one SRV set', async () => {
  await publish('kafka-host-ports');
  await kubectl('apply', '-f', 'docs/examples/per-pod-services.yaml');
  const { api } = site.cluster;
  const services = `/api/v1/namespaces/${site.namespace}/services`;
  const nodePorts: string[] = [];
  for (const [index, pod] of (await podsOf('kafka', 3)).entries()) {
    const { name } = pod.metadata;
    const ip = `192.0.2.${index + 1}`;
    await api.patch(`${services}/${name}-balanced/status`, { status: { loadBalancer: { ingress: [{ ip }] } } });
    await answers(`${name}.balanced`, [ip]);
    await answers(`${name}.nodes`, [externalAddressOf(pod)]);
    const [{ nodePort }] = (await api.get(`${services}/${name}-nodes`)).spec.ports;
    nodePorts.push(`0 50 ${nodePort} ${name}.nodes.example.com.`);
  }
  await answers('_kafka._tcp.nodes', nodePorts, 'SRV');
  await answers('balanced', ['192.0.2.1', '192.0.2.2', '192.0.2.3']);
  await answers(
    '_kafka._tcp.balanced',
    [0, 1, 2].map((it) => `0 50 443 kafka-${it}.balanced.example.com.`),
    'SRV',
  );

  await kubectl('delete', 'service/kafka-0-balanced');
  await answers('balanced', ['192.0.2.2', '192.0.2.3']);
});

test('Kafka on node ports gets every annotation that its pods read, with a pinned port', async () => {
  await publish('kafka-node-ports', '--allow-expose=NodePort', '--allow-annotate-pods');
  for (const [ordinal, pod] of (await podsOf('kafka', 3)).entries()) {
    const { name } = pod.metadata;
    const awaited = pod.spec.volumes[0].downwardAPI.items.map(({ fieldRef }) => fieldRef.fieldPath.split("'")[1]);
    const values = await waitFor(`the annotations of ${name}`, async () => {
      const { metadata } = await site.cluster.api.get(`/api/v1/namespaces/${site.namespace}/pods/${name}`);
      return awaited.every((key) => metadata.annotations?.[key]) && awaited.map((key) => metadata.annotations[key]);
    });
    expect(values).toEqual([`${name}.kafka.example.com`, String(31000 + ordinal)]);
    expect(await site.bind.query(`${name}.kafka.example.com`)).toEqual([externalAddressOf(pod)]);
  }
});

test("Strimzi's per-broker Services give each broker the name that it advertises", async () => {
  const { listeners, template } = objectsOf('strimzi')[0].spec.kafka;
  const [{ port, configuration }] = listeners;
  await startController();
  for (const id of [0, 1]) {
    const name = `events-main-${id}`;
    const labels = { 'strimzi.io/pod-name': name };
    const container = { name: 'kafka', image: 'kafka', ports: [{ name: 'tcp-outside', containerPort: port }] };
    await create('pods', {
      metadata: { name, labels },
      spec: { hostname: name, subdomain: 'events-kafka-brokers', containers: [container] },
    });
    const { metadata } = await create('services', {
      metadata: { ...template.perPodService.metadata, name: `events-main-outside-${id}` },
      spec: {
        type: 'LoadBalancer',
        selector: labels,
        ports: [{ name: 'tcp-outside', port, targetPort: 'tcp-outside' }],
      },
    });
    await site.cluster.api.patch(`/api/v1/namespaces/${site.namespace}/services/${metadata.name}/status`, {
      status: { loadBalancer: { ingress: [{ ip: `192.0.2.${id + 1}` }] } },
    });
    await expectAnswer(site.bind, configuration.advertisedHostTemplate.replace('{nodePodName}', name), [
      `192.0.2.${id + 1}`,
    ]);
  }
  await expectAnswer(site.bind, configuration.bootstrap.alternativeNames[0], ['192.0.2.1', '192.0.2.2']);
  await answers(
    '_kafka._tcp.kafka',
    [0, 1].map((id) => `0 50 9094 events-main-${id}.kafka.example.com.`),
    'SRV',
  );
});

test("an Agones game server's name leads to its node and its own host port, and goes with it", async () => {
  const [service, fleet] = objectsOf('agones');
  const { ports, template } = fleet.spec.template.spec;
  const [{ containerPort, protocol }] = ports;
  await create('services', service);
  await startController();
  const hostPorts = { 'arena-x7k2p-9fq4d': 7212, 'arena-x7k2p-m2c8w': 7845 };
  for (const [name, hostPort] of Object.entries(hostPorts)) {
    const containers = [{ ...template.spec.containers[0], ports: [{ containerPort, hostPort, protocol }] }];
    await create('pods', { metadata: { ...template.metadata, name }, spec: { hostname: name, containers } });
  }
  for (const pod of await site.kubelet.waitForPods(site.namespace, 'game=arena', 2)) {
    const { name } = pod.metadata;
    await answers(`${name}.play`, [externalAddressOf(pod)]);
    await answers(`_game._udp.${name}.play`, [`0 50 ${hostPorts[name]} ${name}.play.example.com.`], 'SRV');
  }

  await kubectl('delete', 'pods', '--selector=game=arena');
  await waitFor('the names to go', async () => !(await site.bind.dump()).some((line) => line.includes('arena')));
});

/** The driver's look-up of each member notes the answer and then fails, so that it connects to nothing. */
const MONGODB_CLIENT = `
  const dns = require('node:dns').promises;
  dns.setServers([process.argv[1]]);
  const members = {};
  const lookup = (host, _options, done) =>
    dns.resolve4(host).then((found) => {
      members[host] = found;
      if (Object.keys(members).length < 3) return done(new Error('not connecting'));
      const { hosts, replicaSet, credentials } = client.options;
      console.log(JSON.stringify({ members, seeds: hosts.map(String).sort(), replicaSet, source: credentials.source }));
      process.exit();
    }, done);
  const client = new (require('mongodb').MongoClient)('mongodb+srv://app:password@mongo.example.com/shop', { lookup });
  client.connect();`;

test('the MongoDB driver resolves the seed list, its options and every member', async () => {
  await publish('mongodb');
  const pods = await podsOf('mongo', 3);
  const hosts = pods.map(({ metadata }) => `${metadata.name}.mongo.example.com`);
  await answers(
    '_mongodb._tcp.mongo',
    hosts.map((host) => `0 50 27017 ${host}.`),
    'SRV',
  );
  await answers('mongo', ['"replicaSet=rs0&authSource=admin"'], 'TXT');

  const seen = await outputOf(process.execPath, ['--eval', MONGODB_CLIENT, `${site.bind.host}:${site.bind.port}`]);
  expect(JSON.parse(seen)).toEqual({
    seeds: hosts.map((host) => `${host}:27017`),
    replicaSet: 'rs0',
    source: 'admin',
    members: Object.fromEntries(pods.map((pod, index) => [hosts[index], [pod.status.podIP]])),
  });
});

test('the name of the primary follows its label, and leads nowhere while there is none', async () => {
  await publish('postgres-primary');
  const [first, second, third] = (await podsOf('pg', 3)).map(({ status }) => status.podIP);
  const label = (pod: string, role: string) => kubectl('label', '--overwrite', 'pod', pod, `role=${role}`);
  await label('pg-0', 'primary');
  await answers('primary.pg', [first]);
  await answers('replica.pg', [second, third]);

  await label('pg-0', 'replica');
  await answers('primary.pg', ['_poddns-parked.primary.pg.example.com.'], 'CNAME');
  await label('pg-1', 'primary');
  await answers('primary.pg', [second]);
  await answers('replica.pg', [first, third]);
  await answers('pg-0.pg', [first]);
});

async function startPrometheus(configuration: string) {
  const dir = tempDir('prometheus');
  writeFileSync(join(dir, 'prometheus.yml'), configuration);
  const port = await freePort();
  const relays = [
    await relay({ host: '127.0.0.1', port }, { path: join(dir, 'web') }),
    await relay({ path: join(dir, 'dns') }, { host: site.bind.host, port: site.bind.port }),
  ];
  const script = `require('./test/support/prometheus-inside.ts').servePrometheus(...process.argv.slice(1))`;
  const isolation = ['--map-root-user', '--net', '--mount', '--pid', '--kill-child'];
  const command = [process.execPath, '--require', 'tsx/cjs', '--eval', script, toolPath('prometheus'), dir];
  const server = startProcess('unshare', [...isolation, ...command], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  site.track({ stop: () => server.stop('SIGKILL').then(() => relays.forEach((it) => it.close())) });

  /** A scrape has no route, and its error shows the address that Prometheus found for the target. */
  return (pods) =>
    server.waitFor('a target for each pod', async () => {
      const reply = await fetch(`http://127.0.0.1:${port}/api/v1/targets`, { signal: AbortSignal.timeout(2000) });
      const { activeTargets } = ((await reply.json()) as { data }).data;
      expect(activeTargets.map(({ labels, lastError }) => [labels.instance, lastError]).sort()).toEqual(
        pods.map(({ metadata, status }) => [
          `${metadata.name}.workers.example.com:9100`,
          expect.stringContaining(`dial tcp ${status.podIP}:9100`),
        ]),
      );
      return true;
    });
}

test('Prometheus finds every worker, as the pool grows', async () => {
  await publish('workers');
  const { data } = await site.cluster.api.get(`/api/v1/namespaces/${site.namespace}/configmaps/prometheus`);
  const finds = await startPrometheus(data['prometheus.yml'].replaceAll('5s', '1s'));
  await finds(await podsOf('workers', 5));
  await kubectl('scale', 'deployment/workers', '--replicas=8');
  await finds(await podsOf('workers', 8));
});

test('a database outside is a CNAME, or addresses that follow their TTL and outlast a failed look-up', async () => {
  const records = { 'vendor.example': 'orders.db 1 CNAME host.db\nhost.db 1 A 192.0.2.10\nvault 1 A 192.0.2.99' };
  const vendor = site.track(await startBind({ zones: ['vendor.example'], records, options: 'querylog yes;' }));
  const lookUps = [`--resolver=${vendor.host}:${vendor.port}`, '--resolve-domains=db.vendor.example'];
  const poddns = await publish('outside-database', ...lookUps);
  await answers('orders', ['orders.db.vendor.example.'], 'CNAME');
  await answers('_postgresql._tcp.orders', ['0 50 6432 orders.db.vendor.example.'], 'SRV');
  await answers('orders-direct', ['192.0.2.10']);

  await vendor.nsupdate(['delete host.db.vendor.example A', 'add host.db.vendor.example 1 A 192.0.2.11']);
  await answers('orders-direct', ['192.0.2.11']);

  await vendor.stop();
  await poddns.logged('the look-up of orders.db.vendor.example failed');
  expect(await site.bind.query('orders-direct.example.com')).toEqual(['192.0.2.11']);
  await vendor.restart();
  await vendor.nsupdate('add host.db.vendor.example 1 A 192.0.2.12');
  await answers('orders-direct', ['192.0.2.11', '192.0.2.12']);

  await kubectl('patch', 'service/orders-direct', '-p', '{"spec":{"externalName":"vault.vendor.example"}}');
  await poddns.logged('vault.vendor.example may not be looked up');
  await answers('orders-direct', ['_poddns-parked.orders-direct.example.com.'], 'CNAME');
  await waitFor('the query log', () => vendor.log().includes('query: orders.db.vendor.example'));
  expect(vendor.log()).not.toContain('vault');
});
