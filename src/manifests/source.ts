import { en } from 'zod/locales';
import * as z from 'zod/mini';
import { UsageError } from '../base/errors.ts';
import type { Node, Pod, Service, ServiceKey, Slice } from '../desired/objects.ts';
import { groupBy, Groups } from '../base/groups.ts';
import { quoted } from '../base/wording.ts';
import { predictionFor, type Prediction } from './prediction.ts';
import { readDocuments, type Document } from './files.ts';
import * as raw from '../kube/schemas.ts';
import type { Source } from '../kube/source.ts';
import { keyOfObject, SERVICE_NAME_LABEL, trimNode, trimPod, trimService, trimSlice } from '../kube/trim.ts';

export interface ManifestOptions {
  readonly namespaces: readonly string[];
  readonly annotationPrefixes: readonly string[];
  /** Whether workloads stand in for pods that do not exist yet. Only a preview may say yes. */
  readonly predictions: boolean;
}

interface Typed {
  apiVersion?: unknown;
  kind?: unknown;
  items?: unknown;
}

/** Checks the object at hand against a schema. */
type Read = <Raw extends { metadata: { namespace?: string | undefined } }>(schema: z.ZodMiniType<Raw>) => Raw;

z.config(en());

/** Manifests in place of a cluster. Of two objects with one name, the later wins, as it would on being applied. */
export class ManifestSource implements Source {
  readonly hasSynced = true;
  readonly isQuiet = true;
  readonly isStuck = false;
  private readonly services = new Map<ServiceKey, Service>();
  private readonly sliceObjects = new Map<string, Slice>();
  private slicesByService = new Map<ServiceKey, Slice[]>();
  private readonly mirroredSlices = new Map<ServiceKey, Slice[]>();
  private readonly pods = new Map<string, Pod>();
  private readonly nodes = new Map<string, Node>();
  private readonly workloads = new Map<string, raw.RawWorkload>();
  /** By namespace, and by namespace with each label of the pod template. */
  private readonly workloadIndex = new Groups<string, raw.RawWorkload>();
  private readonly predictions = new Map<ServiceKey, Omit<Prediction, 'pods'> & { pods: Map<string, Pod> }>();

  private readonly readers = new Map<string, (read: Read) => void>([
    ['v1 Service', (read) => put(this.services, trimService(read(raw.serviceSchema)))],
    ['discovery.k8s.io/v1 EndpointSlice', (read) => put(this.sliceObjects, trimSlice(read(raw.sliceSchema)))],
    ['v1 Pod', (read) => put(this.pods, trimPod(read(raw.podSchema), this.options.annotationPrefixes))],
    ['v1 Node', (read) => put(this.nodes, trimNode(read(raw.nodeSchema)))],
    ['v1 Endpoints', (read) => this.addEndpoints(read(raw.endpointsSchema))],
    ['apps/v1 StatefulSet', (read) => this.addWorkload(read)],
    ['apps/v1 Deployment', (read) => this.addWorkload(read)],
    ['apps/v1 DaemonSet', (read) => this.addWorkload(read)],
  ]);

  constructor(private readonly options: ManifestOptions) {}

  static async read(paths: readonly string[], options: ManifestOptions): Promise<ManifestSource> {
    const source = new ManifestSource(options);
    let count = 0;
    for await (const documents of readDocuments(paths)) count += source.addDocuments(documents);
    // A failed `helm template` prints nothing, which must not pass for a cluster with no Services.
    if (count === 0)
      throw new UsageError(`There is no Kubernetes object in ${paths.join(', ')}; check what is given to -f.`);
    return source;
  }

  /** Returns how many Kubernetes objects there were, of any kind. */
  addDocuments(documents: Iterable<Document>): number {
    let count = 0;
    for (const { content, where } of documents) count += this.add(content, where, {});
    return count;
  }

  start(onChange: (service?: ServiceKey) => void): void {
    this.slicesByService = groupBy(this.sliceObjects.values(), ({ serviceKey }) => serviceKey);
    for (const workload of this.workloads.values()) {
      const { namespace = '' } = workload.metadata;
      this.workloadIndex.add(namespace, workload);
      for (const label of Object.entries(workload.spec?.template?.metadata?.labels ?? {}))
        this.workloadIndex.add([namespace, ...label].join(), workload);
    }
    for (const { key, namespace } of this.services.values()) if (this.coversNamespace(namespace)) onChange(key);
    onChange();
  }

  service(key: ServiceKey): Service | undefined {
    return this.services.get(key);
  }

  slices(key: ServiceKey): readonly Slice[] {
    return this.slicesByService.get(key) ?? this.mirroredSlices.get(key) ?? this.predictions.get(key)?.slices ?? [];
  }

  require(service: Service): boolean {
    const { key, namespace, selector } = service;
    if (this.options.predictions && selector && this.slices(key).length === 0) {
      const candidates = Object.entries(selector)
        .map((label) => this.workloadIndex.get([namespace, ...label].join()))
        .reduce(
          (fewest, it) => (it.size > 0 && it.size < fewest.size ? it : fewest),
          this.workloadIndex.get(namespace),
        );
      const { slices, pods } = predictionFor(service, [...candidates], this.options.annotationPrefixes);
      this.predictions.set(key, { slices, pods: new Map(pods.map((pod) => [pod.name, pod])) });
    }
    return true;
  }

  pod({ key, namespace }: Service, name: string): Pod | undefined {
    return this.predictions.get(key)?.pods.get(name) ?? this.pods.get(`${namespace}/${name}`);
  }

  node(_service: Service, name: string): Node | undefined {
    return this.nodes.get(name);
  }

  coversNamespace(namespace: string): boolean {
    return this.options.namespaces.length === 0 || this.options.namespaces.includes(namespace);
  }

  absence(): 'not-in-input' {
    return 'not-in-input';
  }

  // Files hold no watches, and cannot confirm that anything is gone.
  stop(): void {}
  release(): void {}
  confirmAbsence(): void {}
  forgetAbsences(): void {}

  /** The items of a typed list, as an API server sends it, have no kind of their own: they inherit it. */
  private add(content: unknown, where: () => string, inherited: Typed): number {
    if (Array.isArray(content)) {
      return content.reduce(
        (count: number, item, index) => count + this.add(item, () => `${where()}: item ${index + 1}`, inherited),
        0,
      );
    }
    if (typeof content !== 'object' || content === null) return 0;
    const { apiVersion = inherited.apiVersion, kind = inherited.kind, items } = content as Typed;
    if (typeof kind !== 'string') {
      if (apiVersion !== undefined && 'metadata' in content)
        throw new UsageError(`${where()}: the object has no kind; add one.`);
      return 0;
    }
    if (kind.endsWith('List') && 'items' in content)
      return 1 + this.add(items, where, { apiVersion, kind: kind.slice(0, -'List'.length) });
    if (typeof apiVersion !== 'string') throw new UsageError(`${where()}: the ${kind} has no apiVersion; add one.`);

    const type = `${apiVersion} ${kind}`;
    // Ignoring a misspelled kind as some other kind would lose its records without a word.
    const meant = this.readers.has(type)
      ? undefined
      : [...this.readers.keys(), 'v1 List'].find((it) => gistOf(it) === gistOf(type));
    if (meant && meant !== type)
      throw new UsageError(`${where()}: the apiVersion and kind ${quoted(type)} are misspelled; write ${meant}.`);
    this.readers.get(type)?.((schema) => {
      const { success, data, error } = schema.safeParse(content, { reportInput: true });
      if (!success) {
        const [{ path, message, input }] = error.issues as [z.core.$ZodIssue];
        const value = typeof input === 'string' ? ` ${quoted(input)}` : '';
        throw new UsageError(
          `${where()}: in this ${kind}, ${path.join('.')}${value} is not valid (${message}); correct it.`,
        );
      }
      data.metadata.namespace ||= this.options.namespaces[0] ?? 'default';
      return data;
    });
    return 1;
  }

  private addEndpoints(endpoints: raw.RawEndpoints): void {
    this.mirroredSlices.set(keyOfObject(endpoints), slicesMirroring(endpoints));
  }

  private addWorkload(read: Read): void {
    const workload = this.options.predictions && read(raw.workloadSchema);
    if (workload) this.workloads.set(`${workload.kind} ${keyOfObject(workload)}`, workload);
  }
}

function put<Item extends { key: string }>(items: Map<string, Item>, item: Item | undefined): void {
  if (item) items.set(item.key, item);
}

function gistOf(type: string): string {
  return type
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '');
}

function slicesMirroring({ metadata, subsets = [] }: raw.RawEndpoints): Slice[] {
  const sliceMetadata = { ...metadata, labels: { [SERVICE_NAME_LABEL]: metadata.name } };
  return (subsets.length > 0 ? subsets : [{}]).flatMap(({ addresses = [], notReadyAddresses = [], ports }) => {
    const endpoints = [...addresses, ...notReadyAddresses].map(({ ip, ...rest }, index) => ({
      ...rest,
      addresses: [ip],
      conditions: { ready: index < addresses.length },
    }));
    return trimSlice({ metadata: sliceMetadata, ports, endpoints }) ?? [];
  });
}
