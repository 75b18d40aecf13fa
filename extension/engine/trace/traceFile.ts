import { closeSync, createReadStream, openSync, readSync, type Stats } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { Transform } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { Failure, messageOf } from '../../core/result/failure';
import { MAX_GZIP_RATIO, MAX_TRACE_BYTES, pastLimit } from '../../core/trace/limits';
import type { Trace } from '../../core/trace/model';
import { readArguments, TraceReader } from '../../core/trace/reading/reader';
import { reasonOf } from '../system/files';
import { currentStamp, stampOf } from './fileStamp';

const CHUNK_BYTES = 1 << 20;
/** Any compression ratio is accepted up to this size. */
const HARMLESS_BYTES = 64 << 20;
const USUAL_GZIP_RATIO = 15;
const SLOW_TAIL_BYTES = 64;
const MAX_ARGUMENT_BYTES = 1 << 20;
const CHANGED: [string, string][] = [['args', '(the file has changed since it was opened)']];

const tooLarge = (): Failure => pastLimit(`over ${MAX_TRACE_BYTES / 2 ** 30} GiB of text`);

/** A trace on disk, plain or gzipped, which is told by its content. */
export class TraceFile {
  private constructor(
    private readonly path: string,
    private readonly stats: Stats,
    /** Only in a plain file are offsets in the text offsets in the file. */
    private readonly encoding: 'plain' | 'gzip' | 'utf-16',
  ) {}

  static async open(path: string): Promise<TraceFile> {
    let reason = 'it is not a file';
    try {
      const stats = await stat(path);
      if (stats.isFile()) {
        const start = await readAt(path, 0, 2);
        const isGzip = start[0] === 0x1f && start[1] === 0x8b;
        return new TraceFile(path, stats, isGzip ? 'gzip' : utf16DecoderFor(start) ? 'utf-16' : 'plain');
      }
    } catch (error) {
      reason = reasonOf(error);
    }
    throw new Failure('input', `Cannot read ${path}: ${reason}.`, 'Check the path.');
  }

  async read(onProgress?: (fraction: number) => void): Promise<Trace> {
    if (this.stats.size > MAX_TRACE_BYTES) throw tooLarge();
    const reader = new TraceReader(this.stats.size * (this.encoding === 'gzip' ? USUAL_GZIP_RATIO : 1));
    if (this.encoding === 'plain') {
      this.feedPlain(reader, onProgress);
      return reader.finish();
    }
    const damage = await this.stream((chunk, fraction) => {
      reader.push(chunk);
      onProgress?.(fraction);
      return true;
    });
    return reader.finish(damage);
  }

  /** Reads straight into the reader's buffer, because a stream makes a new buffer for each chunk. */
  private feedPlain(reader: TraceReader, onProgress?: (fraction: number) => void): void {
    const descriptor = openSync(this.path, 'r');
    try {
      for (let done = 0, count = 1; done < this.stats.size && count > 0;) {
        count = reader.fill(CHUNK_BYTES / 4, (space) => readSync(descriptor, space));
        done += count;
        onProgress?.(done / this.stats.size);
      }
    } finally {
      closeSync(descriptor);
    }
  }

  /** Arguments stay in the file until asked for. A gzipped one is unpacked again up to them. */
  async argumentsAt(offset: number): Promise<[string, string][]> {
    const hasChanged = async (): Promise<boolean> => (await currentStamp(this.path)) !== stampOf(this.stats);
    if (await hasChanged()) return CHANGED;
    // The file may also change or go during the read, which takes seconds in a large gzip.
    const [read] = await Promise.allSettled([this.bytesAt(offset)]);
    if (await hasChanged()) return CHANGED;
    if (read.status === 'rejected') throw read.reason;
    return readArguments(read.value);
  }

  private async bytesAt(offset: number): Promise<Uint8Array> {
    if (this.encoding === 'plain') return readAt(this.path, offset, MAX_ARGUMENT_BYTES);
    const parts: Uint8Array[] = [];
    let passed = 0;
    await this.stream((chunk) => {
      if (passed + chunk.length > offset) parts.push(chunk.subarray(Math.max(offset - passed, 0)));
      return (passed += chunk.length) < offset + MAX_ARGUMENT_BYTES;
    });
    return Buffer.concat(parts);
  }

  /** Feeds the text as UTF-8 until `take` says false. Gives the damage, if the gzip has some. */
  private stream(take: (chunk: Uint8Array, fraction: number) => boolean): Promise<string | undefined> {
    const file = createReadStream(this.path, {
      highWaterMark: this.encoding === 'gzip' ? CHUNK_BYTES / 8 : CHUNK_BYTES,
    });
    const gunzip = this.encoding === 'gzip' ? createGunzip({ chunkSize: CHUNK_BYTES }) : undefined;
    const source = gunzip ? file.pipe(withSlowTail(this.stats.size)).pipe(gunzip) : file;
    let utf16: InstanceType<typeof TextDecoder> | undefined;
    let textBytes = 0;
    return new Promise<string | undefined>((resolve, reject) => {
      const feed = (chunk: Buffer): boolean => {
        if (textBytes === 0) utf16 = utf16DecoderFor(chunk);
        textBytes += chunk.length;
        if (textBytes > MAX_TRACE_BYTES) throw tooLarge();
        if (gunzip && textBytes > HARMLESS_BYTES && textBytes > MAX_GZIP_RATIO * gunzip.bytesWritten) {
          throw new Failure(
            'input',
            `The file unpacks to over ${MAX_GZIP_RATIO} times its size, as no real trace does.`,
            'If you trust it, unpack it yourself.',
          );
        }
        return take(
          utf16 ? Buffer.from(utf16.decode(chunk, { stream: true })) : chunk,
          (gunzip?.bytesWritten ?? file.bytesRead) / this.stats.size,
        );
      };
      source.on('data', (chunk: Buffer) => {
        try {
          if (!source.destroyed && !feed(chunk)) source.destroy();
        } catch (error) {
          source.destroy();
          reject(error instanceof Error ? error : new Error(String(error)));
        }
      });
      file.on('error', (error) =>
        reject(new Failure('input', `Cannot read ${this.path}: ${reasonOf(error)}.`, 'Check the file.')),
      );
      gunzip?.on('error', (error) => {
        const damage = `The gzip data ends early or is damaged (${messageOf(error)}).`;
        if (textBytes > 0) resolve(damage);
        else reject(new Failure('input', damage, 'Copy or record the trace again.'));
      });
      source.on('close', () => resolve(undefined));
    }).finally(() => file.destroy());
  }
}

/**
 * Passes a file's last bytes on one at a time. zlib discards what it has unpacked from a piece
 * that ends in an error, so a bad checksum or trailing text would cost good data.
 */
function withSlowTail(sizeBytes: number): Transform {
  let passed = 0;
  return new Transform({
    readableObjectMode: true,
    transform(chunk: Buffer, _, done) {
      const head = Math.min(Math.max(sizeBytes - SLOW_TAIL_BYTES - passed, 0), chunk.length);
      passed += chunk.length;
      if (head > 0) this.push(chunk.subarray(0, head));
      for (let i = head; i < chunk.length; i++) this.push(chunk.subarray(i, i + 1));
      done();
    },
  });
}

/** PowerShell saves redirected output as UTF-16. The reader takes UTF-8 as it is. */
function utf16DecoderFor(start: Uint8Array): InstanceType<typeof TextDecoder> | undefined {
  const encoding = getBOMEncoding(start) ?? 'utf-8';
  return encoding === 'utf-8' ? undefined : new TextDecoder(encoding);
}

export async function readAt(path: string, offset: number, length: number): Promise<Uint8Array> {
  const handle = await open(path);
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(length), 0, length, offset);
    return buffer.subarray(0, bytesRead);
  } finally {
    await handle.close();
  }
}
