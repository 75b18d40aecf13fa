import type { Case } from '../launch/annotation';
import { AnnotationError } from '../expression/errors';
import { parseQuoted } from '../expression/literals';
import { parseStatement } from '../launch/statementParser';
import type { LaunchStatement } from '../launch/statements';
import { spanOf, spell, type Span, type Token } from '../source/tokens';

export interface NamedKernel {
  readonly kind: 'kernel';
  /** Relative to the annotation's file. */
  readonly file: string | undefined;
  /** Present when the reference is written with a launch, in place of the kernel's own. */
  readonly launch: LaunchStatement | undefined;
}

export interface WrittenCall {
  readonly kind: 'host';
  readonly tokens: readonly Token[];
}

export type WrittenReference = (NamedKernel | WrittenCall) & { readonly name: string; readonly span: Span };

const isName = (tokens: readonly Token[]): boolean =>
  tokens.at(-1)?.kind === 'name' &&
  tokens.every(({ kind, text }, i) => (i % 2 ? text === '::' : kind === 'name'));

/** What `reference = ...` says, if the case has one. */
export function readReference({ definitions }: Case): WrittenReference | undefined {
  const all = definitions.get('reference')?.value.tokens;
  if (!all) return undefined;
  const span = spanOf(all);
  const [first, second] = all;
  const file = first?.kind === 'string' && second?.text === '::' ? parseQuoted(first) : undefined;
  const tokens = file === undefined ? all : all.slice(2);
  if (isName(tokens)) return { kind: 'kernel', name: spell(tokens), span, file, launch: undefined };

  const launch = tokens.some(({ text }) => text === '<<<') ? parseStatement(tokens) : undefined;
  if (launch?.kind === 'launch') return { kind: 'kernel', name: launch.name, span, file, launch };
  const name = /[\p{L}_][\p{L}\p{N}_:]*(?=\s*[(<])/u.exec(spell(tokens))?.[0];
  if (file === undefined && name !== undefined && name !== 'sweep' && tokens.at(-1)?.text === ')')
    return { kind: 'host', name, span, tokens };
  throw new AnnotationError(
    'Expected a kernel (`name`, `"file.cu"::name` or `name<<<grid, block>>>(...)`) or a call such as `cublasSgemm(cublas, ...)`.',
    span,
  );
}

/** The names that `output = a, b` gives. */
export function readOutputNames({ definitions }: Case): Token[] | undefined {
  const all = definitions.get('output')?.value.tokens;
  const names = all?.filter(({ text }) => !/^[{},]$/.test(text));
  if (all && (names?.length === 0 || names?.some(({ kind }) => kind !== 'name')))
    throw new AnnotationError(
      'Name the buffers to compare, as in `output = c` or `output = c, d`.',
      spanOf(all),
    );
  return names;
}
