// Writes values into a kernel's annotation, together with the launch that was found for it.
import type { Span } from '../../source/tokens';
import { editsFor, type Annotated } from '../../sweep/pointValues';
import { applyEdits, lineAt, type FileEdit } from './edits';

type Outline = Span & { readonly annotatedAt?: number };

interface AnnotatedSource {
  readonly file: string;
  readonly text: string;
  readonly kernels: readonly Outline[];
  readonly backend: {
    readonly lineComment: string;
    read(file: string, unsaved: ReadonlyMap<string, string>): AnnotatedSource;
  };
  benchmarksOf(kernel: Outline): AnnotatedKernel[];
}

/** The part of a benchmark that these edits need. */
export interface AnnotatedKernel extends Annotated {
  readonly source: AnnotatedSource;
  readonly kernel: Outline;
  readonly case: { readonly name: string | undefined };
}

function insertAbove({ source, kernel }: AnnotatedKernel, lines: readonly string[]): FileEdit {
  const { start, indent } = lineAt(source.text, kernel.annotatedAt ?? kernel.start);
  return { file: source.file, start, end: start, text: lines.map((line) => `${indent}${line}\n`).join('') };
}

/** The same kernel and case without overrides, in its own source or in a later version of that. */
export function asWritten<Kernel extends AnnotatedKernel>(
  benchmark: Kernel,
  source: Kernel['source'] = benchmark.source,
): Kernel {
  const nth = benchmark.source.kernels.findIndex(({ start }) => start === benchmark.kernel.start);
  const kernel = source.kernels[nth];
  const cases = kernel ? source.benchmarksOf(kernel) : [];
  return (cases.find((each) => each.case.name === benchmark.case.name) ?? cases[0] ?? benchmark) as Kernel;
}

function valueEdits(benchmark: AnnotatedKernel, values: readonly string[]): FileEdit[] {
  const { source, case: target } = benchmark;
  const marker = `${source.backend.lineComment} @bench${target.name === undefined ? '' : `[${target.name}]`}`;
  const { replaced, added } = editsFor(values, benchmark);
  const lines = added.map((each) => `${marker} ${each}`);
  return [
    ...replaced.map(({ start, end, text }) => ({ file: source.file, start, end, text })),
    insertAbove(benchmark, lines),
  ].filter(({ start, end, text }) => text !== source.text.slice(start, end));
}

/**
 * The edits that make Benchmark run with these values, each given as `name = value`. The benchmark has no
 * overrides. `found` is the annotation of a launch that was inferred or captured, which is then written too.
 */
export function annotationEdits(
  benchmark: AnnotatedKernel,
  values: readonly string[],
  found?: string,
): FileEdit[] {
  if (found === undefined) return valueEdits(benchmark, values);
  const { file, text, backend } = benchmark.source;
  const inserted = insertAbove(benchmark, found.split('\n'));
  const withLaunch = backend.read(file, new Map([[file, applyEdits(text, [inserted])]]));
  const later = valueEdits(asWritten(benchmark, withLaunch), values);
  const movedBy = (edit: FileEdit, by: number): FileEdit => ({
    ...edit,
    start: edit.start + by,
    end: edit.end + by,
  });
  const { start } = inserted;
  const end = start + inserted.text.length;
  const inside = later.filter((edit) => edit.start >= start && edit.end <= end);
  const fromItsStart = inside.map((edit) => movedBy(edit, -start));
  return [
    ...later.filter((edit) => edit.start < start),
    { ...inserted, text: applyEdits(inserted.text, fromItsStart) },
    ...later.filter((edit) => edit.end > end).map((edit) => movedBy(edit, start - end)),
  ];
}
