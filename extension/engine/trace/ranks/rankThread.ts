import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { Failure } from '../../../core/result/failure';
import type { Answers, Jobs, ThreadMessage } from './thread';

const HEAP_MB = 4096;
/** V8 would let this part of the heap grow to four times the size over the first few traces, and gain no speed. */
const YOUNG_HEAP_MB = 12;

/** A thread that does one job at a time. It stays warm between jobs, and is replaced if it crashes. */
export class RankThread {
  private worker: Worker | undefined;

  constructor(
    private readonly distFolder: string,
    private readonly signal: AbortSignal,
  ) {}

  run<Kind extends keyof Jobs>(
    kind: Kind,
    job: Jobs[Kind],
    onProgress?: (fraction: number) => void,
  ): Promise<Answers[Kind]> {
    this.signal.throwIfAborted();
    const worker = (this.worker ??= new Worker(join(this.distFolder, 'rankThread.js'), {
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MB, maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
    }));
    return new Promise((resolve, reject) => {
      worker.removeAllListeners('message').removeAllListeners('error').removeAllListeners('exit');
      worker.on('message', (message: ThreadMessage) => {
        if (message.kind === 'progress') onProgress?.(message.fraction);
        else if (message.kind === 'problem') reject(Failure.of(message.problem));
        else resolve(message.answer as Answers[Kind]);
      });
      const fail = (why: string): void => {
        if (this.worker === worker) this.worker = undefined;
        reject(new Failure('crash', `The trace could not be held (${why}).`, 'Record fewer steps.'));
      };
      worker.on('error', (error) => fail(error.message));
      worker.on('exit', () => fail('its thread ended'));
      worker.postMessage({ kind, ...job });
    });
  }

  /** Frees its memory, at once and wherever it is. A job that is running fails. */
  end(): void {
    void this.worker?.terminate();
    this.worker = undefined;
  }
}
