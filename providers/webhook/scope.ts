import { canonicalName, parentOf, parseName, passesFilter, type DomainFilter } from '../../src/dns/names.ts';
import type { SidecarFilter } from './sidecar.ts';

/** The names that a sidecar serves. The protocol has no zones, so each domain of a filter stands for one. */
export class Scope {
  readonly zoneNames: ReadonlySet<string>;
  private readonly domains: DomainFilter;
  private readonly included: RegExp | undefined;
  private readonly excluded: RegExp | undefined;

  constructor(sidecar: SidecarFilter, ours: DomainFilter) {
    this.domains = { include: domainsOf(sidecar.include), exclude: domainsOf(sidecar.exclude) };
    this.included = compile(sidecar.regexInclude);
    this.excluded = compile(sidecar.regexExclude);
    const tops = this.domains.include.length > 0 ? this.domains.include : ours.include;
    this.zoneNames = new Set(tops.map((domain) => domain.replace(/^\./, '')));
  }

  serves(name: string): boolean {
    return passesFilter(name, this.domains) && this.included?.test(name) !== false && !this.excluded?.test(name);
  }

  /** The deepest zone that holds the name. */
  zoneOf(name: string): string | undefined {
    if (!name) return undefined;
    return this.zoneNames.has(name) ? name : this.zoneOf(parentOf(name));
  }
}

function domainsOf(entries: readonly string[] | null | undefined): string[] {
  return (entries ?? [])
    .map((entry) => canonicalName(entry.trim()))
    .filter(Boolean)
    .map((entry) => parseName(entry) ?? entry);
}

/** A Go pattern that JavaScript cannot parse is ignored. If the sidecar then drops a write, the next read shows it. */
function compile(pattern: string | null | undefined): RegExp | undefined {
  try {
    return pattern ? new RegExp(pattern.replace(/^\(\?i\)/, ''), 'iu') : undefined;
  } catch {
    return undefined;
  }
}
