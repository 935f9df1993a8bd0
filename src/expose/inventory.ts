import type { Collection } from '../kube/api.ts';
import type { InformerEnvironment } from '../kube/informer.ts';
import { MANAGED_BY_LABEL } from '../kube/trim.ts';
import { namespaceOf, type Service, type ServiceKey } from '../desired/objects.ts';
import { Groups } from '../base/groups.ts';
import { OptionalInformer } from './optional-informer.ts';
import { KINDS, type WrittenKind } from './kinds.ts';
import { idOf, MANAGER, type Existing, type RawObject, type OwnerLabels } from './objects.ts';

/** If a watch has not shown a write after this long, it has listed again, and is trusted over the write's reply. */
const ECHO_DEADLINE_MS = 30_000;

export interface InventoryOptions {
  readonly kinds: readonly WrittenKind[];
  /** Empty for all. */
  readonly namespaces: readonly string[];
  readonly ownerLabels: OwnerLabels;
  readonly onChange: (object: Existing) => void;
  readonly onState: () => void;
}

/** The objects that exist, from the informers. The reply to a write stands in until the informer has seen that write. */
export class Inventory {
  private readonly informers = new Map<string, OptionalInformer<RawObject, Existing>>();
  private readonly replies = new Map<string, { object: Existing; cancel: (() => void) | undefined }>();
  /** May list objects that have gone. */
  private readonly index = new Groups<ServiceKey, string>();

  /** With no environment there is no cluster, and so no object. */
  constructor(
    private readonly environment: InformerEnvironment | undefined,
    private readonly options: InventoryOptions,
  ) {}

  start(): void {
    const { environment, options } = this;
    const { kinds, namespaces, ownerLabels, onState } = options;
    // Routes are listed whoever made them, so that a plan can show a conflict. The source has everyone's Services.
    const selectors: Partial<Record<WrittenKind, string>> = {
      Service: ownerLabels.selector,
      EndpointSlice: `${ownerLabels.selector},${MANAGED_BY_LABEL}=${MANAGER}`,
    };
    if (!environment) return;
    for (const kind of kinds) {
      for (const namespace of namespaces.length > 0 ? namespaces : [undefined]) {
        const informer = new OptionalInformer<RawObject, Existing>(environment, {
          kind,
          namespace,
          query: { labelSelector: selectors[kind] },
          trim: (raw) => ownerLabels.read(kind, raw),
          onChange: (before, after) => this.observe(before, after),
          onState,
        });
        this.informers.set(`${kind} ${namespace ?? ''}`, informer);
      }
    }
  }

  stop(): void {
    for (const informer of this.informers.values()) informer.stop();
    for (const { cancel } of this.replies.values()) cancel?.();
  }

  get isQuiet(): boolean {
    return [...this.informers.values()].every(({ isQuiet }) => isQuiet);
  }

  /** Why objects that may exist cannot be listed. A kind that the cluster lacks has none. */
  get unreadable(): { kind: WrittenKind; problem: string }[] {
    return this.options.kinds.flatMap((kind) =>
      [...this.informers.values()].flatMap(({ options, problem, isMissing }) =>
        options.kind === kind && problem && !isMissing ? { kind, problem } : [],
      ),
    );
  }

  get services(): Iterable<ServiceKey> {
    return this.index.keys();
  }

  knows(kind: WrittenKind, namespace: string): boolean {
    return !this.environment || this.informer(kind, namespace)?.items !== undefined;
  }

  problemWith(kind: WrittenKind, namespace: string): string | undefined {
    return this.informer(kind, namespace)?.problem;
  }

  collection(kind: WrittenKind, namespace: string): Collection {
    return { apiVersion: this.informer(kind, namespace)?.apiVersion ?? '', resource: KINDS[kind].resource, namespace };
  }

  get(id: string): Existing | undefined {
    const [kind = '', key = ''] = id.split(' ');
    const items = this.informer(kind, namespaceOf(key))?.items;
    return items && (this.replies.get(id)?.object ?? items.get(key));
  }

  /** The Service's own object of that name, unless it is being deleted. */
  liveObject({ key, namespace }: Service, kind: WrittenKind, name: string): Existing | undefined {
    const object = this.get(idOf(kind, namespace, name));
    return object?.service === key && !object.isTerminating ? object : undefined;
  }

  objectsOf(service: ServiceKey): Existing[] {
    return [...this.index.get(service)].flatMap((id) => {
      const object = this.get(id);
      if (object?.service === service) return object;
      if (this.knows(id.slice(0, id.indexOf(' ')) as WrittenKind, namespaceOf(service))) this.index.delete(service, id);
      return [];
    });
  }

  /** Takes in an object as a write left it. One that was deleted is given as terminating. */
  noteWritten(object: Existing): void {
    const { id, kind, key } = object;
    const seen = this.informer(kind, namespaceOf(key))?.items?.get(key);
    if (object.isTerminating && !seen && !this.replies.has(id)) return;
    this.forgetReply(id);
    if (seen && hasCaughtUp(seen, object)) return;
    const expire = (): void => {
      this.forgetReply(id);
      this.options.onChange(object);
    };
    const cancel = this.environment?.follows ? this.environment.clock.after(ECHO_DEADLINE_MS, expire) : undefined;
    this.replies.set(id, { object, cancel });
    if (object.service) this.index.add(object.service, id);
  }

  private informer(kind: string, namespace: string): OptionalInformer<RawObject, Existing> | undefined {
    return this.informers.get(`${kind} `) ?? this.informers.get(`${kind} ${namespace}`);
  }

  private observe(before: Existing | undefined, after: Existing | undefined): void {
    const { id, uid } = (after ?? before) as Existing;
    const reply = this.replies.get(id)?.object;
    if (reply && (after ? hasCaughtUp(after, reply) : reply.uid === uid)) this.forgetReply(id);
    if (after?.service) this.index.add(after.service, id);
    for (const object of [before, after]) if (object) this.options.onChange(object);
  }

  private forgetReply(id: string): void {
    this.replies.get(id)?.cancel?.();
    this.replies.delete(id);
  }
}

function hasCaughtUp(seen: Existing, written: Existing): boolean {
  if (seen.uid === written.uid && written.isTerminating) return seen.isTerminating;
  return seen.version >= written.version;
}
