// What `measure` needs from a back end to time a launch.
import type { Sample, SampleRequest } from '../../core/protocol/worker';
import type { Judgement } from '../../core/reference/judging';
import type { Reference, Timing, Warning } from '../../core/result/result';
import type { Hardware } from '../../core/roofline/peaks';
import type { OpenWorker } from '../gpu/worker';
import type { Prepared, Report } from './prepared';

/** A GPU as one process sees it. */
export type Device = Pick<OpenWorker, 'gpu' | 'node' | 'startProbes' | 'readHealth' | 'copyGbps'>;

/** A process that holds the GPU's lock for one prepared benchmark. */
export interface Session<Own extends Prepared = Prepared> {
  readonly device: Device;
  /** Sets up the buffers, and runs the reference and the launch once. A reference throws a `ReferenceFailure`. */
  load(): Promise<Loaded>;
  /** The prepared benchmark with what running it has shown, such as its tuned configuration. */
  learned(): Promise<Own>;
  /** The same without what only the process can say, such as the files that it read. The first time is shown with it. */
  learnedSoFar?(): Own;
  /** Ends the process if the error may have left it unusable. */
  abandon(error: unknown): Promise<void>;
  /** Frees the buffers and the lock. It never throws. */
  release(): Promise<void>;
}

/** A launch that has run once, and can be sampled. */
export interface Loaded {
  /** The buffers that the launch overwrites. */
  readonly restored: string[];
  /** Whether the launch waits for the GPU, so that it cannot be queued behind a gate. */
  readonly waits?: boolean;
  /** Whether the floor of a sweep's other points does not apply to it. */
  readonly hasOwnFloor?: boolean;
  /** About how much of each sample is not the launch's time, if that cannot be subtracted. */
  readonly surplusUs?: number | undefined;
  readonly reference?: LoadedReference | undefined;
  /** Whether `verify` can give a verdict. The time is then shown before it. */
  readonly canVerify: boolean;
  take(request: SampleRequest): Promise<Sample[]>;
  describe(timed: Timed): Description;
  verify(timing: Timing): Promise<Judgement>;
}

export interface LoadedReference extends Pick<Reference, 'name' | 'call' | 'estimate'> {
  /** Whether it is known to solve the kernel's problem. Otherwise there is no speedup. */
  readonly isComparable: boolean;
  readonly waits?: boolean;
  readonly surplusUs?: number | undefined;
  readonly mayUseDefaultStream?: boolean;
}

export interface Timed {
  readonly timing: Timing;
  /** The GPU at the clocks that it ran at. */
  readonly hardware: Hardware;
  readonly copyGbps: number | undefined;
}

export interface Description {
  /** Its warnings come after all others. */
  readonly report: Report;
  /** The warnings that come first. They include those of the judgement. */
  readonly outputWarnings: (judgement: Judgement) => Warning[];
  /** Replaces the usual warning about samples that were not gated. */
  readonly ungatedWarnings?: Warning[];
}
