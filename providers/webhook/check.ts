import { counted } from '../../src/base/wording.ts';
import type { CheckResult } from '../../src/provider/provider.ts';
import { nameOf, toEndpoint, toSets } from './endpoints.ts';
import { remedyForType, TXT_IS_REQUIRED } from './messages.ts';
import { mayBeHidden, mayBeNote, notesIn, type Note } from './notes.ts';
import type { Endpoint, Records } from './sidecar.ts';

// The protocol cannot ask a sidecar what it stores, and `check` writes nothing. So the evidence is what the sidecar
// returns, what it makes of sample records in `/adjustendpoints`, and the notes that earlier runs left.

type Finding = Pick<CheckResult, 'status' | 'message'>;

const ok = (message: string): Finding => ({ status: 'ok', message });
const warning = (message: string): Finding => ({ status: 'warning', message });

export async function checkSidecar(
  zoneName: string,
  records: Records,
  omitsFinalDot: boolean,
  adjust: (endpoints: Endpoint[]) => Promise<Endpoint[]>,
): Promise<CheckResult[]> {
  const host = `poddns-check.${zoneName}`;
  const adjusted = await adjust([
    toEndpoint({ name: host, type: 'TXT', ttl: 300, values: ['sample'] }),
    toEndpoint({ name: `_sample._tcp.${host}`, type: 'SRV', ttl: 300, values: [`0 50 80 ${host}.`] }),
  ]);
  const [txt, srv] = ['TXT', 'SRV'].map((type) => adjusted.find(({ recordType }) => recordType === type));
  const notes = notesIn(toSets(records.select((endpoint) => mayBeNote(nameOf(endpoint)))));
  const findings = [
    checkTxt(records, txt),
    checkSrv(records, srv),
    ...checkUnreturnedSets(records, notes),
    ...checkFinalDots(records, srv, omitsFinalDot),
    ...checkTtls(notes),
  ];
  return findings.map((finding) => ({ check: 'sidecar', ...finding }));
}

function checkTxt(records: Records, sample: Endpoint | undefined): Finding {
  if (records.types.has('TXT')) return ok('The sidecar returns TXT records, so it can hold ownership markers.');
  if (!sample) return { status: 'failed', message: `The sidecar cannot store TXT records; ${TXT_IS_REQUIRED}.` };
  return warning(`The sidecar returns no TXT record, so it may be unable to store them; ${TXT_IS_REQUIRED}.`);
}

function checkSrv(records: Records, sample: Endpoint | undefined): Finding {
  const remedy = remedyForType('SRV');
  if (!sample) return warning(`The sidecar cannot store SRV records; ${remedy}.`);
  if (records.types.has('SRV')) return ok('The sidecar returns SRV records.');
  return warning(`The sidecar returns no SRV record, so it may be unable to store them; if so, ${remedy}.`);
}

function checkUnreturnedSets(records: Records, notes: readonly Note[]): Finding[] {
  const examples = new Map(notes.map(({ subject }) => [subject.type, subject.name]));
  return [...examples]
    .filter(([type]) => mayBeHidden(type, records.types))
    .map(([type, name]) =>
      warning(
        `The sidecar accepted ${name} ${type} but does not return it; if DNS has no such record, the sidecar cannot store that type, so ${remedyForType(type)}.`,
      ),
    );
}

const lacksFinalDot = ({ targets }: Endpoint): boolean => !!targets?.some((target) => !target.endsWith('.'));

/** A sidecar that removes the dot from the sample behaves like Hetzner's, whose service then appends the zone's name. */
function checkFinalDots(records: Records, sample: Endpoint | undefined, omitsFinalDot: boolean): Finding[] {
  if (!sample || !lacksFinalDot(sample)) return [];
  if (omitsFinalDot) {
    return [warning('The sidecar may store SRV targets as relative to the zone; remove --webhook-omit-final-dot.')];
  }
  const dotless = records.select(({ recordType }) => recordType === 'SRV').find(lacksFinalDot);
  if (!dotless) return [];
  return [
    warning(
      `${nameOf(dotless)} SRV has a target with no final dot; if DNS answers with the zone's name twice, run poddns purge --managed-record-types=SRV, and poddns writes its SRV records again.`,
    ),
  ];
}

function checkTtls(notes: readonly Note[]): Finding[] {
  const raised = notes.flatMap(({ ttls }) => ttls).filter(({ sent, stored }) => stored > sent);
  const [example] = raised;
  if (!example) return [];
  return [
    warning(
      `The sidecar holds ${counted(raised.length, 'record set')} with a longer TTL than was asked for, such as ${example.stored} s for ${example.sent} s; resolvers keep an old address that long, so set --ttl to match.`,
    ),
  ];
}
