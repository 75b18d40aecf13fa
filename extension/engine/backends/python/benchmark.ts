import type { CallPlan } from '../../../core/protocol/runner';
import {
  caseOfText,
  isReservedName,
  parsePythonOverride,
  readPythonCases,
  variablesOf,
  type PythonCase,
} from '../../../core/python/annotation';
import { indexPython, type PythonIndex, type PythonKernel } from '../../../core/python/kernels';
import type { Call } from '../../../core/call/call';
import type { Dependency, Inference, Launch } from '../../../core/result/result';
import { LineIndex } from '../../../core/source/positions';
import type { CaptureCommand } from '../../store/commands';
import { normaliseText, readText, type Unsaved } from '../../system/files';
import { rootOf } from '../../system/workspace';

export interface PythonSource {
  readonly file: string;
  readonly text: string;
  readonly lines: LineIndex;
  readonly unsaved: Unsaved;
  readonly kernels: readonly PythonKernel[];
  readonly index: PythonIndex;
}

export interface TritonCapture extends Pick<Call, 'site' | 'command'> {
  readonly folder: string;
  /** Whether the buffer has unsaved changes that the command, which reads the disk, has not seen. */
  readonly isBehind: boolean;
  /** Whether the user asked for its program to be run. */
  readonly isApproved: boolean;
  /** Where its result is kept. The first run saves it, if the kernels are still those that were captured. */
  readonly result: { readonly path: string; readonly isOfThisKernel: boolean };
}

export interface PythonBenchmark {
  readonly source: PythonSource;
  readonly kernel: PythonKernel;
  readonly case: PythonCase;
  /** As `name=value`. */
  readonly overrides?: readonly string[];
  readonly origin?: Launch['origin'] | undefined;
  /** In a sweep. */
  readonly point?: readonly number[];
  /** Capture anew with this, and remember it. */
  readonly command?: CaptureCommand;
  /** One of these is present once a launch has been looked for. */
  readonly capture?: TritonCapture;
  readonly inference?: Inference | undefined;
  /** The files that the search for a launch read. */
  readonly dependencies?: readonly Dependency[] | undefined;
}

export function readPythonSource(file: string, unsaved: Unsaved = new Map()): PythonSource {
  const buffer = unsaved.get(file);
  // An untitled buffer's name does not say that it is Python.
  const text = buffer === undefined ? readText(file) : normaliseText(buffer, file, true);
  const index = indexPython(text);
  return { file, text, lines: new LineIndex(text), unsaved, kernels: index.kernels, index };
}

export function pythonSubjectsOf(
  source: PythonSource,
  kernel: PythonKernel,
  overrides: readonly string[] = [],
): PythonBenchmark[] {
  return readPythonCases(kernel.comments).map((target) => ({ source, kernel, case: target, overrides }));
}

export function hasOwnLaunch({ kernel, case: target }: PythonBenchmark): boolean {
  return target.launch !== undefined || kernel.isReport;
}

/** Its annotation's, and those of an inferred launch. */
export function pythonVariablesOf({ case: target, inference }: PythonBenchmark): string[] {
  return variablesOf({
    statements: [...caseOfText(inference?.annotation ?? '').statements, ...target.statements],
  });
}

export function acceptsPythonOverride(benchmark: PythonBenchmark, name: string): boolean {
  return isReservedName(name) || pythonVariablesOf(benchmark).includes(name);
}

export function planOf(benchmark: PythonBenchmark, folder: string): CallPlan {
  const { source, kernel, case: target, overrides = [], inference, capture, point } = benchmark;
  const { file, text, lines } = source;
  const { name, qualifiedName, language, isReport } = kernel;
  // What stands in no file is placed at the kernel.
  const here = { line: lines.lineOf(kernel.nameSpan.start), column: 1 };
  const unsaved = [...source.unsaved].filter(([path]) => path.endsWith('.py') && path !== file);
  return {
    source: {
      file,
      text,
      folder,
      unsaved: Object.fromEntries(unsaved.map(([path, buffer]) => [path, normaliseText(buffer, path)])),
    },
    kernel: {
      name,
      qualifiedName,
      language,
      isReport,
      firstLine: lines.lineOf(kernel.start),
      line: here.line,
    },
    statements: [
      ...caseOfText(inference?.annotation ?? '').statements.map((each) => ({
        text: each.text,
        ...here,
        rank: 'inferred' as const,
      })),
      ...target.statements.map((each) => {
        const { line, column } = lines.rangeOf(each);
        return {
          text: each.text,
          line,
          column,
          rank: each.caseName === undefined ? ('shared' as const) : ('case' as const),
        };
      }),
      ...overrides
        .map(parsePythonOverride)
        // An inferred launch has the new values in its text.
        .filter((each) => isReservedName(each.name) || variablesOf(target).includes(each.name))
        .map((each) => ({ text: `${each.name} = ${each.value}`, ...here, rank: 'override' as const })),
    ],
    project: [...new Set([rootOf(file, folder), folder])],
    isApproved: hasOwnLaunch(benchmark) || (capture?.isApproved ?? false),
    capture: capture?.folder,
    point: point && [...point],
  };
}
