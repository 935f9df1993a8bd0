import { tempDir } from '../lab/process.ts';
import { workload } from '../lab/workloads.ts';
import { NEGATIVE_TTL, useRunningPods, type RunningPod } from '../support/running-pods.ts';

// What real clients see through a caching Unbound while a pod or its Service is away.

const site = useRunningPods();

async function deploy(name: string, replicas: number) {
  const hostname = `${name}.example.com`;
  const objects = workload({ name, replicas, annotations: { 'poddns/hostname': hostname, 'poddns/ttl': '2' } });
  await site.cluster.apply(objects);
  const pods: RunningPod[] = [];
  for (let ordinal = 0; ordinal < replicas; ordinal++) pods.push(await site.startPod(`${name}-${ordinal}`, hostname));
  return { service: objects[0], hostname, pods };
}

/** The records of one section of the resolver's answer, with the seconds for which it will keep each. */
async function cached(name: string, section: 'answer' | 'authority') {
  const lines = await site.client.outputOf('dig', ['-r', '+noall', `+${section}`, name]);
  return lines.split('\n').map((line) => {
    const [, ttl, , type, value] = line.split(/\s+/);
    return { ttl: Number(ttl), type, value };
  });
}

test('the resolver remembers a missing name for the negative TTL, so the tests below can fail', async () => {
  expect(await site.lookUp('late.example.com')).toEqual([]);
  await site.bind.nsupdate('add late.example.com 1 A 192.0.2.99');
  expect(await site.lookUp('late.example.com')).toEqual([]);
  const [soa] = await cached('late.example.com', 'authority');
  expect(soa.ttl).toBeGreaterThan(NEGATIVE_TTL - 120);
});

test("a restarting pod's name gives no address, and then the new one within the TTL", async () => {
  const { hostname, pods } = await deploy('web', 1);
  const [pod] = pods;
  const old = pod.sandbox.address;
  expect(await site.lookUp(pod.host)).toEqual([old]);

  await pod.kill();
  for (const name of [pod.host, hostname]) {
    const seen = await site.waitForLookUp(name, []);
    expect(seen.flat().filter((address) => address !== old)).toEqual([]);
  }
  const [parked, ...others] = await cached(pod.host, 'answer');
  expect(parked).toMatchObject({ type: 'CNAME', value: `_poddns-parked.${pod.host}.` });
  expect(parked.ttl).toBeLessThanOrEqual(5);
  expect(others).toEqual([]);

  await pod.start();
  for (const name of [pod.host, hostname]) {
    expect((await site.waitForLookUp(name, [pod.sandbox.address])).flat()).toEqual([pod.sandbox.address]);
  }
});

async function startPostgres({ sandbox }: RunningPod): Promise<void> {
  const script = `
    PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH
    initdb --no-sync --username=app --pgdata="$1"
    echo 'host all all samenet trust' >>"$1/pg_hba.conf"
    exec postgres -D "$1" -h 0.0.0.0 -k "$1" -c shared_buffers=1MB -c dynamic_shared_memory_type=mmap`;
  // PostgreSQL refuses to run as root, which everything in a sandbox is.
  const asNobody = ['--ipc', '--map-user=65534', '--map-group=65534'];
  const server = sandbox.start('unshare', [...asNobody, 'sh', '-ec', script, 'sh', tempDir('postgres')]);
  await server.waitFor('its start', () => server.output().includes('ready to accept connections'));
}

test('psql goes straight to its second host while the first is away', async () => {
  const { pods } = await deploy('pg', 2);
  const [first, second] = pods;
  await Promise.all(pods.map(startPostgres));
  const connection = `host=${first.host},${second.host} user=app dbname=postgres sslmode=disable connect_timeout=10`;
  const query = ['-XAt', connection, '-c', 'select inet_server_addr()'];
  expect(await site.client.outputOf('psql', query)).toBe(first.sandbox.address);

  await first.kill();
  await site.waitForLookUp(first.host, []);
  const client = await site.network.startSandbox('psql');
  expect(await client.outputOf('psql', query)).toBe(second.sandbox.address);
  // Its only connection is the one that worked, so it waited for no timeout on the first host.
  expect(await client.outputOf('nstat', ['-asz', 'TcpActiveOpens'])).toMatch(/^TcpActiveOpens +1 /m);
});

test('a start script that waits for its own name gets its own address, never the parked answer', async () => {
  const [pod] = (await deploy('cache', 1)).pods;
  await pod.kill();
  await site.waitForLookUp(pod.host, []);

  // A container can run before the kubelet has reported its address.
  const script = `
    while true; do
      read -r address _ < <(getent hosts "$HOSTNAME.cache.example.com") && break
      echo waiting >&2
      sleep 0.2
    done
    echo "$address"`;
  const sandbox = await site.network.startSandbox(pod.name);
  const starting = sandbox.start('bash', ['-c', script]);
  await starting.waitFor('a look-up with no address', () => starting.stderr().includes('waiting'));
  await pod.start(sandbox);
  expect(await starting.exited).toMatchObject({ code: 0, stdout: `${sandbox.address}\n` });
});

test('kubectl replace --force on the Service leaves no cached absence', async () => {
  const { service, hostname, pods } = await deploy('queue', 1);
  const [{ host, sandbox }] = pods;
  const replace = () => site.cluster.kubectl(['replace', '--force', '-f', '-'], JSON.stringify(service));
  const waitForBoth = (addresses: string[]) =>
    Promise.all([host, hostname].map((name) => site.waitForLookUp(name, addresses)));

  // The names are not in the cache yet, so the first look-up after the deletion reaches the zone.
  const deletions = site.cluster.api.watch(
    '/api/v1/namespaces/default/services?fieldSelector=metadata.name=queue',
    AbortSignal.timeout(60_000),
  );
  await deletions.next();
  const replaced = replace();
  for await (const { type } of deletions) if (type === 'DELETED') break;
  await waitForBoth([sandbox.address]);
  await replaced;
  await waitForBoth([sandbox.address]);

  // That gap may be too short for a look-up to fall into, so this one lasts until a client has seen it.
  await site.cluster.kubectl(['delete', 'service/queue']);
  await waitForBoth([]);
  await replace();
  await waitForBoth([sandbox.address]);
});
