import { createHash } from 'node:crypto';
import type { ObjectMeta } from '../kube/api.ts';
import { keyOfObject } from '../kube/trim.ts';
import { NOTE_PREFIX } from '../desired/annotations/expose-options.ts';
import type { Labels, Service, ServiceKey } from '../desired/objects.ts';
import { EXTERNAL_DNS_PREFIXES } from '../desired/settings.ts';
import { asLabel } from '../desired/annotations/template.ts';
import type { WrittenKind } from './kinds.ts';

// What marks an object as ours, and how one that is wanted is compared with one that exists.

export const OWNER_LABEL = 'poddns/owner';
const SERVICE_LABEL = 'poddns/service';
/** As a `controller` annotation, it turns away both external-dns and poddns. It is also our slices' manager. */
export const MANAGER = 'poddns-expose';

export const NOTES = {
  /** A copy under another name has our labels, but is its maker's. */
  name: `${NOTE_PREFIX}name`,
  cluster: `${NOTE_PREFIX}cluster`,
  digest: `${NOTE_PREFIX}digest`,
  pod: `${NOTE_PREFIX}pod`,
  statefulSet: `${NOTE_PREFIX}statefulset`,
  resolves: `${NOTE_PREFIX}resolves`,
} as const;

/** An object, less the marks that all of ours share. */
export interface Shape {
  readonly kind: WrittenKind;
  readonly name: string;
  readonly labels?: Labels;
  readonly annotations: Labels;
  /** Its top-level fields beside `metadata`. */
  readonly fields: object;
  /** The Services that it leads to, which must be ours before it is written. */
  readonly backends: readonly string[];
}

export interface Wanted extends Pick<Shape, 'kind' | 'name' | 'backends'> {
  readonly id: string;
  readonly body: { readonly metadata: object };
  readonly digest: string;
}

interface Backend {
  readonly name?: string;
}

/** The fields that are read back, of all the kinds that are written. */
export interface RawObject {
  readonly metadata?: ObjectMeta & { deletionTimestamp?: string; ownerReferences?: unknown };
  readonly spec?: {
    readonly type?: string;
    readonly selector?: Labels;
    readonly ports?: readonly { name?: string; port: number; nodePort?: number }[];
    readonly hostnames?: readonly string[];
    readonly rules?: readonly { host?: string; http?: { paths?: readonly { backend?: { service?: Backend } }[] } }[];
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

export function noteOn({ content }: Existing, note: keyof typeof NOTES): string | undefined {
  return content.metadata?.annotations?.[NOTES[note]];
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

/** Puts one installation's marks on objects, and recognises them. */
export class OwnerLabels {
  /** Undefined recognises every installation's objects, for a command that only reads addresses. */
  readonly owner: string | undefined;
  private readonly annotations: Labels;

  constructor(installation: Installation | undefined, annotationPrefixes: readonly string[]) {
    this.owner = installation && distinctLabel(installation.id);
    const prefixes = [...annotationPrefixes, ...EXTERNAL_DNS_PREFIXES].sort();
    this.annotations = {
      ...Object.fromEntries(prefixes.map((prefix) => [`${prefix}controller`, MANAGER])),
      [NOTES.cluster]: installation?.cluster ?? '',
    };
  }

  get selector(): string {
    return this.owner ? `${OWNER_LABEL}=${this.owner}` : OWNER_LABEL;
  }

  isOn(labels: Labels | undefined): boolean {
    const owner = labels?.[OWNER_LABEL];
    return owner !== undefined && owner === (this.owner ?? owner);
  }

  put(service: Service, { kind, name, labels, annotations, fields, backends }: Shape): Wanted {
    const metadata = {
      name,
      namespace: service.namespace,
      labels: {
        ...labels,
        'app.kubernetes.io/managed-by': 'poddns',
        [OWNER_LABEL]: this.owner,
        [SERVICE_LABEL]: service.name,
      },
      annotations: { ...annotations, ...this.annotations, [NOTES.name]: name } as Record<string, string>,
      ownerReferences: [{ apiVersion: 'v1', kind: 'Service', name: service.name, uid: service.uid, controller: true }],
    };
    const body = { metadata, ...fields };
    const digest = digestOf(JSON.stringify(body));
    metadata.annotations[NOTES.digest] = digest;
    return { id: idOf(kind, service.namespace, name), kind, name, backends, body, digest };
  }

  read(kind: WrittenKind, raw: RawObject): Existing {
    const { metadata = {}, status, ...fields } = raw;
    const { name = '', namespace = '', uid = '', labels, annotations, ownerReferences } = metadata;
    const isOurs = this.isOn(labels) && annotations?.[NOTES.name] === name && labels?.[SERVICE_LABEL] !== undefined;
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

const conditions = new WeakMap<Existing, Wanted>();

/** The digest shows a field that we no longer want; the walk shows one that somebody has edited. */
export function isAsWanted(existing: Existing, wanted: Wanted): boolean {
  if (conditions.get(existing) === wanted) return true;
  if (!includes(existing.content, wanted.body)) return false;
  conditions.set(existing, wanted);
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
