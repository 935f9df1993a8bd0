// `npm run lab`: a cluster, BIND and poddns on loopback, until Ctrl-C.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startBind } from './bind.ts';
import { startCluster } from './cluster.ts';
import { startKubelet } from './kubelet.ts';
import { bundlePath, startPoddns } from './poddns.ts';
import { tempDir, toolPath } from './process.ts';
import { workload } from './workloads.ts';

const hostname = 'kafka.example.com';
const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** A script that points kubectl and poddns at the lab. The key stays in it, off the terminal. */
function writeShellSetUp(variables: Record<string, string>): string {
  const path = join(tempDir('lab'), 'env.sh');
  const lines = [
    ...Object.entries(variables).map(([name, value]) => `export ${name}=${quoted(value)}`),
    `export PATH=${quoted(dirname(toolPath('kubectl')))}:"$PATH"`,
    `poddns() { ${quoted(process.execPath)} ${quoted(bundlePath)} "$@"; }`,
  ];
  writeFileSync(path, `${lines.join('\n')}\n`, { mode: 0o600 });
  return path;
}

async function up(): Promise<never> {
  console.log('Starting etcd, kube-apiserver, kube-controller-manager and BIND...');
  const [cluster, bind] = await Promise.all([startCluster(), startBind({ zones: ['example.com'] })]);
  const kubelet = await startKubelet(cluster);
  await cluster.apply(
    workload({ name: 'kafka', annotations: { 'poddns/hostname': hostname }, ports: { kafka: 9092 } }),
  );
  await kubelet.waitForPods('default', 'app=kafka', 3);

  const flags = [...bind.flags, '--txt-owner-id=lab'].map((flag) => flag.slice(2).split('='));
  const variables = flags.map(([name, value]) => [`PODDNS_${name.toUpperCase().replaceAll('-', '_')}`, value]);
  const resolver = `${bind.host}:${bind.port}`;
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    PODDNS_RESOLVER: resolver,
    ...Object.fromEntries(variables),
    ...bind.env,
  };
  const poddns = await startPoddns([], { env, echo: true });
  await poddns.waitFor('the first records', () => bind.resolver.resolve4(`kafka-2.${hostname}`));

  const dig = `dig @${bind.host} -p ${bind.port} +short`;
  console.log(`
The lab is up. Pods get addresses, but no container runs. In another terminal, try:

  . ${quoted(writeShellSetUp(env))}
  kubectl get pods -o wide
  ${dig} kafka-0.${hostname}
  kubectl delete pod kafka-0
  ${dig} kafka-0.${hostname}
  kubectl scale statefulset kafka --replicas=5
  ${dig} _kafka._tcp.${hostname} SRV
  poddns explain kafka-4.${hostname}
  kubectl describe service kafka

Metrics are at ${poddns.url}/metrics, and poddns's log follows. Ctrl-C stops and removes everything.
`);
  throw new Error(`poddns ended with ${(await poddns.exited).code}.`);
}

await up().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
