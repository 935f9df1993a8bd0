#!/usr/bin/env node
import { CommanderError } from 'commander';
import { basename } from 'node:path';
import { parseArguments } from './program.ts';

const EXIT_ERROR = 2;
const EXIT_GRACE_MS = 100;

async function main(): Promise<number> {
  const name = basename(process.argv[1] ?? '').startsWith('kubectl-') ? 'kubectl poddns' : 'poddns';
  try {
    const parsed = parseArguments(name, process.argv.slice(2));
    return parsed ? await (await import('./invoke.ts')).invoke(parsed) : 0;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_ERROR;
    throw error;
  }
}

// Node exits 1 on an uncaught error, but from `diff` that code means that DNS differs.
process.on('uncaughtException', (error: NodeJS.ErrnoException) => {
  if (error.code === 'EPIPE') return;
  process.stderr.write(`error: poddns has a bug; please report it with this trace.\n${error.stack}\n`);
  process.exit(EXIT_ERROR);
});
process.exitCode = EXIT_ERROR;

void main().then(async (code) => {
  process.exitCode = code;
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  );
  // Let Node end by itself: on Node 24, process.exit() can hang while V8 is still compiling in the background.
  // The timer fires only if something, such as an SDK's idle connection, keeps the process alive.
  setTimeout(() => process.exit(), EXIT_GRACE_MS).unref();
});
