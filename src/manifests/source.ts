import { isDeepStrictEqual } from 'node:util';
import type * as z from 'zod/mini';
import { UsageError } from '../base/errors.ts';
import type { Node, Pod, Service, ServiceKey, Slice } from '../desired/objects.ts';
import { groupBy, Groups } from '../base/groups.ts';
import { predictionFor, selectsTemplate } from './prediction.ts';
import type { Document } from './documents.ts';
import { readDocuments } from './files.ts';
import { keptFieldsOf, MANIFEST_LIMITS, MORE_MEMORY } from './limits.ts';
import { ObjectFinder, validate, type FoundObject } from './objects.ts';
import * as raw from '../kube/schemas.ts';
import type { Source } from '../kube/source.ts';
import { keyOfObject, SERVICE_NAME_LABEL, trimNode, trimPod, trimService, trimSlice } from '../kube/trim.ts';

export interface ManifestOptions {
  readonly namespaces: readonly string[];
  /** For an object that names none, if `namespaces` is empty. */
  readonly defaultNamespace?: string | undefined;
  readonly annotationPrefixes: readonly string[];
  /** Whether workloads stand in for pods that do not exist yet. Only a preview may say yes. */
  readonly predictions: boolean;
}

/** Checks an object against a schema, and gives it a namespace if it has none. */
type Read = <Raw extends Named>(schema: z.ZodMiniType<Raw>) => Raw;

interface Named {
  metadata: { name: string; namespace?: string | undefined };
}

/** Manifests in place of a cluster. */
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
  private readonly predictions = new Map<ServiceKey, { slices: Slice[]; pods: Map<string, Pod> }>();

  /** What was kept of each object, and where it was found, by kind and name. */
  private readonly firstCopies = new Map<string, { kept: unknown; place: string }>();
  private keptFields = 0;

  /** By apiVersion and kind. Each stores an object, and returns what it kept of it. */
  private readonly readers = new Map<string, (read: Read) => unknown>([
    ['v1 Service', (read) => put(this.services, trimService(read(raw.serviceSchema)))],
    ['discovery.k8s.io/v1 EndpointSlice', (read) => put(this.sliceObjects, trimSlice(read(raw.sliceSchema)))],
    ['v1 Pod', (read) => put(this.pods, trimPod(read(raw.podSchema), this.options.annotationPrefixes))],
    ['v1 Node', (read) => put(this.nodes, trimNode(read(raw.nodeSchema)))],
    ['v1 Endpoints', (read) => this.addEndpoints(read(raw.endpointsSchema))],
    ['apps/v1 StatefulSet', (read) => this.addWorkload(read)],
    ['apps/v1 Deployment', (read) => this.addWorkload(read)],
    ['apps/v1 DaemonSet', (read) => this.addWorkload(read)],
  ]);
  private readonly finder = new ObjectFinder([...this.readers.keys()], (object) => this.add(object));

  constructor(private readonly options: ManifestOptions) {}

  static async read(paths: readonly string[], options: ManifestOptions): Promise<ManifestSource> {
    const source = new ManifestSource(options);
    let count = 0;
    for await (const documents of readDocuments(paths)) count += source.addDocuments(documents);
    // A failed `helm template` prints nothing, which must not pass for a cluster with no Services.
    if (count > 0) return source;
    throw new UsageError(
      source.finder.firstParseError ??
        `There is no Kubernetes object in ${paths.join(', ')}; check what is given to -f.`,
    );
  }

  /** Returns how many Kubernetes objects there were, of any kind. */
  addDocuments(documents: Iterable<Document>): number {
    let count = 0;
    for (const { content, where } of documents) count += this.finder.search(content, where);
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
    for (const { key } of this.allServices()) onChange(key);
    onChange();
  }

  /** Those in the namespaces that are read. */
  allServices(): Service[] {
    return [...this.services.values()].filter(({ namespace }) => this.coversNamespace(namespace));
  }

  allWorkloads(): raw.RawWorkload[] {
    return [...this.workloads.values()].filter(({ metadata }) => this.coversNamespace(metadata.namespace ?? ''));
  }

  workloadsSelectedBy({ namespace, selector = {} }: Service): raw.RawWorkload[] {
    const candidates = Object.entries(selector)
      .map((label) => this.workloadIndex.get([namespace, ...label].join()))
      .reduce((fewest, it) => (it.size > 0 && it.size < fewest.size ? it : fewest), this.workloadIndex.get(namespace));
    return [...candidates].filter((workload) => selectsTemplate(selector, workload));
  }

  hasEndpoints(key: ServiceKey): boolean {
    return this.mirroredSlices.has(key);
  }

  isInManifests(key: ServiceKey): boolean {
    return this.services.has(key);
  }

  /** A uid, or slices for a selector, show that the input is a copy of a cluster and not about to be applied to one. */
  isProposed(key: ServiceKey): boolean {
    const service = this.services.get(key);
    if (!this.options.predictions || !service || service.uid) return false;
    return !service.selector || !(this.slicesByService.has(key) || this.mirroredSlices.has(key));
  }

  service(key: ServiceKey): Service | undefined {
    return this.services.get(key);
  }

  slices(key: ServiceKey): readonly Slice[] {
    return this.slicesByService.get(key) ?? this.mirroredSlices.get(key) ?? this.predictions.get(key)?.slices ?? [];
  }

  require(service: Service): boolean {
    const { key, selector } = service;
    if (this.options.predictions && selector && this.slices(key).length === 0) {
      const predictions = this.workloadsSelectedBy(service).flatMap(
        (workload) => predictionFor(service, workload, this.options.annotationPrefixes) ?? [],
      );
      const pods = new Map(predictions.flatMap((it) => it.pods).map((pod) => [pod.name, pod]));
      this.predictions.set(key, { slices: predictions.map(({ slice }) => slice), pods });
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

  private add(object: FoundObject): void {
    const { type, kind, where } = object;
    let name: string | undefined;
    const kept = this.readers.get(type)?.((schema) => {
      const data = validate(object, schema);
      data.metadata.namespace ||= this.options.namespaces[0] ?? this.options.defaultNamespace ?? 'default';
      name = `${kind} ${kind === 'Node' ? data.metadata.name : keyOfObject(data)}`;
      return data;
    });
    if (name === undefined) return;
    const first = this.firstCopies.get(name);
    if (!first) {
      this.firstCopies.set(name, { kept, place: where() });
      this.keptFields += keptFieldsOf(kept);
      if (this.keptFields > MANIFEST_LIMITS.keptFields)
        throw new UsageError(`${where()}: the objects up to here are too many for Node's heap; ${MORE_MEMORY}.`);
    } else if (!isDeepStrictEqual(first.kept, kept)) {
      throw new UsageError(
        `${where()}: this copy of ${name} differs from the one at ${first.place}; keep one, or for a Kustomize folder run kubectl kustomize and give its output to -f -.`,
      );
    }
  }

  private addEndpoints(endpoints: raw.RawEndpoints): Slice[] {
    const slices = slicesMirroring(endpoints);
    this.mirroredSlices.set(keyOfObject(endpoints), slices);
    return slices;
  }

  private addWorkload(read: Read): raw.RawWorkload | undefined {
    if (!this.options.predictions) return undefined;
    const workload = read(raw.workloadSchema);
    this.workloads.set(keyOfWorkload(workload), workload);
    return workload;
  }
}

export function keyOfWorkload(workload: raw.RawWorkload): string {
  return `${workload.kind} ${keyOfObject(workload)}`;
}

function put<Item extends { key: string }>(items: Map<string, Item>, item: Item | undefined): Item | undefined {
  if (item) items.set(item.key, item);
  return item;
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
