import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { cpus, loadavg, totalmem } from 'node:os';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { node24Path, outputOf } from '../lab/process.ts';
import { azure } from './azure.ts';
import { bindBackend } from './bind-backend.ts';
import { capacity } from './capacity.ts';
import { peerChart } from './chart.ts';
import { replica } from './client-replica.ts';
import { client } from './client.ts';
import { expose } from './expose.ts';
import { features } from './features.ts';
import { floor } from './floor.ts';
import { google } from './google.ts';
import { parking } from './parking.ts';
import { peer, PEER_FLAGS } from './peer.ts';
import { imageFlags, nodeArgs, OWNER } from './programs.ts';
import { providers } from './providers.ts';
import { markdown, progress, type Options, type Result } from './report.ts';
import { shapes } from './shapes.ts';
import { soak } from './soak.ts';
import { borrowStage, lendStage, stopStage } from './stage.ts';
import { status } from './status.ts';
import { thresholds } from './thresholds.ts';

const scenarios: Record<string, (options: Options) => Promise<Result>> = {
  client,
  replica,
  peer,
  capacity,
  thresholds,
  parking,
  floor,
  providers,
  google,
  features,
  shapes,
  soak,
  status,
  expose,
  azure,
};

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Give a number above 0.');
  return Number(text);
}
const whole = (text: string): number => Math.ceil(positive(text));
const pattern = (text: string): RegExp => new RegExp(text, 'i');

const command = new Command('npm run bench --')
  .description('Measure the built poddns. Tables go to stdout, progress to stderr. Needs Linux and the lab.')
  .addArgument(new Argument('[scenario...]', 'By default, all').choices(Object.keys(scenarios)))
  .option('--pods <number>', 'Published pods in peer, floor, features and providers', whole)
  .option('--namespaces <numbers>', 'In peer, namespace counts with commas between', (text) =>
    text.split(',').map(whole),
  )
  .option('--rounds <number>', 'Timed starts and commands in peer, floor and thresholds', whole)
  .option('--scale <factor>', 'Multiply every size by this', positive, 1)
  .option('--moves <number>', 'Timed moves in each measurement', whole)
  .option('--only <pattern>', 'Only these programs, providers, features or shapes', pattern, /(?:)/)
  .option('--via <pattern>', 'In shapes, only these sources and providers', pattern, /(?:)/)
  .option('--timeout <seconds>', 'Give up on one command after this long', positive, 120)
  .option('--peer-flags <flags>', 'How external-dns is tuned', PEER_FLAGS)
  .option('--node-args <flags>', 'For the Node that runs poddns, such as --cpu-prof')
  .option('--json <file>', "Keep the figures here, beside other scenarios' that it already holds")
  .option('--chart <file>', 'Draw the figures of peer as SVG; with no scenario, from --json alone')
  .option('--keep <file>', 'Leave the last cluster up until interrupted, and describe it in this file')
  .option('--cluster <file>', 'Use the cluster that a run with --keep holds')
  .parse();
const flags = command.opts();
const options = { ...flags, timeoutMs: flags.timeout * 1000 } as Options;

// etcd and BIND then wait for no disk, whose speed varies more between machines than anything measured here.
if (existsSync('/dev/shm')) process.env.TMPDIR ??= '/dev/shm';
nodeArgs.push(...(flags.nodeArgs?.split(' ') ?? []));
if (flags.cluster) borrowStage(flags.cluster);

const saved = flags.json && existsSync(flags.json) ? JSON.parse(readFileSync(flags.json, 'utf8')) : {};
const nodeVersion = (await outputOf(node24Path(), ['--version'])).trim();
const machine = `${cpus().length} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${nodeVersion} with ${imageFlags().join(' ')}, load ${loadavg()[0].toFixed(1)} at the start`;
console.log(`${machine}\n`);

for (const name of command.args.length > 0 || flags.chart ? command.args : Object.keys(scenarios)) {
  try {
    // An idle cluster still takes CPU, and only providers can use the one that peer leaves.
    if (name !== 'providers') await stopStage();
    const result = await scenarios[name](options);
    console.log([`## ${name}\n`, ...result.tables.map(markdown)].join('\n'));
    saved[name] = { machine, ...result };
    if (flags.json) writeFileSync(flags.json, JSON.stringify(saved, null, 2));
  } catch (error) {
    process.exitCode = 1;
    console.error(`The scenario ${name} failed: ${(error as Error).stack}`);
  }
}

if (flags.chart) {
  if (!saved.peer) command.error('There are no figures to draw; run peer, or give --json a file that holds them.');
  writeFileSync(flags.chart, peerChart(saved.peer.figures));
}

if (flags.keep) {
  const { kubeconfig } = lendStage(flags.keep);
  const { env, flags: provider } = await bindBackend();
  const variables = Object.entries({ ...env, KUBECONFIG: kubeconfig }).map(([name, value]) => `${name}=${value}`);
  const byHand = [
    ...variables,
    node24Path(),
    ...imageFlags(),
    'dist/poddns.js run',
    ...provider,
    `--txt-owner-id=${OWNER}`,
  ].join(' ');
  progress(`Up until process ${process.pid} is interrupted. Pass --cluster ${flags.keep}, or run:\n${byHand}`);
} else {
  await stopStage();
  process.exit();
}
