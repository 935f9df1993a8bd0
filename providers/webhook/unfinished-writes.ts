import type { Change } from '../../src/dns/change.ts';
import { keyOf, sameContent, sameValues } from '../../src/dns/record-set.ts';
import { nameOf, toSets } from './endpoints.ts';
import { mayBeHidden } from './notes.ts';
import type { Records, WriteEnd } from './sidecar.ts';

/** How long after its connection was cut a write that does not show is taken to have failed. */
export const WAIT_AFTER_CUT_MS = 30_000;

interface UnfinishedWrite {
  readonly change: Change;
  /** Undefined while the request is open. */
  cutAt: number | undefined;
}

/**
 * The changes that the sidecar may still be applying. Sidecars handle requests concurrently and most check no
 * precondition, so such a change could overwrite a later write to the same name.
 */
export class UnfinishedWrites {
  private readonly writes = new Set<UnfinishedWrite>();

  add(changes: readonly Change[], end: Promise<WriteEnd>): void {
    const added = changes.map((change): UnfinishedWrite => ({ change, cutAt: undefined }));
    for (const write of added) this.writes.add(write);
    void end.then((outcome) => {
      for (const write of added) {
        if (outcome === 'cut') write.cutAt = performance.now();
        else this.writes.delete(write);
      }
    });
  }

  all(): UnfinishedWrite[] {
    for (const write of this.writes) {
      if (write.cutAt !== undefined && performance.now() - write.cutAt >= WAIT_AFTER_CUT_MS) this.writes.delete(write);
    }
    return [...this.writes];
  }

  /** An unfinished write to one of the names that `changes` write or guard. */
  find(changes: readonly Change[]): UnfinishedWrite | undefined {
    if (this.writes.size === 0) return undefined;
    const names = new Set(changes.map(({ key }) => key.name));
    return this.all().find(({ change }) => names.has(change.key.name));
  }

  /** Forgets those of `writes` that `records` show as applied. The records must have been read after they were sent. */
  dropLanded(writes: readonly UnfinishedWrite[], records: Records): void {
    if (writes.length === 0) return;
    const names = new Set(writes.map(({ change }) => change.key.name));
    const sets = toSets(records.select((endpoint) => names.has(nameOf(endpoint))));
    for (const write of writes) {
      const { key, before, after } = write.change;
      const current = sets.get(keyOf(key));
      const hasLanded = after
        ? current && sameValues(current.values, after.values) && !(before && sameContent(before, current))
        : !current && !mayBeHidden(key.type, records.types);
      if (hasLanded) this.writes.delete(write);
    }
  }
}
