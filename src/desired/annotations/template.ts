import { crc32 } from 'node:zlib';
import { isLegalName, MAX_LABEL_LENGTH, parseName } from '../../dns/names.ts';
import { parseKeyword, splitList } from '../../base/typed.ts';

const SERVICE_FIELDS = ['hostname', 'namespace', 'cluster'] as const;
const POD_FIELDS = ['pod', 'ordinal', 'node', 'zone', 'ip'] as const;
export const PLACEHOLDERS = [...POD_FIELDS, ...SERVICE_FIELDS, 'label:KEY'].map((field) => `{${field}}`);

export type ServiceField = (typeof SERVICE_FIELDS)[number];
export type Field = ServiceField | (typeof POD_FIELDS)[number] | `label:${string}`;

/** Text with fields between: `literals` has one entry more than `fields`. */
export interface Template {
  readonly literals: readonly string[];
  readonly fields: readonly Field[];
}

export const DEFAULT_POD_NAME: Template = { literals: ['', '.', ''], fields: ['pod', 'hostname'] };

/** Names whose first label starts with this hold markers. */
export const RESERVED_LABEL_START = '_poddns-';

/** Text made into one DNS label. Long text keeps a checksum, so that two long names stay apart. */
export function asLabel(text: string): string {
  if (/^[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?$/.test(text)) return text;
  const label = text.toLowerCase().replace(/[^a-z0-9-]/g, '-');
  const checksum = crc32(text).toString(16).padStart(8, '0');
  const fitted = label.length > MAX_LABEL_LENGTH ? `${label.slice(0, MAX_LABEL_LENGTH - 9)}-${checksum}` : label;
  return fitted.replace(/^-+|-+$/g, '');
}

export function splitTemplates(text: string): string[] {
  return splitList(text.replace(/\{[^{}]*\}/g, (placeholder) => placeholder.replace(/\s/g, '')));
}

function parseField(typed: string): Field | undefined {
  const labelKey = /^label:([\w./-]+)$/i.exec(typed)?.[1];
  return labelKey ? `label:${labelKey}` : parseKeyword(typed, [...SERVICE_FIELDS, ...POD_FIELDS]);
}

export function parseTemplate(typed: string): Template | undefined {
  const parts = typed.replace(/\.$/, '').split(/\{([^{}]*)\}/);
  const fields = parts.filter((_, index) => index % 2 === 1).map(parseField);
  if (!fields.every((field) => field !== undefined)) return undefined;
  const literals = parts.filter((_, index) => index % 2 === 0);
  const asciiLiterals = literals
    .join('{}')
    .split('.')
    .map((label) => (label.includes('{}') ? label.toLowerCase() : (parseName(label) ?? label)))
    .join('.')
    .split('{}');
  const template = { literals: asciiLiterals, fields };
  const sample = render(template, (field) => (field === 'hostname' ? 'a.b' : 'a'));
  const isName = asciiLiterals.length === literals.length && parseName(sample) === sample && sample.includes('.');
  return isName && !sample.startsWith('*') && !sample.startsWith(RESERVED_LABEL_START) ? template : undefined;
}

export function render({ literals, fields }: Template, valueOf: (field: Field) => string): string {
  return literals
    .map((literal, index) => (index < fields.length ? literal + valueOf(fields[index] as Field) : literal))
    .join('');
}

/** The template with the fields filled in that are the same for all of a Service's pods. */
export function bind(template: Template, values: Readonly<Record<ServiceField, string>>): Template {
  const isPodField = (field: Field): boolean => !Object.hasOwn(values, field);
  return {
    literals: render(template, (field) => (isPodField(field) ? '{}' : values[field as ServiceField])).split('{}'),
    fields: template.fields.filter(isPodField),
  };
}

/** Whether some pod could have this name under a bound template. Every field stands for text within one label. */
export function couldRender(template: Template, name: string): boolean {
  const patterns = template.literals.join('{}').split('.');
  const labels = name.split('.');
  return (
    isLegalName(name) &&
    patterns.length === labels.length &&
    patterns.every((pattern, index) => fits(pattern.split('{}'), labels[index] ?? ''))
  );
}

// A regular expression could backtrack for ever on a template of many fields.
function fits([first = '', ...rest]: string[], label: string): boolean {
  const last = rest.pop();
  if (last === undefined) return label === first;
  let position = first.length;
  for (const literal of rest) {
    position = label.indexOf(literal, position + 1);
    if (position < 0) return false;
    position += literal.length;
  }
  return label.startsWith(first) && label.endsWith(last) && position < label.length - last.length;
}

const FQDN_FIELD = /\{\{\s*\.(Name|Namespace)\s*\}\}/g;

/** Fills in `--fqdn-template`, which may be a list. */
export function renderFqdnTemplate(template: string, name: string, namespace: string): string[] {
  return splitList(template.replace(FQDN_FIELD, (_, field) => (field === 'Name' ? name : namespace)));
}
