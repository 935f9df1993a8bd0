const datasource = { type: 'prometheus', uid: '${datasource}' };
const scope = 'namespace="$namespace",job="$job"';

const all = (metric: string): string => `${metric}{${scope}}`;
const rate = (metric: string): string => `rate(${all(metric)}[$__rate_interval])`;
/** A standby's gauges say nothing about the zone. */
const ofLeader = (series: string): string => `${series} and on (instance) ${all('poddns_leader')} == 1`;
const latency = (quantile: number): string =>
  `histogram_quantile(${quantile}, sum by (le) (${rate('poddns_change_latency_seconds_bucket')}))`;

/** Title, description, query, and the value from which it is shown as a warning. */
const figures: [string, string, string, number?][] = [
  ['Leaders', 'There should be exactly one.', `sum(${all('poddns_leader')})`],
  ['Records owned', 'Record sets that carry our marker.', `sum(${ofLeader(all('poddns_records_owned'))})`],
  ['Backlog', 'Changes planned but not yet written.', `max(${ofLeader(all('poddns_backlog'))})`],
  ['Conflicts', 'Wanted records that belong to someone else.', `max(${ofLeader(all('poddns_conflicts'))})`, 1],
  ['Held deletions', 'Records kept for lack of evidence.', `max(${ofLeader(all('poddns_held_deletions'))})`, 1],
  ['Notices', 'Current notices. `poddns diff` prints them.', `max(${ofLeader(all('poddns_notices'))})`, 1],
];

/** Title, unit, and queries by legend. */
const graphs: [string, string, Record<string, string>][] = [
  ['Change-to-DNS latency', 's', { median: latency(0.5), '90th percentile': latency(0.9), '99th': latency(0.99) }],
  ['Changes', 'ops', { '{{action}}': `sum by (action) (${rate('poddns_changes_total')})` }],
  ['Backlog', 'short', { backlog: `max(${ofLeader(all('poddns_backlog'))})` }],
  [
    'Provider calls',
    'reqps',
    { '{{operation}} {{outcome}}': `sum by (operation, outcome) (${rate('poddns_provider_calls_total')})` },
  ],
  ['Time throttled', 'percentunit', { throttled: `sum(${rate('poddns_throttled_seconds_total')})` }],
  [
    'Time since a zone was read',
    's',
    { '{{zone}}': `time() - max by (zone) (${ofLeader(`${all('poddns_last_resync_timestamp_seconds')} > 0`)})` },
  ],
  ['Records by zone', 'short', { '{{zone}}': `max by (zone) (${ofLeader(all('poddns_records_owned'))})` }],
  ['Services in doubt', 'short', { '{{reason}}': `max by (reason) (${ofLeader(all('poddns_services_in_doubt'))})` }],
  ['New notices', 'ops', { notices: `sum(${rate('poddns_notices_total')})` }],
  ['Watch errors', 'ops', { '{{resource}}': `sum by (resource) (${rate('poddns_watch_errors_total')})` }],
  ['Leadership', 'short', { '{{instance}}': all('poddns_leader') }],
  ['CPU cores', 'short', { '{{instance}}': rate('process_cpu_seconds_total') }],
  ['Memory', 'bytes', { '{{instance}}': all('process_resident_memory_bytes') }],
];

const labelVariable = (name: string, series: string): object => ({
  name,
  type: 'query',
  datasource,
  query: `label_values(${series}, ${name})`,
  refresh: 2,
});

export function dashboard(): string {
  const stats = figures.map(([title, description, expr, warnFrom], index) => {
    const steps = [{ color: 'text', value: null }, ...(warnFrom ? [{ color: 'orange', value: warnFrom }] : [])];
    return {
      type: 'stat',
      title,
      description,
      gridPos: { x: index * 4, y: 0, w: 4, h: 4 },
      fieldConfig: { defaults: { thresholds: { mode: 'absolute', steps } }, overrides: [] },
      targets: [{ refId: 'A', expr, instant: true }],
    };
  });
  const series = graphs.map(([title, unit, queries], index) => ({
    type: 'timeseries',
    title,
    gridPos: { x: (index % 3) * 8, y: 4 + Math.floor(index / 3) * 8, w: 8, h: 8 },
    fieldConfig: { defaults: { unit, min: 0 }, overrides: [] },
    targets: Object.entries(queries).map(([legendFormat, expr], at) => ({ refId: 'ABC'[at], expr, legendFormat })),
  }));
  return JSON.stringify({
    title: 'poddns',
    uid: 'poddns',
    schemaVersion: 39,
    refresh: '30s',
    time: { from: 'now-3h', to: 'now' },
    templating: {
      list: [
        { name: 'datasource', type: 'datasource', query: 'prometheus' },
        labelVariable('namespace', 'poddns_leader'),
        labelVariable('job', 'poddns_leader{namespace="$namespace"}'),
      ],
    },
    panels: [...stats, ...series].map((panel, index) => ({ id: index + 1, datasource, ...panel })),
  });
}
