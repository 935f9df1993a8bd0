import type { DesiredState } from '../desired/desired-state.ts';
import type { WantedSet } from '../desired/merge.ts';
import type { Notice } from '../desired/notice.ts';
import { HostnameArbiter } from '../ownership/hostname-arbiter.ts';
import { Owner } from '../ownership/owner.ts';
import { ZoneContents } from '../ownership/zone-contents.ts';
import type { Evidence } from './deletion.ts';
import { noticeOfSkip } from './skip.ts';
import { planRound, settleHostnames } from './round.ts';
import { SrvIndex } from './srv-index.ts';
import { ZoneView } from './zone-view.ts';
import { ZoneRouter, type PlanZone } from './zones.ts';

export interface WantedWithoutZones {
  readonly sets: readonly WantedSet[];
  readonly notices: readonly Notice[];
}

const NOBODY = { id: 'records', cluster: 'records', anyCluster: false, migrateFrom: [], aesKey: undefined };
const NO_AFFIXES = { prefix: '', suffix: '', wildcardReplacement: '' };

/**
 * What is wanted at each name when no provider is known. It is planned as for `sync`, into an empty zone for each
 * domain of two labels.
 */
export function planForEmptyZones(desired: DesiredState, evidence: Evidence): Map<string, WantedWithoutZones> {
  const owner = new Owner({ ...NOBODY, ...NO_AFFIXES });
  const names = desired.takeChanged();
  const zones = [...new Set([...names].map((name) => name.split('.').slice(-2).join('.')))].map((name): PlanZone => ({
    id: name,
    name,
    visibility: undefined,
    contents: new ZoneContents(owner),
    storedForm: (set) => set,
    capabilities: { sharedSets: true, setIdentifiers: true },
  }));
  const parts = { desired, evidence, prune: false, arbiter: new HostnameArbiter(desired), srvIndex: new SrvIndex() };
  const view = new ZoneView(parts, new ZoneRouter(zones));
  settleHostnames(view, names);
  const found = new Map<string, WantedWithoutZones>();
  const settings = { policy: 'sync', prune: false, goal: { kind: 'sync' } } as const;
  for (const { name, plans } of planRound({ view, owner, settings }, names, 0)) {
    for (const { wanted, plan } of plans) {
      const sets = wanted.sets.filter(({ type }) => !plan.skips.some(({ key }) => key.type === type));
      found.set(name, { sets, notices: [...plan.notices, ...plan.skips.flatMap(noticeOfSkip)] });
    }
  }
  return found;
}
