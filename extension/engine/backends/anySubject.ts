// What CUDA and Python subjects have in common, for the editor and the command line.
import type { Owner } from '../../core/history/record';
import { acceptsOverride, applyOverrides, parseOverride, readCases } from '../../core/launch/annotation';
import { checkAnnotations, strayAnnotations } from '../../core/launch/checking';
import { caseOfText, parsePythonOverride } from '../../core/python/annotation';
import { checkPythonAnnotations, strayPythonAnnotations } from '../../core/python/checking';
import { hasPythonAxes, suggestPythonAxes } from '../../core/python/suggesting';
import type { Diagnostic, Launch } from '../../core/result/result';
import type { Settings } from '../../core/settings';
import { fileKindOf } from '../../core/source/fileKinds';
import { hasAxes, suggestAxes, type Suggestion } from '../../core/sweep/suggestions';
import { wantsCudaLaunch } from './cuda/launch/finding';
import type { Unsaved } from '../system/files';
import { fingerprinter } from './cuda/fingerprint';
import { wantsPythonLaunch } from './python/finding';
import { pythonFingerprinter } from './python/fingerprint';
import {
  acceptsPythonOverride,
  hasOwnLaunch,
  pythonSubjectsOf,
  pythonVariablesOf,
  readPythonSource,
  type PythonSource,
  type PythonBenchmark,
} from './python/benchmark';
import { readCudaSource, subjectsOf, type CudaSource, type CudaBenchmark } from './cuda/benchmark';

export type Source = CudaSource | PythonSource;
export type Benchmark = CudaBenchmark | PythonBenchmark;
export type KernelOutline = Benchmark['kernel'];

export const isPythonSource = (source: Source): source is PythonSource => 'index' in source;
export const isPythonSubject = (benchmark: Benchmark): benchmark is PythonBenchmark =>
  isPythonSource(benchmark.source);

export function readSource(
  file: string,
  unsaved?: Unsaved,
  isPython = fileKindOf(file) === 'python',
): Source {
  return isPython ? readPythonSource(file, unsaved) : readCudaSource(file, unsaved);
}

/** Each case of each kernel, or of one. `overrides` apply to the cases that have that name. */
export function benchmarksIn(
  source: Source,
  only?: KernelOutline,
  overrides: readonly string[] = [],
): Benchmark[] {
  const isWanted = (kernel: KernelOutline): boolean => only === undefined || kernel === only;
  return isPythonSource(source)
    ? source.kernels.filter(isWanted).flatMap((kernel) => pythonSubjectsOf(source, kernel, overrides))
    : source.kernels.filter(isWanted).flatMap((kernel) => subjectsOf(source, kernel, overrides));
}

/** A launch of another origin than the annotation ignores all of that. */
export function subjectsOfOrigin(
  source: Source,
  kernel: KernelOutline,
  origin: Launch['origin'] | undefined,
  overrides: readonly string[],
): Benchmark[] {
  const benchmarks = benchmarksIn(source, kernel, overrides);
  const [first] = benchmarks;
  if (!first || origin === undefined || origin === 'annotation')
    return benchmarks.map((benchmark) => ({ ...benchmark, origin }));
  if (isPythonSubject(first)) return [{ ...first, case: caseOfText(''), origin }];
  const bare = { ...first.kernel, comments: [] };
  return readCases(bare).map((target) => ({
    ...first,
    kernel: bare,
    case: applyOverrides(target, overrides),
    origin,
  }));
}

export const languageOf = (benchmark: Benchmark): 'cuda' | 'triton' | 'python' =>
  isPythonSubject(benchmark) ? benchmark.kernel.language : 'cuda';

export const wantsLaunch = (benchmark: Benchmark): boolean =>
  isPythonSubject(benchmark) ? wantsPythonLaunch(benchmark) : wantsCudaLaunch(benchmark);

export function hasLaunch(benchmark: Benchmark): boolean {
  if (!isPythonSubject(benchmark)) return benchmark.case.launch !== undefined;
  return hasOwnLaunch(benchmark) || (benchmark.capture ?? benchmark.inference?.annotation) !== undefined;
}

/** The name in `name=value`. It throws if the text is not of that form. */
export function overriddenName(source: Source, text: string): string {
  return (isPythonSource(source) ? parsePythonOverride(text) : parseOverride(text)).name;
}

export function takesOverride(benchmark: Benchmark, name: string): boolean {
  return isPythonSubject(benchmark)
    ? acceptsPythonOverride(benchmark, name)
    : acceptsOverride(benchmark.case, name);
}

/** Of the values that were given to a found launch, those that the kernel's annotation has not taken over since. */
export function overridesLeftTo(benchmark: Benchmark, overrides: readonly string[]): string[] {
  if (benchmark.case.launch) return [];
  const assigned = variableNamesOf(benchmark);
  return overrides.filter((text) => !assigned.includes(text.split('=', 1)[0]?.trim() ?? ''));
}

export function variableNamesOf(benchmark: Benchmark): string[] {
  return isPythonSubject(benchmark) ? pythonVariablesOf(benchmark) : [...benchmark.case.definitions.keys()];
}

export function withOverrides(benchmark: Benchmark, overrides: readonly string[]): Benchmark {
  if (!isPythonSubject(benchmark)) return { ...benchmark, case: applyOverrides(benchmark.case, overrides) };
  // An inferred launch takes them as it is found.
  return { ...benchmark, inference: undefined, overrides: [...(benchmark.overrides ?? []), ...overrides] };
}

export function hasAnyAxes(benchmark: Benchmark): boolean {
  return isPythonSubject(benchmark) ? hasPythonAxes(benchmark.kernel, benchmark.case) : hasAxes(benchmark.case);
}

export function suggestAnyAxes(benchmark: Benchmark): Suggestion[] {
  if (!isPythonSubject(benchmark)) return suggestAxes(benchmark.case);
  const { annotation } = benchmark.inference ?? {};
  return suggestPythonAxes(benchmark.kernel, annotation === undefined ? benchmark.case : caseOfText(annotation));
}

export function checkAnyAnnotations(source: Source): Diagnostic[] {
  const { file, lines } = source;
  return isPythonSource(source)
    ? checkPythonAnnotations(source.index, file, lines)
    : checkAnnotations(source, file, lines);
}

export function strayAnnotationsIn(source: Source): Diagnostic[] {
  const { file, lines } = source;
  return isPythonSource(source)
    ? strayPythonAnnotations(source.index, file, lines)
    : strayAnnotations(source, file, lines);
}

export function overloadsOf(source: Source, qualifiedName: string): KernelOutline[] {
  return source.kernels.filter((kernel) => kernel.qualifiedName === qualifiedName);
}

export function ownerOf({ source, kernel, case: target }: Benchmark): Owner {
  const { qualifiedName, start } = kernel;
  const nth = overloadsOf(source, qualifiedName).findIndex((each) => each.start === start);
  return { file: source.file, kernel: qualifiedName, nth, case: target.name };
}

/** Gives each kernel of the source a digest that changes whenever its result might. */
export function anyFingerprinter(
  source: Source,
  settings: Settings,
  folder: string,
): (kernel: KernelOutline) => string {
  if (isPythonSource(source)) return pythonFingerprinter(source, settings, folder);
  const ofCuda = fingerprinter(source, settings, folder);
  return (kernel) => ('language' in kernel ? '' : ofCuda(kernel));
}
