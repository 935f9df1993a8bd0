import { counted, someOf } from '../../base/wording.ts';
import type { PublisherParts } from '../../controller/publisher.ts';
import type { ServiceKey } from '../../desired/objects.ts';
import type { Invocation } from '../command-table.ts';

// What a result from manifests cannot show. These lines are not notices, so --strict ignores them.

export function suggestLive({ desired }: PublisherParts, { flags, log }: Invocation): void {
  if (flags.filename.length === 0 || flags.live) return;
  const states = [...desired.allServiceStates()];
  const withoutPods = states.filter(({ isUnread }) => isUnread).map(({ service }) => service.key);
  if (withoutPods.length > 0) {
    log.info(
      `The manifests have no workload or EndpointSlice for ${someOf(withoutPods)}; add one, or pass --live to read the pods from the cluster.`,
    );
  } else if (states.some(({ isPredicted }) => isPredicted)) {
    log.info(
      'Pods are predicted from their workloads, so their addresses are not known; --live reads them from the cluster.',
    );
  }
}

export function noteServicesNotInInput(services: readonly ServiceKey[], { log }: Invocation): void {
  if (services.length === 0) return;
  log.info(
    `The records of ${counted(services.length, 'Service')} not in the manifests are kept (${someOf(services)}); --prune deletes them.`,
  );
}
