import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

const YOUNG_GENERATION_BYTES = 8 * 2 ** 20;
const LOOK_EVERY_MS = 2;
const MOST_LOOKS = 1000;

/**
 * A controller is sized by its peak, which is the first sync. V8's defaults suit a process that is busy all the time,
 * and make that peak a third higher for no gain here. They are set from inside, so that they hold however it is started.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=20');
  setFlagsFromString('--no-turbo-inlining');
  // The young generation's limit is fixed before any script runs, but its growth can be stopped.
  let looks = 0;
  const timer = setInterval(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
    if ((young?.space_size ?? 0) < YOUNG_GENERATION_BYTES && ++looks < MOST_LOOKS) return;
    setFlagsFromString('--semi-space-growth-factor=1');
    clearInterval(timer);
  }, LOOK_EVERY_MS).unref();
}
