import { PROVIDERS } from '../../providers/index.ts';
import { RECORD_TYPES } from '../dns/record-set.ts';
import { POLICIES } from '../plan/plan.ts';
import type { FlagSet, FlagValues } from '../provider/flags.ts';
import { SERVICE_TYPES } from '../desired/objects.ts';
import { LIMITS } from '../desired/settings.ts';

const input = {
  filename: {
    kind: 'list',
    short: 'f',
    placeholder: 'path',
    description: 'Read manifests from a file, a folder or - instead of a cluster',
  },
} as const satisfies FlagSet;

const cluster = {
  kubeconfig: {
    kind: 'text',
    placeholder: 'file',
    description: "Kubeconfig to use (default: $KUBECONFIG, ~/.kube/config, then the pod's own account)",
  },
  context: { kind: 'text', placeholder: 'name', description: 'Context of the kubeconfig' },
  namespace: {
    kind: 'list',
    short: 'n',
    placeholder: 'name',
    description: 'Only Services of these namespaces (default: all)',
  },
  'label-filter': {
    kind: 'text',
    short: 'l',
    placeholder: 'selector',
    description: 'Only Services whose labels match',
  },
  'annotation-filter': { kind: 'text', placeholder: 'selector', description: 'Only Services whose annotations match' },
  'service-type-filter': { kind: 'list', choices: SERVICE_TYPES, description: 'Only Services of these types' },
} as const satisfies FlagSet;

const records = {
  'domain-filter': {
    kind: 'list',
    placeholder: 'domain',
    description: 'Only names in these domains; with a leading dot, only below them',
  },
  'exclude-domains': { kind: 'list', placeholder: 'domain', description: 'No names in these domains' },
  'namespace-domains': {
    kind: 'list',
    placeholder: 'namespace=domain',
    description: 'Lets a namespace, or * for all, publish only in these domains; a domain may hold {namespace}',
  },
  'annotation-prefix': {
    kind: 'text',
    placeholder: 'prefix',
    description: "Read annotations under this prefix instead of external-dns's two",
  },
  'fqdn-template': {
    kind: 'list',
    placeholder: 'template',
    description: 'Hostnames for headless Services with no annotation, with {{.Name}} and {{.Namespace}}',
  },
  'combine-fqdn-annotation': { kind: 'switch', description: 'Add the names of --fqdn-template to annotated ones' },
  'ignore-hostname-annotation': { kind: 'switch', description: 'Use only the names of --fqdn-template' },
  ttl: {
    kind: 'duration',
    default: '30',
    min: 1000,
    max: LIMITS.ttl * 1000,
    description: 'TTL of records with no ttl annotation',
  },
  'max-values': {
    kind: 'integer',
    default: '100',
    min: 1,
    max: LIMITS.maxValues,
    description: 'Most values in one record set',
  },
  'max-records': {
    kind: 'integer',
    default: '60000',
    min: 1,
    description:
      "Most records of all Services together; one Service may have a quarter. A value in a Service's own or SRV set counts a tenth",
  },
  'publish-host-ip': { kind: 'switch', description: 'Make HostIP the default endpoints-type' },
  'always-publish-not-ready-addresses': { kind: 'switch', description: 'Count every pod as ready' },
  'managed-record-types': {
    kind: 'list',
    choices: [...RECORD_TYPES, 'NS', 'MX', 'NAPTR', 'DNAME'],
    placeholder: 'type',
    description: 'Touch only records of these types (default: all)',
  },
  'exclude-record-types': {
    kind: 'list',
    choices: [...RECORD_TYPES, 'NS', 'MX', 'NAPTR', 'DNAME'],
    placeholder: 'type',
    description: 'Touch no records of these types',
  },
  'cluster-name': {
    kind: 'text',
    placeholder: 'name',
    description: 'The value of {cluster} in pod-name (default: the owner id)',
  },
  'resolve-domains': {
    kind: 'list',
    placeholder: 'domain',
    description: 'Domains whose names the resolve annotations may look up (default: none)',
  },
  resolver: {
    kind: 'list',
    placeholder: 'address[:port]',
    description: "Name servers for those look-ups and for explain (default: the system's)",
  },
  'allow-expose': {
    kind: 'list',
    choices: ['LoadBalancer', 'NodePort', 'Ingress', 'HTTPRoute', 'TLSRoute', 'EndpointSlice'],
    description: 'Kinds of Kubernetes object that Services may have poddns create (default: none)',
  },
  'expose-annotation-prefixes': {
    kind: 'list',
    placeholder: 'prefix',
    description:
      'Annotation keys that Services may pass on to Ingresses and routes (default: a list that cannot add a host or run configuration)',
  },
  'allow-annotate-pods': {
    kind: 'switch',
    description: "Let Services have each pod's name, address and ports written on the pod",
  },
  'create-ptr': {
    kind: 'switch',
    description: "Give each pod's address a PTR record, in the reverse zones that the provider has",
  },
  'zone-visibility': {
    kind: 'text',
    choices: ['public', 'private'],
    description:
      'Who reads the zones, for a name that is in both hostname and internal-hostname (default: as the provider says, else public)',
  },
  'expose-max-pods': { kind: 'integer', default: '200', min: 1, description: 'Most pods that one Service may expose' },
} as const satisfies FlagSet;

const ownership = {
  'txt-owner-id': {
    kind: 'text',
    placeholder: 'id',
    description: 'Names this installation in its ownership markers (required)',
  },
  'cluster-id': {
    kind: 'text',
    placeholder: 'id',
    description: "Names this cluster in markers (default: the start of kube-system's uid; files under -f)",
  },
  'txt-prefix': {
    kind: 'text',
    placeholder: 'text',
    description: 'Put before the name of each marker; may hold %{record_type}',
  },
  'txt-suffix': {
    kind: 'text',
    placeholder: 'text',
    description: "Put after the first label of each marker's name; may hold %{record_type}",
  },
  'txt-wildcard-replacement': { kind: 'text', placeholder: 'label', description: "Stands for * in a marker's name" },
  'migrate-from-txt-owner': {
    kind: 'list',
    placeholder: 'owner',
    description: 'Also adopt wanted records from these owners; from another poddns, all its records',
  },
  'txt-encrypt-aes-key': { kind: 'secret', description: "Key with which to read external-dns's encrypted markers" },
  policy: { kind: 'text', default: 'sync', choices: POLICIES, description: 'Which changes are allowed' },
  prune: { kind: 'switch', description: 'Also delete records that are held for lack of evidence' },
  linger: {
    kind: 'duration',
    default: '10m',
    max: LIMITS.lingerMs,
    description: 'How long a name with no pod behind it stays parked; 0 deletes it at once',
  },
} as const satisfies FlagSet;

export const PROVIDER_NAMES = PROVIDERS.flatMap(({ names }) => names);

const provider = {
  provider: {
    kind: 'text',
    choices: PROVIDER_NAMES,
    synonyms: Object.fromEntries(PROVIDERS.flatMap(({ synonyms = {} }) => Object.entries(synonyms))),
    description: 'Where the zones are (required, unless --zonefile-dir is set)',
  },
  'zone-id-filter': { kind: 'list', placeholder: 'id', description: 'Only zones with these ids' },
} as const satisfies FlagSet;

const controller = {
  interval: {
    kind: 'duration',
    default: '5m',
    min: 100,
    description: 'How often zones are read again, to repair drift',
  },
  once: { kind: 'switch', description: 'Apply the plan once and exit, as sync does' },
  'metrics-address': {
    kind: 'text',
    placeholder: '[host]:port',
    description: 'Where to serve /metrics, /healthz and /readyz (default: :7979 in a pod, else 127.0.0.1:7979)',
  },
  'leader-elect': { kind: 'switch', description: 'Write only while holding a Lease, so that several replicas can run' },
  'leader-elect-namespace': {
    kind: 'text',
    placeholder: 'name',
    description: "Namespace of the Lease (default: the pod's own)",
  },
  'leader-elect-lease-duration': {
    kind: 'duration',
    default: '15s',
    min: 1000,
    description: 'How long a standby waits for a silent leader',
  },
} as const satisfies FlagSet;

const writing = {
  'dry-run': { kind: 'switch', description: 'Show changes and write nothing' },
} as const satisfies FlagSet;

const confirming = {
  yes: { kind: 'switch', short: 'y', description: 'Do not ask before writing' },
} as const satisfies FlagSet;

const previewing = {
  live: {
    kind: 'switch',
    description: "Lay the manifests of -f over the cluster's current objects, as kubectl diff does",
  },
} as const satisfies FlagSet;

const watching = {
  watch: {
    kind: 'switch',
    short: 'w',
    description: 'Keep running, and print each Service again when its state changes',
  },
} as const satisfies FlagSet;

const releasing = {
  to: { kind: 'text', placeholder: 'owner', description: "external-dns's --txt-owner-id (required)" },
} as const satisfies FlagSet;

const output = {
  output: { kind: 'text', short: 'o', placeholder: 'format', description: 'Format of the result' },
  color: {
    kind: 'text',
    default: 'auto',
    choices: ['auto', 'always', 'never'],
    description: 'When to use colour; auto honours NO_COLOR',
  },
  'show-markers': { kind: 'switch', description: 'Show ownership markers in plans' },
  strict: { kind: 'switch', description: 'Exit 2 if there is any notice' },
} as const satisfies FlagSet;

const logging = {
  'log-level': {
    kind: 'text',
    default: 'info',
    choices: ['error', 'warn', 'info', 'debug'],
    synonyms: { warning: 'warn', fatal: 'error', panic: 'error', trace: 'debug' },
    description: 'Least severe message to log',
  },
  'log-format': { kind: 'text', default: 'text', choices: ['text', 'json'], description: 'Format of logs and notices' },
} as const satisfies FlagSet;

const GROUPS_BEFORE_PROVIDERS = {
  Input: input,
  Cluster: cluster,
  Records: records,
  Ownership: ownership,
  Provider: provider,
} as const;

const GROUPS_AFTER_PROVIDERS = {
  Controller: controller,
  Writing: writing,
  Confirming: confirming,
  Releasing: releasing,
  Previewing: previewing,
  Watching: watching,
  Output: output,
  Logging: logging,
} as const;

/** By the heading that they have in help. */
export const FLAG_GROUPS: Readonly<Record<string, FlagSet>> = {
  ...GROUPS_BEFORE_PROVIDERS,
  ...Object.fromEntries(PROVIDERS.map(({ title, flags }) => [title, flags])),
  ...GROUPS_AFTER_PROVIDERS,
};

/** A key of FLAG_GROUPS. */
export type FlagGroup = string;
type CommonGroups = typeof GROUPS_BEFORE_PROVIDERS & typeof GROUPS_AFTER_PROVIDERS;

type AllOf<Union> = (Union extends unknown ? (each: Union) => void : never) extends (all: infer All) => void
  ? All
  : never;
type AllFlags = AllOf<CommonGroups[keyof CommonGroups]>;
/** The providers' own flags are in it too, but only they read those. */
export type Flags = FlagValues<{ [Name in keyof AllFlags]: AllFlags[Name] }>;

export const ALL_FLAGS = Object.assign({}, ...Object.values(FLAG_GROUPS)) as FlagSet;

export function variableFor(flagName: string, prefix = 'PODDNS_'): string {
  return prefix + flagName.toUpperCase().replaceAll('-', '_');
}
