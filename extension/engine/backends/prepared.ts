// What preparing a benchmark gives. These values never change, and belong to no one GPU.
import type { CountedLaunch } from '../../core/counts/instrumenting';
import type { Code } from '../../core/history/record';
import type { Copy, CountedRun } from '../../core/protocol/counting';
import type { Problem } from '../../core/result/failure';
import type { Output } from '../../core/result/output';
import type { Distribution, Result, Warning } from '../../core/result/result';
import type { RooflineFacts } from '../../core/roofline/limit';
import type { Scope, Services, StageRequest } from '../gpu/services';
import type { CallOptions } from '../system/child';
import type { Profilable } from '../tools/profiling';
import type { AssembleRequest } from '../tools/ptxas';
import type { CheckRequest } from '../tools/sanitizer';
import type { Benchmark } from './backend';
import { logUnexpected, type ReferenceFailure } from './failures';
import type { Measurement, MeasureRequest } from './measure';
import type { Session } from './session';

/** The fields of a result that one stage knows. `assemble` works out the roofline, since counts may come later. */
export type Report = Partial<Omit<Result, 'roofline'>> & { rooflineFacts?: RooflineFacts | undefined };

/** A later report's fields replace an earlier one's, except that the environments are merged. */
export function mergeReports<Earlier extends Report>(earlier: Earlier, later: Report | undefined): Earlier {
  return { ...earlier, ...later, environment: { ...earlier.environment, ...later?.environment } };
}

export interface PrepareRequest extends StageRequest {
  /** A `baseline`, which a tuning's trial is too, is prepared without its reference. A `point` of a sweep gets no follow-up. */
  readonly role: 'single' | 'point' | 'baseline';
  /** It lasts for one run or one sweep, whose points can share compiled code in it. */
  readonly scope: Scope;
}

/** How far preparing a benchmark got. */
export interface Preparation {
  /** The benchmark with the launch that was found for it. */
  readonly benchmark: Benchmark;
  readonly report: Report;
  /** The error that stopped it, if one did. */
  readonly failure?: unknown;
  /** Whether `where` leaves this point out of its sweep. */
  readonly isDropped?: boolean;
  /** The files that gave its compiler flags. */
  readonly flagFiles?: readonly string[];
  code(): Code;
  /** What the back end adds to the report of a failure. */
  explain?(problem: Problem): Report;
}

/** A benchmark that is ready to be timed. The optional methods are stages that a back end may lack. */
export interface Prepared extends Preparation {
  /** Waits for the GPU's lock. */
  open(request: MeasureRequest): Promise<Session>;
  /** The same without its reference, and with a report that says why. */
  withoutReference(failure: Pick<ReferenceFailure, 'problem' | 'cause'>): Prepared;
  /** Gives the measurement with what can follow the time, such as a trace. It never throws. */
  followUp?(measurement: Measurement, request: StageRequest): Promise<Measurement>;
  /** In a sweep, which skips `followUp`, measures again if the time missed some work. It never throws. */
  confirmTime?(measurement: Measurement, request: StageRequest): Promise<Measurement>;
  /** Times it and a baseline by turns. Undefined if the baseline cannot be run as it was. */
  alternate?(baseline: BaselineRun, request: ComparedRun): Promise<Alternation | undefined>;
  /** Differences from a baseline's inputs that results do not show, as clauses. */
  doubtsAbout?(baseline: Code): string[];
  /** Undefined if the launch has no one kernel that an instrumented copy can replace. */
  countable?(result: Result): Countable | undefined;
  checkable?(services: Services): Checkable;
  profilable?(services: Services, result: Result): Profilable;
}

export const isPrepared = (preparation: Preparation): preparation is Prepared => 'open' in preparation;

export interface Checkable extends Pick<CheckRequest, 'checked' | 'gpu' | 'ownFile'> {
  /** Ends the process that timed the launch. */
  readonly discard: () => void;
}

export interface Countable
  extends
    Pick<CountedLaunch, 'blockCount' | 'blockThreads' | 'buffersBytes'>,
    Pick<AssembleRequest, 'gpu' | 'beside' | 'python'> {
  /** All that the counts depend on besides the code. Without it, they are not cached. */
  readonly identity: unknown;
  readonly isPartOfCall: boolean;
  /** The threads of the timed launch, if the copy's run may start others. */
  readonly threadCount?: number | undefined;
  /** Runs the launch and then its copy. `options` are for that call. */
  run(copy: Copy, request: StageRequest, options: CallOptions): Promise<CountedRun>;
}

/** A run that is compared with a baseline. */
export interface ComparedRun extends StageRequest {
  readonly prepared: Prepared;
  readonly result: Result;
}

export interface BaselineRun {
  readonly result: Result;
  readonly code: Code;
  /** Whether it comes from the history. Otherwise it was prepared for this comparison. */
  readonly isKept: boolean;
  readonly notes: readonly string[];
  /** The ways in which a revision's baseline uses today's files, as clauses. */
  readonly gaps?: readonly string[];
}

export interface Alternation {
  readonly old: Distribution;
  readonly new: Distribution;
  /** The method itself may cause a change smaller than this. */
  readonly leastChangeUs: number;
  readonly output?: Output | undefined;
  readonly notes?: readonly string[];
}

/** Says why the outputs of a launch and its baseline gave no verdict. */
export const uncheckedNotes = (warnings: readonly Warning[]): string[] =>
  warnings.flatMap(({ kind, message }) =>
    kind === 'output-unchecked'
      ? `The outputs were not compared. ${message.replace(/\b(?:reference|other side)\b/g, 'baseline')}`
      : [],
  );

/** Prepares a benchmark, and logs a failure that is a defect in Kernel Lens. */
export async function prepare(benchmark: Benchmark, request: PrepareRequest): Promise<Preparation> {
  const preparation = await benchmark.prepare(request);
  logUnexpected(request.services.platform, preparation.failure);
  return preparation;
}
