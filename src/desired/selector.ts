import type { Labels } from './objects.ts';

export type Selector = (labels: Labels) => boolean;

const KEY = '([A-Za-z0-9][\\w./-]*)';
const EXISTS = new RegExp(`^(!?)\\s*${KEY}$`);
const EQUALS = new RegExp(`^${KEY}\\s*(==|=|!=)\\s*([\\w./-]*)$`);
const IN_SET = new RegExp(`^${KEY}\\s+(in|notin)\\s*\\(([\\w./,\\s-]*)\\)$`);

function parseRequirement(text: string): Selector | undefined {
  const [, negated, present] = EXISTS.exec(text) ?? [];
  if (present) return (labels) => Object.hasOwn(labels, present) !== Boolean(negated);
  const [, key, operator, listed = ''] = EQUALS.exec(text) ?? IN_SET.exec(text) ?? [];
  if (!key) return undefined;
  const values: (string | undefined)[] = listed.split(',').map((value) => value.trim());
  const wanted = operator !== '!=' && operator !== 'notin';
  return (labels) => values.includes(labels[key]) === wanted;
}

/** Reads a Kubernetes label selector, such as `tier=db,env in (prod,test),!legacy`. */
export function parseSelector(text: string): Selector | undefined {
  const requirements = text.split(/,(?![^(]*\))/).map((part) => parseRequirement(part.trim()));
  if (!requirements.every((requirement) => requirement !== undefined)) return undefined;
  return (labels) => requirements.every((matches) => matches(labels));
}

export function hasLabels(labels: Labels, wanted: Labels): boolean {
  return Object.entries(wanted).every(([key, value]) => labels[key] === value);
}
