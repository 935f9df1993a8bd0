import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { groupBy } from '../../base/groups.ts';
import { readService } from '../../desired/annotations/service-config.ts';
import type { Service, ServiceKey } from '../../desired/objects.ts';
import type { RecordSettings } from '../../desired/settings.ts';
import { NODES, PODS, SERVICES, type Collection, type KubeApi, type Query } from '../../kube/api.ts';
import { listAll } from '../../kube/list.ts';
import { UNFINISHED } from '../../kube/pod-watches.ts';
import type { RawNode, RawPod, RawWorkload } from '../../kube/schemas.ts';
import type { ServedService } from '../../kube/service-condition.ts';
import { keyOfObject, trimService } from '../../kube/trim.ts';
import { keyOfWorkload, type ManifestSource } from '../source.ts';
import { appliedService } from './applied-service.ts';

const LISTS_AT_ONCE = 8;
const ZONE_LABEL = 'topology.kubernetes.io/zone';

/** A Pod with the fields that the EndpointSlice controller reads. */
export type ServedPod = RawPod & {
  metadata: { deletionTimestamp?: string };
  spec?: { subdomain?: string };
  status?: { podIPs?: { ip: string }[] };
};

export interface ProposedService {
  readonly before: Service | undefined;
  readonly after: Service;
  /** The pods that it will select, if its slices cannot tell: it is new, or its selector changes. */
  pods?: readonly ServedPod[];
}

/** The cluster's present versions of what the manifests hold. */
export interface CurrentObjects {
  readonly services: ReadonlyMap<ServiceKey, ProposedService>;
  /** By `keyOfWorkload`. */
  readonly workloads: ReadonlyMap<string, RawWorkload>;
  /** By node. Empty unless a Service with `pods` names them by zone. */
  readonly zones: ReadonlyMap<string, string | undefined>;
}

/** Takes one list for each kind and namespace in the manifests, and one of pods for each Service that needs them. */
export async function readCurrentObjects(
  api: KubeApi,
  manifests: ManifestSource,
  settings: RecordSettings,
): Promise<CurrentObjects> {
  const inTurn = pLimit(LISTS_AT_ONCE);
  const list = <Raw>(collection: Collection, query?: Query): Promise<Raw[]> =>
    inTurn(() => listItems<Raw>(api, collection, query));
  const services = new Map<ServiceKey, ProposedService>();
  const workloads = new Map<string, RawWorkload>();

  const readServices = async ([namespace, proposed]: [string, Service[]]): Promise<void> => {
    const served = new Map((await list<ServedService>({ ...SERVICES, namespace })).map((it) => [keyOfObject(it), it]));
    for (const manifest of proposed) {
      const raw = served.get(manifest.key);
      services.set(manifest.key, {
        before: raw && trimService(raw),
        after: raw ? appliedService(manifest, raw) : manifest,
      });
    }
  };
  const readWorkloads = async ([first]: RawWorkload[]): Promise<void> => {
    const { kind, metadata } = first as RawWorkload;
    const collection = { apiVersion: 'apps/v1', resource: `${kind.toLowerCase()}s`, namespace: metadata.namespace };
    for (const raw of await list<RawWorkload>(collection))
      workloads.set(keyOfWorkload({ ...raw, kind }), { ...raw, kind });
  };
  const readPods = async (proposed: ProposedService): Promise<void> => {
    const { namespace, selector = {} } = proposed.after;
    const labelSelector = Object.entries(selector)
      .map((label) => label.join('='))
      .join();
    proposed.pods = await list<ServedPod>({ ...PODS, namespace }, { labelSelector, fieldSelector: UNFINISHED });
  };

  try {
    const byKind = groupBy(manifests.allWorkloads(), ({ kind, metadata }) => `${kind} ${metadata.namespace}`);
    await Promise.all([
      ...[...groupBy(manifests.allServices(), ({ namespace }) => namespace)].map(readServices),
      ...[...byKind.values()].map(readWorkloads),
    ]);
    const unlisted = [...services.values()].filter(needsPods);
    await Promise.all(unlisted.map(readPods));
    const namesPodsByZone = ({ after }: ProposedService): boolean =>
      readService(after, settings).config.podNames?.some(({ fields }) => fields.includes('zone')) ?? false;
    const nodes = unlisted.some(namesPodsByZone) ? await list<RawNode>(NODES) : [];
    const zones = new Map(nodes.map(({ metadata }) => [metadata.name, metadata.labels?.[ZONE_LABEL]]));
    return { services, workloads, zones };
  } finally {
    inTurn.clearQueue();
  }
}

function needsPods({ before, after }: ProposedService): boolean {
  if (!after.selector) return false;
  if (!before || !isDeepStrictEqual(before.selector, after.selector)) return true;
  const isKnown = (target: string | number): boolean =>
    typeof target === 'number' || before.ports.some(({ targetPort }) => targetPort === target);
  // With publishNotReadyAddresses, a slice calls every pod ready.
  const hidesReadiness = before.publishNotReadyAddresses && !after.publishNotReadyAddresses;
  return hidesReadiness || !after.ports.every(({ targetPort }) => isKnown(targetPort));
}

async function listItems<Raw>(api: KubeApi, collection: Collection, query?: Query): Promise<Raw[]> {
  const items: Raw[] = [];
  await listAll<Raw>(api, { collection, query }, undefined, { onItem: (raw) => items.push(raw) });
  return items;
}
