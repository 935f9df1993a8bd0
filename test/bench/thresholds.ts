import { OBJECTS_WORTH_A_REQUEST, PAGE_SIZE } from '../../src/kube/list.ts';
import { LONGEST_VALUE_LIST, MOST_WATCHES, NEVER_SHARING } from '../../src/kube/pod-watches.ts';
import { nameCount, published, type Group } from './objects.ts';
import { poddns } from './programs.ts';
import { count, duration, median, met, progress, range, times, type Options, type Result } from './report.ts';
import { stageFor } from './stage.ts';
import { usageOf } from './usage.ts';

const ROUNDS = 3;
const MOST_STEP = 1.5;
const PODS_IN_A_TEAM = 20;
const ALL_PODS = 8000;
/** With its comma, each of these names adds 20 characters to a label selector. */
const longName = (index: number): string => `long-name-${String(index).padStart(9, '0')}`;

/** One cluster, of which each case publishes a part. Each pair of parts lies on both sides of one threshold. */
function plan() {
  const breakEven = NEVER_SHARING + Math.floor(ALL_PODS / (PODS_IN_A_TEAM + OBJECTS_WORTH_A_REQUEST));
  const teams = range(breakEven + 2).map((index) => published(`team-${index}`, `app-${index}`, PODS_IN_A_TEAM));
  const crowd = range(LONGEST_VALUE_LIST / 20 + 1).map((index) => published('crowded', longName(index), 10));
  const pages = [published('full-page', 'full', PAGE_SIZE), published('two-pages', 'over', PAGE_SIZE + 1)];
  const pairs = [
    {
      threshold: `A watch for each of ${MOST_WATCHES} namespaces, or a shared one for ${MOST_WATCHES + 1}`,
      sides: [teams.slice(0, MOST_WATCHES), teams.slice(0, MOST_WATCHES + 1)],
    },
    {
      threshold: `A list for each of ${breakEven - 2} namespaces, or one for ${teams.length}`,
      sides: [teams.slice(0, breakEven - 2), teams],
    },
    {
      threshold: `A selector that names ${crowd.length - 1} Services' pods, or an open one for ${crowd.length}`,
      sides: [crowd.slice(1), crowd],
    },
    { threshold: `One page of ${PAGE_SIZE} pods, or two`, sides: pages.map((it) => [it]) },
  ];
  for (const [pair, { sides }] of pairs.entries())
    for (const [side, groups] of sides.entries())
      for (const group of groups) group.labels = { ...group.labels, [`case-${pair}-${side}`]: 'true' };

  const served = [...teams, ...crowd, ...pages];
  const spare = ALL_PODS - served.reduce((sum, { pods }) => sum + pods, 0);
  const others: Group[] = [
    { namespace: 'crowded', name: 'neighbour', pods: 1000 },
    { namespace: 'other', name: 'other', pods: spare - 1000 },
  ];
  return { pairs, layout: { groups: [...served, ...others], nodes: 20, directSlices: true } };
}

/** Whether one more namespace, Service or pod ever makes reading the cluster much slower. */
export async function thresholds({ rounds = ROUNDS, timeoutMs }: Options): Promise<Result> {
  const { pairs, layout } = plan();
  const { kubeconfig } = await stageFor(layout);
  const figures = [];
  for (const [pair, { threshold, sides }] of pairs.entries()) {
    progress(threshold);
    const samples = sides.map((): number[] => []);
    for (let round = 0; round < rounds; round++) {
      for (const [side, groups] of sides.entries()) {
        const flags = [`--label-filter=case-${pair}-${side}`, '--output=zone'];
        const { ms, stdout } = await usageOf(await poddns('records', { kubeconfig, flags }), timeoutMs);
        const names = new Set(stdout.match(/^\S+(?= \d+ IN A )/gm)).size;
        if (names !== nameCount({ ...layout, groups })) throw new Error(`${threshold}: ${names} names are too few.`);
        samples[side].push(ms);
      }
    }
    figures.push({ threshold, belowMs: median(samples[0]), aboveMs: median(samples[1]) });
  }
  const table = {
    title: `\`records\` on both sides of each threshold, in a cluster of ${count(ALL_PODS)} pods`,
    columns: ['', 'Below', 'Above', 'Step', `Within ${MOST_STEP}×`],
    rows: figures.map(({ threshold, belowMs, aboveMs }) => {
      const step = aboveMs / belowMs;
      return [threshold, duration(belowMs), duration(aboveMs), times(step), met(Math.max(step, 1 / step) <= MOST_STEP)];
    }),
    notes: [`Medians of ${rounds}.`],
  };
  return { figures, tables: [table] };
}
