import { isDeepStrictEqual } from 'node:util';
import { someOf } from '../base/wording.ts';
import { isRouted, type ExposeOptions } from '../desired/annotations/expose-options.ts';
import type { ExternalEndpoint, Slice } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { STAY } from '../plan/deletion.ts';
import { NO_EXTERNAL_ENDPOINT, throughService } from './addresses.ts';
import { wantNothing, type DesiredObjects, type ReconcileContext } from './context.ts';
import type { WrittenKind } from './kinds.ts';
import { annotationOn, type ObjectTemplate, type Wanted } from './objects.ts';
import { asClause } from './optional-informer.ts';
import { ordinalOf, PodSelection, type PodBackend } from './pod-backends.ts';
import { Routing } from './routing.ts';
import { backendTemplates, ingressTemplate, routeTemplate, type RouteRule } from './templates.ts';

interface Rendered {
  readonly inputs: readonly unknown[];
  readonly objects: readonly Wanted[];
}

type Render = (key: string, inputs: readonly unknown[], templates: () => ObjectTemplate[]) => readonly Wanted[];

/** The objects that expose one Service's pods, and how clients reach each pod through them. */
export class Exposure {
  /** By pod. A pod that is missing is not known yet. The map and its values keep their identity until they change. */
  externalEndpoints: ReadonlyMap<string, ExternalEndpoint> = new Map();
  private readonly pods: PodSelection;
  private rendered = new Map<string, Rendered>();

  constructor(maxPods: number) {
    this.pods = new PodSelection(maxPods);
  }

  /** For a Service that is published, and has no doubt that stops it. */
  desiredObjects(
    state: ServiceState,
    options: ExposeOptions,
    slices: readonly Slice[],
    context: ReconcileContext,
  ): DesiredObjects {
    const { service } = state;
    const { inventory } = context;
    const { kind } = options;
    // Every pod gets an answer, even one that gets no object. Its names would otherwise wait for ever.
    const externalEndpoints = new Map<string, ExternalEndpoint>();
    for (const { pod } of state.resolvedEndpoints) if (pod) externalEndpoints.set(pod.name, NO_EXTERNAL_ENDPOINT);

    const kinds: WrittenKind[] = ['Service', 'EndpointSlice', ...(isRouted(kind) ? [kind] : [])];
    if (!kinds.every((it) => inventory.knows(it, service.namespace))) {
      const problems = kinds.flatMap((it) => inventory.problemWith(it, service.namespace) ?? []);
      for (const problem of problems)
        context.notice('failed', `its pods cannot be exposed by ${kind}: ${asClause(problem)}`);
      this.setExternalEndpoints(problems.length > 0 ? externalEndpoints : new Map<string, ExternalEndpoint>());
      return wantNothing(STAY);
    }

    const podBackends = this.pods.choose(state, options, context);
    reportUnpinnedPods(podBackends, options, context);
    const families = ['IPv4', 'IPv6'].filter((it) => slices.some(({ addressType }) => addressType === it)).join();
    const render = this.startRendering(state, context);
    const routing = isRouted(kind) ? new Routing(state, options, podBackends, context) : undefined;
    const wanted: Wanted[] = [];
    for (const podBackend of podBackends) {
      const { pod, backend, presence, statefulSet, keepUntil, resolvedEndpoints } = podBackend;
      const externalEndpoint = routing
        ? routing.externalEndpointOf(podBackend)
        : throughService(options, inventory.liveObject(service, 'Service', backend));
      if (externalEndpoint) externalEndpoints.set(pod, externalEndpoint);
      else externalEndpoints.delete(pod);
      if (presence === 'unseen' || (presence === 'present' && routing?.hasHost(podBackend) === false)) continue;
      const endpoints = resolvedEndpoints.flatMap(({ endpoint, ports }) => [endpoint, ports]);
      const objects = render(`pod ${pod}`, [families, statefulSet, keepUntil, ...endpoints], () =>
        backendTemplates(state, options, podBackend, families),
      );
      // A slice beside somebody else's Service would redirect that Service's traffic.
      wanted.push(...(context.canHaveBackend(backend) ? objects : objects.filter((it) => it.kind === 'Service')));
    }
    const rules = routing?.rules() ?? [];
    const inputsOf = ({ backend, hosts }: RouteRule): string[] => [backend, ...hosts];
    if (kind !== 'Ingress') {
      for (const rule of rules)
        wanted.push(...render(`route ${rule.backend}`, inputsOf(rule), () => [routeTemplate(service, options, rule)]));
    } else if (rules.length > 0 || routing?.ingress) {
      wanted.push(...render('ingress', rules.flatMap(inputsOf), () => [ingressTemplate(service, options, rules)]));
    }
    this.setExternalEndpoints(externalEndpoints);

    const presences = new Map(podBackends.map(({ pod, presence }) => [pod, presence]));
    return {
      wanted,
      decideOn: (object) => {
        const pod = annotationOn(object, 'pod');
        const presence = pod === undefined ? 'present' : presences.get(pod);
        if (presence === 'unseen') return STAY;
        return { kind: 'delete', reason: presence === 'present' ? 'no longer wanted' : 'pod gone' };
      },
    };
  }

  setExternalEndpoints(externalEndpoints: Map<string, ExternalEndpoint>): void {
    let hasChanged = externalEndpoints.size !== this.externalEndpoints.size;
    for (const [pod, externalEndpoint] of externalEndpoints) {
      const last = this.externalEndpoints.get(pod);
      if (last && isDeepStrictEqual(last, externalEndpoint)) externalEndpoints.set(pod, last);
      else hasChanged = true;
    }
    if (hasChanged) this.externalEndpoints = externalEndpoints;
  }

  /** An object is rendered again only when one of its inputs has changed. */
  private startRendering(state: ServiceState, { ownerLabels }: ReconcileContext): Render {
    const before = this.rendered;
    this.rendered = new Map();
    return (key, ownInputs, templates) => {
      const last = before.get(key);
      const inputs = [state, ...ownInputs];
      const isCurrent = last?.inputs.length === inputs.length && inputs.every((it, index) => it === last.inputs[index]);
      const rendered = isCurrent
        ? last
        : { inputs, objects: templates().map((it) => ownerLabels.put(state.service, it)) };
      this.rendered.set(key, rendered);
      return rendered.objects;
    };
  }
}

function reportUnpinnedPods(
  podBackends: readonly PodBackend[],
  { nodePortBases }: ExposeOptions,
  context: ReconcileContext,
): void {
  const unpinned = nodePortBases.size > 0 ? podBackends.filter(({ pod }) => ordinalOf(pod) === undefined) : [];
  if (unpinned.length === 0) return;
  context.notice(
    'annotation',
    `Kubernetes chooses the node ports of ${someOf(unpinned.map(({ pod }) => pod))}, since poddns/expose-node-ports needs a pod name that ends in an ordinal; remove it, or use a StatefulSet.`,
  );
}
