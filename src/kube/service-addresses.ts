import { sortedValues } from '../dns/record-set.ts';
import { SERVICES, type KubeObject } from './api.ts';
import { Informer, type InformerEnvironment } from './informer.ts';

interface RawService extends KubeObject {
  spec?: { type?: string; clusterIPs?: string[]; externalIPs?: string[] };
  status?: { loadBalancer?: { ingress?: { ip?: string; hostname?: string }[] } };
}

export interface ServiceAddresses {
  /** Addresses and host names, sorted. Undefined until the Service has been looked for. */
  current(): readonly string[] | undefined;
  stop(): void;
}

/** A balancer that is still being made has no address. Its cluster IP would be of no use to clients outside. */
function addressesOf({ spec = {}, status }: RawService): string[] {
  const { type, clusterIPs = [], externalIPs = [] } = spec;
  const balancer = (status?.loadBalancer?.ingress ?? []).flatMap(({ ip, hostname }) => ip ?? hostname ?? []);
  const outside = [...externalIPs, ...balancer];
  return sortedValues(type === 'LoadBalancer' || outside.length > 0 ? outside : clusterIPs);
}

/** Follows where clients reach one Service, whichever namespaces and filters the published ones have. */
export function watchServiceAddresses(
  environment: InformerEnvironment,
  { namespace, name }: { readonly namespace: string; readonly name: string },
  onChange: () => void,
): ServiceAddresses {
  const key = `${namespace}/${name}`;
  const informer = new Informer<RawService, { key: string; addresses: string[] }>(environment, {
    collection: { ...SERVICES, namespace },
    query: { fieldSelector: `metadata.name=${name}` },
    trim: (raw) => ({ key, addresses: addressesOf(raw) }),
    onChange,
    onSynced: onChange,
  });
  return {
    current: () => (informer.hasSynced ? (informer.items.get(key)?.addresses ?? []) : undefined),
    stop: () => informer.stop(),
  };
}
