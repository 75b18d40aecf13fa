import type { FileState, Outline, TraceMessage, TraceQuery } from '../../core/protocol/trace';
import type { Problem } from '../../core/result/failure';
import { currentStamp, MISSING } from './fileStamp';
import type { TraceOrigin } from './traceSource';
import { TraceVersion } from './traceVersion';

/** The file is polled, because a cluster's file systems send no events for what another node writes. */
const POLL_MS = 300;
const CANCELLED: Problem = {
  kind: 'cancelled',
  cause: 'Reading the trace was cancelled.',
  remedy: 'Read it again when you are ready.',
};

/** The trace that a page shows. When its file is rewritten, it stays until the new one has been read in full. */
export class OpenTrace {
  private shown: TraceVersion | undefined;
  /** The file's newer version, and the stamp at which that had come to rest. */
  private newer: { version: TraceVersion; stamp: string } | undefined;
  private state: FileState = { kind: 'current' };
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly distFolder: string,
    private readonly origin: () => TraceOrigin,
    private readonly post: (message: TraceMessage) => void,
  ) {}

  /** Only `open` reads the file, since any other query is about the version that the page already has. */
  ask(id: number, query: TraceQuery): void {
    if (query.kind === 'open') {
      if (!this.shown || this.shown.hasEnded) {
        this.close();
        this.shown = this.start();
        this.watch(this.shown, undefined);
      }
      this.post({ kind: 'trace-file', state: this.state });
    }
    if (this.shown) this.shown.ask(id, query);
    else this.post({ kind: 'trace-answer', id, problem: CANCELLED });
  }

  /** Shows the newer version although it is cut short, as a program that crashed leaves it. */
  showIncomplete(): void {
    const version = this.newer?.version;
    if (version?.reading?.outline) this.turnTo(version, version.reading.outline);
  }

  /** Frees the trace's memory and stops watching its file. */
  close(): void {
    clearTimeout(this.timer);
    this.dropNewer();
    this.shown?.end(CANCELLED);
    this.shown = undefined;
    this.state = { kind: 'current' };
  }

  private start(): TraceVersion {
    const version: TraceVersion = new TraceVersion(this.distFolder, this.origin(), (message) => {
      if (version === this.shown) this.post(message);
    });
    return version;
  }

  private watch(shown: TraceVersion, lastStamp: string | undefined): void {
    clearTimeout(this.timer);
    const poll = async (): Promise<void> => {
      const [shownStamp, stamp] = await Promise.all([shown.stamp, currentStamp(this.origin().path)]);
      if (shown !== this.shown) return;
      this.watch(shown, stamp);
      if (this.newer?.stamp !== stamp) this.dropNewer();
      if (stamp === shownStamp) this.tell({ kind: 'current' });
      else if (stamp !== lastStamp) this.tell({ kind: 'changing' });
      else if (stamp === MISSING) this.tell({ kind: 'deleted' });
      else this.readNewer(shown, stamp);
    };
    this.timer = setTimeout(() => void poll(), POLL_MS);
  }

  /** Called at each poll for as long as the file rests at a stamp other than the shown one's. */
  private readNewer(shown: TraceVersion, stamp: string): void {
    const { version } = (this.newer ??= { version: this.start(), stamp });
    const { reading } = version;
    if (!reading) this.tell({ kind: 'changing' });
    else if (reading.problem) this.tell({ kind: 'unreadable', problem: reading.problem });
    else if (reading.isCutShort && shown.reading?.isCutShort === false) this.tell({ kind: 'incomplete' });
    else this.turnTo(version, reading.outline);
  }

  private turnTo(version: TraceVersion, outline: Outline): void {
    const earlier = this.shown;
    this.shown = version;
    this.newer = undefined;
    this.state = { kind: 'current' };
    earlier?.end(CANCELLED);
    this.watch(version, undefined);
    this.post({ kind: 'trace-reread', outline });
  }

  private dropNewer(): void {
    this.newer?.version.end(CANCELLED);
    this.newer = undefined;
  }

  private tell(state: FileState): void {
    if (state.kind === this.state.kind) return;
    this.state = state;
    this.post({ kind: 'trace-file', state });
  }
}
