import type { ProviderError } from '../../src/base/errors.ts';
import type { Caller, Quota, Zone } from '../../src/provider/provider.ts';
import type { Api } from './api.ts';

/** For a project that cannot be asked. These are the lowest figures that Google has documented. */
const ASSUMED = {
  resourceRecordsPerRrset: 100,
  rrsetAdditionsPerChange: 1000,
  rrsetDeletionsPerChange: 1000,
  totalRrdataSizePerChange: 100_000,
};

type ProjectQuota = typeof ASSUMED & { readonly rrsetsPerManagedZone?: number };

/** The changes at one name are sent together: its address sets and their markers, each deleted and added. */
const SMALLEST_BATCH = 16;
/** A rewrite sends a set twice, and the rest of the change is left for its marker. */
const SHARE_OF_CHANGE_FOR_A_SET = 0.4;
/** A set must also fit in one DNS answer. */
const MOST_BYTES_IN_SET = 40_000;

export interface SetLimits {
  readonly values: number;
  readonly bytes: number;
}

/** Google counts requests by the minute. A full bucket and a minute's refill together stay under `perMinute`. */
export function requestQuota(perMinute: number): Quota {
  const burst = Math.floor(perMinute * 0.06);
  return { burst, perSecond: (perMinute * 0.93) / 60, reserve: Math.ceil(burst / 6) };
}

/** What `projects.get` last said about the sizes of zones, sets and changes. */
export class ProjectLimits {
  private known: ProjectQuota | undefined;

  constructor(
    private readonly api: Api,
    private readonly batchSize: number,
  ) {}

  get areAssumed(): boolean {
    return !this.known;
  }

  get quota(): ProjectQuota {
    return this.known ?? ASSUMED;
  }

  get ofZone(): Pick<Zone, 'requestLimits' | 'capacity'> {
    const { rrsetsPerManagedZone: limit, ...quota } = this.quota;
    return {
      requestLimits: {
        additions: quota.rrsetAdditionsPerChange,
        deletions: quota.rrsetDeletionsPerChange,
        bytes: quota.totalRrdataSizePerChange,
        ...(this.batchSize > 0 && { changes: Math.max(this.batchSize, SMALLEST_BATCH) }),
      },
      capacity: limit ? { limit, counts: 'sets' } : undefined,
    };
  }

  get ofSet(): SetLimits {
    const { resourceRecordsPerRrset: values, totalRrdataSizePerChange: bytes } = this.quota;
    return { values, bytes: Math.min(bytes * SHARE_OF_CHANGE_FOR_A_SET, MOST_BYTES_IN_SET) };
  }

  /** The permission is optional. A passing failure must not lower the limits, since that would cut stored sets. */
  async refresh(caller: Caller): Promise<void> {
    try {
      this.known = await this.api.read(caller, { operation: 'projects.get', path: '' }, parseQuota);
    } catch (error) {
      if (!this.known && (error as ProviderError).kind !== 'denied') throw error;
    }
  }
}

function parseQuota({ quota }: { quota?: Record<string, unknown> }): ProjectQuota {
  if (!quota) throw new Error('the reply has no quota');
  const figures = Object.entries(quota).filter(([, value]) => typeof value === 'number' && value > 0);
  return { ...ASSUMED, ...Object.fromEntries(figures) };
}
