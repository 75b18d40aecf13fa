import * as z from 'zod/mini';
import { sweepHeadSchema, type Sweep, type SweepHead } from '../sweep/sweep';
import { Failure, messageOf } from './failure';
import { resultSchema, type Result } from './result';
import { Secrets } from './secrets';

export const DOCUMENT_VERSION = 1;
export const MAX_DOCUMENT_BYTES = 256 << 20;
const PIECE_LENGTH = 1 << 15;

/** What `--json` prints, and what "Save Result" writes. */
export function writeDocument(content: object): string {
  return `${JSON.stringify({ version: DOCUMENT_VERSION, ...content }, undefined, 2)}\n`;
}

/** A value as indented JSON, in pieces. Lists and objects are opened to `levels` deep. */
function* jsonPieces(value: unknown, indent: string, levels: number): Generator<string> {
  const isList = Array.isArray(value);
  const entries =
    levels > 0 && typeof value === 'object' && value !== null
      ? Object.entries(value).filter(([, item]) => isList || item !== undefined)
      : [];
  if (entries.length === 0) {
    yield JSON.stringify(value ?? null, undefined, 2).replaceAll('\n', `\n${indent}`);
    return;
  }
  for (const [i, [key, item]] of entries.entries()) {
    yield `${i > 0 ? ',' : isList ? '[' : '{'}\n${indent}  ${isList ? '' : `${JSON.stringify(key)}: `}`;
    yield* jsonPieces(item, `${indent}  `, levels - 1);
  }
  yield `\n${indent}${isList ? ']' : '}'}`;
}

/** The text of `writeDocument` for plain data, in pieces, so that a large one is never held whole. */
export function* documentPieces(content: object, levels: number): Generator<string> {
  let text = '';
  for (const piece of jsonPieces({ version: DOCUMENT_VERSION, ...content }, '', levels)) {
    text += piece;
    if (text.length < PIECE_LENGTH) continue;
    yield text;
    text = '';
  }
  yield `${text}\n`;
}

/**
 * A sweep's document, one result at a time, since its whole text takes several times the memory of its
 * results.
 */
export function* sweepPieces({ results, ...sweep }: Sweep, more: object = {}): Generator<string> {
  yield writeDocument({ sweep, ...more, results: [] }).replace(/\]\n\}\n$/, '');
  for (const [i, result] of results.entries())
    yield `${i > 0 ? ',' : ''}${`\n${JSON.stringify(result, undefined, 2)}`.replaceAll('\n', '\n    ')}`;
  yield '\n  ]\n}\n';
}

export function writeSweep(sweep: Sweep): string {
  return [...sweepPieces(sweep)].join('');
}

export function readResults(text: string, name: string): Result[] {
  return readDocument(text, name).results;
}

export interface ResultsDocument {
  readonly results: Result[];
  readonly sweep?: SweepHead | undefined;
  /** The paths that the command could not search. */
  readonly unreadable?: { path: string }[] | undefined;
}

export function readDocument(text: string, name: string): ResultsDocument {
  const refuse = (
    why: string,
    remedy = 'Open a file from `kernel-lens run --json`, or one saved from the panel.',
  ): Failure => new Failure('input', `${name} ${why}.`, remedy);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw refuse(`is not JSON (${messageOf(error)})`);
  }
  const head = z.object({ version: z.number() }).safeParse(json);
  if (!head.success) throw refuse('is not a Kernel Lens result');
  if (head.data.version > DOCUMENT_VERSION) {
    throw refuse(
      `has format version ${head.data.version}, newer than this release reads`,
      'Update Kernel Lens.',
    );
  }
  const body = z
    .object({
      results: z.array(resultSchema),
      sweep: z.optional(sweepHeadSchema),
      unreadable: z.optional(z.array(z.object({ path: z.string() }))),
    })
    .safeParse(json);
  if (!body.success) throw refuse(`has no valid \`${body.error.issues[0]?.path.join('.') ?? 'results'}\``);
  if (body.data.results.length === 0) throw refuse('holds no results');
  // Secrets are masked on reading, since any program may have written the file, and it may be exported again.
  return { ...body.data, results: body.data.results.map((result) => new Secrets().inResult(result)) };
}
