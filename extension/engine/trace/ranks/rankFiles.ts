import { availableParallelism, freemem } from 'node:os';
import { sum } from '../../../core/aggregation';
import { Failure, problemOf } from '../../../core/result/failure';
import type { DeviceSummary } from '../../../core/trace/analysis/summary';
import type { RankFile } from '../../../core/trace/ranks/numbering';
import type { RanksProgress } from '../../../core/trace/ranks/protocol';
import type { RankRow, RanksReport, SkippedFile } from '../../../core/trace/ranks/report';
import { findFiles, type FoundFile } from './findFiles';
import { RankThread } from './rankThread';
import type { Jobs } from './thread';

export interface RankFilesOptions {
  readonly distFolder: string;
  /** Files, and folders of them. */
  readonly paths: readonly string[];
  readonly isTrusted: boolean;
  /** Also keeps each device's full summary, of the whole trace or of one step. */
  readonly summarise?: Jobs['read']['summarise'];
}

const MAX_THREADS = 8;
/** A trace takes less memory than its text, and its text is seldom over this many times its gzip. */
const GZIP_RATIO = 20;

/** As many threads as there are cores, but no more than can each hold the largest trace. */
function threadsFor(found: readonly FoundFile[]): number {
  const largestBytes = found.reduce(
    (most, { file, sizeBytes }) => Math.max(most, sizeBytes * (file.endsWith('.gz') ? GZIP_RATIO : 1)),
    1,
  );
  const fitting = Math.floor(freemem() / largestBytes);
  return Math.max(Math.min(availableParallelism(), MAX_THREADS, found.length, fitting), 1);
}

/** The traces of several ranks. They are read once, in parallel, and only a digest of each is kept. */
export class RankFiles {
  private digests: Omit<Jobs['report'], 'step'> | undefined;
  private readonly summaries = new Map<string, string>();

  constructor(private readonly options: RankFilesOptions) {}

  /** Compares the ranks, in all their steps or in one. No thread outlives the call. */
  async report(
    step: string | undefined,
    signal: AbortSignal,
    onProgress: (progress: RanksProgress) => void,
  ): Promise<RanksReport> {
    const first = new RankThread(this.options.distFolder, signal);
    const threads = [first];
    const endAll = (): void => threads.forEach((thread) => thread.end());
    signal.addEventListener('abort', endAll);
    try {
      if (!this.digests) {
        const { found, skipped } = await findFiles(this.options.paths);
        for (let i = threadsFor(found); i > 1; i--)
          threads.push(new RankThread(this.options.distFolder, signal));
        const { files, unread } = await this.readAll(found, threads, signal, onProgress);
        this.digests = { files, skipped: [...unread, ...skipped] };
      }
      return await first.run('report', { ...this.digests, step });
    } catch (error) {
      if (!signal.aborted) throw error;
      throw new Failure(
        'cancelled',
        'Reading the traces was cancelled.',
        'Read them again when you are ready.',
      );
    } finally {
      signal.removeEventListener('abort', endAll);
      endAll();
    }
  }

  /** The summaries of a rank's devices, if `summarise` asked for them. */
  devicesOf({ file, deviceIndices }: RankRow): DeviceSummary[] {
    const all = JSON.parse(this.summaries.get(file) ?? '[]') as DeviceSummary[];
    return all.filter((_, i) => deviceIndices.includes(i));
  }

  private async readAll(
    found: readonly FoundFile[],
    threads: readonly RankThread[],
    signal: AbortSignal,
    onProgress: (progress: RanksProgress) => void,
  ): Promise<{ files: RankFile[]; unread: SkippedFile[] }> {
    const { isTrusted, summarise } = this.options;
    const totalBytes = sum(found.map(({ sizeBytes }) => sizeBytes));
    const outcomes = new Map<string, RankFile | SkippedFile>();
    let readBytes = 0;
    // The largest go first, so that the threads finish together. They all take from this one iterator.
    const queue = [...found].sort((a, b) => b.sizeBytes - a.sizeBytes).values();
    const work = async (thread: RankThread): Promise<void> => {
      for (const { file, name, sizeBytes } of queue) {
        let done = 0;
        const advance = (fraction: number): void => {
          readBytes += (fraction - done) * sizeBytes;
          done = fraction;
          onProgress({
            files: found.length,
            filesRead: outcomes.size,
            fraction: readBytes / (totalBytes || 1),
          });
        };
        try {
          const job = { origin: { path: file, isTrusted }, summarise };
          const { digest, summaries } = await thread.run('read', job, advance);
          outcomes.set(file, { file, name, digest });
          if (summaries !== undefined) this.summaries.set(file, summaries);
        } catch (error) {
          signal.throwIfAborted();
          const { cause, remedy } = problemOf(error);
          outcomes.set(file, { file, name, reason: `${cause} ${remedy}` });
        }
        advance(1);
      }
    };
    await Promise.all(threads.map(work));
    const inOrder = found.flatMap(({ file }) => outcomes.get(file) ?? []);
    return {
      files: inOrder.filter((own) => 'digest' in own),
      unread: inOrder.filter((own) => 'reason' in own),
    };
  }
}
