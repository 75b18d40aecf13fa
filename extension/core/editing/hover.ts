import { readCases, type Case } from '../launch/annotation';
import type { Dim3 } from '../launch/plan';
import { formatBytes, formatCount, formatDim3, plural } from '../result/format';
import type { Variable } from '../result/result';
import type { Kernel, SourceIndex } from '../source/kernels';
import type { Span } from '../source/tokens';
import { findCursor, type Cursor } from './cursor';
import { previewOf, type LastResult, type Preview } from './preview';
import { GPU_SIZES, VOCABULARY } from './vocabulary';

export interface Hover {
  readonly span: Span;
  /** Sections, in Markdown. */
  readonly sections: string[];
}

/** The latest result of a case, unless it is stale. */
export type FindResult = (kernel: Kernel, target: Case) => LastResult | undefined;

const MAX_CASES = 3;

/** Explains the word at an offset, and gives the values of the cases that its line belongs to. */
export function hoverAt(index: SourceIndex, offset: number, findResult: FindResult): Hover | undefined {
  const cursor = findCursor(index, offset);
  if (!cursor) return undefined;
  const { kernel, line } = cursor;
  const cases = (kernel ? readCases(kernel) : []).filter(
    // After an error a name may have fallen back to a value that is not meant.
    ({ name, errors }) => errors.length === 0 && (line.caseName ?? name) === name,
  );
  const tables = cases.slice(0, MAX_CASES).map((target) => {
    const last = kernel && findResult(kernel, target);
    return kernel ? sectionOf(target, previewOf(kernel, target, usable(last, cursor))) : '';
  });
  const more = cases.length > MAX_CASES ? `And ${plural(cases.length - MAX_CASES, 'more case')}.` : '';
  const sections = [explanation(cursor), ...tables, more].filter(Boolean);
  const token = line.tokens.find(({ start, end }) => start <= offset && offset < end);
  const { start, end } = token ?? { start: line.markerStart ?? line.start, end: line.end };
  return sections.length > 0 ? { span: { start, end }, sections } : undefined;
}

/**
 * Returns the last result if its values can be shown. A run without a GPU only assumes the GPU's sizes, so it
 * is not used for an annotation that depends on them.
 */
function usable(last: LastResult | undefined, { lines }: Cursor): LastResult | undefined {
  const needsGpu = lines.some(({ tokens }) =>
    tokens.some(({ text }) => GPU_SIZES.some(({ name }) => name === text)),
  );
  return last?.launch?.origin === 'annotation' && (last.environment.gpu ?? !needsGpu) ? last : undefined;
}

function explanation({ line: { tokens }, offset }: Cursor): string {
  const at = tokens.findIndex(({ start, end }) => start <= offset && offset < end);
  if (tokens[at - 1]?.text === '.') return '';
  const next = tokens[at + 1]?.text;
  const name = (tokens[at]?.text ?? '') + (next === '.' ? '.' : '');
  const word = VOCABULARY.find(
    (known) => known.name === name && known.usage.includes('(') === (next === '('),
  );
  return word ? `\`${word.usage}\`: ${escaped(word.meaning)}` : '';
}

/** Every ASCII mark is escaped, so that no text becomes a link, an image or HTML. */
function escaped(text: string): string {
  return text.replace(/\s+/g, ' ').replace(/[!-/:-@[-`{-~]/g, '\\$&');
}

function wordValue(value: Variable): string {
  return typeof value === 'number' && Number.isSafeInteger(value) ? formatCount(value) : String(value);
}

function wordDimensions(sizes: Dim3, noun: string): string {
  const total = plural(sizes[0] * sizes[1] * sizes[2], noun);
  return sizes[1] * sizes[2] > 1 ? `${formatDim3(sizes)} = ${total}` : total;
}

function sectionOf({ name }: Case, preview: Preview): string {
  const { grid, block, sharedBytes } = preview;
  const rows: (readonly [label: string, text: string | undefined])[] = [
    ['Grid', grid && wordDimensions(grid, 'block')],
    ['Block', block && wordDimensions(block, 'thread')],
    ['Shared memory', sharedBytes ? formatBytes(sharedBytes) : undefined],
    ...preview.variables.map(
      ({ name, value }) => [name, value === undefined ? value : wordValue(value)] as const,
    ),
    ...preview.buffers.map(({ names, count, sizeBytes }) => {
      const sizes = [count && plural(count, 'element'), sizeBytes && formatBytes(sizeBytes)];
      return [names.join(', '), sizes.filter(Boolean).join(', ')] as const;
    }),
  ];
  const known = rows.flatMap(([label, text]) => (text ? [`| ${escaped(label)} | ${escaped(text)} |`] : []));
  const header = `| ${name === undefined ? 'Launch' : `Case ${escaped(name)}`} | ${preview.isSwept ? 'First point' : ''} |`;
  return [
    known.length > 0 ? [header, '| :-- | :-- |', ...known].join('\n') : '',
    preview.isPartial ? 'Run Benchmark for what only the compiler or the GPU knows.' : '',
  ]
    .filter(Boolean)
    .join('\n\n');
}
