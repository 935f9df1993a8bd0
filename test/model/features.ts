import type { ModelService } from './cluster.ts';
import type { OurSet } from './markers.ts';
import { BAD_TARGET, givesAddress, hasTypo, hostnamesOf, isInDoubt, nameSetsOf, srvNameOf } from './oracle.ts';
import type { World } from './world.ts';

/** The features that have left their mark on what is being judged. An annotation that had no effect does not count. */
export function featuresIn(world: World, ours: readonly OurSet[]): string[] {
  return [...world.cluster.services.values()].flatMap((service) => {
    const sets = ours.filter((set) => set.service === service.key && !set.isParked);
    const features = sets.length > 0 ? featuresOf(world, service, sets) : {};
    return Object.keys(features).filter((feature) => features[feature]);
  });
}

function featuresOf({ cluster, zone }: World, service: ModelService, sets: readonly OurSet[]): Record<string, unknown> {
  const { key, annotations } = service;
  const pods = cluster.endpointsOf(key);
  const [backends, slices] = ['services', 'endpointslices'].map((it) => cluster.cloud.objectsOf(key, it));
  const hostnames = hostnamesOf(service);
  const holds = (value: string | undefined, among = sets) => among.some(({ values }) => values.includes(value!));
  const pooled = sets.filter(({ name }) => hostnames.includes(name));
  if (isInDoubt(service)) {
    return {
      'records kept through a typo': hasTypo(service),
      'records of a held Service': !hasTypo(service),
      'slices of a Service in doubt': slices.length > 0,
    };
  }
  return {
    'dangling endpoint': pods.some(({ isDangling }) => isDangling),
    'bad value on a pod': pods.some(({ target }) => target === BAD_TARGET),
    'typo in a setting': annotations.tll,
    'templated names': annotations['pod-name'] && sets.some((set) => givesAddress(set) && !pooled.includes(set)),
    'TXT records': sets.some(({ type }) => type === 'TXT'),
    'set identifiers': sets.some(({ setIdentifier }) => setIdentifier),
    'resolved names': annotations.resolve && [...cluster.answers.values()].some((it) => holds(it)),
    'reverse names': sets.some(({ type }) => type === 'PTR'),
    "a pod's own SRV": sets.some(({ type, name }) => type === 'SRV' && !hostnames.map(srvNameOf).includes(name)),
    'serving pod that is not ready': annotations.readiness && pods.some(({ ready, ip }) => !ready && holds(ip, pooled)),
    'split horizon': zone.zone.visibility && nameSetsOf(service).some(({ side }) => side),
    [`exposed by ${annotations.expose}`]: annotations.expose && backends.length > 0,
  };
}
