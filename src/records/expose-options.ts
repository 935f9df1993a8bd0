import type { AnnotationReader } from './annotation-reader.ts';
import type { RecordSettings } from './settings.ts';

export const EXPOSE_KINDS = ['LoadBalancer', 'NodePort', 'Ingress', 'HTTPRoute', 'TLSRoute'] as const;
export const EXPOSE_KEYS = ['expose', 'resolve-in-cluster'];

export interface ExposeOptions {
  readonly kind: (typeof EXPOSE_KINDS)[number];
}

export function readExposeOptions(reader: AnnotationReader, settings: RecordSettings): ExposeOptions | undefined {
  const kind = reader.keyword('expose', EXPOSE_KINDS);
  if (kind && !settings.allowExpose.includes(kind)) {
    reader.faults.push(
      `poddns/expose asks for ${kind}, which is not allowed; have the operator add it to --allow-expose`,
    );
  }
  return kind && { kind };
}
