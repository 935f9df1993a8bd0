import { execFileSync } from 'node:child_process';

/** Command-line tests run the bundle, so it must match the source. */
export default function buildOnce() {
  execFileSync(process.execPath, ['scripts/build.js'], { stdio: 'inherit' });
}
