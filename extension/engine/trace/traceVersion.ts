import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import type { TraceMessage, TraceQuery } from '../../core/protocol/trace';
import type { Problem } from '../../core/result/failure';
import { currentStamp } from './fileStamp';
import type { Reading, ThreadMessage } from './thread';
import type { TraceOrigin } from './traceSource';

const HEAP_MB = 4096;

/** One version of a trace file, read and held by a thread of its own. */
export class TraceVersion {
  /** The file's stamp just before the read began. */
  readonly stamp: Promise<string>;
  /** Undefined until the read has ended. */
  reading: Reading | undefined;
  private readonly worker: Worker;
  private readonly unanswered = new Set<number>();
  private ending: Problem | undefined;

  constructor(
    distFolder: string,
    origin: TraceOrigin,
    private readonly post: (message: TraceMessage) => void,
  ) {
    this.worker = new Worker(join(distFolder, 'traceThread.js'), {
      workerData: origin,
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
    });
    this.worker.on('message', (message: ThreadMessage) => this.receive(message));
    this.worker.on('error', (error) =>
      this.end({
        kind: 'crash',
        cause: `The trace could not be held (${error.message}).`,
        remedy: 'Record fewer steps.',
      }),
    );
    this.stamp = currentStamp(origin.path);
    void this.stamp.then(() => this.worker.postMessage('read'));
  }

  get hasEnded(): boolean {
    return this.ending !== undefined;
  }

  ask(id: number, query: TraceQuery): void {
    if (this.ending) return this.post({ kind: 'trace-answer', id, problem: this.ending });
    this.unanswered.add(id);
    void this.stamp.then(() => this.worker.postMessage({ id, query }));
  }

  /** Frees the trace's memory, at once and wherever the thread is. Every query then gets the problem. */
  end(problem: Problem): void {
    if (this.ending) return;
    this.ending = problem;
    this.reading = { problem };
    void this.worker.terminate();
    for (const id of this.unanswered) this.post({ kind: 'trace-answer', id, problem });
  }

  private receive(message: ThreadMessage): void {
    if (this.ending) return;
    if (message.kind === 'trace-answer') this.unanswered.delete(message.id);
    if (message.kind !== 'read') this.post(message);
    else if (message.reading.problem) this.end(message.reading.problem);
    else this.reading = message.reading;
  }
}
