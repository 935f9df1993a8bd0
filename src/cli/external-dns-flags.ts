// The flags of external-dns (0.14 to 0.22) that poddns does not have as its own.

export interface ForeignFlag {
  readonly isSwitch: boolean;
  /** Why it is refused, and what to do instead. Without one the flag is ignored: it changes no headless Service's records. */
  readonly refusal?: string | undefined;
  /** Values that are accepted, because they ask for what poddns does anyway. */
  readonly harmless?: readonly string[] | undefined;
}

const IGNORED_SWITCHES = `events listen-endpoint-events publish-internal-services aws-evaluate-target-health
  aws-prefer-cname aws-zone-match-parent aws-sd-service-cleanup rfc2136-tsig-axfr rfc2136-axfr exclude-unschedulable
  expose-internal-ipv6 ignore-ingress-rules-spec ignore-ingress-tls-spec ignore-non-host-network-pods
  traefik-disable-legacy traefik-disable-new traefik-enable-legacy gateway-listener-sets txt-new-format-only`;

const IGNORED_VALUES = `min-event-sync-interval txt-cache-interval provider-cache-time request-timeout kube-api-burst
  kube-api-qps kube-api-request-timeout events-emit batch-change-interval batch-change-size aws-api-retries
  aws-batch-change-interval aws-batch-change-size-bytes aws-batch-change-size-values aws-zones-cache-duration
  webhook-provider-idle-timeout webhook-provider-max-body-size webhook-provider-read-header-timeout ingress-class
  gateway-label-filter gateway-name gateway-namespace gloo-namespace openshift-router-name pod-source-domain
  crd-source-apiversion crd-source-kind connector-source-server skipper-routegroup-groupversion
  azure-maxretries-count azure-zones-cache-duration
  rfc2136-load-balancing-strategy cloudflare-record-comment dynamodb-region dynamodb-table
  unstructured-resource crd-registry-namespace aws-sd-create-tag cf-api-endpoint cf-username cf-password
  cloudflare-custom-hostnames-min-tls-version cloudflare-custom-hostnames-certificate-authority`;

/** Read as `--ttl`, which means the same. */
const TTL_SYNONYM = 'min-ttl';

const BY_DOMAIN = 'list domains with --domain-filter and --exclude-domains';
const BY_ADDRESS_KIND = 'choose addresses with the endpoints-type and ip-families annotations';
const BY_TARGET = 'put the target annotation on the Services';
export const BY_WEBHOOK = 'run external-dns --webhook-server with it, and use --provider=webhook';

const REFUSED_SWITCHES: Readonly<Record<string, string>> = {
  'txt-encrypt-enabled':
    "poddns writes plain markers; drop it and keep --txt-encrypt-aes-key, which reads external-dns's encrypted ones",
  'resolve-service-load-balancer-hostname':
    'annotate the Services with poddns/resolve, and list the domains in --resolve-domains',
  'prefer-alias': 'poddns writes CNAMEs; annotate the Services with poddns/resolve for addresses',
  'rfc2136-create-ptr': 'use --create-ptr',
  'force-default-targets': BY_TARGET,
  'webhook-server': 'poddns is a webhook client, not a server; keep external-dns for that',
  'rfc2136-gss-tsig': BY_WEBHOOK,
  'rfc2136-use-tls': BY_WEBHOOK,
  'rfc2136-skip-tls-verify': BY_WEBHOOK,
  'cloudflare-custom-hostnames': BY_WEBHOOK,
  'cloudflare-regional-services': BY_WEBHOOK,
};

const REFUSED_VALUES: Readonly<Record<string, string>> = {
  source: 'poddns reads only Services; pass --source=service, and keep external-dns running for the other sources',
  registry:
    'poddns keeps ownership in TXT markers; pass --registry=txt, and take existing records over with poddns adopt',
  server: 'name the API server in a kubeconfig, and pass --kubeconfig',
  'regex-domain-filter': BY_DOMAIN,
  'regex-domain-exclusion': BY_DOMAIN,
  'zone-name-filter': BY_DOMAIN,
  'target-net-filter': BY_ADDRESS_KIND,
  'exclude-target-net': BY_ADDRESS_KIND,
  'nat64-networks': BY_ADDRESS_KIND,
  'default-targets': BY_TARGET,
  'target-template': BY_TARGET,
  'fqdn-target-template': 'use --fqdn-template, and the target annotation',
  compatibility: 'use the hostname annotation in place of the older ones',
  'cloudflare-region-key': BY_WEBHOOK,
  'rfc2136-kerberos-realm': BY_WEBHOOK,
  'rfc2136-kerberos-username': BY_WEBHOOK,
  'rfc2136-kerberos-password': BY_WEBHOOK,
  'tls-ca': BY_WEBHOOK,
  'tls-client-cert': BY_WEBHOOK,
  'tls-client-cert-key': BY_WEBHOOK,
};

const HARMLESS: Readonly<Record<string, readonly string[]>> = { source: ['service'], registry: ['txt'] };

/** Matches the flags of external-dns's providers that poddns does not have. */
export const OTHER_PROVIDERS =
  /^(akamai|alibaba|bluecat|coredns|digitalocean|dyn|exoscale|godaddy|ibmcloud|infoblox|inmemory|ns1|oci|ovh|pdns|pihole|plural|rcodezero|tencent|transip)-/;

const entries = (
  names: string[],
  isSwitch: boolean,
  refusals: Readonly<Record<string, string>> = {},
): [string, ForeignFlag][] =>
  names.map((name) => [name, { isSwitch, refusal: refusals[name], harmless: HARMLESS[name] }]);

export const FOREIGN_FLAGS: ReadonlyMap<string, ForeignFlag> = new Map([
  ...entries(IGNORED_SWITCHES.split(/\s+/), true),
  ...entries([...IGNORED_VALUES.split(/\s+/), TTL_SYNONYM], false),
  ...entries(Object.keys(REFUSED_SWITCHES), true, REFUSED_SWITCHES),
  ...entries(Object.keys(REFUSED_VALUES), false, REFUSED_VALUES),
]);
