import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Api } from './api.ts';
import { writeKubeconfig } from './kubeconfig.ts';
import { freePort, outputOf, startProcess, tempDir, type LabProcess } from './process.ts';

export interface ClusterOptions {
  /** False leaves kube-controller-manager out, for tests that write their own EndpointSlices. */
  controllers?: boolean;
  /** Further flags for kube-apiserver; a later flag wins. */
  apiServerArgs?: string[];
}

export interface Cluster {
  url: string;
  /** The path of an administrator's kubeconfig. */
  kubeconfig: string;
  /** The path of the certificate that the API server is trusted by. */
  caFile: string;
  etcdUrl: string;
  api: Api;
  /** Each of these runs as the administrator, returns stdout, and throws if the program fails. */
  kubectl(args: string[], input?: string): Promise<string>;
  helm(args: string[], input?: string): Promise<string>;
  /** Takes YAML text, or objects. */
  apply(manifests: string | object | object[]): Promise<string>;
  tokenFor(namespace: string, serviceAccount: string): Promise<string>;
  /** The path of a kubeconfig that acts as an existing ServiceAccount, in its namespace. */
  kubeconfigFor(namespace: string, serviceAccount: string): Promise<string>;
  /** Kills it by default: a graceful stop waits for open watches. */
  stopApiServer(signal?: NodeJS.Signals): Promise<void>;
  /** Brings it back on the same port, with the same data. */
  startApiServer(): Promise<void>;
  restartApiServer(): Promise<void>;
  /** Returns the path of a snapshot of etcd. */
  backUpEtcd(): Promise<string>;
  /** Stops the API server, restores etcd without a revision bump, and starts the API server again. */
  restoreEtcd(snapshot: string): Promise<void>;
  stop(): Promise<void>;
}

/** None of these evicts a pod because its node has no kubelet. */
const controllers = [
  'statefulset',
  'deployment',
  'replicaset',
  'daemonset',
  'endpointslice',
  'endpointslice-mirroring',
  'garbage-collector',
  'namespace',
  'serviceaccount',
].map((name) => `${name}-controller`);

const startUp = { timeoutMs: 110_000, intervalMs: 100 };
// Fewer garbage collections: memory is cheaper than CPU here.
const env = { GOGC: '300' };

async function startEtcd(dir: string) {
  const url = `http://127.0.0.1:${await freePort()}`;
  const peerUrl = `http://127.0.0.1:${await freePort()}`;
  const dataDir = join(dir, 'etcd');
  const member = [
    `--data-dir=${dataDir}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
  ];
  const args = [
    ...member,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peerUrl}`,
    '--unsafe-no-fsync',
    '--quota-backend-bytes=8000000000',
    '--log-level=error',
  ];
  const launch = async (): Promise<LabProcess> => {
    const process = startProcess('etcd', args, { env });
    await process.waitFor('its health', async () => (await fetch(`${url}/health`)).ok, startUp);
    return process;
  };
  const etcd = {
    url,
    process: await launch(),
    async backUp(): Promise<string> {
      const snapshot = join(dir, `snapshot-${randomUUID()}`);
      await outputOf('etcdctl', [`--endpoints=${url}`, 'snapshot', 'save', snapshot]);
      return snapshot;
    },
    async restore(snapshot: string): Promise<void> {
      await etcd.process.stop('SIGKILL');
      rmSync(dataDir, { recursive: true });
      await outputOf('etcdctl', [`--endpoints=${url}`, 'snapshot', 'restore', snapshot, ...member]);
      etcd.process = await launch();
    },
  };
  return etcd;
}

/** Starts real etcd, kube-apiserver and kube-controller-manager on free loopback ports. Pods need `startKubelet`. */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const dir = tempDir('cluster');
  const write = (name: string, content: string): string => {
    writeFileSync(join(dir, name), content, { mode: 0o600 });
    return join(dir, name);
  };
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const caFile = join(dir, 'apiserver.crt');
  const adminToken = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signingKey = write('signing.key', privateKey.export({ type: 'sec1', format: 'pem' }).toString());

  const server = { server: url, 'certificate-authority': caFile };
  const kubeconfig = writeKubeconfig(dir, server, adminToken);

  const etcd = await startEtcd(dir);
  const apiServerArgs = [
    `--etcd-servers=${etcd.url}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    `--secure-port=${port}`,
    `--cert-dir=${dir}`,
    `--token-auth-file=${write('tokens.csv', `${adminToken},admin,admin,system:masters\n`)}`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${signingKey}`,
    `--service-account-signing-key-file=${signingKey}`,
    '--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112',
    // The first would make pods wait for a ServiceAccount; the second would taint every Node for good.
    '--disable-admission-plugins=ServiceAccount,TaintNodesByCondition',
    '--enable-priority-and-fairness=false',
    '--profiling=false',
    ...(options.apiServerArgs ?? []),
  ];

  let api!: Api;
  let apiServer: LabProcess;
  const startApiServer = async (): Promise<void> => {
    apiServer = startProcess('kube-apiserver', apiServerArgs, { env });
    // It writes its own certificate before it listens.
    await apiServer.waitFor('its port', () => apiServer.output().includes('Serving securely'), startUp);
    api ??= new Api(url, readFileSync(caFile, 'utf8'), adminToken);
    const ready = async () => (await api.get('/readyz')) && api.get('/api/v1/namespaces/default/services/kubernetes');
    await apiServer.waitFor('its readiness', ready, startUp);
  };
  const stopApiServer = async (signal: NodeJS.Signals = 'SIGKILL'): Promise<void> =>
    void (await apiServer.stop(signal));
  await startApiServer();

  let manager: LabProcess | undefined;
  if (options.controllers ?? true) {
    const args = [
      `--kubeconfig=${kubeconfig}`,
      `--controllers=${controllers.join(',')}`,
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=2000',
      '--kube-api-burst=4000',
    ];
    manager = startProcess('kube-controller-manager', args, { env });
    const working = () => api.get('/api/v1/namespaces/default/serviceaccounts/default');
    await manager.waitFor('its first work', working, startUp);
  }

  const client =
    (program: string) =>
    (args: string[], input?: string): Promise<string> =>
      outputOf(program, args, { input, env: { PATH: process.env.PATH, HOME: dir, KUBECONFIG: kubeconfig } });
  const kubectl = client('kubectl');
  const tokenFor = async (namespace: string, name: string): Promise<string> => {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    return (await api.post(path, { spec: { expirationSeconds: 86_400 } })).status.token;
  };

  return {
    url,
    kubeconfig,
    caFile,
    etcdUrl: etcd.url,
    api,
    kubectl,
    helm: client('helm'),
    apply: (manifests) =>
      kubectl(
        ['apply', '--filename=-'],
        typeof manifests === 'string'
          ? manifests
          : JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [manifests].flat() }),
      ),
    tokenFor,
    kubeconfigFor: async (namespace, name) => writeKubeconfig(dir, server, await tokenFor(namespace, name), namespace),
    stopApiServer,
    startApiServer,
    restartApiServer: () => stopApiServer().then(startApiServer),
    backUpEtcd: etcd.backUp,
    async restoreEtcd(snapshot) {
      await stopApiServer();
      await etcd.restore(snapshot);
      await startApiServer();
    },
    async stop() {
      api.close();
      await Promise.all([manager, apiServer, etcd.process].map((process) => process?.stop('SIGKILL')));
    },
  };
}
