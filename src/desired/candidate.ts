import type { RecordType } from '../dns/record-set.ts';
import type { HostnameSpec, Role } from './hostname-spec.ts';

/** One value that an endpoint, or the Service itself, asks to have at one name. */
export interface CandidateRecord {
  readonly name: string;
  readonly spec: HostnameSpec;
  readonly role: Role;
  readonly type: RecordType;
  /** Undefined if it depends on a pod that a manifest has yet to create. */
  readonly value: string | undefined;
  readonly origin: Origin;
  readonly isPodAddress: boolean;
  /** The name goes with its pod, and cannot come back. */
  readonly ephemeral: boolean;
  /** For SRV and PTR: the pod's name that the value points at, if poddns publishes that name. */
  readonly podName: string | undefined;
}

/** The endpoint that a candidate comes from. */
export interface Origin {
  readonly id: string;
  /** A fixed place in a pseudo-random order, from which large sets take their subset. */
  readonly rank: number;
  readonly ready: boolean;
  /** The pod does not exist yet. */
  readonly predicted: boolean;
}

/** The origin of a Service's own `txt` and `target`. */
export const THE_SERVICE: Origin = { id: '', rank: 0, ready: true, predicted: false };

export function candidate(
  spec: HostnameSpec,
  origin: Origin,
  role: Role,
  name: string,
  type: RecordType,
  value: string | undefined,
  { isPodAddress = false, ephemeral = false, podName }: Partial<CandidateRecord> = {},
): CandidateRecord {
  return { name, spec, role, type, value, origin, isPodAddress, ephemeral, podName };
}
