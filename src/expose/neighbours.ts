import type { KubeObject } from '../kube/api.ts';
import type { InformerEnvironment } from '../kube/informer.ts';
import { keyOfObject } from '../kube/trim.ts';
import type { Labels } from '../desired/objects.ts';
import { OptionalInformer } from './optional-informer.ts';
import type { Kind } from './kinds.ts';

// Other people's objects that ways in depend on.

export interface Listener {
  readonly name: string;
  readonly protocol: string;
  readonly port: number;
  readonly hostname?: string | undefined;
  readonly tls?: { readonly mode?: string | undefined } | undefined;
}

export interface Gateway {
  readonly key: string;
  readonly addresses: readonly string[];
  readonly listeners: readonly Listener[];
}

export interface RawGateway extends KubeObject {
  readonly spec?: { listeners?: Listener[] };
  readonly status?: { addresses?: { type?: string; value: string }[] };
}

export function trimGateway(raw: RawGateway): Gateway {
  return {
    key: keyOfObject(raw),
    // Any other type of address means something only to the Gateway's own controller.
    addresses: (raw.status?.addresses ?? []).flatMap(({ type = 'IPAddress', value }) =>
      type === 'IPAddress' || type === 'Hostname' ? value : [],
    ),
    listeners: (raw.spec?.listeners ?? []).map(({ name, protocol, port, hostname, tls }) => ({
      name,
      protocol,
      port,
      hostname,
      tls: { mode: tls?.mode },
    })),
  };
}

export interface StatefulSet {
  readonly key: string;
  readonly firstOrdinal: number;
  readonly replicas: number;
  readonly podLabels: Labels;
}

export interface RawStatefulSet extends KubeObject {
  readonly spec?: { replicas?: number; ordinals?: { start?: number }; template?: KubeObject };
}

export function trimStatefulSet(raw: RawStatefulSet): StatefulSet {
  const { replicas = 1, ordinals, template } = raw.spec ?? {};
  const podLabels = template?.metadata?.labels ?? {};
  return { key: keyOfObject(raw), firstOrdinal: ordinals?.start ?? 0, replicas, podLabels };
}

/** With `isKnown`, no `item` means that there is none. */
export interface Sighting<Item> {
  readonly isKnown: boolean;
  readonly item?: Item | undefined;
  readonly problem?: string | undefined;
}

export interface NeighbourOptions<Raw, Item> {
  readonly kind: Kind;
  readonly isClusterWide: boolean;
  readonly trim: (raw: Raw) => Item;
  /** Whoever looked something up is told through these topics. */
  readonly onTopic: (topic: string) => void;
}

/** One kind, which is watched only where and while somebody looks things up in it. */
export class Neighbours<Raw extends KubeObject, Item extends { readonly key: string }> {
  /** By topic. */
  private readonly informers = new Map<string, OptionalInformer<Raw, Item>>();

  constructor(
    private readonly environment: InformerEnvironment | undefined,
    private readonly options: NeighbourOptions<Raw, Item>,
  ) {}

  get isQuiet(): boolean {
    return [...this.informers.values()].every(({ isQuiet }) => isQuiet);
  }

  find(namespace: string, name: string, topics: Set<string>): Sighting<Item> {
    const { kind, isClusterWide, trim, onTopic } = this.options;
    if (!this.environment) return { isKnown: false };
    const topic = `${kind} ${isClusterWide ? '' : namespace}`;
    const informer =
      this.informers.get(topic) ??
      new OptionalInformer<Raw, Item>(this.environment, {
        kind,
        namespace: isClusterWide ? undefined : namespace,
        trim,
        onChange: (before, after) => onTopic(`${kind} ${(after ?? before)?.key}`),
        onState: () => onTopic(topic),
      });
    this.informers.set(topic, informer);
    topics.add(topic).add(`${kind} ${namespace}/${name}`);
    return {
      isKnown: informer.items !== undefined,
      item: informer.items?.get(`${namespace}/${name}`),
      problem: informer.problem,
    };
  }

  /** Ends the watches whose topic has nobody left. */
  keepOnly(isFollowed: (topic: string) => boolean): void {
    for (const [topic, informer] of this.informers) {
      if (isFollowed(topic)) continue;
      informer.stop();
      this.informers.delete(topic);
    }
  }
}
