import type { KubeObject } from '../kube/api.ts';
import type { InformerEnvironment } from '../kube/informer.ts';
import { keyOfObject } from '../kube/trim.ts';
import type { Labels } from '../desired/objects.ts';
import { OptionalInformer } from './optional-informer.ts';
import type { Kind } from './kinds.ts';

// Gateways and StatefulSets, which poddns reads but does not write.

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
export interface Lookup<Item> {
  readonly isKnown: boolean;
  readonly item?: Item | undefined;
  readonly problem?: string | undefined;
}

export interface OnDemandOptions<Raw, Item> {
  readonly kind: Kind;
  readonly isClusterWide: boolean;
  readonly trim: (raw: Raw) => Item;
  /** Something that `find` added to a set of dependencies has changed. */
  readonly onChange: (dependency: string) => void;
}

/** Informers of one kind. Each runs only while some Service refers to an object that it covers. */
export class OnDemandInformers<Raw extends KubeObject, Item extends { readonly key: string }> {
  /** By the kind and the namespace, which is also a dependency of each Service that uses the informer. */
  private readonly informers = new Map<string, OptionalInformer<Raw, Item>>();

  constructor(
    private readonly environment: InformerEnvironment | undefined,
    private readonly options: OnDemandOptions<Raw, Item>,
  ) {}

  get isQuiet(): boolean {
    return [...this.informers.values()].every(({ isQuiet }) => isQuiet);
  }

  find(namespace: string, name: string, dependencies: Set<string>): Lookup<Item> {
    const { kind, isClusterWide, trim, onChange } = this.options;
    if (!this.environment) return { isKnown: false };
    const dependency = `${kind} ${isClusterWide ? '' : namespace}`;
    const informer =
      this.informers.get(dependency) ??
      new OptionalInformer<Raw, Item>(this.environment, {
        kind,
        namespace: isClusterWide ? undefined : namespace,
        trim,
        onChange: (before, after) => onChange(`${kind} ${(after ?? before)?.key}`),
        onState: () => onChange(dependency),
      });
    this.informers.set(dependency, informer);
    dependencies.add(dependency).add(`${kind} ${namespace}/${name}`);
    return {
      isKnown: informer.items !== undefined,
      item: informer.items?.get(`${namespace}/${name}`),
      problem: informer.problem,
    };
  }

  /** Stops the informers that no Service depends on any more. */
  keepOnly(isNeeded: (dependency: string) => boolean): void {
    for (const [dependency, informer] of this.informers) {
      if (isNeeded(dependency)) continue;
      informer.stop();
      this.informers.delete(dependency);
    }
  }
}
