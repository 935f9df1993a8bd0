import type { NodeUse } from '../desired/service-state.ts';
import type { Listers, Service, ServiceKey, Slice } from '../desired/objects.ts';
import type { StoredCondition } from './service-condition.ts';

/** Where Services and what they refer to come from: a cluster's watches, or manifests. */
export interface Source {
  /** Starts reading. `onChange` names a Service whose inputs changed, or none when only progress was made. */
  start(onChange: (service?: ServiceKey) => void): void;
  stop(): void;
  /** Services and slices have been read whole. Nothing else may be asked until then. */
  readonly hasSynced: boolean;
  /** Nothing that has been asked for is still on its way. */
  readonly isQuiet: boolean;
  /** A watch has neither heard anything nor tried again for far longer than its timers allow. */
  readonly isStuck: boolean;

  service(key: ServiceKey): Service | undefined;
  slices(key: ServiceKey): readonly Slice[];
  /** For a cluster: the Service's `poddns/Published` condition. */
  storedCondition?(key: ServiceKey): StoredCondition | undefined;
  /** For a preview: whether this version of the Service is about to replace one that may have been published. */
  isProposed?(key: ServiceKey): boolean;
  /** Starts reading the Pods and Nodes that a published Service needs. Returns whether they have synced. */
  require(service: Service, nodeUse: NodeUse): boolean;
  /** For a Service with a selector and no slice: whether the slice controller has had time to make one. */
  hasWaitedForSlice?(service: Service): boolean;
  release(key: ServiceKey): void;
  pod(service: Service, name: string, uid: string | undefined): ReturnType<Listers['pod']>;
  podsVersion?(slice: Slice): object;
  node(service: Service, name: string): ReturnType<Listers['node']>;

  coversNamespace(namespace: string): boolean;
  absence(key: ServiceKey): 'confirmed' | 'unconfirmed' | 'not-in-input';
  /** Asks whether a Service exists; `onChange` follows if it does not. */
  confirmAbsence(key: ServiceKey): void;
  /** Forgets which Services were found absent, so that the memory of them stays bounded. */
  forgetAbsences(): void;
}
