import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { Failure } from '../../../core/result/failure';
import { SIDES, type Pair } from '../../../core/trace/difference/difference';
import { currentStamp } from '../fileStamp';
import type { TraceOrigin } from '../traceSource';
import type { Answers, Question, ThreadMessage } from './thread';

const HEAP_MB = 4096;

/** Two trace files as they were at one time, read and held by a thread of their own. */
export class OpenComparison {
  private readonly worker: Worker;
  private readonly stamps: Promise<string>;
  private readonly waiting = new Map<
    number,
    { resolve: (answer: never) => void; reject: (failure: Failure) => void }
  >();
  private lastId = 0;
  private ending: Failure | undefined;

  constructor(
    distFolder: string,
    private readonly origins: Pair<TraceOrigin>,
    onProgress: (fraction: number) => void,
  ) {
    this.stamps = this.currentStamps();
    this.worker = new Worker(join(distFolder, 'differenceThread.js'), {
      workerData: origins,
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
    });
    this.worker.on('message', (message: ThreadMessage) => {
      if (this.ending) return;
      if ('fraction' in message) return onProgress(message.fraction);
      const asker = this.waiting.get(message.id);
      this.waiting.delete(message.id);
      if (message.problem) asker?.reject(Failure.of(message.problem));
      else asker?.resolve(message.answer as never);
    });
    this.worker.on('error', ({ message }) =>
      this.end(new Failure('crash', `The traces could not be held (${message}).`, 'Record fewer steps.')),
    );
  }

  async ask<Asked extends Question>(question: Asked): Promise<Answers[Asked['kind']]> {
    // The first question starts the read, which must come after the stamps.
    await this.stamps;
    if (this.ending) throw this.ending;
    return new Promise((resolve, reject) => {
      this.waiting.set(++this.lastId, { resolve, reject });
      this.worker.postMessage({ id: this.lastId, question });
    });
  }

  async hasFileChanged(): Promise<boolean> {
    return (await this.stamps) !== (await this.currentStamps());
  }

  /** Frees the traces' memory, at once and wherever the thread is. */
  close(): void {
    this.end(
      new Failure('cancelled', 'Reading the traces was cancelled.', 'Read them again when you are ready.'),
    );
  }

  private async currentStamps(): Promise<string> {
    return (await Promise.all(SIDES.map((side) => currentStamp(this.origins[side].path)))).join();
  }

  private end(failure: Failure): void {
    this.ending ??= failure;
    void this.worker.terminate();
    for (const { reject } of this.waiting.values()) reject(this.ending);
    this.waiting.clear();
  }
}
