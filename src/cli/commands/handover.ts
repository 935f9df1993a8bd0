import { UsageError } from '../../base/errors.ts';
import { quoted, someOf } from '../../base/wording.ts';
import type { Engine } from '../../controller/engine.ts';
import { ClusterError, readClusterId, type KubeApi } from '../../kube/api.ts';
import type { RecordSet } from '../../dns/record-set.ts';
import type { Invocation } from '../command-table.ts';
import type { Flags } from '../flags.ts';

// `purge` and `release` act on one cluster's records. An owner id alone does not say which cluster is meant: a staging
// cluster that was installed from production's values has production's owner id.

/** The id of the kubeconfig's cluster. Undefined if there is no kubeconfig, or if the cluster does not tell us. */
export async function clusterIdIfKnown(connect: () => Promise<KubeApi>, flags: Flags): Promise<string | undefined> {
  try {
    return await readClusterId(await connect());
  } catch (error) {
    const hasNoKubeconfig = error instanceof UsageError && !flags.kubeconfig && !flags.context;
    if (error instanceof ClusterError || hasNoKubeconfig) return undefined;
    throw error;
  }
}

/**
 * Refuses a plan that may be for the wrong cluster. If nothing has named the cluster, returns the one whose records
 * the plan changes, which the person must then confirm.
 */
export function checkCluster(engine: Engine, hasChanges: boolean, { flags, log }: Invocation): string | undefined {
  const { id, cluster, anyCluster } = engine.parts.owner.settings;
  if (!anyCluster) {
    if (flags['cluster-id'] !== undefined) return undefined;
    const sets = engine.zones.flatMap(({ contents }) => contents?.all() ?? []);
    const others = clustersIn(sets, engine).filter((it) => it !== cluster);
    if (others.length === 0) return undefined;
    const text = `This cluster is ${quoted(cluster)}, so the records that the owner id ${id} has from ${listed(others)} are left alone; if you mean those, pass that id as --cluster-id.`;
    if (!hasChanges) throw new UsageError(text);
    log.warn(text);
    return undefined;
  }

  const markers = engine.zones.flatMap(({ queue, contents }) =>
    [...queue.entries()].flatMap(([name]) => contents?.ownedAt(name).map(({ marker }) => marker) ?? []),
  );
  const clusters = clustersIn(markers, engine);
  const [found] = clusters;
  if (found === undefined) return undefined;
  if (clusters.length > 1)
    throw new UsageError(`The owner id ${id} has records from ${listed(clusters)}; choose one with --cluster-id.`);
  const text = `No cluster could be identified through a kubeconfig, and the records of the owner id ${id} are from ${listed(clusters)}`;
  if (flags.yes && !flags['dry-run'])
    throw new UsageError(`${text}; --yes is not enough, so if you mean that cluster, pass its id as --cluster-id.`);
  log.warn(`${text}.`);
  return found;
}

/** The clusters that these sets' markers name together with our owner id. */
function clustersIn(sets: readonly RecordSet[], { parts: { owner } }: Engine): string[] {
  const claims = sets.flatMap(({ type, values }) => (type === 'TXT' ? values.map((it) => owner.read(it)) : []));
  return [...new Set(claims.flatMap((claim) => (claim?.owner === owner.name ? (claim.cluster ?? []) : [])))].sort();
}

function listed(clusters: readonly string[]): string {
  return `the cluster${clusters.length > 1 ? 's' : ''} ${someOf(clusters.map(quoted), 10)}`;
}
