import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import { mkdir, readFile, realpath, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import pLimit from 'p-limit';
import { kindOf, type Change } from '../../src/dns/change.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { messageOf, ProviderError } from '../../src/base/errors.ts';
import { firstStale } from '../../src/provider/plain-dns.ts';
import type { Listing } from '../../src/provider/provider.ts';
import { newZoneText, ZoneDocument } from './document.ts';
import { ZoneSyntaxError } from './entries.ts';
import { ifMissing, FileLock } from './file-lock.ts';
import { IncludedFiles } from './includes.ts';
import { SIZE_LIMIT_TEXT, ZONE_FILE_LIMITS } from './limits.ts';

const NO_ROOM = ['ENOSPC', 'EDQUOT', 'EFBIG'];

interface Parsed {
  /** Unset while there is no file. */
  readonly bytes: Buffer | undefined;
  readonly document: ZoneDocument;
  readonly includes: IncludedFiles;
}

/**
 * One zone's file. It and the files that it includes are read for every call, since timestamps can miss an edit.
 * They are parsed again only when one has changed.
 */
export class ZoneFile {
  private parsed: Parsed | undefined;
  private readonly oneAtATime = pLimit(1);

  constructor(
    private readonly zone: string,
    private readonly path: string,
  ) {}

  list(knownVersion?: string): Promise<Listing | 'unchanged'> {
    return this.use('read', async () => {
      const { bytes, document, includes } = await this.load();
      const hash = createHash('sha256').update(bytes ?? '');
      for (const content of includes.allContents()) hash.update(`\0${content.length}\0`).update(content);
      const version = hash.digest('base64');
      return version === knownVersion ? 'unchanged' : { sets: document.allSets(), version };
    });
  }

  readNames(names: readonly string[]): Promise<RecordSet[]> {
    return this.use('read', async () => {
      const { document } = await this.load();
      return [...new Set(names)].flatMap((name) => document.setsAt(name));
    });
  }

  apply(changes: readonly Change[], signal: AbortSignal): Promise<void> {
    return this.use('write', async () => {
      await mkdir(dirname(this.path), { recursive: true });
      const lock = await FileLock.acquire((await realpath(this.path).catch(ifMissing)) ?? this.path, signal);
      try {
        await this.edit(changes, lock);
      } finally {
        await lock.release();
      }
    });
  }

  private async edit(changes: readonly Change[], lock: FileLock): Promise<void> {
    const { document, includes, stats } = await this.load();
    const stale = firstStale(changes, (name) => document.setsAt(name));
    if (stale) throw this.changed(`${stale.key.name} ${stale.key.type} in ${this.path}`);
    const edits = changes.filter((change) => kindOf(change) !== 'guard');
    if (edits.length === 0) return;

    for (const edit of edits) document.checkEditable(edit);

    // If the write fails, the edited document no longer matches the file, and must not be used again.
    this.parsed = undefined;
    document.edit(edits);
    const bytes = document.toBytes();
    if (!includes.fitBeside(bytes)) throw this.tooLarge('full', 'would pass');
    if (!(await lock.replace(bytes, stats))) throw this.changed(this.path);
    this.parsed = { bytes, document, includes };
  }

  private async load(): Promise<Parsed & { stats: Stats | undefined }> {
    const stats = await stat(this.path).catch(ifMissing);
    if (stats && !stats.isFile()) throw new ProviderError('denied', `${this.path} is not a file; move it away.`);
    if (stats && stats.size > ZONE_FILE_LIMITS.bytes) throw this.tooLarge('denied', 'is past');
    const bytes = stats && (await readFile(this.path));
    if (!bytes || !this.parsed?.bytes?.equals(bytes) || !(await this.parsed.includes.areUnchanged())) {
      // Let the old document be collected while the new one is built.
      this.parsed = undefined;
      this.parsed = { bytes, ...this.parse(bytes ?? Buffer.from(newZoneText(this.zone))) };
    }
    return { ...this.parsed, stats };
  }

  private parse(bytes: Buffer): Omit<Parsed, 'bytes'> {
    const includes = new IncludedFiles(dirname(this.path), bytes);
    if (!includes.fitBeside(bytes)) throw this.tooLarge('denied', 'is past');
    // Editors add a byte order mark, which name servers take for part of a name.
    const text = bytes.toString('latin1').replace(/^\xef\xbb\xbf/, '');
    try {
      return { document: new ZoneDocument(this.zone, { text, path: this.path, includes }), includes };
    } catch (cause) {
      if (!(cause instanceof ZoneSyntaxError)) throw cause;
      const remedy = cause.place
        ? 'correct that, and poddns will edit the file again'
        : 'add one, or delete the file to start afresh';
      throw new ProviderError('denied', `${cause.place ?? this.path}: ${cause.message}; ${remedy}.`);
    }
  }

  private use<Result>(verb: 'read' | 'write', task: () => Promise<Result>): Promise<Result> {
    return this.oneAtATime(task).catch((cause: NodeJS.ErrnoException) => {
      if (cause instanceof ProviderError) throw cause;
      if (cause.name === 'AbortError') {
        throw new ProviderError('unavailable', `Other poddns processes kept ${this.path} busy; try again.`);
      }
      const remedy = NO_ROOM.includes(cause.code ?? '')
        ? 'the file is as it was, so make room on its disk for a second copy'
        : `check that --zonefile-dir is a folder that poddns may ${verb}`;
      throw new ProviderError('denied', `Cannot ${verb} ${this.path} (${messageOf(cause)}); ${remedy}.`, { cause });
    });
  }

  private changed(what: string): ProviderError {
    return new ProviderError('stale', `Someone else has changed ${what} since it was read; try again.`);
  }

  private tooLarge(kind: 'full' | 'denied', verb: string): ProviderError {
    return new ProviderError(
      kind,
      `${this.path} ${verb} the limit of ${SIZE_LIMIT_TEXT}; spread the names over more zones.`,
    );
  }
}
