import { setImmediate as nextTurn } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { playHistory } from './history.ts';
import { playSharing } from './sharing.ts';

const MODELS = { controller: playHistory, sharing: playSharing };
const USAGE = `Usage: npm run test:histories -- [count] [first seed] [--model ${Object.keys(MODELS).join('|')}]`;
const MOST_SHOWN = 50;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { model: { type: 'string', default: 'controller' } },
});
const [count = 10_000, firstSeed = 1] = positionals.map(Number);
const play = MODELS[values.model as keyof typeof MODELS];
if (!play || !Number.isInteger(count) || count < 1 || !Number.isInteger(firstSeed)) {
  console.error(USAGE);
  process.exit(2);
}

// Most of the errors in a history are simulated, and their stacks would cost a good part of the run.
if (count > 1) Error.stackTraceLimit = 0;
const crashes: string[] = [];
process.on('unhandledRejection', (error: Error) => crashes.push(`the controller crashed: ${error.stack}`));

const began = performance.now();
const tally = new Map<string, number>();
let failures = 0;
for (let seed = firstSeed; seed < firstSeed + count; seed++) {
  const outcome = await play(seed).catch((error: Error) => ({ violations: [`${error.stack}`], trace: [], seen: [] }));
  await nextTurn();
  const violations = [...crashes.splice(0), ...outcome.violations];
  for (const what of outcome.seen) tally.set(what, (tally.get(what) ?? 0) + 1);
  if (count === 1) console.log([...outcome.trace, ...violations].join('\n'));
  if (violations.length === 0 || ++failures > MOST_SHOWN) continue;
  console.log(`Seed ${seed}: ${violations[0]}\n  Replay: npm run test:histories -- 1 ${seed} --model ${values.model}`);
}

const seconds = ((performance.now() - began) / 1000).toFixed(0);
if (count > 1) {
  const rows = [...tally].sort().map(([what, histories]) => `${String(histories).padStart(7)} ${what}`);
  console.log(`Histories with each feature:\n${rows.join('\n')}`);
}
console.log(`${count - failures} of ${count} histories passed in ${seconds} s, from seed ${firstSeed}.`);
process.exitCode = failures > 0 ? 1 : 0;
