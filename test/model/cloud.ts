import type { ApiServer, Stored } from './api-server.ts';
import type { Dice, Timeline } from './time.ts';

/** An Ingress's or an HTTPRoute's. */
interface Rule {
  host?: string;
  http?: { paths: { backend: { service: { name: string } } }[] };
  backendRefs?: { name: string }[];
}

/** The fields that the model reads of an object that poddns writes. */
export interface Exposing extends Stored {
  metadata: Stored['metadata'] & { annotations?: Record<string, string>; ownerReferences?: { uid: string }[] };
  spec?: { type?: string; ports?: { nodePort?: number }[]; hostnames?: string[]; rules?: Rule[] };
  endpoints?: { addresses: string[] }[];
  status?: { loadBalancer: { ingress: { ip: string }[] } };
}

const RESOURCES = ['services', 'endpointslices', 'ingresses', 'httproutes'];
export const GATEWAY = 'infra/edge';
export const GATEWAY_PORT = 8080;

/** The controllers that act on exposing objects: a cloud that gives them addresses, and the garbage collector. */
export class Cloud {
  /** Told of each address that it hands out, with the exposed Service and the object. */
  onAddress: (service: string, objectName: string, address: string) => void = () => {};
  gatewayAddress: string | undefined;
  private handedOut = 0;

  constructor(
    private readonly api: ApiServer,
    private readonly timeline: Timeline,
    private readonly dice: Dice,
  ) {
    api.onApplied = (resource, object) => {
      this.soon(() => this.assignAddress(resource, object));
      this.collectGarbage();
    };
  }

  /** The objects that poddns has made for a Service. */
  objectsOf(service: string, resource: string): Exposing[] {
    return this.api.list<Exposing>(resource).filter((object) => serviceOf(object) === service);
  }

  addressOf(service: string, resource: string, name: string): string | undefined {
    return this.find(service, resource, name)?.status?.loadBalancer.ingress[0].ip;
  }

  nodePortOf(service: string, name: string): number | undefined {
    const spec = this.find(service, 'services', name)?.spec;
    return spec?.type === 'NodePort' ? spec.ports?.[0].nodePort : undefined;
  }

  /** Each host of the Service's Ingress and routes, with the Service that it leads to. */
  rulesOf(service: string): { host: string; backend: string }[] {
    const specs = ['ingresses', 'httproutes'].flatMap((it) => this.objectsOf(service, it)).map(({ spec }) => spec!);
    return specs.flatMap(({ hostnames, rules = [] }) =>
      rules.flatMap(({ host, http, backendRefs }) => {
        const backend = (http?.paths[0].backend.service ?? backendRefs?.[0])?.name;
        return backend ? (hostnames ?? [host!]).map((it) => ({ host: it, backend })) : [];
      }),
    );
  }

  /** Creates the Gateway, or gives it a new address. */
  putGateway(): void {
    const [namespace, name] = GATEWAY.split('/');
    const value = (this.gatewayAddress = this.nextAddress());
    const listeners = [{ name: 'http', protocol: 'HTTP', port: GATEWAY_PORT }];
    this.api.put('gateways', {
      metadata: { namespace, name },
      spec: { listeners },
      status: { addresses: [{ value }] },
    });
  }

  addressesOf(service: string): string[] {
    return RESOURCES.flatMap((resource) => this.objectsOf(service, resource)).flatMap(
      ({ status }) => status?.loadBalancer.ingress[0].ip ?? [],
    );
  }

  collectGarbage(): void {
    this.soon(() => {
      const owners = new Set(this.api.list('services').map(({ metadata }) => metadata.uid));
      for (const resource of RESOURCES)
        for (const { metadata } of this.api.list<Exposing>(resource))
          if (metadata.ownerReferences?.every(({ uid }) => !owners.has(uid)))
            this.api.delete(resource, metadata.namespace, metadata.name);
    });
  }

  private find(service: string, resource: string, name: string): Exposing | undefined {
    return this.objectsOf(service, resource).find(({ metadata }) => metadata.name === name);
  }

  private nextAddress(): string {
    return `192.0.2.${20 + (this.handedOut++ % 170)}`;
  }

  private soon(task: () => void): void {
    this.timeline.after(this.dice.between(1, 1500), task);
  }

  private assignAddress(resource: string, applied: Stored): void {
    const object = this.api.list<Exposing>(resource).find(({ metadata }) => metadata.uid === applied.metadata.uid);
    if (!object || object.status || (resource !== 'ingresses' && object.spec?.type !== 'LoadBalancer')) return;
    const ip = this.nextAddress();
    this.onAddress(serviceOf(object), object.metadata.name, ip);
    this.api.put(resource, { ...object, status: { loadBalancer: { ingress: [{ ip }] } } });
  }
}

function serviceOf({ metadata }: Stored): string {
  return `${metadata.namespace}/${metadata.labels?.['poddns/service']}`;
}
