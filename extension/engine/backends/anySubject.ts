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
  type PythonSubject,
} from './python/subject';
import { readSource, subjectsOf, type Source, type Subject } from './cuda/subject';

export type AnySource = Source | PythonSource;
export type AnySubject = Subject | PythonSubject;
export type AnyKernel = AnySubject['kernel'];

export const isPythonSource = (source: AnySource): source is PythonSource => 'index' in source;
export const isPythonSubject = (subject: AnySubject): subject is PythonSubject =>
  isPythonSource(subject.source);

export function readAnySource(
  file: string,
  unsaved?: Unsaved,
  isPython = fileKindOf(file) === 'python',
): AnySource {
  return isPython ? readPythonSource(file, unsaved) : readSource(file, unsaved);
}

/** Each case of each kernel, or of one. `overrides` apply to the cases that have that name. */
export function subjectsIn(
  source: AnySource,
  only?: AnyKernel,
  overrides: readonly string[] = [],
): AnySubject[] {
  const isWanted = (kernel: AnyKernel): boolean => only === undefined || kernel === only;
  return isPythonSource(source)
    ? source.kernels.filter(isWanted).flatMap((kernel) => pythonSubjectsOf(source, kernel, overrides))
    : source.kernels.filter(isWanted).flatMap((kernel) => subjectsOf(source, kernel, overrides));
}

/** A launch of another origin than the annotation ignores all of that. */
export function subjectsOfOrigin(
  source: AnySource,
  kernel: AnyKernel,
  origin: Launch['origin'] | undefined,
  overrides: readonly string[],
): AnySubject[] {
  const subjects = subjectsIn(source, kernel, overrides);
  const [first] = subjects;
  if (!first || origin === undefined || origin === 'annotation')
    return subjects.map((subject) => ({ ...subject, origin }));
  if (isPythonSubject(first)) return [{ ...first, case: caseOfText(''), origin }];
  const bare = { ...first.kernel, comments: [] };
  return readCases(bare).map((target) => ({
    ...first,
    kernel: bare,
    case: applyOverrides(target, overrides),
    origin,
  }));
}

export const languageOf = (subject: AnySubject): 'cuda' | 'triton' | 'python' =>
  isPythonSubject(subject) ? subject.kernel.language : 'cuda';

export const wantsLaunch = (subject: AnySubject): boolean =>
  isPythonSubject(subject) ? wantsPythonLaunch(subject) : wantsCudaLaunch(subject);

export function hasLaunch(subject: AnySubject): boolean {
  if (!isPythonSubject(subject)) return subject.case.launch !== undefined;
  return hasOwnLaunch(subject) || (subject.capture ?? subject.inference?.annotation) !== undefined;
}

/** The name in `name=value`. It throws if the text is not of that form. */
export function overriddenName(source: AnySource, text: string): string {
  return (isPythonSource(source) ? parsePythonOverride(text) : parseOverride(text)).name;
}

export function takesOverride(subject: AnySubject, name: string): boolean {
  return isPythonSubject(subject)
    ? acceptsPythonOverride(subject, name)
    : acceptsOverride(subject.case, name);
}

/** Of the values that were given to a found launch, those that the kernel's annotation has not taken over since. */
export function overridesLeftTo(subject: AnySubject, overrides: readonly string[]): string[] {
  if (subject.case.launch) return [];
  const assigned = variableNamesOf(subject);
  return overrides.filter((text) => !assigned.includes(text.split('=', 1)[0]?.trim() ?? ''));
}

export function variableNamesOf(subject: AnySubject): string[] {
  return isPythonSubject(subject) ? pythonVariablesOf(subject) : [...subject.case.definitions.keys()];
}

export function withOverrides(subject: AnySubject, overrides: readonly string[]): AnySubject {
  if (!isPythonSubject(subject)) return { ...subject, case: applyOverrides(subject.case, overrides) };
  // An inferred launch takes them as it is found.
  return { ...subject, inference: undefined, overrides: [...(subject.overrides ?? []), ...overrides] };
}

export function hasAnyAxes(subject: AnySubject): boolean {
  return isPythonSubject(subject) ? hasPythonAxes(subject.kernel, subject.case) : hasAxes(subject.case);
}

export function suggestAnyAxes(subject: AnySubject): Suggestion[] {
  if (!isPythonSubject(subject)) return suggestAxes(subject.case);
  const { annotation } = subject.inference ?? {};
  return suggestPythonAxes(subject.kernel, annotation === undefined ? subject.case : caseOfText(annotation));
}

export function checkAnyAnnotations(source: AnySource): Diagnostic[] {
  const { file, lines } = source;
  return isPythonSource(source)
    ? checkPythonAnnotations(source.index, file, lines)
    : checkAnnotations(source, file, lines);
}

export function strayAnnotationsIn(source: AnySource): Diagnostic[] {
  const { file, lines } = source;
  return isPythonSource(source)
    ? strayPythonAnnotations(source.index, file, lines)
    : strayAnnotations(source, file, lines);
}

export function overloadsOf(source: AnySource, qualifiedName: string): AnyKernel[] {
  return source.kernels.filter((kernel) => kernel.qualifiedName === qualifiedName);
}

export function ownerOf({ source, kernel, case: target }: AnySubject): Owner {
  const { qualifiedName, start } = kernel;
  const nth = overloadsOf(source, qualifiedName).findIndex((each) => each.start === start);
  return { file: source.file, kernel: qualifiedName, nth, case: target.name };
}

/** Gives each kernel of the source a digest that changes whenever its result might. */
export function anyFingerprinter(
  source: AnySource,
  settings: Settings,
  folder: string,
): (kernel: AnyKernel) => string {
  if (isPythonSource(source)) return pythonFingerprinter(source, settings, folder);
  const ofCuda = fingerprinter(source, settings, folder);
  return (kernel) => ('language' in kernel ? '' : ofCuda(kernel));
}
