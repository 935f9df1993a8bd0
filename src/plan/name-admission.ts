import type { CandidateRecord } from '../desired/candidate.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import { subjectNameOf, isForPrivateZones, isPooledRole, type HostnameSpec } from '../desired/hostname-spec.ts';
import type { Horizon } from '../desired/settings.ts';
import { distinctSpecs } from '../desired/merge.ts';
import type { Notice } from '../desired/notice.ts';
import { isWithin, parentOf } from '../dns/names.ts';
import { spanNamespaces, type ExistingOwners, type HostnameArbiter } from '../ownership/hostname-arbiter.ts';
import { ruleAgainst } from '../ownership/name-rules.ts';

export interface Admitted {
  readonly candidates: readonly CandidateRecord[];
  readonly notices: readonly Notice[];
  /** The hostnames whose holders kept some candidate out. */
  readonly heldNames: readonly string[];
}

const NONE: readonly never[] = [];

/** Which Services may publish a name: first by the administrator's rules, then by which namespace holds it. */
export class NameAdmission {
  constructor(
    private readonly desired: DesiredState,
    private readonly arbiter: HostnameArbiter,
    private readonly owners: ExistingOwners,
  ) {}

  /** The candidates at a name that are of a managed type, less those of Services that may not publish it, and those for the other side of a split horizon. */
  admit(name: string, horizon?: Horizon): Admitted {
    const { recordTypes } = this.desired.settings;
    const notices: Notice[] = [];
    const all = this.desired.candidatesAt(name);
    const isAllowed = ({ spec, role, type }: CandidateRecord): boolean => {
      if (!recordTypes.includes(type) || (horizon && spec.horizon && spec.horizon !== horizon)) return false;
      if (isForPrivateZones(spec, this.desired.settings)) return false;
      // A reverse name belongs to whichever pod has the address. Its value is admitted with the pod's name.
      if (role === 'ptr') return true;
      const text = this.breachOf(spec, name, type);
      if (text && notices.at(-1)?.text !== text) notices.push({ service: spec.service.key, kind: 'conflict', text });
      return !text;
    };
    // A large set has thousands of candidates in a row that get the same answer.
    let last: CandidateRecord | undefined;
    let answer = false;
    const allowed = all.filter((it) => {
      if (it.spec !== last?.spec || it.type !== last.type || it.role !== last.role) answer = isAllowed((last = it));
      return answer;
    });
    if (allowed[0]?.role === 'ptr')
      return { candidates: allowed.filter(({ role }) => role === 'ptr'), notices, heldNames: NONE };
    const isPodName = allowed.some(({ role }) => !isPooledRole(role));
    const objections = this.arbiter.objections(distinctSpecs(allowed), name, isPodName, this.owners);
    if (objections.size === 0) return { candidates: allowed, notices, heldNames: NONE };

    for (const [{ service }, { holder, heldName }] of objections) {
      const text = `${heldName} belongs to the namespace ${holder.service.namespace} (Service ${holder.service.key}), so this Service publishes nothing at or under it; choose another name.`;
      notices.push({ service: service.key, kind: 'conflict', text });
    }
    const heldNames = [...objections.values()].map(({ heldName }) => heldName);
    return { candidates: allowed.filter(({ spec }) => !objections.has(spec)), notices, heldNames };
  }

  /** Whether a spec would be admitted at a name, even if it has no candidate there yet. */
  wouldAdmit(spec: HostnameSpec, name: string): boolean {
    const role = name === spec.hostname ? 'service' : 'pod';
    if (this.breachOf(spec, name, 'A')) return false;
    const { candidates } = this.admit(name);
    const specs = [...new Set([...distinctSpecs(candidates), spec])];
    const isPodName = role === 'pod' || candidates.some((it) => it.role === 'pod');
    return !this.arbiter.objections(specs, name, isPodName, this.owners).has(spec);
  }

  /** The hostnames at or above a name that more than one namespace asks for. */
  contestedOver(name: string): string[] {
    return namesAtAndAbove(name).filter((it) => spanNamespaces(this.desired.specsFor(it)));
  }

  /** The names of the Services that ask for a hostname at or above this name, and have no marker under it. */
  namesWithNoHoldOver(name: string): string[] {
    return namesAtAndAbove(name)
      .flatMap((it) => [...this.desired.specsFor(it)])
      .filter((spec) => !this.owners.isEstablished(spec))
      .flatMap(({ service }) => this.desired.serviceState(service.key)?.resolvedEndpoints ?? [])
      .flatMap(({ candidates }) => candidates.map((it) => it.name));
  }

  /** The name, its Services' hostnames and the names above those. Their holders decide who may publish it. */
  namesThatDecide(name: string): string[] {
    const hostnames = distinctSpecs(this.desired.candidatesAt(name)).map(({ hostname }) => hostname);
    return [...new Set([name, ...hostnames].flatMap(namesAtAndAbove))];
  }

  isContested(name: string): boolean {
    const askers = distinctSpecs(this.desired.candidatesAt(name));
    const holders = this.namesThatDecide(name).flatMap((it) => [...this.desired.specsFor(it)]);
    return askers.length > 0 && spanNamespaces([...askers, ...holders]);
  }

  /** A sentence that names the rule against it. It is the same for all the names that a refused hostname gives. */
  private breachOf({ service, hostname }: HostnameSpec, name: string, type: string): string | undefined {
    const { namespaceDomains } = this.desired.settings;
    const rule = ruleAgainst(subjectNameOf(name, type), type, service.namespace, namespaceDomains);
    if (!rule) return undefined;
    const ofHostname = isWithin(name, hostname) && ruleAgainst(hostname, 'A', service.namespace, namespaceDomains);
    return ofHostname ? `${hostname} is skipped: ${ofHostname}.` : `${name} is skipped: ${rule}.`;
  }
}

function namesAtAndAbove(name: string): string[] {
  return name ? [name, ...namesAtAndAbove(parentOf(name))] : [];
}
