import { Questionnaire } from '../compile/questions';
import { DEFAULT_ARCH, targetOfArch } from '../gpu/architectures';
import type { Diagnostic } from '../result/result';
import type { Kernel, SourceIndex } from '../source/kernels';
import type { LineIndex } from '../source/positions';
import type { Span } from '../source/tokens';
import { readCases, type Case } from './annotation';
import { findMarkers, findMisspeltMarkers } from './comments';
import { AnnotationError, Pending } from '../expression/errors';
import { Lowering } from './lowering';
import { firstPoint } from './points';
import { MISSPELT_MARKER } from './typos';

/** The most dropped combinations to try in a file that is checked during typing. A run tries more. */
const MAX_PASSED_COMBINATIONS = 10_000;

export function annotationDiagnostic(error: AnnotationError, file: string, lines: LineIndex): Diagnostic {
  return {
    file,
    ...lines.rangeOf(error.span),
    severity: 'error',
    source: 'annotation',
    message: error.message,
  };
}

/** Whether the launch says `kernel<<<...>>>(captured)`. */
export function usesCapture({ launch, definitions }: Case): boolean {
  const [first] = launch?.args ?? [];
  return (
    launch?.grid !== undefined &&
    launch.args.length === 1 &&
    first?.kind === 'name' &&
    first.name === 'captured' &&
    !definitions.has('captured')
  );
}

/** The errors that show without compiling or reading any other file. */
export function checkAnnotations(index: SourceIndex, file: string, lines: LineIndex): Diagnostic[] {
  let passed = 0;
  const onPassed = (): void => {
    if (++passed > MAX_PASSED_COMBINATIONS) throw new Pending();
  };
  const errors = index.kernels.flatMap((kernel) =>
    readCases(kernel).flatMap((target) => checkCase(kernel, target, onPassed)),
  );
  const distinct = new Map(errors.map((error) => [`${error.span.start} ${error.message}`, error]));
  return [
    ...[...distinct.values()].map((error) => annotationDiagnostic(error, file, lines)),
    ...strayAnnotations(index, file, lines),
  ];
}

export function annotationWarning(message: string, span: Span, file: string, lines: LineIndex): Diagnostic {
  return { ...annotationDiagnostic(new AnnotationError(message, span), file, lines), severity: 'warning' };
}

/** Warns of each `@bench` that belongs to no kernel, and of each misspelt one not reported as an error. */
export function strayAnnotations(index: SourceIndex, file: string, lines: LineIndex): Diagnostic[] {
  const attached = new Set(index.kernels.flatMap((kernel) => kernel.comments));
  const loose = index.comments.filter((comment) => !attached.has(comment));
  const message = 'This is ignored: `@bench` belongs right above a definition that says `__global__`.';
  const misspelt = [
    ...findMisspeltMarkers(loose).filter(({ hasCode }) => hasCode),
    ...findMisspeltMarkers([...attached]).filter(({ hasCode }) => !hasCode),
  ];
  return [
    ...findMarkers(loose).map((span) => annotationWarning(message, span, file, lines)),
    ...misspelt.map((span) => annotationWarning(MISSPELT_MARKER, span, file, lines)),
  ];
}

function checkCase(kernel: Kernel, target: Case, onPassed: () => void): readonly AnnotationError[] {
  if (target.errors.length > 0 || !target.launch || usesCapture(target)) return target.errors;
  const neverOpen = (): never => {
    throw new Pending();
  };
  const { limits } = targetOfArch(DEFAULT_ARCH);
  try {
    const point = firstPoint(target, { questionnaire: new Questionnaire(), limits }, onPassed);
    new Lowering(kernel, target, target.launch, limits, neverOpen, point).attempt();
    return [];
  } catch (error) {
    if (error instanceof Pending) return [];
    if (error instanceof AnnotationError) return [error];
    throw error;
  }
}
