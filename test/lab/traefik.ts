import type { Cluster } from './cluster.ts';
import { EDGE_ADDRESS, type Network } from './network.ts';
import type { LabProcess } from './process.ts';

export const TRAEFIK_PORTS = { web: 80, websecure: 443, passthrough: 9094 };

/**
 * A real Traefik at the network's edge, as the IngressClass `traefik` and, with `gateway` (which needs
 * `installGatewayApi`), the Gateway `infra/public`, whose listeners are `web` and `passthrough`.
 */
export async function startTraefik(cluster: Cluster, network: Network, { gateway = true } = {}): Promise<LabProcess> {
  const apiVersion = 'gateway.networking.k8s.io/v1';
  const allowedRoutes = { namespaces: { from: 'All' } };
  const listeners = [
    { name: 'web', protocol: 'HTTP', port: TRAEFIK_PORTS.web, allowedRoutes },
    {
      name: 'passthrough',
      protocol: 'TLS',
      port: TRAEFIK_PORTS.passthrough,
      tls: { mode: 'Passthrough' },
      allowedRoutes,
    },
  ];
  const metadata = { name: 'traefik' };
  const gatewayObjects = [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'infra' } },
    { apiVersion, kind: 'GatewayClass', metadata, spec: { controllerName: 'traefik.io/gateway-controller' } },
    {
      apiVersion,
      kind: 'Gateway',
      metadata: { name: 'public', namespace: 'infra' },
      spec: { gatewayClassName: 'traefik', listeners },
    },
  ];
  await cluster.apply([
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'IngressClass',
      metadata,
      spec: { controller: 'traefik.io/ingress-controller' },
    },
    ...(gateway ? gatewayObjects : []),
  ]);
  await network.relay(Number(new URL(cluster.url).port));

  const args = [
    '--global.checkNewVersion=false',
    '--global.sendAnonymousUsage=false',
    // By default it takes in a change at most every two seconds.
    '--providers.providersThrottleDuration=10ms',
    ...Object.entries(TRAEFIK_PORTS).map(([name, port]) => `--entryPoints.${name}.address=${EDGE_ADDRESS}:${port}`),
    '--entryPoints.websecure.http.tls=true',
    `--providers.kubernetesIngress.ingressEndpoint.ip=${EDGE_ADDRESS}`,
    ...(gateway ? [`--providers.kubernetesGateway.statusAddress.ip=${EDGE_ADDRESS}`] : []),
  ];
  const traefik = network.start('traefik', args, { env: { PATH: process.env.PATH, KUBECONFIG: cluster.kubeconfig } });
  await traefik.waitFor('its port', () =>
    network.visit({ address: EDGE_ADDRESS, port: TRAEFIK_PORTS.web, host: 'lab' }),
  );
  if (gateway) {
    const hasAddress = async () =>
      (await cluster.api.get(`/apis/${apiVersion}/namespaces/infra/gateways/public`)).status.addresses.length > 0;
    await traefik.waitFor("the Gateway's address", hasAddress);
  }
  return traefik;
}
