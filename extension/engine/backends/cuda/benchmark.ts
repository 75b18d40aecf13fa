import type { Capture } from '../../../core/capture/capture';
import { applyOverrides, readCases, type Case } from '../../../core/launch/annotation';
import type { Point } from '../../../core/launch/evaluator';
import type { Dependency, Inference, Launch, Setting } from '../../../core/result/result';
import { indexSource, type Kernel, type SourceIndex } from '../../../core/source/kernels';
import { LineIndex } from '../../../core/source/positions';
import type { CaptureCommand } from '../../store/commands';
import { readText, type Unsaved } from '../../system/files';

/** A source file as it was at one moment, with the other unsaved buffers of that moment. */
export interface CudaSource extends SourceIndex {
  readonly file: string;
  readonly text: string;
  readonly lines: LineIndex;
  readonly unsaved: Unsaved;
}

/** What one result is about: a kernel and one of its cases. */
export interface CudaBenchmark {
  readonly source: CudaSource;
  readonly kernel: Kernel;
  readonly case: Case;
  /** In a sweep. Without it, the first that `where` keeps. */
  readonly point?: Point | undefined;
  /** As `name=value`. The case has them already, and an inferred launch takes them too. */
  readonly overrides?: readonly string[];
  /** Where the launch must come from. */
  readonly origin?: Launch['origin'] | undefined;
  /** Capture anew with this. */
  readonly command?: CaptureCommand;
  /** One of these is present once a launch has been looked for. */
  readonly capture?: { readonly saved: Capture; readonly annotation?: string; readonly variables: Setting[] };
  readonly inference?: Inference;
  /** The files that the search for a launch read. */
  readonly dependencies?: readonly Dependency[];
}

export function readCudaSource(file: string, unsaved: Unsaved = new Map()): CudaSource {
  const text = readText(file, unsaved);
  return { file, text, lines: new LineIndex(text), ...indexSource(text), unsaved };
}

/** `overrides` are `name=value`, and apply to the cases that have that name. */
export function subjectsOf(source: CudaSource, kernel: Kernel, overrides: readonly string[] = []): CudaBenchmark[] {
  return readCases(kernel).map((target) => ({
    source,
    kernel,
    case: applyOverrides(target, overrides),
    overrides,
  }));
}

export function lineOf({
  source,
  kernel,
}: {
  source: Pick<CudaSource, 'lines'>;
  kernel: Pick<Kernel, 'nameSpan'>;
}): number {
  return source.lines.lineOf(kernel.nameSpan.start);
}
