import { tempDir, waitFor } from '../lab/process.ts';
import { workload } from '../lab/workloads.ts';
import { followWrites } from '../support/acknowledged-writes.ts';
import { useRunningPods, type RunningPod } from '../support/running-pods.ts';

// Real Redis and Sentinel processes, one of each in a pod, that know each other only by their published names.

const site = useRunningPods();
const HOSTNAME = 'redis.example.com';
const ASK_SENTINEL = `timeout 2 redis-cli -h ${HOSTNAME} -p 26379 sentinel get-master-addr-by-name shop | head -1`;

/** Takes a volume and, on the first start, the master's name. A pod that comes back asks the other Sentinels. */
const START = `
  cd "$1"
  self=$HOSTNAME.${HOSTNAME}
  master=$2
  until [[ $master ]]; do master=$(${ASK_SENTINEL}); sleep 0.2; done
  [[ $master == "$self" ]] || follow=(--replicaof "$master" 6379)
  redis-server --protected-mode no --appendonly yes --repl-diskless-sync-delay 0 \\
    --replica-announce-ip "$self" "\${follow[@]}" &
  cat >sentinel.conf <<END
sentinel myid $(echo "$self" | sha1sum | cut -c1-40)
sentinel resolve-hostnames yes
sentinel announce-hostnames yes
sentinel announce-ip $self
sentinel monitor shop $master 6379 2
sentinel down-after-milliseconds shop 2000
sentinel failover-timeout shop 5000
END
  redis-sentinel sentinel.conf`;

/** Redis replicates in the background, so a write counts as acknowledged once WAIT says that a replica has it. */
const WRITE = `
  for ((id = 1; ; id++)); do
    [[ $master ]] || master=$(${ASK_SENTINEL})
    replies=$(printf 'SADD orders %s\\nWAIT 1 1000\\n' $id | timeout 2 redis-cli -h "$master" | xargs)
    if [[ $replies == 1\\ [12] ]]; then echo $id; else master=; fi
    sleep 0.05
  done`;

const volumes: Record<string, string> = {};
const startRedis = ({ name, sandbox }: RunningPod, master = '') =>
  sandbox.start('bash', ['-c', START, 'bash', (volumes[name] ??= tempDir(name)), master]);
const redisCli = ({ host }: RunningPod, ...args: string[]) =>
  site.client.outputOf('timeout', ['2', 'redis-cli', '-h', host, ...args]);
const askSentinel = async (pod: RunningPod, question: string) =>
  JSON.parse(await redisCli(pod, '-p', '26379', '--json', 'sentinel', question, 'shop'));

/** Waits until every Sentinel names one master, and reaches both replicas and both other Sentinels by name. */
function healthyMaster(pods: RunningPod[]): Promise<RunningPod> {
  const hostsBut = (left: RunningPod) => pods.filter((pod) => pod !== left).map(({ host }) => host);
  const probe = async () => {
    const { ip } = await askSentinel(pods[0], 'master');
    const master = pods.find(({ host }) => host === ip)!;
    for (const pod of pods) {
      const replicas = (await askSentinel(pod, 'replicas')).map((it) => [it.ip, it.flags, it['master-link-status']]);
      expect(replicas.sort()).toEqual(hostsBut(master).map((host) => [host, 'slave', 'ok']));
      const sentinels = (await askSentinel(pod, 'sentinels')).map((it) => [it.ip, it.flags]);
      expect(sentinels.sort()).toEqual(hostsBut(pod).map((host) => [host, 'sentinel']));
    }
    return master;
  };
  return waitFor('the Sentinels to agree', probe, { intervalMs: 500 });
}

test('Redis with Sentinel keeps every acknowledged write while each pod moves, and still fails over', async () => {
  const annotations = { 'poddns/hostname': HOSTNAME, 'poddns/ttl': '5' };
  await site.cluster.apply(workload({ name: 'redis', annotations, ports: { redis: 6379, sentinel: 26379 } }));
  const pods: RunningPod[] = [];
  for (const name of ['redis-0', 'redis-1', 'redis-2']) pods.push(await site.startPod(name, HOSTNAME));
  for (const pod of pods) startRedis(pod, pods[0].host);
  let master = await healthyMaster(pods);
  const writes = followWrites(site.client.start('bash', ['-c', WRITE]));
  await writes.goOn();

  for (const pod of pods) {
    await pod.kill();
    // The resolver that the other pods use now holds the parked answer.
    await site.waitForLookUp(pod.host, []);
    await writes.goOn();
    await pod.start();
    startRedis(pod);
    master = await healthyMaster(pods);
  }

  await master.kill();
  await writes.goOn();
  for (const survivor of pods.filter((pod) => pod !== master)) {
    expect(await writes.lost(() => redisCli(survivor, 'smembers', 'orders'))).toEqual([]);
  }
}, 300_000);
