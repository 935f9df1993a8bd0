import { groupBy } from '../../src/base/groups.ts';
import { kindOf, type Change } from '../../src/dns/change.ts';
import { blockers } from '../../src/provider/checked-writes.ts';

/** Many sidecars make one call of their own for each set, and must finish within their server's write timeout. */
const MOST_SETS = 200;
/** Past its own batch size, external-dns 0.14's RFC 2136 provider pairs new endpoints with the wrong old ones. */
const MOST_UPDATES = 50;

/**
 * Splits changes into requests, in sending order. A swap deletes the sets at a name and creates one of a type that they
 * block. It stays in one request, or with `splitsSwaps` in two consecutive ones, so that the name is hardly ever empty.
 */
export function requestsOf(
  changes: readonly Change[],
  goesAlone: (change: Change) => boolean,
  splitsSwaps: boolean,
): Change[][] {
  const blocking = blockers(changes);
  const singly = (batch: Change[]): Change[][] => batch.filter(goesAlone).map((change) => [change]);
  const together = (batch: Change[]): Change[] => batch.filter((change) => !goesAlone(change));
  return batchesOf(changes)
    .flatMap((batch) => {
      const deletions = batch.filter((change) => blocking.has(change));
      const others = batch.filter((change) => !blocking.has(change));
      const shared = splitsSwaps ? [together(deletions), together(others)] : [together(batch)];
      return [...singly(deletions), ...shared, ...singly(others)];
    })
    .filter((request) => request.length > 0);
}

/** The changes at one name stay in one batch. */
function batchesOf(changes: readonly Change[]): Change[][] {
  const batches: Change[][] = [];
  let updates = 0;
  for (const atName of groupBy(changes, ({ key }) => key.name).values()) {
    const added = atName.filter((change) => kindOf(change) === 'update').length;
    const open = batches.at(-1);
    if (open && open.length + atName.length <= MOST_SETS && updates + added <= MOST_UPDATES) {
      open.push(...atName);
      updates += added;
    } else {
      batches.push(atName);
      updates = added;
    }
  }
  return batches;
}
