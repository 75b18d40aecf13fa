// Keeps what V8 compiled of a bundle, so that the next process does not compile it again. Node does this itself
// only from version 22.
import { mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { gunzipSync, gzipSync } from 'node:zlib';
import { homeFolder } from './environment';

type ModuleBody = (require: NodeJS.Require, filename: string, folder: string) => void;

function cachePathOf(bundle: string): string | undefined {
  try {
    return join(homeFolder(process.env, 'cache', 'cache'), `${basename(bundle)}.code.gz`);
  } catch {
    // A container's user may have no home folder.
    return undefined;
  }
}

/** V8 checks only its own version and the source's length, so the file also names the source's version. */
function readCode(path: string, stamp: Buffer): Buffer | undefined {
  try {
    // Damaged code would crash V8. The gzip's checksum finds the damage first.
    const content = gunzipSync(readFileSync(path), { chunkSize: 1 << 20 });
    return content.subarray(0, stamp.length).equals(stamp) ? content.subarray(stamp.length) : undefined;
  } catch {
    return undefined;
  }
}

function writeCode(path: string, stamp: Buffer, code: Buffer): void {
  const part = `${path}.${process.pid}`;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    try {
      writeFileSync(part, gzipSync(Buffer.concat([stamp, code]), { level: 0 }));
      renameSync(part, path);
    } finally {
      rmSync(part, { force: true });
    }
  } catch {
    // Without the file, the next start is only a little slower.
  }
}

/**
 * Runs a CommonJS bundle that exports nothing. V8 compiles a function at its first call, so the code is kept
 * at the exit, and only if `didItsWork` says that the usual functions have run.
 */
export function runWithCodeCache(bundle: string, didItsWork: (status: number) => boolean): void {
  const { ino, size, mtimeMs, ctimeMs } = statSync(bundle);
  const stamp = Buffer.from(
    `${JSON.stringify([bundle, ino, size, mtimeMs, ctimeMs, process.version, process.arch])}\n`,
  );
  const path = cachePathOf(bundle);
  const cachedData = path === undefined ? undefined : readCode(path, stamp);
  const source = `(function (require, __filename, __dirname) {${readFileSync(bundle, 'utf8')}\n})`;
  const script = new Script(source, { filename: bundle, ...(cachedData && { cachedData }) });
  if (path !== undefined && (!cachedData || script.cachedDataRejected)) {
    process.once('exit', (status) => {
      if (didItsWork(status)) writeCode(path, stamp, script.createCachedData());
    });
  }
  (script.runInThisContext() as ModuleBody)(createRequire(bundle), bundle, dirname(bundle));
}
