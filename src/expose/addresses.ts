import { isWildcard } from '../dns/names.ts';
import type { ExposeOptions } from '../desired/annotations/expose-options.ts';
import type { ExternalEndpoint } from '../desired/objects.ts';
import type { ReconcileContext } from './context.ts';
import { asClause } from './optional-informer.ts';
import type { Listener } from './referenced-objects.ts';
import type { Existing } from './objects.ts';

// Where clients connect, as read from the objects that exist.

export const NO_EXTERNAL_ENDPOINT: ExternalEndpoint = { addresses: [], ports: {} };

export function balancerAddresses({ status }: Existing): string[] {
  return status?.loadBalancer?.ingress?.flatMap(({ ip, hostname }) => ip || hostname || []) ?? [];
}

export function throughService({ kind }: ExposeOptions, backend: Existing | undefined): ExternalEndpoint {
  const spec = backend?.content.spec;
  if (!backend || spec?.type !== kind) return NO_EXTERNAL_ENDPOINT;
  const ports = (spec.ports ?? []).map(
    ({ name = '', port, nodePort = port }) => [name, kind === 'NodePort' ? nodePort : port] as const,
  );
  return { addresses: kind === 'NodePort' ? 'node' : balancerAddresses(backend), ports: Object.fromEntries(ports) };
}

function onOnePort({ ports }: ExposeOptions, addresses: readonly string[], port: number): ExternalEndpoint {
  return { addresses, ports: { [ports[0]?.name ?? '']: port } };
}

export function throughIngress(options: ExposeOptions, ingress: Existing | undefined): ExternalEndpoint {
  return ingress ? onOnePort(options, balancerAddresses(ingress), options.tlsSecret ? 443 : 80) : NO_EXTERNAL_ENDPOINT;
}

/** Returns a function that gives the external endpoint for a route's hosts, or undefined while the Gateway is being read. */
export function throughGateway(
  options: ExposeOptions,
  context: ReconcileContext,
): ((hosts: readonly string[]) => ExternalEndpoint) | undefined {
  const { kind, listener: listenerName, gateway: { namespace, name } = { namespace: '', name: '' } } = options;
  const { isKnown, item: gateway, problem } = context.gateway(namespace, name);
  const what = `the Gateway ${namespace}/${name}`;
  if (problem) {
    context.notice('failed', `${what} cannot be read, so its address is not published: ${asClause(problem)}`);
    return () => NO_EXTERNAL_ENDPOINT;
  }
  if (!isKnown) return undefined;
  if (!gateway) {
    context.notice('skipped', `${what} does not exist; create it, or correct poddns/expose-gateway.`);
    return () => NO_EXTERNAL_ENDPOINT;
  }
  if (gateway.addresses.length === 0) context.notice('waiting', `${what} has no address yet; check its status.`);

  const speaks = ({ protocol, tls }: Listener): boolean =>
    kind === 'TLSRoute' ? protocol === 'TLS' && tls?.mode === 'Passthrough' : /^HTTPS?$/.test(protocol);
  const listeners = gateway.listeners
    .filter((it) => speaks(it) && it.name === (listenerName ?? it.name))
    .sort((left, right) => Number(right.protocol === 'HTTPS') - Number(left.protocol === 'HTTPS'));
  return (hosts) => {
    // SRV points at a pod's first name, so that name's listener gives the port.
    const [listener] = (hosts.length > 0 ? hosts : [undefined]).flatMap((host) =>
      listeners.filter(({ hostname }) => !host || !hostname || covers(hostname, host) || covers(host, hostname)),
    );
    if (listener) return onOnePort(options, gateway.addresses, listener.port);
    const sort = kind === 'TLSRoute' ? 'TLS Passthrough' : 'HTTP or HTTPS';
    const called = listenerName ? ` called ${listenerName}` : '';
    context.notice('skipped', `${what} has no ${sort} listener${called} for this Service's names; add one.`);
    return NO_EXTERNAL_ENDPOINT;
  };
}

/** The addresses of the Ingresses and Gateways that a Service's objects use. Undefined while a Gateway is being read. */
export function proxyAddresses(
  namespace: string,
  options: ExposeOptions | undefined,
  context: ReconcileContext,
): string[] | undefined {
  const objects = context.objects.filter(({ kind }) => kind !== 'Service');
  const parents = objects.flatMap(({ content }) => content.spec?.parentRefs ?? []);
  const gateways = [...parents, ...(options?.gateway ? [options.gateway] : [])].map((it) =>
    context.gateway(it.namespace ?? namespace, it.name),
  );
  if (gateways.some(({ isKnown, problem }) => !isKnown && !problem)) return undefined;
  return [
    ...new Set([...objects.flatMap(balancerAddresses), ...gateways.flatMap(({ item }) => item?.addresses ?? [])]),
  ];
}

function covers(pattern: string, host: string): boolean {
  return pattern === host || (isWildcard(pattern) && host.endsWith(pattern.slice(1)));
}

/** Why a Gateway's controller has turned a route down. */
export function rejectionOf({ status }: Existing): string | undefined {
  const conditions = status?.parents?.flatMap(({ conditions = [] }) =>
    conditions.filter((it) => it.type === 'Accepted'),
  );
  const isRejected = conditions?.length && conditions.every((it) => it.status === 'False');
  return isRejected ? (conditions[0]?.reason ?? 'no reason given') : undefined;
}
