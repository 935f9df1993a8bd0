import type { ProviderError } from '../../src/base/errors.ts';
import type { Caller, CheckResult, Zone } from '../../src/provider/provider.ts';
import { pathOf, type Api } from './api.ts';
import { PERMISSIONS } from './failures.ts';
import type { ProjectLimits } from './limits.ts';

const TO_WRITE = PERMISSIONS['changes.create'];
const [TO_POLL] = PERMISSIONS['changes.get'];

export async function check(
  api: Api,
  limits: ProjectLimits,
  zones: readonly Zone[],
  caller: Caller,
): Promise<CheckResult[]> {
  const permissions = await Promise.all(zones.map((zone) => checkPermissions(api, zone, caller)));
  return [...permissions, checkLimits(limits)];
}

function checkLimits({ areAssumed, quota }: ProjectLimits): CheckResult {
  const figures =
    `${quota.resourceRecordsPerRrset} values in a set, and ${quota.rrsetAdditionsPerChange} additions, ` +
    `${quota.rrsetDeletionsPerChange} deletions and ${quota.totalRrdataSizePerChange} bytes in a change`;
  if (!areAssumed) return { check: 'limits', status: 'ok', message: `The project allows ${figures}.` };
  const message = `The project's limits cannot be read, so poddns assumes ${figures}; grant dns.projects.get.`;
  return { check: 'limits', status: 'warning', message };
}

/** Asks IAM whether a write would be allowed, without making one. */
async function checkPermissions(api: Api, zone: Zone, caller: Caller): Promise<CheckResult> {
  const result = (status: CheckResult['status'], message: string): CheckResult => ({ check: 'roles', status, message });
  const where = `the zone ${zone.name} (${zone.id})`;
  const call = {
    operation: 'managedZones.testIamPermissions',
    zone,
    path: `${pathOf(zone)}:testIamPermissions`,
    body: { permissions: [...TO_WRITE, TO_POLL] },
  } as const;
  return api
    .read(caller, call, ({ permissions: held = [] }: { permissions?: string[] }, { principal, project }) => {
      const missing = TO_WRITE.filter((permission) => !held.includes(permission));
      const remedy = 'grant roles/dns.admin, or a custom role with what is missing';
      if (missing.length > 0)
        return result('failed', `${principal} lacks ${missing.join(', ')} on ${where}; ${remedy}.`);
      if (!held.includes(TO_POLL)) {
        return result(
          'warning',
          `${principal} lacks ${TO_POLL} on ${where}, so readiness gates cannot pass; ${remedy}.`,
        );
      }
      return result('ok', `IAM lets ${principal} change ${where} of the project ${project}.`);
    })
    .catch(({ message }: ProviderError) => result('warning', `IAM did not say who may change ${where}. ${message}`));
}
