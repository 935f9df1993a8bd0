import type { InformerEnvironment } from '../kube/informer.ts';
import type { Resolver } from '../kube/resolver.ts';
import type { Source } from '../kube/source.ts';
import type { Exposer } from '../expose/exposer.ts';
import type { Owner } from '../ownership/owner.ts';
import { decideForService, type Evidence } from '../plan/deletion.ts';
import { systemClock } from '../base/clock.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import type { Flags } from './flags.ts';
import { namespacesOf } from './settings.ts';

export { exposePermissions } from '../expose/kinds.ts';

export interface ExposeWiring {
  readonly flags: Flags;
  /** Undefined under `-f`, where there is no cluster and objects can only be forecast. */
  readonly environment: InformerEnvironment | undefined;
  /** Undefined for `records`. */
  readonly owner: Owner | undefined;
  /** A resolver for this module alone, with the operator's servers and allowed domains. */
  readonly createResolver: () => Resolver;
  readonly source: Source;
  readonly desired: DesiredState;
  readonly isPreview: boolean;
  /** No Service is read, and every object of the owner id is to be deleted. */
  readonly purges: boolean;
}

export async function createExposer({ flags, owner, createResolver, ...parts }: ExposeWiring): Promise<Exposer> {
  const { ExposeReconciler } = await import('../expose/reconciler.ts');
  const { source, desired, environment } = parts;
  return new ExposeReconciler({
    ...parts,
    clock: environment?.clock ?? systemClock,
    resolver: createResolver(),
    installation: owner?.settings,
    namespaces: namespacesOf(flags),
    maxPods: flags['expose-max-pods'],
    decideOn(service, listener) {
      const evidence: Evidence = {
        coversNamespace: (namespace) => source.coversNamespace(namespace),
        absence: (key) => source.absence(key),
        sawAnnotationGo: (key) => listener.sawAnnotationGo(key),
      };
      const decision = decideForService(service, desired, evidence, flags.prune);
      return decision.kind === 'park' ? { kind: 'stay' } : decision;
    },
  });
}
