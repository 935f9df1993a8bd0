import { load } from 'js-yaml';
import { readFileSync } from 'node:fs';
import { ALL_FLAGS } from '../../src/cli/flags.ts';
import { code, generatedNote, table } from './markdown.ts';

type Schema = Record<string, unknown> & { properties?: Record<string, Schema> };

/** A key of values.yaml with a comment above it. Keys without one only group others. */
interface Setting {
  path: string[];
  description: string;
  fallback: unknown;
}

const strings = { items: { type: 'string', minLength: 1 } };
const namespaces = { items: { type: 'string', pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$' } };
const objects = { items: { type: 'object' } };
const textByKey = { additionalProperties: { type: 'string' } };
const duration = { type: ['string', 'integer'], minimum: 0 };
const environment = { items: { type: 'object', required: ['name'] } };

/** What a default does not show, by the end of a setting's path. */
const constraints: Record<string, Schema> = {
  'provider.name': choicesOf('provider', ''),
  policy: choicesOf('policy'),
  logLevel: choicesOf('log-level'),
  logFormat: choicesOf('log-format'),
  allowExpose: { items: choicesOf('allow-expose') },
  zoneType: choicesOf('aws-zone-type', ''),
  zoneVisibility: choicesOf('zone-visibility', ''),
  'provider.embedded.service.type': { enum: ['LoadBalancer', 'ClusterIP'] },
  // These go into named.conf.
  exemptClients: { items: { type: 'string', pattern: '^[0-9a-fA-F]*[.:][0-9a-fA-F.:]+(/[0-9]{1,3})?$' } },
  responsesPerSecond: { maximum: 1000 },
  threads: { minimum: 1 },
  maxRecords: { minimum: 1 },
  tsigAlgorithm: choicesOf('rfc2136-tsig-secret-alg'),
  pullPolicy: { enum: ['Always', 'IfNotPresent', 'Never'] },
  digest: { pattern: '^(sha256:[0-9a-f]{64})?$' },
  port: { minimum: 1, maximum: 65_535 },
  maxValues: { minimum: 1, maximum: ALL_FLAGS['max-values'].max },
  exposeMaxPods: { minimum: 1 },
  nodes: { type: ['boolean', 'null'] },
  ttl: duration,
  linger: duration,
  namespaces,
  gatewayNamespaces: namespaces,
  env: environment,
  extraObjects: { items: { type: ['object', 'string'] } },
  ...each(
    ['domainFilters', 'excludeDomains', 'zoneIdFilters', 'resolveDomains', 'zones', 'args', 'extraArgs'],
    strings,
  ),
  ...each(['nameServers', 'addresses', 'namespaceDomains', 'exposeAnnotationPrefixes'], strings),
  ...each(['fqdnTemplate', 'migrateFromTxtOwner', 'resolver'], { type: ['string', 'array'], ...strings }),
  ...each(['labels', 'additionalLabels', 'commonLabels', 'podLabels', 'nodeSelector'], textByKey),
  ...each(['annotations', 'deploymentAnnotations', 'podAnnotations'], textByKey),
};

function choicesOf(flagName: string, ...more: string[]): Schema {
  const { choices = [], synonyms = {} } = ALL_FLAGS[flagName];
  return { enum: [...choices, ...Object.keys(synonyms), ...more] };
}

function each(names: string[], schema: Schema): Record<string, Schema> {
  return Object.fromEntries(names.map((name) => [name, schema]));
}

function readSettings(): Setting[] {
  const text = readFileSync('charts/poddns/values.yaml', 'utf8');
  const values = load(text);
  const settings: Setting[] = [];
  let path: string[] = [];
  for (const [, comment, indent, key] of text.matchAll(/^(?: *# (.*)\n)?( *)(\w+):/gm)) {
    path = [...path.slice(0, indent.length / 2), key];
    if (!comment) continue;
    const fallback = path.reduce((parent, name) => (parent as Record<string, unknown>)[name], values);
    settings.push({ path, description: comment, fallback });
  }
  return settings;
}

function schemaOf({ path, description, fallback }: Setting): Schema {
  const byDefault = Array.isArray(fallback)
    ? { type: 'array', ...objects }
    : typeof fallback === 'number'
      ? { type: 'integer', minimum: 0 }
      : { type: typeof fallback };
  return { description, ...byDefault, ...(constraints[path.join('.')] ?? constraints[path.at(-1)!]) };
}

export function valuesSchema(): string {
  const closed = (properties = {}): Schema => ({ type: 'object', additionalProperties: false, properties });
  // Helm passes these two to a subchart.
  const root = closed({ global: { type: 'object' }, enabled: { type: 'boolean' } });
  for (const setting of readSettings()) {
    const group = setting.path.slice(0, -1).reduce((parent, name) => (parent.properties![name] ??= closed()), root);
    group.properties![setting.path.at(-1)!] = schemaOf(setting);
  }
  return JSON.stringify({ $schema: 'http://json-schema.org/draft-07/schema#', ...root });
}

export function chartReadme(): string {
  const rows = readSettings().map(({ path, description, fallback }) => {
    const shown = JSON.stringify(fallback);
    const empty = ['""', '[]', '{}', 'null'].includes(shown);
    return [code(path.join('.')), empty ? '' : shown.length > 30 ? 'see values.yaml' : code(shown), description];
  });
  return `# The poddns chart

${generatedNote('values.yaml')}

[Installing](../../docs/install.md) shows its use, and [Flags](../../docs/flags.md) what the values turn into. An unknown key is an error.

${table(['Value', 'Default', 'Meaning'], rows)}
`;
}
