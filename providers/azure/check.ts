import { ProviderError } from '../../src/base/errors.ts';
import { someOf } from '../../src/base/wording.ts';
import type { Caller, CheckResult } from '../../src/provider/provider.ts';
import type { ApiZone, AzureApi, Permission } from './api.ts';
import { actionOf } from './failures.ts';

const REVERSE_ZONE = /\.(in-addr|ip6)\.arpa$/i;

/** Asks Azure what our roles allow on a zone, which shows a missing role without a write. */
export async function checkRole(api: AzureApi, zone: ApiZone, caller: Caller): Promise<CheckResult> {
  const { service, tokens } = api;
  const result = (status: CheckResult['status'], message: string): CheckResult => ({ check: 'role', status, message });
  let permissions: Permission[];
  try {
    permissions = await api.listPermissions(zone, caller);
  } catch (error) {
    if (!(error instanceof ProviderError)) throw error;
    const reason = error.kind === 'denied' ? 'Azure did not allow the question' : error.message.replace(/\.$/, '');
    return result('warning', `What ${tokens.principal} may do in ${zone.name} is not known: ${reason}.`);
  }
  const written = REVERSE_ZONE.test(zone.name) ? ['PTR', 'TXT'] : ['A', 'AAAA', 'CNAME', 'SRV', 'TXT'];
  const missing = [
    ...written.flatMap((type) => (['write', 'delete'] as const).map((verb) => actionOf(service, { type, verb }))),
    ...service.types.map((type) => actionOf(service, { type, verb: 'read' })),
  ].filter((action) => !permissions.some((permission) => allows(permission, action)));
  if (missing.length === 0) return result('ok', `Azure allows ${tokens.principal} to change records in ${zone.name}.`);
  return result(
    'failed',
    `Azure does not allow ${tokens.principal} ${someOf(missing)}; give it the role ${service.role} on the zone ${zone.name}.`,
  );
}

/** Only a private zone has links. */
export function checkLinks({ name, numberOfVirtualNetworkLinks }: ApiZone): CheckResult[] {
  if (numberOfVirtualNetworkLinks !== 0) return [];
  const message = `No virtual network is linked to ${name}, so no client can resolve its names; link the clients' networks to it.`;
  return [{ check: 'network links', status: 'warning', message }];
}

function allows({ actions, notActions }: Permission, action: string): boolean {
  const matches = (pattern: string): boolean => {
    const literals = pattern.split('*').map((literal) => literal.replace(/\W/g, '\\$&'));
    return new RegExp(`^${literals.join('.*')}$`, 'i').test(action);
  };
  return actions.some(matches) && !notActions?.some(matches);
}
