import { domainToASCII } from 'node:url';

// Inside poddns a name is lower-case ASCII with no final dot, and a wildcard is a literal `*`.

export const MAX_LABEL_LENGTH = 63;
export const MAX_NAME_LENGTH = 253;

const LABEL = '[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9_])?';
const LEGAL_NAME = new RegExp(`^(?:\\*\\.)?${LABEL}(?:\\.${LABEL})*$`);

/** The inner form of a name that a server returned. */
export function canonicalName(name: string): string {
  return (name.endsWith('.') ? name.slice(0, -1) : name).toLowerCase();
}

export function isLegalName(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH && LEGAL_NAME.test(name);
}

/** The inner form of a name that a person typed, if it is one. An IP address is not a name. */
export function parseName(typed: string): string | undefined {
  // URL syntax would make domainToASCII cut or decode the text rather than refuse it.
  if (/[/\\?#%:@\s]/.test(typed)) return undefined;
  const name = canonicalName(/^[\x21-\x7e]*$/.test(typed) ? typed : domainToASCII(typed));
  return isLegalName(name) && !/(^|\.)\d+$/.test(name) ? name : undefined;
}

export function isWildcard(name: string): boolean {
  return name.startsWith('*.');
}

/** Whether `name` is `domain` or lies below it. */
export function isWithin(name: string, domain: string): boolean {
  return name.endsWith(domain) && (name.length === domain.length || name[name.length - domain.length - 1] === '.');
}

/** The name less its first label; empty for a single label. */
export function parentOf(name: string): string {
  const dot = name.indexOf('.');
  return dot < 0 ? '' : name.slice(dot + 1);
}

export function firstLabelOf(name: string): string {
  const dot = name.indexOf('.');
  return dot < 0 ? name : name.slice(0, dot);
}

export interface DomainFilter {
  /** Empty allows every name. An entry with a leading dot matches only the names below it. */
  readonly include: readonly string[];
  readonly exclude: readonly string[];
}

function isInAny(name: string, domains: readonly string[]): boolean {
  for (const domain of domains) if (domain[0] === '.' ? name.endsWith(domain) : isWithin(name, domain)) return true;
  return false;
}

export function passesFilter(name: string, { include, exclude }: DomainFilter): boolean {
  return (include.length === 0 || isInAny(name, include)) && (exclude.length === 0 || !isInAny(name, exclude));
}

/** Whether a zone can hold any name that the filter allows. */
export function zoneMayPassFilter(zoneName: string, filter: DomainFilter): boolean {
  return passesFilter(`_.${zoneName}`, filter) || filter.include.some((domain) => isWithin(domain, zoneName));
}
