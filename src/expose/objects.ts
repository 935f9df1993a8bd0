import { createHash } from 'node:crypto';
import type { ObjectMeta } from '../kube/api.ts';
import { keyOfObject } from '../kube/trim.ts';
import { STATE_PREFIX } from '../desired/annotations/expose-options.ts';
import type { Labels, Service, ServiceKey } from '../desired/objects.ts';
import { EXTERNAL_DNS_PREFIXES } from '../desired/settings.ts';
import { asLabel } from '../desired/annotations/template.ts';
import { OWNER_LABEL, SERVICE_LABEL } from './balancer-index.ts';
import type { WrittenKind } from './kinds.ts';

// What marks an object as ours, and how one that is wanted is compared with one that exists.

/** The arguments with which `kubectl get` lists the objects that open something. */
export const OWNED_OBJECTS = `services,ingresses -A -l ${OWNER_LABEL}`;
/** As the `controller` annotation, it stops external-dns and poddns from publishing the object. Our slices name it as their manager. */
export const MANAGER = 'poddns-expose';

/** The annotations in which poddns keeps what it must know about its own objects after a restart. */
export const ANNOTATIONS = {
  /** The object's own name. A copy under another name has our labels too, but is not ours. */
  name: `${STATE_PREFIX}name`,
  cluster: `${STATE_PREFIX}cluster`,
  digest: `${STATE_PREFIX}digest`,
  pod: `${STATE_PREFIX}pod`,
  statefulSet: `${STATE_PREFIX}statefulset`,
  /** A later pod can have this pod's name. It is left out where the name shows that, by ending in an ordinal. */
  stableName: `${STATE_PREFIX}stable-name`,
  /** The pod is away, and its Service is deleted at this time, in seconds since 1970. */
  keepUntil: `${STATE_PREFIX}keep-until`,
  /** The exposed Service's hostnames, so that a purge of one domain leaves another domain's balancers. */
  hostnames: `${STATE_PREFIX}hostnames`,
  /** The slice of DNS names that this slice holds the addresses of. */
  resolves: `${STATE_PREFIX}resolves`,
} as const;

/** An object, without the labels and annotations that all of ours have. */
export interface ObjectTemplate {
  readonly kind: WrittenKind;
  readonly name: string;
  readonly labels?: Labels;
  readonly annotations: Labels;
  /** Its top-level fields beside `metadata`. */
  readonly fields: object;
  /** The Services that it leads to, which must be ours before it is written. */
  readonly backends: readonly string[];
}

export interface Wanted extends Pick<ObjectTemplate, 'kind' | 'name' | 'backends'> {
  readonly id: string;
  readonly body: { readonly metadata: { annotations?: Partial<Labels> } } & Pick<RawObject, 'spec' | 'endpoints'>;
  readonly digest: string;
}

interface Backend {
  readonly name?: string;
}

export interface IngressRule {
  readonly host?: string;
  readonly http?: { paths?: readonly { backend?: { service?: Backend } }[] };
}

/** The fields that are read back, of all the kinds that are written. */
export interface RawObject {
  readonly metadata?: ObjectMeta & { deletionTimestamp?: string; ownerReferences?: unknown };
  readonly spec?: {
    readonly type?: string;
    readonly selector?: Labels;
    readonly ports?: readonly { name?: string; port: number; nodePort?: number }[];
    readonly hostnames?: readonly string[];
    readonly loadBalancerSourceRanges?: readonly string[];
    readonly parentRefs?: readonly { namespace?: string; name: string }[];
    readonly rules?: readonly IngressRule[];
    readonly tls?: readonly { secretName?: string }[];
  };
  readonly endpoints?: readonly { addresses: readonly string[]; hostname?: string }[] | null;
  readonly status?: {
    readonly loadBalancer?: { ingress?: readonly { ip?: string; hostname?: string }[] };
    readonly parents?: readonly { conditions?: readonly { type: string; status: string; reason?: string }[] }[];
  };
}

export interface Existing {
  readonly key: string;
  readonly id: string;
  readonly kind: WrittenKind;
  readonly name: string;
  readonly uid: string;
  readonly version: number;
  /** Undefined for an object that is not ours. */
  readonly service: ServiceKey | undefined;
  readonly isTerminating: boolean;
  readonly content: Omit<RawObject, 'status'>;
  readonly status: RawObject['status'];
}

/** Such as `Ingress data/db-pods`. */
export function idOf(kind: string, namespace: string, name: string): string {
  return `${kind} ${namespace}/${name}`;
}

/** Text as one DNS label. Text that has to be altered keeps a digest, so that it stays apart from all other text. */
export function distinctLabel(text: string): string {
  return asLabel(text) === text ? text : `${asLabel(text.slice(0, 52)) || 'x'}-${digestOf(text).slice(0, 10)}`;
}

export function annotationOn({ content }: Existing, annotation: keyof typeof ANNOTATIONS): string | undefined {
  return content.metadata?.annotations?.[ANNOTATIONS[annotation]];
}

export function nodePortsOf({ spec }: Pick<RawObject, 'spec'>): number[] {
  return spec?.ports?.flatMap(({ nodePort }) => nodePort ?? []) ?? [];
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

export interface Installation {
  readonly id: string;
  readonly cluster: string;
  /** No cluster id was given, so the owner id alone decides. */
  readonly anyCluster: boolean;
}

/** Puts one installation's labels and annotations on objects, and recognises them. */
export class OwnerLabels {
  /** Undefined recognises every installation's objects, for a command that only reads addresses. */
  readonly owner: string | undefined;
  private readonly annotations: Labels;

  constructor(installation: Installation | undefined, annotationPrefixes: readonly string[]) {
    this.owner = installation && distinctLabel(installation.id);
    const prefixes = [...annotationPrefixes, ...EXTERNAL_DNS_PREFIXES].sort();
    this.annotations = {
      ...Object.fromEntries(prefixes.map((prefix) => [`${prefix}controller`, MANAGER])),
      [ANNOTATIONS.cluster]: installation?.cluster ?? '',
    };
  }

  get selector(): string {
    return this.owner ? `${OWNER_LABEL}=${this.owner}` : OWNER_LABEL;
  }

  isOn(labels: Labels | undefined): boolean {
    const owner = labels?.[OWNER_LABEL];
    return owner !== undefined && owner === (this.owner ?? owner);
  }

  put(service: Service, { kind, name, labels, annotations, fields, backends }: ObjectTemplate): Wanted {
    const metadata = {
      name,
      namespace: service.namespace,
      labels: {
        ...labels,
        'app.kubernetes.io/managed-by': 'poddns',
        [OWNER_LABEL]: this.owner,
        [SERVICE_LABEL]: service.name,
      },
      annotations: { ...annotations, ...this.annotations, [ANNOTATIONS.name]: name },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Service', name: service.name, uid: service.uid, controller: true }],
    };
    return { id: idOf(kind, service.namespace, name), kind, name, backends, ...withDigest(metadata, fields) };
  }

  read(kind: WrittenKind, raw: RawObject): Existing {
    const { metadata = {}, status, ...fields } = raw;
    const { name = '', namespace = '', uid = '', labels, annotations, ownerReferences } = metadata;
    const isOurs =
      this.isOn(labels) && annotations?.[ANNOTATIONS.name] === name && labels?.[SERVICE_LABEL] !== undefined;
    return {
      key: keyOfObject(raw),
      id: idOf(kind, namespace, name),
      kind,
      name,
      uid,
      version: Number(metadata.resourceVersion),
      service: isOurs ? `${namespace}/${labels[SERVICE_LABEL]}` : undefined,
      isTerminating: metadata.deletionTimestamp !== undefined,
      content: isOurs ? { ...fields, metadata: { name, namespace, labels, annotations, ownerReferences } } : {},
      status: isOurs ? status : undefined,
    };
  }
}

function withDigest(metadata: { annotations?: Labels | undefined }, fields: object): Pick<Wanted, 'body' | 'digest'> {
  const annotated = (digest: string | undefined): Wanted['body'] => ({
    metadata: { ...metadata, annotations: { ...metadata.annotations, [ANNOTATIONS.digest]: digest } },
    ...fields,
  });
  const digest = digestOf(JSON.stringify(annotated(undefined)));
  return { body: annotated(digest), digest };
}

/** An existing object with some top-level fields replaced. An apply deletes what it leaves out, so it has them all. */
export function withFields({ id, kind, name, content }: Existing, changed: object): Wanted {
  const { metadata = {}, ...fields } = content;
  return { id, kind, name, backends: [], ...withDigest(metadata, { ...fields, ...changed }) };
}

/** For each object, the last wanted version that it was found to match. */
const matches = new WeakMap<Existing, Wanted>();

/** Comparing the fields finds somebody's edit. Comparing the digest among them finds a field that we no longer want. */
export function isAsWanted(existing: Existing, wanted: Wanted): boolean {
  if (matches.get(existing) === wanted) return true;
  if (!includes(existing.content, wanted.body)) return false;
  matches.set(existing, wanted);
  return true;
}

/** The server adds defaults, so it may have more fields than were sent. */
function includes(whole: unknown, part: unknown): boolean {
  if (typeof part !== 'object' || part === null) return part === undefined || part === whole;
  if (Array.isArray(part) && part.length !== ((whole as unknown[] | null | undefined)?.length ?? 0)) return false;
  return Object.entries(part).every(([key, value]) =>
    includes((whole as Record<string, unknown> | null)?.[key], value),
  );
}
