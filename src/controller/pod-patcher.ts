import pLimit from 'p-limit';
import { backoffMs } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import { namespaceOf, type Pod, type ServiceKey } from '../desired/objects.ts';
import { hasStatus, PODS, type Call, type KubeApi } from '../kube/api.ts';
import type { PublisherParts } from './publisher.ts';

const PATCHES_AT_ONCE = 8;
const FIRST_RETRY_MS = 1000;

export interface PatcherOptions extends Pick<PublisherParts, 'clock' | 'board'> {
  readonly api: KubeApi;
  readonly subresource?: Call['subresource'];
  /** Starts the notice that a failure gives. */
  readonly failure: string;
  readonly onRetryDue: () => void;
}

/** Sends one kind of patch to pods: once for each version of a pod, and again after a failure. */
export class PodPatcher {
  private readonly attempts = new WeakMap<Pod, { failures: number; retryAt: number }>();
  private readonly inTurn = pLimit(PATCHES_AT_ONCE);

  constructor(private readonly options: PatcherOptions) {}

  isDue(pod: Pod): boolean {
    return (this.attempts.get(pod)?.retryAt ?? 0) <= this.options.clock.elapsed();
  }

  /** Resolves with whether nothing is left to do: the patch landed, or the pod is gone. */
  async patch(pod: Pod, service: ServiceKey, patch: { metadata?: object; status?: object }): Promise<boolean> {
    const { api, clock, board, subresource, failure, onRetryDue } = this.options;
    const failures = (this.attempts.get(pod)?.failures ?? 0) + 1;
    this.attempts.set(pod, { failures, retryAt: Infinity });
    try {
      await this.inTurn(() =>
        api.call({
          verb: 'patch',
          collection: { ...PODS, namespace: namespaceOf(pod.key) },
          name: pod.name,
          subresource,
          contentType: 'application/strategic-merge-patch+json',
          // The uid keeps the patch from a new pod of the same name.
          body: { ...patch, metadata: { ...patch.metadata, uid: pod.uid } },
        }),
      );
      board.post(`${failure} ${service}`, []);
      return true;
    } catch (error) {
      const waitMs = backoffMs(clock, failures, FIRST_RETRY_MS);
      this.attempts.set(pod, { failures, retryAt: clock.elapsed() + waitMs });
      clock.after(waitMs + 1, onRetryDue);
      if (hasStatus(error, 404, 409, 422)) return true;
      board.post(`${failure} ${service}`, [{ service, kind: 'failed', text: `${failure}. ${messageOf(error)}` }]);
      return false;
    }
  }
}
