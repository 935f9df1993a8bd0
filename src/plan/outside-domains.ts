import type { WantedSet } from '../desired/merge.ts';
import { namespaceOf } from '../desired/objects.ts';
import { rulingOnStored } from '../ownership/name-rules.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';
import type { NameInZone } from './doubtful-services.ts';
import { keptSet } from './wanted-name.ts';

// Sets of ours that `--namespace-domains` does not give to their namespace are held until `--prune`.

export const OUTSIDE_DOMAINS = '--namespace-domains does not allow them; if that is meant, delete them with --prune';

/** A name that some Service may publish is never held for one that may not. */
export function isHeldOutsideDomains({ key, service }: OwnedSet, { desired, candidates, prune }: NameInZone): boolean {
  if (candidates.length > 0) return false;
  return rulingOnStored(key, namespaceOf(service), desired.settings.namespaceDomains, prune) === 'held';
}

/** The held sets at a name, cut to the values that their namespace still asks for there. */
export function setsHeldOutsideDomains(
  at: NameInZone,
  hasAddress: (podName: string, namespace: string) => boolean,
): WantedSet[] {
  const { name, contents, desired } = at;
  return contents.ownedAt(name).flatMap((owned) => {
    const current = isHeldOutsideDomains(owned, at) ? contents.get(owned.key) : undefined;
    if (!current) return [];
    const namespace = namespaceOf(owned.service);
    const asked = desired
      .candidatesAt(name)
      .filter(({ spec, type }) => spec.service.namespace === namespace && type === current.type)
      .filter(({ podName }) => podName === undefined || hasAddress(podName, namespace));
    const values = new Set(asked.map(({ value }) => value));
    // A manifest says nothing about the addresses that its pods have now.
    return keptSet(owned, current, (value) => values.has(value) || values.has(undefined)) ?? [];
  });
}
