import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from '../lab/api.ts';
import { startBind, type Bind } from '../lab/bind.ts';
import { startCluster, type Cluster, type ClusterOptions } from '../lab/cluster.ts';
import { writeKubeconfig } from '../lab/kubeconfig.ts';
import { startKubelet, type Kubelet } from '../lab/kubelet.ts';
import { runPoddns, startPoddns, type Poddns } from '../lab/poddns.ts';
import { tempDir, waitFor, type ProcessResult } from '../lab/process.ts';
import { startDnsProxy, startProxy, type DnsProxy, type Proxy } from '../lab/proxy.ts';
import { namespaceObject, workload, type WorkloadOptions } from '../lab/workloads.ts';

export const ZONE = 'example.com';
export const HOSTNAME = 'external-dns.kubernetes.io/hostname';
const PATIENCE = { timeoutMs: 90_000, intervalMs: 100 };
const TEST_TIMEOUT_MS = 240_000;

/** All that `poddns run --leader-elect` may need, as `verb resource`. */
export const RIGHTS = [
  ...['services', 'endpointslices', 'pods', 'nodes'].flatMap((resource) => [`list ${resource}`, `watch ${resource}`]),
  ...['get', 'create', 'update', 'watch'].map((verb) => `${verb} leases`),
  'get services',
  'get namespaces',
  'create events',
];
const GROUPS: Record<string, string> = { endpointslices: 'discovery.k8s.io', leases: 'coordination.k8s.io' };

export interface ApiRequest {
  verb: string;
  resource: string;
  namespace: string | undefined;
  query: URLSearchParams;
  isOpen: boolean;
}

interface Stage {
  cluster: Cluster;
  kubelet: Kubelet;
  auditLog: string;
}

type StartOptions = Parameters<typeof startPoddns>[1];

/** Repeats an assertion until it holds. */
export async function eventually(assertion: () => unknown): Promise<void> {
  await waitFor('an assertion to hold', async () => (await assertion(), true), PATIENCE);
}

/** One test's own namespace, ServiceAccount and BIND. poddns reaches BIND through `wire`. */
export class Scene {
  readonly cluster: Cluster;
  readonly kubelet: Kubelet;
  kubeconfig = '';
  /** Which Services poddns reads. */
  scope: string[];
  readonly started: Poddns[] = [];
  private readonly proxies: Proxy[];

  constructor(
    private readonly stage: Stage,
    readonly namespace: string,
    readonly bind: Bind,
    readonly wire: DnsProxy,
  ) {
    ({ cluster: this.cluster, kubelet: this.kubelet } = stage);
    this.scope = [`--namespace=${namespace}`];
    this.proxies = [wire];
  }

  path(resource: string, name = '', namespace = this.namespace): string {
    const group = { ...GROUPS, statefulsets: 'apps', deployments: 'apps', daemonsets: 'apps' }[resource];
    return `${group ? `/apis/${group}` : '/api'}/v1/namespaces/${namespace}/${resource}${name && `/${name}`}`;
  }

  /** Creates a ServiceAccount with exactly these rights, and returns its kubeconfig. */
  async account(name: string, rights = RIGHTS, kind: 'ClusterRole' | 'Role' = 'ClusterRole'): Promise<string> {
    const { api } = this.cluster;
    const { namespace } = this;
    const metadata = { name: `${namespace}-${name}` };
    const rules = rights
      .map((right) => right.split(' '))
      .map(([verb, resource]) => ({ verbs: [verb], resources: [resource], apiGroups: [GROUPS[resource] ?? ''] }));
    const roles = `/apis/rbac.authorization.k8s.io/v1/${kind === 'Role' ? `namespaces/${namespace}/role` : 'clusterrole'}`;
    await api.post(this.path('serviceaccounts'), { metadata: { name } });
    await api.post(`${roles}s`, { metadata, rules });
    const subjects = [{ kind: 'ServiceAccount', namespace, name }];
    await api.post(`${roles}bindings`, { metadata, subjects, roleRef: { kind, ...metadata } });
    const [{ verbs, resources, apiGroups }] = rules;
    const spec = {
      user: `system:serviceaccount:${namespace}:${name}`,
      resourceAttributes: { namespace, verb: verbs[0], resource: resources[0], group: apiGroups[0] },
    };
    const review = () => api.post('/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
    await waitFor('the role to take effect', async () => (await review()).status.allowed);
    return this.cluster.kubeconfigFor(namespace, name);
  }

  /** Creates a workload whose Service asks for `<name>.example.com`, and returns its pods once they are in a slice. */
  async deploy(name: string, options: Partial<WorkloadOptions> = {}): Promise<Json[]> {
    const { namespace = this.namespace, replicas = 2, kind = 'StatefulSet' } = options;
    const annotations = { [HOSTNAME]: `${name}.${ZONE}`, ...options.annotations };
    const [service, owner] = workload({ ...options, name, namespace, replicas, annotations });
    service.metadata.labels = { scene: this.namespace };
    await this.cluster.api.post(this.path('services', '', namespace), service);
    await this.cluster.api.post(this.path(`${kind.toLowerCase()}s`, '', namespace), owner);
    const pods = await this.kubelet.waitForPods(namespace, `app=${name}`, replicas);
    await this.inSlices(name, addressesOf(pods), namespace);
    return pods;
  }

  /** A Service with no selector, and a slice with an endpoint for each hostname. */
  async writeByHand(name: string, addresses: Record<string, string>, annotations = {}): Promise<void> {
    await this.cluster.api.post(this.path('endpointslices'), {
      metadata: { name, labels: { 'kubernetes.io/service-name': name } },
      addressType: 'IPv4',
      endpoints: Object.entries(addresses).map(([hostname, address]) => ({ hostname, addresses: [address] })),
    });
    await this.cluster.api.post(this.path('services'), {
      metadata: { name, annotations: { [HOSTNAME]: `${name}.${ZONE}`, ...annotations } },
      spec: { clusterIP: 'None' },
    });
  }

  /** Waits until the Service's slices hold exactly these addresses. */
  inSlices(service: string, addresses: string[], namespace = this.namespace): Promise<void> {
    const path = `${this.path('endpointslices', '', namespace)}?labelSelector=kubernetes.io/service-name=${service}`;
    return eventually(async () => {
      const endpoints = (await this.cluster.api.get(path)).items.flatMap((slice: Json) => slice.endpoints ?? []);
      expect(endpoints.flatMap((endpoint: Json) => endpoint.addresses).sort()).toEqual(addresses.toSorted());
    });
  }

  move = (pod: string, to?: string): Promise<string> => this.kubelet.movePod(this.namespace, pod, to);
  scale = (name: string, replicas: number): Promise<Json> =>
    this.cluster.api.patch(this.path('statefulsets', name), { spec: { replicas } });
  annotate = (name: string, annotations: Record<string, string | null>, resource = 'services'): Promise<Json> =>
    this.cluster.api.patch(this.path(resource, name), { metadata: { annotations } });

  /** Ours, but for those that `given` sets itself. */
  flags(given: readonly string[] = []): string[] {
    const nameOf = (flag: string): string => flag.split('=')[0];
    const provider = this.bind.flags.map((flag) => flag.replace(/(?<=-port=)\d+/, String(this.wire.port)));
    const usual = [...provider, ...this.scope, '--txt-owner-id=test'];
    return [...usual.filter((flag) => !given.map(nameOf).includes(nameOf(flag))), ...given];
  }

  async start(flags: readonly string[] = [], options: StartOptions = {}): Promise<Poddns> {
    const poddns = await startPoddns(this.flags(flags), { ...this.withAccess(options), waitUntilReady: false });
    this.started.push(poddns);
    if (options.waitUntilReady ?? true) await poddns.ready();
    return poddns;
  }

  /** Runs a command to its end. */
  run(command: string, flags: readonly string[] = [], options: StartOptions = {}): Promise<ProcessResult> {
    const own =
      command === 'run' && !flags.join().includes('--metrics-address') ? ['--metrics-address=127.0.0.1:0'] : [];
    return runPoddns([command, ...own, ...this.flags(flags)], this.withAccess(options));
  }

  /** Waits until dig gives exactly these values for a name in the zone. */
  answers(name: string, values: string | string[], type = 'A'): Promise<void> {
    return eventually(async () =>
      expect({ [name]: await this.bind.query(`${name}.${ZONE}`, type) }).toEqual({ [name]: [values].flat().sort() }),
    );
  }

  /** Waits until a name is parked, and so gives no address. */
  parked(name: string): Promise<void> {
    return this.answers(name, `_poddns-parked.${name}.${ZONE}.`);
  }

  /** The zone, without what it started with. */
  async records(): Promise<string[]> {
    return (await this.bind.dump()).filter((line) => !/^(ns\.)?example\.com\. /.test(line));
  }

  /** What the API server's audit log holds of this scene's ServiceAccounts. */
  apiRequests(): ApiRequest[] {
    const entries = readFileSync(this.stage.auditLog, 'utf8')
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.includes(`"username":"system:serviceaccount:${this.namespace}:`))
      .map((line): Json => JSON.parse(line));
    return [...new Map(entries.map((entry) => [entry.auditID, entry])).values()].map((entry) => ({
      verb: entry.verb,
      resource: entry.objectRef?.resource,
      namespace: entry.objectRef?.namespace,
      query: new URLSearchParams(entry.requestURI.split('?')[1]),
      isOpen: entry.stage !== 'ResponseComplete',
    }));
  }

  /** From now on, poddns reaches the API server through the proxy that this returns. */
  async proxyApi(): Promise<Proxy> {
    const proxy = await startProxy(Number(new URL(this.cluster.url).port));
    this.proxies.push(proxy);
    const server = { server: `https://127.0.0.1:${proxy.port}`, 'certificate-authority': this.cluster.caFile };
    const token = await this.cluster.tokenFor(this.namespace, 'poddns');
    this.kubeconfig = writeKubeconfig(tempDir(), server, token, this.namespace);
    return proxy;
  }

  /** Another way to BIND, and the flag that takes it. */
  async proxyDns(): Promise<[DnsProxy, string]> {
    const proxy = await startDnsProxy(this.bind.port);
    this.proxies.push(proxy);
    return [proxy, `--rfc2136-port=${proxy.port}`];
  }

  async stop(): Promise<void> {
    await Promise.all([...this.started, this.bind].map((process) => process.stop('SIGKILL')));
    for (const proxy of this.proxies) proxy.stop();
  }

  private withAccess(options: StartOptions): StartOptions {
    return { kubeconfig: this.kubeconfig, ...options, env: { ...this.bind.env, ...options?.env } };
  }
}

export const addressesOf = (pods: Json[]): string[] => pods.map((pod) => pod.status.podIP);

type Scenario = (name: string, body: (scene: Scene) => Promise<void>) => void;

/** Starts one cluster for a file. Its scenarios run side by side, but for those declared with `alone`. */
export function useCluster({ apiServerArgs = [] }: ClusterOptions = {}): { scenario: Scenario; alone: Scenario } {
  let stage: Stage;
  let scenes = 0;
  beforeAll(async () => {
    const dir = tempDir('audit');
    const [policy, auditLog] = [join(dir, 'policy.json'), join(dir, 'audit.log')];
    const rules = [{ level: 'Metadata', userGroups: ['system:serviceaccounts'] }];
    writeFileSync(policy, JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }));
    const audit = [`--audit-policy-file=${policy}`, `--audit-log-path=${auditLog}`];
    const cluster = await startCluster({ apiServerArgs: [...audit, ...apiServerArgs] });
    stage = { cluster, auditLog, kubelet: await startKubelet(cluster) };
  }, TEST_TIMEOUT_MS);
  afterAll(() => stage.kubelet.stop().finally(() => stage.cluster.stop()));

  async function play(body: Parameters<Scenario>[1]): Promise<void> {
    const namespace = `scene-${++scenes}`;
    const bind = await startBind({ zones: [ZONE] });
    const scene = new Scene(stage, namespace, bind, await startDnsProxy(bind.port));
    try {
      await stage.cluster.api.post('/api/v1/namespaces', namespaceObject(namespace));
      scene.kubeconfig = await scene.account('poddns');
      await body(scene);
    } catch (error) {
      const logs = scene.started.map((poddns) => `\npoddns said:\n${poddns.output().slice(-3000)}`);
      throw new Error(`${(error as Error).message}${logs.join('')}`, { cause: error });
    } finally {
      await scene.stop();
    }
  }
  return {
    scenario: (name, body) => test.concurrent(name, () => play(body), TEST_TIMEOUT_MS),
    alone: (name, body) => test(name, () => play(body), TEST_TIMEOUT_MS),
  };
}
