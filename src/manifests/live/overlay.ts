import { exclusionOf } from '../../desired/annotations/service-config.ts';
import { GONE, type Listers, type Pod, type Service, type ServiceKey, type Slice } from '../../desired/objects.ts';
import type { NodeUse } from '../../desired/service-state.ts';
import type { RecordSettings } from '../../desired/settings.ts';
import type { RawWorkload } from '../../kube/schemas.ts';
import type { Source } from '../../kube/source.ts';
import { SLICE_CONTROLLER } from '../../kube/trim.ts';
import { keyOfWorkload, type ManifestSource } from '../source.ts';
import { appliedPod, appliedSlices, endpointsInSlices, endpointsOfPods } from './applied-slices.ts';
import type { ProposedWorkload, Workloads } from './applied-slices.ts';
import type { CurrentObjects } from './current-objects.ts';

const MIRRORING_CONTROLLER = 'endpointslicemirroring-controller.k8s.io';

/** What each kind of workload appends to its own name to name a pod. */
const POD_NAME_SUFFIXES = [
  ['StatefulSet', /-\d+$/],
  ['Deployment', /-[a-z0-9]+-[a-z0-9]{5}$/],
  ['DaemonSet', /-[a-z0-9]{5}$/],
] as const;

interface Applied {
  readonly slices: readonly Slice[];
  readonly predictedPods: ReadonlyMap<string, Pod>;
}

/** A cluster as it will be once some manifests are applied. The cluster is read once, and nothing is written to it. */
export class LiveOverlay implements Source {
  readonly isStuck = false;
  /** Undefined for a Service whose endpoints the manifests do not touch. */
  private readonly applied = new Map<ServiceKey, Applied | undefined>();
  private readonly workloads = new Map<string, ProposedWorkload>();
  private readonly appliedPods = new WeakMap<Pod, Pod>();

  constructor(
    private readonly cluster: Source,
    private readonly manifests: ManifestSource,
    private readonly current: CurrentObjects,
    private readonly settings: RecordSettings,
  ) {
    for (const after of manifests.allWorkloads())
      this.workloads.set(keyOfWorkload(after), { before: current.workloads.get(keyOfWorkload(after)), after });
  }

  get hasSynced(): boolean {
    return this.cluster.hasSynced;
  }

  get isQuiet(): boolean {
    return this.cluster.isQuiet;
  }

  start(onChange: (service?: ServiceKey) => void): void {
    this.cluster.start(onChange);
    this.manifests.start(onChange);
  }

  stop(): void {
    this.cluster.stop();
  }

  /** Whether the manifests hold the Service, its slices or the workload of its pods. */
  isInManifests(key: ServiceKey): boolean {
    return this.current.services.has(key) || this.appliedTo(key) !== undefined;
  }

  isProposed(key: ServiceKey): boolean {
    const before = this.current.services.get(key)?.before;
    return before !== undefined && exclusionOf(before, this.settings) === undefined;
  }

  service(key: ServiceKey): Service | undefined {
    return this.current.services.get(key)?.after ?? this.cluster.service(key);
  }

  slices(key: ServiceKey): readonly Slice[] {
    return this.appliedTo(key)?.slices ?? this.cluster.slices(key);
  }

  require(service: Service, nodeUse: NodeUse): boolean {
    return this.cluster.require(service, nodeUse);
  }

  hasWaitedForSlice(service: Service): boolean {
    return this.cluster.hasWaitedForSlice?.(service) ?? false;
  }

  release(key: ServiceKey): void {
    this.cluster.release(key);
  }

  pod(service: Service, name: string, uid: string | undefined): ReturnType<Listers['pod']> {
    const predicted = this.appliedTo(service.key)?.predictedPods.get(name);
    if (predicted) return predicted;
    const pod = this.cluster.pod(service, name, uid);
    const owner = this.ownerOf(service.namespace, name);
    if (!pod || pod === GONE || !owner) return pod;
    if (!this.appliedPods.has(pod)) this.appliedPods.set(pod, appliedPod(pod, owner, this.settings.annotationPrefixes));
    return this.appliedPods.get(pod);
  }

  node(service: Service, name: string): ReturnType<Listers['node']> {
    return this.cluster.node(service, name);
  }

  coversNamespace(namespace: string): boolean {
    return this.cluster.coversNamespace(namespace);
  }

  absence(key: ServiceKey): ReturnType<Source['absence']> {
    return this.cluster.absence(key);
  }

  confirmAbsence(key: ServiceKey): void {
    this.cluster.confirmAbsence(key);
  }

  forgetAbsences(): void {
    this.cluster.forgetAbsences();
  }

  private appliedTo(key: ServiceKey): Applied | undefined {
    const service = this.service(key);
    if (service && !this.applied.has(key))
      this.applied.set(key, service.selector ? this.applyWorkloads(service) : this.applySlices(key));
    return this.applied.get(key);
  }

  private applySlices(key: ServiceKey): Applied | undefined {
    const given = this.manifests.slices(key);
    if (given.length === 0) return undefined;
    const replacesMirrored = this.manifests.hasEndpoints(key);
    const isReplaced = (slice: Slice): boolean =>
      given.some((it) => it.key === slice.key) || (replacesMirrored && slice.managedBy === MIRRORING_CONTROLLER);
    return {
      slices: [...this.cluster.slices(key).filter((it) => !isReplaced(it)), ...given],
      predictedPods: new Map(),
    };
  }

  private applyWorkloads(service: Service): Applied | undefined {
    const proposed = this.current.services.get(service.key);
    const slices = this.cluster.slices(service.key);
    const own = slices.filter(({ managedBy }) => managedBy === SLICE_CONTROLLER);
    const endpoints = proposed?.pods
      ? endpointsOfPods(proposed, own, this.current.zones)
      : endpointsInSlices(own, proposed?.before ?? service);
    const workloads: Workloads = {
      selectable: this.manifests.workloadsSelectedBy(service).flatMap((it) => this.proposalFor(it) ?? []),
      ownerOf: (podName) => this.ownerOf(service.namespace, podName ?? ''),
    };
    const hasWorkload =
      workloads.selectable.length > 0 || endpoints.some(({ endpoint }) => workloads.ownerOf(endpoint.podName));
    if (!proposed && !hasWorkload) return undefined;

    const { slices: staying, predictions } = appliedSlices(
      service,
      endpoints,
      workloads,
      this.settings.annotationPrefixes,
    );
    return {
      slices: [...slices.filter((it) => !own.includes(it)), ...staying, ...predictions.map(({ slice }) => slice)],
      predictedPods: new Map(predictions.flatMap(({ pods }) => pods).map((pod) => [pod.name, pod])),
    };
  }

  private ownerOf(namespace: string, podName: string): ProposedWorkload | undefined {
    return POD_NAME_SUFFIXES.filter(([, suffix]) => suffix.test(podName))
      .map(([kind, suffix]) => this.proposalFor({ kind, metadata: { namespace, name: podName.replace(suffix, '') } }))
      .find(Boolean);
  }

  private proposalFor(workload: RawWorkload): ProposedWorkload | undefined {
    return this.workloads.get(keyOfWorkload(workload));
  }
}
