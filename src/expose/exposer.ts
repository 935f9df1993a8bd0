import type { Notice } from '../desired/notice.ts';
import type { ServiceKey, Slice, ExternalEndpoint } from '../desired/objects.ts';
import type { Evidence } from '../plan/deletion.ts';
import type { ZonePlanning } from './context.ts';

/** A change to a Kubernetes object that poddns keeps, as a person reads it. */
export interface ObjectAction {
  readonly kind: 'create' | 'update' | 'delete' | 'skip';
  readonly service: ServiceKey;
  /** Such as `Ingress data/db-pods`. */
  readonly object: string;
  readonly reason?: string | undefined;
  readonly predicted?: boolean | undefined;
}

export interface ExposerListener {
  /** A Service's external endpoints or addresses have changed. With no Service, only progress was made. */
  onChange(service?: ServiceKey): void;
  /** All the notices that it now has for a Service. */
  onNotices(service: ServiceKey, notices: readonly Notice[]): void;
  onApplied(action: ObjectAction): void;
  /** `inspect` has the inputs of a Service that is not published read, or its absence confirmed. */
  readonly evidence: Evidence & { inspect(service: ServiceKey): void };
}

/** What the controller needs from the module that keeps Kubernetes objects. */
export interface Exposer {
  start(listener: ExposerListener): void;
  /** Called each time that any Service has been worked out, also when it is not published or is gone. */
  update(key: ServiceKey): void;
  /** Called after each round of planning once the zones have been tried, with the names whose holders may have changed. */
  review(names: ReadonlySet<string>, planning: ZonePlanning): void;
  /** Called when a zone has been listed, since that can change who holds any host. */
  reviewAll(): void;
  hasObjects(key: ServiceKey): boolean;
  /** Keeps its identity until it changes. Undefined only while the objects are being read, which the pod's names wait for. */
  externalEndpoint(key: ServiceKey, podName: string): ExternalEndpoint | undefined;
  /** The addresses of the Ingresses and Gateways that expose a Service. Undefined while they are being read. */
  externalAddresses(key: ServiceKey): readonly string[] | undefined;
  /** Slices that it keeps itself, which are no input to records. */
  isOwnSlice(slice: Slice): boolean;
  /** What is left to do, and what cannot be done. */
  plan(): ObjectAction[];
  /** The objects that a Service has, one line each, for `explain`. */
  describe(key: ServiceKey): string[];
  /** Until this is called it only plans. It is called again when leadership is won; `mayWrite` is asked before each write. */
  startWriting(mayWrite: () => boolean): void;
  /** Its watches have synced or failed, and no write is under way or due, retries of failures apart. */
  readonly isQuiet: boolean;
  /** How many objects could not be written at their last try. */
  readonly failures: number;
  stop(): Promise<void>;
}
