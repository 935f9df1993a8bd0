import type { Pod } from '../objects.ts';
import type { RecordSettings } from '../settings.ts';
import { AnnotationReader } from './reader.ts';
import { knownKeysOf } from './service-config.ts';

/** What a pod's own annotations ask for. */
export interface PodConfig {
  readonly targets: readonly string[] | undefined;
  readonly txt: readonly string[];
  /** The first bad value. */
  readonly fault: string | undefined;
  readonly remarks: readonly string[];
}

const POD_KEYS = ['target', 'txt'];
const UNANNOTATED: PodConfig = { targets: undefined, txt: [], fault: undefined, remarks: [] };

export function readPodAnnotations(pod: Pod | undefined, settings: RecordSettings): PodConfig {
  if (!pod || Object.keys(pod.annotations).length === 0) return UNANNOTATED;
  const reader = new AnnotationReader(pod.annotations, settings.annotationPrefixes);
  reader.rejectUnknownKeys(knownKeysOf(settings));
  const targets = reader.targets();
  const txt = reader.txtValues();
  // The other keys mean nothing on a pod, so misspelling one there changes nothing.
  const harmless = reader.faults.filter(({ key }) => !POD_KEYS.includes(key)).map(({ text }) => `${text}.`);
  const fault = reader.faults.find(({ key }) => POD_KEYS.includes(key))?.text;
  return { targets, txt, fault, remarks: [...reader.remarks, ...harmless] };
}
