import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { basename, delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runInThisContext } from 'node:vm';

export const labDir = process.env.PODDNS_LAB_DIR || join(homedir(), '.cache', 'poddns-lab');

function findProgram(name: string, folders: string[]): string {
  const found = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
  if (!found) throw new Error(`${name} is not installed: run \`npm run lab:install\`.`);
  return found;
}

/** The full path of a program from the lab folder, PATH or /usr/sbin. */
export function toolPath(name: string): string {
  const lab = ['kubernetes', 'servers', 'moto'].map((prefix) => join(labDir, prefix, 'bin'));
  return findProgram(name, [...lab, ...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']);
}

/** The Node that the image uses. `toolPath` never finds it, so that it cannot replace the one under test. */
export const node24Path = (): string => findProgram('node', [join(labDir, 'node24', 'bin')]);

// Jest gives each test file its own modules and a copy of `process` that never emits 'exit'.
const host = runInThisContext('process') as NodeJS.Process & { labCleanups?: Set<() => void> };
const cleanups = (host.labCleanups ??= cleanUpAtExit());

function cleanUpAtExit(): Set<() => void> {
  const pending = new Set<() => void>();
  const cleanUp = (): void => [...pending].reverse().forEach((cleanup) => cleanup());
  host.once('exit', cleanUp);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    host.once(signal, () => {
      cleanUp();
      host.kill(host.pid, signal);
    });
  }
  return pending;
}

/** An empty folder that is removed at exit. */
export function tempDir(label = 'test'): string {
  const path = mkdtempSync(join(tmpdir(), `poddns-${label}-`));
  cleanups.add(() => rmSync(path, { recursive: true, force: true, maxRetries: 3 }));
  return path;
}

const handedOutPorts = new Set<number>();

async function canBind(port: number): Promise<boolean> {
  const tcp = createServer().listen(port, '127.0.0.1');
  const udp = createSocket('udp4').bind(port, '127.0.0.1');
  const results = await Promise.allSettled([once(tcp, 'listening'), once(udp, 'listening')]);
  await Promise.all([new Promise((done) => tcp.close(done)), new Promise<void>((done) => udp.close(done))]);
  return results.every((result) => result.status === 'fulfilled');
}

/** A loopback port free for TCP and UDP, below the range from which outgoing connections take theirs. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(11_000, 32_000);
    if (handedOutPorts.has(port)) continue;
    handedOutPorts.add(port);
    if (await canBind(port)) return port;
  }
}

export interface WaitOptions {
  timeoutMs?: number;
  intervalMs?: number;
  /** Ends the wait early, with the signal's reason. */
  signal?: AbortSignal;
}

/** Polls until `probe` returns something truthy, and returns that. A probe that throws is tried again. */
export async function waitFor<T>(
  what: string,
  probe: () => T | Promise<T>,
  { timeoutMs = 60_000, intervalMs = 50, signal }: WaitOptions = {},
): Promise<Exclude<NonNullable<T>, false>> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    let last: string;
    try {
      const value = await probe();
      if (value) return value as Exclude<NonNullable<T>, false>;
      last = String(value);
    } catch (error) {
      last = String(error);
    }
    signal?.throwIfAborted();
    if (Date.now() > deadline) throw new Error(`Waited ${timeoutMs} ms for ${what}; last saw: ${last}`);
    await sleep(intervalMs);
  }
}

export interface ProcessOptions {
  /** The whole environment. By default only PATH, so that no credentials or proxies are inherited. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  input?: string;
  /** Also copies its output to our stderr. */
  echo?: boolean;
  uid?: number;
  gid?: number;
}

export interface ProcessResult {
  /** Null when a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface LabProcess {
  pid: number;
  stdout(): string;
  stderr(): string;
  /** Both streams, as they arrived. */
  output(): string;
  running(): boolean;
  exited: Promise<ProcessResult>;
  signal(signal: NodeJS.Signals): void;
  /** Like `waitFor`, but fails at once if the process ends, and shows its last output on failure. */
  waitFor: typeof waitFor;
  /** Signals it (SIGTERM by default) and waits for its end; kills it after 20 s. */
  stop(signal?: NodeJS.Signals): Promise<ProcessResult>;
}

/** Starts a program, given by name (see `toolPath`) or by path. It is killed at exit if still running. */
export function startProcess(program: string, args: readonly string[], options: ProcessOptions = {}): LabProcess {
  const { input, echo, env = { PATH: process.env.PATH }, ...rest } = options;
  const child = spawn(program.includes('/') ? program : toolPath(program), args, { env, ...rest });
  const text = { stdout: '', stderr: '', both: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (chunk: string) => {
      text[stream] += chunk;
      text.both += chunk;
      if (echo) process.stderr.write(chunk);
    });
  }
  child.on('error', (error) => {
    text.stderr += error.message;
    text.both += error.message;
  });
  // A program may end without reading its input.
  child.stdin.on('error', () => {}).end(input);

  const kill = (): void => void child.kill('SIGKILL');
  cleanups.add(kill);
  const ended = new AbortController();
  const exited = new Promise<ProcessResult>((resolve) => {
    child.once('close', (code, signal) => {
      cleanups.delete(kill);
      ended.abort(new Error(`It ended with ${code ?? signal}`));
      resolve({ code, stdout: text.stdout, stderr: text.stderr });
    });
  });

  return {
    pid: child.pid ?? NaN,
    stdout: () => text.stdout,
    stderr: () => text.stderr,
    output: () => text.both,
    running: () => !ended.signal.aborted,
    exited,
    signal: (signal) => void child.kill(signal),
    waitFor: (what, probe, wait) =>
      waitFor(what, probe, { ...wait, signal: ended.signal }).catch((error: Error) => {
        throw new Error(`${basename(program)}, ${what}: ${error.message}\n${text.both.slice(-4000)}`);
      }),
    async stop(signal = 'SIGTERM') {
      child.kill(signal);
      const timer = setTimeout(kill, 20_000);
      return exited.finally(() => clearTimeout(timer));
    },
  };
}

/** Runs a program to its end, whatever its exit code. */
export const runProcess = (
  program: string,
  args: readonly string[],
  options?: ProcessOptions,
): Promise<ProcessResult> => startProcess(program, args, options).exited;

/** Runs a program that must succeed, and returns its stdout. */
export async function outputOf(program: string, args: readonly string[], options?: ProcessOptions): Promise<string> {
  const { code, stdout, stderr } = await runProcess(program, args, options);
  if (code !== 0) throw new Error(`${basename(program)} ${args.join(' ')} ended with ${code}:\n${stderr}${stdout}`);
  return stdout;
}
