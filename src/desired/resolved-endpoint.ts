import { crc32 } from 'node:zlib';
import { quoted } from '../base/wording.ts';
import { isAddressType, reverseNameOf } from '../dns/addresses.ts';
import { advertise, statusChanges } from './advertised.ts';
import { hasLabels } from './selector.ts';
import { isLegalName } from '../dns/names.ts';
import { formatSrv } from '../dns/record-set.ts';
import { addressingOf, isDnsName, recordFor, type Addressing, type Subject } from './addressing.ts';
import { readPodAnnotations } from './annotations/pod-config.ts';
import { parseTarget } from './annotations/reader.ts';
import { candidate, type CandidateRecord, type Origin } from './candidate.ts';
import { awaitsAnswer, type Doubt } from './doubt.ts';
import { srvNamesOf, srvPrefixesOf, type HostnameSpec } from './hostname-spec.ts';
import { endpointInputs, type Inputs } from './inputs.ts';
import { namingOf, type Naming } from './naming.ts';
import type { NoticeKind } from './notice.ts';
import { GONE, type Endpoint, type Labels, type Listers, type Pod, type Port, type Service } from './objects.ts';
import type { RecordSettings } from './settings.ts';

const SRV_PRIORITY = 0;
const SRV_WEIGHT = 50;

/** One endpoint of a Service, and all that it adds to DNS. */
export interface ResolvedEndpoint {
  readonly endpoint: Endpoint;
  readonly ports: readonly Port[];
  readonly pod: Pod | undefined;
  /** The API server has said that its Pod does not exist. */
  readonly isDangling: boolean;
  readonly candidates: readonly CandidateRecord[];
  readonly notices: readonly EndpointNotice[];
  readonly doubt: Doubt | undefined;
  /** Present only while the endpoint or its Service is in doubt. */
  readonly inputs: Inputs | undefined;
  /** With `annotate-pods`: its first name, and the annotations that it gets once that name is live. */
  readonly advertised: { readonly name: string; readonly annotations: Labels; readonly isWritten: boolean } | undefined;
}

export interface EndpointNotice {
  readonly kind: NoticeKind;
  readonly text: string;
  /** The same for all endpoints that have the same problem, so that the Service reports it once. */
  readonly cause: string;
  readonly isAboutSrv?: boolean;
}

export interface EndpointContext {
  readonly service: Service;
  /** The hostnames that get records. None while the whole Service is in doubt. */
  readonly specs: readonly HostnameSpec[];
  /** For a Service that publishes SRV but no pod names: the namespace's specs that do name pods, oldest first. */
  readonly siblings: readonly HostnameSpec[];
  readonly settings: RecordSettings;
  readonly listers: Listers;
  /** Some doubt of the Service covers records, so their addresses must be checked against the inputs. */
  readonly needsInputs: boolean;
}

const NONE: readonly never[] = [];

/** `refusal` gives the endpoint no records, for that reason. */
export function resolveEndpoint(
  endpoint: Endpoint,
  ports: readonly Port[],
  context: EndpointContext,
  refusal?: Pick<Doubt, 'reason' | 'text'>,
): ResolvedEndpoint {
  const { listers } = context;
  const found = findPod(endpoint, listers);
  const pod = found === GONE ? undefined : found;
  const builder = new CandidateBuilder(endpoint, ports, pod, context);
  if (found === GONE) builder.skip('its Pod no longer exists; remove it from its EndpointSlice', 'waiting');
  else if (refusal) builder.noteDoubt(refusal.reason, refusal.text);
  else builder.build();

  const { candidates, notices, doubt, advertised } = builder;
  const needsAll = found !== GONE && (context.needsInputs || (doubt && !awaitsAnswer(doubt)));
  const fromSlice = doubt && { values: [parseTarget(endpoint.address) ?? endpoint.address], isComplete: true };
  return {
    endpoint,
    ports,
    pod,
    isDangling: found === GONE,
    // Copying drops the spare room that a growing array keeps.
    candidates: candidates.slice(),
    notices: notices.length > 0 ? notices : NONE,
    doubt,
    advertised,
    inputs: needsAll ? endpointInputs(endpoint, pod, listers) : fromSlice,
  };
}

function findPod({ podName, podUid }: Endpoint, listers: Listers): ReturnType<Listers['pod']> {
  const found = podName === undefined ? undefined : listers.pod(podName, podUid);
  return found === GONE || !podUid || !found?.uid || found.uid === podUid ? found : undefined;
}

/** The name that an SRV value points at, and how that name is addressed, which decides the port. */
interface SrvTarget {
  readonly podName: string | undefined;
  readonly addressing: Addressing;
  readonly role?: 'srv' | 'pod-srv';
  readonly ephemeral?: boolean;
}

/** Collects one endpoint's candidates, notices and doubt. */
class CandidateBuilder {
  readonly candidates: CandidateRecord[] = [];
  readonly notices: EndpointNotice[] = [];
  doubt: Doubt | undefined;
  advertised: ResolvedEndpoint['advertised'];

  constructor(
    private readonly endpoint: Endpoint,
    private readonly ports: readonly Port[],
    private readonly pod: Pod | undefined,
    private readonly context: EndpointContext,
  ) {}

  private get who(): string {
    const { podName, address } = this.endpoint;
    return podName ? `pod ${podName}` : `the endpoint ${quoted(address)}`;
  }

  build(): void {
    const { endpoint, pod } = this;
    const { specs, settings, listers } = this.context;
    if (specs.length === 0) return;
    const target = endpoint.isPredicted ? undefined : parseTarget(endpoint.address);
    const own = readPodAnnotations(pod, settings);
    for (const cause of own.remarks) this.notices.push({ kind: 'annotation', cause, text: `on ${this.who}, ${cause}` });
    if (own.fault) return this.noteDoubt('invalid', `on ${this.who}, ${own.fault}`);
    if (!target && !endpoint.isPredicted)
      return this.noteDoubt('invalid', `${this.who} has no valid IP address or DNS name; correct its EndpointSlice`);
    if (endpoint.podName !== undefined && !pod) return this.awaits('unseen', 'its Pod has not been seen yet');

    const subject: Subject = { endpoint, target, pod, podTargets: own.targets, listers };
    for (const spec of specs) {
      const addressing = addressingOf(spec, subject);
      if (addressing.kind === 'found') this.add(spec, subject, addressing, namingOf(spec, endpoint, pod), own.txt);
      else if (addressing.kind === 'doubt') this.awaits(addressing.reason, addressing.cause);
      else if (!spec.isFilteredOut) this.skip(addressing.cause, addressing.isComing ? 'waiting' : 'skipped');
    }
  }

  skip(cause: string, kind: NoticeKind): void {
    // Pods on different nodes can be skipped for the same cause.
    const general = cause.replace(this.endpoint.nodeName ?? '', '');
    this.notices.push({ kind, cause: general, text: `${this.who} is skipped: ${cause}.` });
  }

  noteDoubt(reason: Doubt['reason'], text: string): void {
    const { key, namespace } = this.context.service;
    const object = this.endpoint.podName ? `Pod ${namespace}/${this.endpoint.podName}` : `Service ${key}`;
    this.doubt ??= { scope: 'endpoint', reason, object, text };
  }

  private awaits(reason: Doubt['reason'], cause: string): void {
    this.noteDoubt(reason, `${this.who} cannot be published: ${cause}`);
  }

  private add(
    spec: HostnameSpec,
    subject: Subject,
    addressing: Addressing,
    naming: Naming,
    txt: readonly string[],
  ): void {
    const { config } = spec;
    const { podName, podUid, address, ready, serving, isPredicted = false } = this.endpoint;
    const origin: Origin = {
      id: podUid ?? podName ?? address,
      // Small enough to be stored in place, rather than as a heap number.
      rank: crc32(podName ?? parseTarget(address) ?? address) >>> 2,
      ready: config.readiness === 'all' || (config.readiness === 'serving' ? (serving ?? ready) : ready),
      predicted: isPredicted,
    };
    const records = addressing.values?.map(recordFor) ?? [{ type: config.families[0] ?? 'A', value: undefined }];
    if (records.length === 0) return;
    for (const cause of spec.isFilteredOut ? NONE : naming.problems)
      this.notices.push({ kind: 'skipped', cause, text: `${this.who} lacks a name: ${cause}.` });

    const { isPodAddress } = addressing;
    // Behind a path, a pod that is not ready has no other name.
    const isInHostname = config.publish.service && (origin.ready || config.expose?.byPath);
    for (const { type, value } of records) {
      for (const { name, ephemeral } of naming.names)
        this.candidates.push(candidate(spec, origin, 'pod', name, type, value, { isPodAddress, ephemeral }));
      if (isInHostname)
        this.candidates.push(candidate(spec, origin, 'service', spec.hostname, type, value, { isPodAddress }));
    }
    const firstName = naming.names[0]?.name;
    if (firstName)
      for (const value of txt) this.candidates.push(candidate(spec, origin, 'pod', firstName, 'TXT', value));
    if (firstName && this.pod) this.addForPod(spec, origin, addressing, firstName);
    if (!this.context.settings.recordTypes.includes('SRV')) return;

    for (const { name: podName, ephemeral } of config.publish['pod-srv'] ? naming.names : NONE) {
      const target = { podName, addressing, role: 'pod-srv', ephemeral } as const;
      for (const port of this.ports)
        for (const prefix of srvPrefixesOf(spec, port)) this.addSrv(spec, origin, prefix + podName, port, target);
    }
    if (!origin.ready) return;
    const target = (!firstName && this.nameFromSibling(spec, subject)) || { podName: firstName, addressing };
    for (const port of this.ports)
      for (const name of srvNamesOf(spec, port)) this.addSrv(spec, origin, name, port, target);
  }

  /** What only a real pod gets: reverse names, and the annotations that tell it how it is reached. */
  private addForPod(spec: HostnameSpec, origin: Origin, addressing: Addressing, podName: string): void {
    const { values, isGiven, portFor } = addressing;
    if (!values) return;
    // An address that the Service's author wrote can be anybody's.
    for (const address of this.context.settings.createPtr && !isGiven ? values : NONE) {
      if (!isAddressType(recordFor(address).type)) continue;
      this.candidates.push(
        candidate(spec, origin, 'ptr', reverseNameOf(address), 'PTR', `${podName}.`, { podName, ephemeral: true }),
      );
    }
    if (
      !spec.config.annotatePods ||
      spec !== this.context.specs.find((it) => it.podNames.length > 0 && !it.isFilteredOut)
    )
      return;
    const ports = this.ports.flatMap((port): [string, number][] => {
      const reached = portFor(port);
      return reached.kind === 'port' ? [[port.name || String(port.port), reached.port]] : [];
    });
    const annotations = advertise(podName, values, ports);
    const isWritten = Object.keys(statusChanges(this.pod as Pod, annotations)).length === 0;
    this.advertised = { name: podName, annotations, isWritten };
  }

  /** The name that another Service of the namespace gives this pod, preferably under the same hostname. */
  private nameFromSibling({ hostname }: HostnameSpec, subject: Subject): SrvTarget | undefined {
    const { endpoint, pod } = this;
    const selecting = this.selectingSiblings();
    for (const sibling of selecting.sort((a, b) => Number(b.hostname === hostname) - Number(a.hostname === hostname))) {
      const podName = namingOf(sibling, endpoint, pod).names[0]?.name;
      const addressing = podName ? addressingOf(sibling, subject) : undefined;
      if (addressing?.kind === 'found') return { podName, addressing };
    }
    return undefined;
  }

  private selectingSiblings(): HostnameSpec[] {
    const { pod, context } = this;
    return context.siblings.filter(({ service: { selector } }) => pod && selector && hasLabels(pod.labels, selector));
  }

  private addSrv(
    spec: HostnameSpec,
    origin: Origin,
    name: string,
    port: Port,
    { addressing, podName, role = 'srv', ephemeral = false }: SrvTarget,
  ): void {
    const target = podName ?? addressing.targets.filter(isDnsName).sort()[0];
    const reached = addressing.portFor(port);
    const skip = (cause: string): void => {
      const text = `${this.who} has no SRV value for port ${port.name || port.port}: ${cause}.`;
      if (!spec.isFilteredOut) this.notices.push({ kind: 'skipped', cause, text, isAboutSrv: true });
    };
    // A predicted pod may yet get a generated name, a sibling Service's name, or a balancer's DNS name.
    const mayGetTarget = (): boolean =>
      spec.podNames.length + this.selectingSiblings().length > 0 ||
      spec.kinds.some((kind) => kind === 'Balancer' || kind === 'ExternalEndpoint');
    if (origin.predicted && (target ? reached.kind !== 'port' : mayGetTarget())) {
      if (reached.kind !== 'missing' || reached.isComing)
        this.candidates.push(candidate(spec, origin, role, name, 'SRV', undefined, { ephemeral }));
      else skip(reached.cause);
    } else if (!isLegalName(name))
      skip(`${quoted(name)} is not a valid DNS name; give it a shorter label in srv-ports`);
    else if (reached.kind === 'missing') skip(reached.cause);
    else if (reached.kind === 'not-exposed') return;
    else if (!target) skip('it has no name for SRV to point at; publish pods too, or leave srv out of poddns/publish');
    else {
      const value = formatSrv({ priority: SRV_PRIORITY, weight: SRV_WEIGHT, port: reached.port, target });
      this.candidates.push(candidate(spec, origin, role, name, 'SRV', value, { podName, ephemeral }));
    }
  }
}
