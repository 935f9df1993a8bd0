import { SOURCE_ANNOTATION, statusChanges } from '../desired/advertised.ts';
import { nameOf, type Pod, type ServiceKey } from '../desired/objects.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import type { ServiceState } from '../desired/service-state.ts';
import type { Engine } from './engine.ts';
import type { LiveNames } from './live-names.ts';
import type { PodPatcher } from './pod-patcher.ts';

/** Writes each pod's name, address and ports on the pod once its name is live, and removes them when they stop being true. */
export class PodAnnotator {
  /** By uid, the pods that were last seen with our annotations. A pod that leaves its Service is no longer watched. */
  private readonly annotated = new Map<string, { pod: Pod; service: ServiceKey }>();

  constructor(
    private readonly engine: Engine,
    private readonly names: LiveNames,
    private readonly patcher: PodPatcher,
  ) {}

  annotate({ service }: ServiceState, { pod, advertised }: ResolvedEndpoint): void {
    if (!pod || !advertised || advertised.isWritten || !this.patcher.isDue(pod)) return;
    const source = this.sourceFor(service.key);
    const changes = statusChanges(pod, advertised.annotations);
    if ((pod.annotations[SOURCE_ANNOTATION] ?? source) !== source) return;
    if (!this.names.isLive(advertised.name, service.namespace)) return;
    const annotations = { ...advertised.annotations, [SOURCE_ANNOTATION]: source };
    this.annotated.set(pod.uid, { pod: { ...pod, annotations }, service: service.key });
    void this.patcher.patch(pod, service.key, { metadata: { annotations: { ...changes, ...annotations } } });
  }

  /** It looks at every pod, so it runs on a timer and not on each change. */
  cleanUp(): void {
    const { desired, owner } = this.engine.parts;
    const stillTrue = new Set<string>();
    for (const state of desired.allServiceStates()) {
      for (const { pod, advertised, doubt } of state.resolvedEndpoints) {
        const source = pod?.annotations[SOURCE_ANNOTATION];
        if (!pod) continue;
        const isOurs = source?.slice(0, source.lastIndexOf('/')) === owner.settings.id;
        if (isOurs)
          this.annotated.set(pod.uid, { pod, service: `${state.service.namespace}/${source.split('/').at(-1)}` });
        else if (source) this.annotated.delete(pod.uid);
        if (this.annotated.get(pod.uid)?.service === state.service.key && (advertised ?? doubt)) stillTrue.add(pod.uid);
      }
    }
    for (const [uid, { pod, service }] of this.annotated) {
      const state = desired.serviceState(service);
      if (stillTrue.has(uid) || state?.isUnread || state?.doubt || !this.patcher.isDue(pod)) continue;
      const annotations = { ...statusChanges(pod, {}), [SOURCE_ANNOTATION]: null };
      void this.patcher
        .patch(pod, service, { metadata: { annotations } })
        .then((isDone) => isDone && this.annotated.delete(uid));
    }
  }

  private sourceFor(service: ServiceKey): string {
    return `${this.engine.parts.owner.settings.id}/${nameOf(service)}`;
  }
}
