import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

const YOUNG_GENERATION_BYTES = 8 * 2 ** 20;
const LOOK_EVERY_MS = 2;
const MOST_LOOKS = 1000;

/**
 * V8's defaults suit a process that is busy for hours. poddns is busy for a second and then nearly idle, and is sized
 * by its peak. They are changed from inside, so that this holds however it is started. Call it once modules have
 * loaded: after a flag has changed, Node compiles its own from source.
 */
export function tuneV8(): void {
  // Optimising all that is briefly hot takes as much CPU as the work itself. Later Nodes have a cheaper compiler for it.
  setFlagsFromString('--no-turbo-inlining');
  if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=500000');

  // Collecting in one go costs less in all, and V8 then starts no collections of its own while idle.
  setFlagsFromString('--no-incremental-marking');
  // Without it a compiler thread waits for this one to collect, while on exit this one waits for the compilers.
  process.once('exit', () => setFlagsFromString('--incremental-marking'));
  setFlagsFromString('--no-parallel-scavenge');
  setFlagsFromString('--heap-growing-percent=100');
  // The young generation's limit is fixed before any script runs, but its growth can be stopped.
  let looks = 0;
  const timer = setInterval(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
    if ((young?.space_size ?? 0) < YOUNG_GENERATION_BYTES && ++looks < MOST_LOOKS) return;
    setFlagsFromString('--semi-space-growth-factor=1');
    clearInterval(timer);
  }, LOOK_EVERY_MS).unref();
}
