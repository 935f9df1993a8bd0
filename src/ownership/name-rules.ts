import { isWildcard, isWithin } from '../dns/names.ts';
import type { NamespaceDomain } from '../desired/settings.ts';

// Which names a namespace may use at all, whoever else asks for them. Every record and every route passes through here.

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
  // Such a name can prove control of a domain (`_acme-challenge`) or speak for its mail (`_dmarc`).
  const hasUnderscore = name.startsWith('_') || name.includes('._');
  // A wildcard answers for those names too.
  const isSensitive = hasUnderscore || (type === 'TXT' && isWildcard(name));
  if (rules.length === 0 && !isSensitive) return undefined;

  const domains = rules
    .filter((rule) => rule.namespace === '*' || rule.namespace === namespace)
    .map(({ domain }) => domain.replaceAll('{namespace}', namespace));
  if (isSensitive) {
    if (domains.includes(name)) return undefined;
    const what = hasUnderscore ? 'a name with a label that starts with "_"' : 'TXT at a wildcard';
    return `${what} could be used to obtain the domain's certificates; choose another name, or have the administrator pass --namespace-domains=${namespace}=${name}`;
  }
  if (domains.some((domain) => isWithin(name, domain))) return undefined;
  return domains.length > 0
    ? `--namespace-domains gives the namespace ${namespace} only ${domains.join(', ')}; choose a name there`
    : `--namespace-domains gives the namespace ${namespace} no domain; have the administrator add one`;
}
