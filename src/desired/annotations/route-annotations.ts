// Which annotations a Service may pass on to an Ingress or a route.

/** In `--expose-annotation-prefixes`, this entry stands for the default list. */
const DEFAULT_ENTRY = 'default';

const NGINX = 'nginx.ingress.kubernetes.io/';
/** ingress-nginx copies values such as `auth-realm` into its configuration, and can be set not to validate them. */
const NGINX_SYNTAX = /["\\;{}$\r\n]/;

/**
 * None of these adds a host, or takes text that the proxy runs as configuration. They are whole keys, because a safe
 * key can be the start of an unsafe one: Traefik's `router.tls.domains` asks for a certificate for any host.
 */
const DEFAULT_KEYS = {
  // Left out: `server-alias` and `from-to-www-redirect` add hosts, and `canary` joins another Ingress's host. The
  // snippets are configuration, and keys that take a URL or a pattern, such as `auth-url`, have been used to inject it.
  [NGINX]: `
    allowlist-source-range denylist-source-range whitelist-source-range
    auth-type auth-realm auth-secret auth-secret-type auth-tls-secret auth-tls-verify-client auth-tls-verify-depth
    backend-protocol service-upstream ssl-passthrough ssl-redirect force-ssl-redirect
    client-body-buffer-size proxy-body-size proxy-buffer-size proxy-buffering proxy-request-buffering
    proxy-connect-timeout proxy-read-timeout proxy-send-timeout limit-connections limit-rpm limit-rps`,
  // Left out: `router.tls.domains`, and `router.pathmatcher`, which becomes part of the routing rule.
  'traefik.ingress.kubernetes.io/': `
    router.entrypoints router.middlewares router.tls router.tls.certresolver router.tls.options`,
  // Left out: `conditions.*` adds hosts, `actions.*` forwards anywhere, and `group.*` joins another Ingress's balancer.
  'alb.ingress.kubernetes.io/': `
    scheme target-type ip-address-type listen-ports subnets inbound-cidrs tags wafv2-acl-arn
    certificate-arn ssl-policy ssl-redirect backend-protocol backend-protocol-version
    healthcheck-path healthcheck-port healthcheck-protocol healthcheck-interval-seconds healthcheck-timeout-seconds
    healthy-threshold-count unhealthy-threshold-count success-codes
    auth-type auth-idp-cognito auth-idp-oidc auth-on-unauthenticated-request auth-scope auth-session-cookie
    auth-session-timeout`,
  // Left out: `common-name`, `alt-names` and the other keys that add names to the certificate.
  'cert-manager.io/': `
    issuer issuer-kind issuer-group cluster-issuer duration renew-before
    private-key-algorithm private-key-encoding private-key-size private-key-rotation-policy`,
  'kubernetes.io/': 'ingress.class tls-acme',
};

export const DEFAULT_ROUTE_ANNOTATIONS: ReadonlySet<string> = new Set(
  Object.entries(DEFAULT_KEYS).flatMap(([domain, names]) => names.match(/\S+/g)?.map((name) => domain + name) ?? []),
);

/** `prefixes` are the values of `--expose-annotation-prefixes`. */
export function mayPassToRoute(key: string, value: string, prefixes: readonly string[]): boolean {
  const isDefault = DEFAULT_ROUTE_ANNOTATIONS.has(key) && !(key.startsWith(NGINX) && NGINX_SYNTAX.test(value.trim()));
  return (prefixes.length > 0 ? prefixes : [DEFAULT_ENTRY]).some((prefix) =>
    prefix === DEFAULT_ENTRY ? isDefault : key.startsWith(prefix),
  );
}
