import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import { open, readdir, rename, rm, stat, type FileHandle } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** A draft untouched for this long is taken for a dead writer's. Too short a time costs a retry, never data. */
const ABANDONED_AFTER_MS = 10_000;
const LONGEST_PAUSE_MS = 40;

export function ifMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
  throw error;
}

/**
 * The right to replace a file, among processes. A writer creates its draft beside the file, and goes on only if it
 * then sees no other draft. The draft is thus both the lock and the new content, so breaking a lock also fences its
 * holder, whose rename fails. Lock libraries cannot do that, and write-file-atomic takes a short write for a whole one.
 */
export class FileLock {
  private constructor(
    private readonly path: string,
    private readonly draftPath: string,
    private readonly draft: FileHandle,
  ) {}

  static async take(path: string, signal: AbortSignal): Promise<FileLock> {
    // With no `.zone` in it, a draft matches no server's pattern for zone files.
    const prefix = `.poddns~${basename(path, '.zone')}~`;
    for (;;) {
      const draftPath = join(dirname(path), prefix + randomBytes(8).toString('hex'));
      const lock = new FileLock(path, draftPath, await open(draftPath, 'wx'));
      let isAlone = false;
      try {
        isAlone = await lock.isAlone(prefix);
      } finally {
        if (!isAlone) await lock.end();
      }
      if (isAlone) return lock;
      await sleep(Math.random() * LONGEST_PAUSE_MS, undefined, { signal });
    }
  }

  /** False if the file is no longer as it was at `read`, or the turn was taken away. */
  async replace(bytes: Buffer, read: Stats | undefined): Promise<boolean> {
    if (read) {
      // Only root may give a file away, but a member of its group may keep that.
      await this.draft
        .chown(read.uid, read.gid)
        .catch(() => this.draft.chown(-1, read.gid))
        .catch(() => undefined);
      await this.draft.chmod(read.mode);
    }
    await this.draft.writeFile(bytes);
    await this.draft.sync();
    // A person's editor takes no turn.
    const now = await stat(this.path).catch(ifMissing);
    if (now?.ino !== read?.ino || now?.size !== read?.size || now?.ctimeMs !== read?.ctimeMs) return false;
    return rename(this.draftPath, this.path).then(
      () => true,
      (error) => ifMissing(error) ?? false,
    );
  }

  async end(): Promise<void> {
    await Promise.allSettled([this.draft.close(), rm(this.draftPath, { force: true })]);
  }

  private async isAlone(prefix: string): Promise<boolean> {
    const folder = dirname(this.path);
    for (const name of await readdir(folder)) {
      const path = join(folder, name);
      if (!name.startsWith(prefix) || path === this.draftPath) continue;
      const rival = await stat(path).catch(ifMissing);
      if (rival && Math.abs(Date.now() - rival.mtimeMs) < ABANDONED_AFTER_MS) return false;
      await rm(path, { force: true });
    }
    return true;
  }
}
