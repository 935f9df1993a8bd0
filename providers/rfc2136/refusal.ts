import { kindOf, type Change } from '../../src/dns/change.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type { NameServer } from './name-server.ts';
import { brokenZone, unknownZone } from './transfer.ts';

const FAILED_PREREQUISITE = ['NXDOMAIN', 'YXDOMAIN', 'YXRRSET', 'NXRRSET'];

const growthOf = ({ before, after }: Change): number => (after?.values.length ?? 0) - (before?.values.length ?? 0);

function subjectOf(changes: readonly Change[]): string {
  const data = changes.filter((change) => !change.markerOf && kindOf(change) !== 'guard');
  const [first, second] = data.length > 0 ? data : changes;
  return first ? `${first.key.name} ${first.key.type}${second ? ' and others' : ''}` : 'nothing';
}

export function staleError(changes: readonly Change[]): ProviderError {
  return new ProviderError('stale', `Someone else has changed ${subjectOf(changes)} since it was read; try again.`);
}

/** The error for an outcome that even an empty update gets, which means that the whole zone is affected. */
export function zoneFailure(server: NameServer, zone: string, outcome: string): ProviderError {
  if (outcome === 'SERVFAIL') return brokenZone(server, zone, outcome);
  if (outcome === 'NOTAUTH') return unknownZone(server, zone, outcome);
  return new ProviderError(
    'denied',
    `The name server ${server.address} takes no updates to ${zone} from ${server.client} (${outcome}); ` +
      "send them to the zone's primary, and grant them in its update-policy.",
  );
}

/** The error for a failed update in a zone that takes updates. A reply names no record, so we infer it from `changes`. */
export function updateFailure(
  server: NameServer,
  zone: string,
  outcome: string,
  changes: readonly Change[],
): ProviderError {
  if (FAILED_PREREQUISITE.includes(outcome)) return staleError(changes);
  if (outcome === 'NOTAUTH' || outcome === 'NOTIMP') return zoneFailure(server, zone, outcome);
  const refused = (culprits: readonly Change[], remedy: string): ProviderError =>
    new ProviderError(
      'refused',
      `The name server ${server.address} refused ${subjectOf(culprits)} (${outcome}); ${remedy}.`,
    );
  if (outcome !== 'SERVFAIL') {
    return refused(
      changes,
      `check that the update-policy or ACL of ${zone} grants ${server.client} that name and its TXT marker, and that check-names allows it`,
    );
  }

  const grown = changes.filter((change) => growthOf(change) > 0 && (change.after?.values.length ?? 0) > 1);
  if (grown.length > 0)
    return refused(grown, 'see its log, and on BIND lower max-values or raise max-records-per-type');
  const grows = changes.reduce((sum, change) => sum + growthOf(change), 0) > 0;
  return new ProviderError(
    grows ? 'full' : 'denied',
    `The name server ${server.address} could not store an update to ${zone} (${outcome}); check in its log that it ` +
      `can write the zone's journal${grows ? ' and that the zone is below its max-records' : ''}.`,
  );
}
