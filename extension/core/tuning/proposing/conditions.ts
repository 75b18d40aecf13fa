// The conditions without which a CUDA kernel cannot compile or start, as `where` statements over its axes.
import { builtinType } from '../../compile/types';
import { MAX_BLOCK_THREADS } from '../../gpu/occupancy';
import { findClosing, spell, splitAtCommas, tokenize, type Token } from '../../source/tokens';
import type { LaunchTerms, Scope } from './launchTerms';
import { tokensInside } from './program';

const MAX_STATIC_SHARED_BYTES = 48 << 10;

/** The statements that always count: those at the top of the kernel's body, before any `#if`. */
function outerStatements(kernel: readonly Token[]): Token[][] {
  const open = kernel.findIndex(
    ({ text }, i) => text === '{' && findClosing(kernel, i) === kernel.length - 1,
  );
  const body = tokensInside(kernel, open);
  const statements: Token[][] = [[]];
  for (let i = 0, token; (token = body[i]); i++) {
    if (token.text === '#' && body[i + 1]?.text.startsWith('if')) break;
    if (token.text === '{') i = findClosing(body, i) ?? body.length;
    if (token.text === '{' || token.text === ';') statements.push([]);
    else statements.at(-1)?.push(token);
  }
  return statements;
}

/** The bytes of each array that a statement declares in shared memory, as C++. */
function sharedBytesIn(statement: readonly Token[]): string[] {
  const [first = [], ...others] = splitAtCommas(statement);
  const type = builtinType(first[first.findIndex(({ text }) => text === '[') - 2]?.text ?? '');
  if (!type || !first.some(({ text }) => text === '__shared__') || first[0]?.text === 'extern') return [];
  return [first, ...others].map((declarator) => {
    const bounds = declarator.flatMap(({ text }, i) => (text === '[' ? [tokensInside(declarator, i)] : []));
    return [
      type.sizeBytes,
      ...bounds.map((bound) => (bound.length > 1 ? `(${spell(bound)})` : spell(bound))),
    ].join(' * ');
  });
}

function threadsIn(block: readonly Token[], terms: LaunchTerms): string {
  const text = spell(block);
  if (terms.sizesOf(block, 'annotation').length === 1) return block.length > 1 ? `(${text})` : text;
  if (block[0]?.text !== 'dim3') return `${text}.x * ${text}.y * ${text}.z`;
  return splitAtCommas(tokensInside(block, 1))
    .map((size) => (size.length > 1 ? `(${spell(size)})` : spell(size)))
    .join(' * ');
}

/** A condition is kept only if it can be worked out without the compiler, and holds at the start. */
export function certainConditions(
  kernel: readonly Token[],
  block: readonly Token[] | undefined,
  terms: LaunchTerms,
  axes: ReadonlySet<string>,
): string[] {
  const statements = outerStatements(kernel);
  const assertions = statements
    .filter(([first]) => first?.text === 'static_assert')
    .map((statement) => tokensInside(statement, 1))
    .map((inside) =>
      spell(
        inside.at(-1)?.kind === 'string'
          ? inside.slice(
              0,
              inside.findLastIndex(({ text }) => text === ','),
            )
          : inside,
      ),
    );
  const shared = statements.flatMap(sharedBytesIn);
  const threads = block && threadsIn(block, terms);
  const wanted: [string | false | undefined, Scope][] = [
    [threads && `${threads} <= ${MAX_BLOCK_THREADS}`, 'annotation'],
    [shared.length > 0 && `${shared.join(' + ')} <= ${MAX_STATIC_SHARED_BYTES}`, 'kernel'],
    ...assertions.map((text): [string, Scope] => [text, 'kernel']),
  ];
  return wanted.flatMap(([condition, scope]) => {
    const tokens = tokenize(condition || '');
    const value = tokens.length > 0 ? terms.valueOf(tokens, scope) : undefined;
    const { text, names } = terms.expand(tokens, scope, axes);
    const isOnAxes = [...names].some((name) => axes.has(name));
    return value?.kind === 'boolean' && value.value && isOnAxes ? `where = ${text}` : [];
  });
}
