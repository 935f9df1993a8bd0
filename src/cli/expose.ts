import type { MirrorEnvironment } from '../cluster/mirror.ts';
import type { Resolver } from '../cluster/resolver.ts';
import type { Source } from '../cluster/source.ts';
import type { WaysIn } from '../cluster/ways-in.ts';
import type { Owner } from '../ownership/owner.ts';
import { fateOfService, type Evidence } from '../plan/fate.ts';
import { systemClock } from '../provider/clock.ts';
import type { Catalog } from '../records/catalog.ts';
import type { Flags } from './flags.ts';
import { namespacesOf } from './settings.ts';

export { exposePermissions } from '../expose/kinds.ts';

export interface ExposeWiring {
  readonly flags: Flags;
  /** Undefined under `-f`, where there is no cluster and objects can only be forecast. */
  readonly environment: MirrorEnvironment | undefined;
  /** Undefined for `records`. */
  readonly owner: Owner | undefined;
  /** A resolver for this module alone, with the operator's servers and allowed domains. */
  readonly createResolver: () => Resolver;
  readonly source: Source;
  readonly catalog: Catalog;
  readonly isPreview: boolean;
  /** No Service is read, and every object of the owner id is to be deleted. */
  readonly purges: boolean;
}

export async function createWaysIn({ flags, owner, createResolver, ...parts }: ExposeWiring): Promise<WaysIn> {
  const { Keeper } = await import('../expose/keeper.ts');
  const { source, catalog, environment } = parts;
  return new Keeper({
    ...parts,
    clock: environment?.clock ?? systemClock,
    resolver: createResolver(),
    installation: owner?.settings,
    namespaces: namespacesOf(flags),
    maxPods: flags['expose-max-pods'],
    verdictOn(service, listener) {
      const evidence: Evidence = {
        coversNamespace: (namespace) => source.coversNamespace(namespace),
        absence: (key) => source.absence(key),
        sawAnnotationGo: (key) => listener.sawAnnotationGo(key),
      };
      const fate = fateOfService(service, catalog, evidence, flags.prune);
      return fate.kind === 'park' ? { kind: 'stay' } : fate;
    },
  });
}
