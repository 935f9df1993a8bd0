import { load } from 'js-yaml';
import { readFileSync } from 'node:fs';
import type { Json } from '../lab/api.ts';

/** The chart values with which the webhook's page runs external-dns as a sidecar. */
export function webhookRecipe(): Json {
  return load(/```yaml\n(.*?)```/s.exec(readFileSync('docs/providers/webhook.md', 'utf8'))![1]) as Json;
}
