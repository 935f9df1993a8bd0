import { printable, someOf } from '../../base/wording.ts';
import type { ServiceStatus } from '../../controller/service-status.ts';
import type { ServiceKey } from '../../desired/objects.ts';
import type { Flags } from '../flags.ts';
import { nameOrderOf, sortedBy } from './report.ts';
import { aligned, colorsFor } from './terminal.ts';

/** A heading, and one line for each Service. */
export function statusTable(statuses: readonly ServiceStatus[], flags: Flags): string[] {
  const { green, red } = colorsFor(flags);
  const rowOf = ({ service, hostnames, podsPublished, podsWanted, parkedNames, problems }: ServiceStatus): string[] => [
    printable(service),
    someOf(hostnames, 1) || '-',
    `${podsPublished}/${podsWanted}`,
    String(parkedNames.length),
    problems[0] ? red(`${problems[0].reason}: ${printable(problems[0].message)}`) : green('in sync'),
  ];
  return aligned([['SERVICE', 'HOSTNAME', 'PODS', 'PARKED', 'STATUS'], ...statuses.map(rowOf)]);
}

export function goneLine(service: ServiceKey): string {
  return `${printable(service)}  is no longer published`;
}

export function statusAsJson(status: ServiceStatus): object {
  const { service, hostnames, podsPublished, podsWanted, parkedNames, problems } = status;
  return {
    service,
    hostnames,
    podsPublished,
    podsWanted,
    parkedNames: sortedBy(parkedNames, nameOrderOf),
    inSync: problems.length === 0,
    problems: problems.map(({ reason, message }) => ({ reason, message })),
  };
}
