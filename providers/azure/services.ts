import { DnsManagementClient, type RecordSet as PublicSet, type RecordType as PublicType } from '@azure/arm-dns';
import {
  PrivateDnsManagementClient,
  type RecordSet as PrivateSet,
  type RecordType as PrivateType,
} from '@azure/arm-privatedns';
import {
  deserializationPolicy,
  serializationPolicy,
  type OperationOptions,
  type ServiceClient,
} from '@azure/core-client';
import { bearerTokenAuthenticationPolicyName, createEmptyPipeline, type HttpClient } from '@azure/core-rest-pipeline';
import type { Config } from './config.ts';

// Azure DNS and Azure Private DNS are separate services with the same design. This file holds all that differs.

export type SetBody = PublicSet & PrivateSet;
export type Rate = 'creates' | 'updates' | 'deletes' | 'gets' | 'lists';

export interface Address {
  readonly zone: string;
  readonly type: string;
  /** Relative to the zone, with `@` for the apex. */
  readonly name: string;
}

export type Options = OperationOptions & { top?: number; ifMatch?: string; ifNoneMatch?: string };

export interface Pages {
  byPage(settings: { continuationToken?: string }): AsyncIterator<unknown>;
}

/** One service's library, for one resource group. */
export interface Client {
  listZones(options: Options): Pages;
  listSets(zone: string, options: Options): Pages;
  get(address: Address, options: Options): Promise<unknown>;
  put(address: Address, body: SetBody, options: Options): Promise<unknown>;
  delete(address: Address, options: Options): Promise<unknown>;
}

export interface Service {
  /** The value of `--provider`. */
  readonly provider: string;
  readonly title: string;
  readonly visibility: 'public' | 'private';
  /** As in resource ids and in the actions of a role. */
  readonly resourceType: string;
  /** The built-in role that allows all that poddns does. */
  readonly role: string;
  /** What a name below the apex can hold. */
  readonly types: readonly string[];
  /** For the record sets of each zone. */
  readonly perMinute: Readonly<Record<Rate, number>>;
  connect(config: Config, httpClient: HttpClient): Client;
}

export const PUBLIC_DNS: Service = {
  provider: 'azure',
  title: 'Azure DNS',
  visibility: 'public',
  resourceType: 'Microsoft.Network/dnsZones',
  role: 'DNS Zone Contributor',
  types: ['A', 'AAAA', 'CAA', 'CNAME', 'MX', 'NS', 'PTR', 'SRV', 'TXT'],
  perMinute: { creates: 200, updates: 200, deletes: 200, gets: 2000, lists: 60 },
  connect(config, httpClient) {
    const group = config.resourceGroup;
    const { zones, recordSets } = plainClient(DnsManagementClient, config, httpClient);
    const at = ({ zone, name, type }: Address) => [group, zone, name, type as PublicType] as const;
    return {
      listZones: (options) => zones.listByResourceGroup(group, options),
      listSets: (zone, options) => recordSets.listAllByDnsZone(group, zone, options),
      get: (address, options) => recordSets.get(...at(address), options),
      put: (address, body, options) => recordSets.createOrUpdate(...at(address), body, options),
      delete: (address, options) => recordSets.delete(...at(address), options),
    };
  },
};

export const PRIVATE_DNS: Service = {
  provider: 'azure-private-dns',
  title: 'Azure Private DNS',
  visibility: 'private',
  resourceType: 'Microsoft.Network/privateDnsZones',
  role: 'Private DNS Zone Contributor',
  types: ['A', 'AAAA', 'CNAME', 'MX', 'PTR', 'SRV', 'TXT'],
  perMinute: { creates: 60, updates: 60, deletes: 60, gets: 200, lists: 100 },
  connect(config, httpClient) {
    const group = config.resourceGroup;
    const { privateZones, recordSets } = plainClient(PrivateDnsManagementClient, config, httpClient);
    const at = ({ zone, name, type }: Address) => [group, zone, type as PrivateType, name] as const;
    return {
      listZones: (options) => privateZones.listByResourceGroup(group, options),
      listSets: (zone, options) => recordSets.list(group, zone, options),
      get: (address, options) => recordSets.get(...at(address), options),
      put: (address, body, options) => recordSets.createOrUpdate(...at(address), body, options),
      delete: (address, options) => recordSets.delete(...at(address), options),
    };
  },
};

/**
 * A client that only builds requests and parses replies. The library's usual retries would send a write twice, and
 * `httpClient` adds the token and follows the proxy settings.
 */
function plainClient<Made extends ServiceClient>(
  Library: new (...parameters: ConstructorParameters<typeof DnsManagementClient>) => Made,
  { subscriptionId, endpoint }: Config,
  httpClient: HttpClient,
): Made {
  const pipeline = createEmptyPipeline();
  pipeline.addPolicy(serializationPolicy(), { phase: 'Serialize' });
  pipeline.addPolicy(deserializationPolicy(), { phase: 'Deserialize' });
  const noCredential = { getToken: () => Promise.resolve(null) };
  const client = new Library(noCredential, subscriptionId, { endpoint, httpClient, pipeline });
  pipeline.removePolicy({ name: bearerTokenAuthenticationPolicyName });
  return client;
}
