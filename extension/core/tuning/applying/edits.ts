// The winners of a tuning, and the changes to files that make Benchmark run them.
import { groupBy } from '../../aggregation';
import { Failure } from '../../result/failure';
import type { Variable } from '../../result/result';
import { LineIndex } from '../../source/positions';
import type { Span } from '../../source/tokens';

/** The best configuration for one problem size. Both parts are by axis name, as in a sweep's `point.at`. */
export interface Winner {
  /** Empty if there is one size. */
  readonly problem: Readonly<Record<string, Variable>>;
  readonly values: Readonly<Record<string, Variable>>;
}

/** Its offsets and its text are as in a source's text, which has no byte order mark and ends lines in `\n`. */
export interface FileEdit extends Span {
  readonly file: string;
  readonly text: string;
}

const BYTE_ORDER_MARK = '\ufeff';
const LINE_END = /\r\n?|\n/g;

/** The same edits with offsets and line ends for the file's text as it is saved, in order. */
export function placeEdits(saved: string, edits: readonly FileEdit[]): FileEdit[] {
  const skipped = saved.startsWith(BYTE_ORDER_MARK) ? 1 : 0;
  const plain = saved.slice(skipped).replace(LINE_END, '\n');
  const [plainLines, savedLines] = [new LineIndex(plain), new LineIndex(saved.slice(skipped))];
  const lineEnds = saved.match(LINE_END) ?? [];
  const sorted = edits.toSorted((a, b) => a.start - b.start || a.end - b.end);
  return sorted.map((edit, i) => {
    if (edit.start < (sorted[i - 1]?.end ?? 0) || edit.end < edit.start || edit.end > plain.length)
      throw new Failure('input', `The changes do not fit ${edit.file}.`, 'Tune the kernel again.');
    const { line, column, endLine, endColumn } = plainLines.rangeOf(edit);
    return {
      file: edit.file,
      start: skipped + savedLines.offsetOf(line, column),
      end: skipped + savedLines.offsetOf(endLine, endColumn),
      text: edit.text.replaceAll('\n', lineEnds[line - 1] ?? lineEnds.at(-1) ?? '\n'),
    };
  });
}

/** Applies one file's edits to its text as it is saved. All that they do not cover stays as it is. */
export function applyEdits(saved: string, edits: readonly FileEdit[]): string {
  return placeEdits(saved, edits).reduceRight(
    (text, edit) => text.slice(0, edit.start) + edit.text + text.slice(edit.end),
    saved,
  );
}

/** The new text of each file that the edits change. `read` gives a file's present text. */
export function editedTexts(edits: readonly FileEdit[], read: (file: string) => string): Map<string, string> {
  const byFile = groupBy(edits, ({ file }) => file);
  return new Map(Array.from(byFile, ([file, own]) => [file, applyEdits(read(file), own)]));
}

/** The white space at the start of the line that holds an offset, and where that line starts. */
export function lineAt(text: string, offset: number): { start: number; indent: string } {
  const start = offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;
  return { start, indent: /^[ \t]*/.exec(text.slice(start, offset))?.[0] ?? '' };
}

const listed = (values: Winner['values']): string =>
  Object.entries(values)
    .map(([name, value]) => `${name} = ${value}`)
    .join(', ');

export function writeByHand(cause: string, winners: readonly Winner[]): Failure {
  const parts = winners.map(({ problem, values }) =>
    winners.length > 1 ? `${listed(values)} for ${listed(problem)}` : listed(values),
  );
  return new Failure('input', cause, `Nothing was changed. Write the values by hand: ${parts.join('; ')}.`);
}

/** Gives the edits that `find` finds. If it refuses, the failure names the values to write by hand. */
export async function editsOrByHand(
  winners: readonly Winner[],
  find: (first: Winner) => Promise<FileEdit[]>,
): Promise<FileEdit[]> {
  const [first] = winners;
  if (!first) throw new Failure('input', 'There is no winner to write.', 'Tune the kernel again.');
  try {
    return await find(first);
  } catch (error) {
    if (!(error instanceof Failure) || error.problem.kind === 'cancelled') throw error;
    throw writeByHand(error.problem.cause, winners);
  }
}

/** A reason why the winners cannot be written. `editsOrByHand` adds the remedy. */
export const cannotWrite = (cause: string): Failure => new Failure('input', cause, '');
