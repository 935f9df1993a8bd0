import { isWildcard, isWithin } from '../dns/names.ts';
import type { SetKey } from '../dns/record-set.ts';
import { subjectNameOf } from '../desired/hostname-spec.ts';
import type { NamespaceDomain } from '../desired/settings.ts';

// Which names a namespace may use at all, whoever else asks for them. Every record and every route passes through here.

/** Such a name can prove control of a domain (`_acme-challenge`) or speak for its mail (`_dmarc`). */
function hasUnderscore(name: string): boolean {
  return name.startsWith('_') || name.includes('._');
}

/** Whether the name must be listed itself. TXT at a wildcard answers for the names with an underscore too. */
function isSensitive(name: string, type: string): boolean {
  return hasUnderscore(name) || (type === 'TXT' && isWildcard(name));
}

/**
 * The rule that keeps a namespace from publishing a name, as a clause with the remedy. For an SRV name that poddns
 * forms, pass its hostname.
 */
export function ruleAgainst(
  name: string,
  type: string,
  namespace: string,
  rules: readonly NamespaceDomain[],
): string | undefined {
  if (rules.length === 0 && !isSensitive(name, type)) return undefined;

  const domains = rules
    .filter((rule) => rule.namespace === '*' || rule.namespace === namespace)
    .map(({ domain }) => domain.replaceAll('{namespace}', namespace));
  if (isSensitive(name, type)) {
    if (domains.includes(name)) return undefined;
    const what = hasUnderscore(name) ? 'a name with a label that starts with "_"' : 'TXT at a wildcard';
    // The first entry limits every namespace to what is listed.
    const others = rules.length === 0 ? ', with an entry for each domain in use' : '';
    return `${what} could be used to obtain the domain's certificates; choose another name, or have the administrator pass --namespace-domains=${namespace}=${name}${others}`;
  }
  if (domains.some((domain) => isWithin(name, domain))) return undefined;
  return domains.length > 0
    ? `--namespace-domains gives the namespace ${namespace} only ${domains.join(', ')}; choose a name there`
    : `--namespace-domains gives the namespace ${namespace} no domain; have the administrator add one`;
}

/**
 * What becomes of a stored set, by those rules. One that is only outside its namespace's domains is held, because a
 * mistyped entry would look the same.
 */
export function rulingOnStored(
  { name, type }: SetKey,
  namespace: string,
  rules: readonly NamespaceDomain[],
  prune: boolean,
): 'allowed' | 'held' | 'refused' {
  const subject = subjectNameOf(name, type);
  if (type === 'PTR' || !ruleAgainst(subject, type, namespace, rules)) return 'allowed';
  return prune || isSensitive(subject, type) ? 'refused' : 'held';
}
