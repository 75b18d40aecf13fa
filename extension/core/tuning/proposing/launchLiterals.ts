// Turns the literal block and template arguments of a CUDA launch into variables, so that they can be axes.
import { ExpressionParser } from '../../expression/parser';
import { calledName, type Expression } from '../../expression/syntax';
import { parseOverride, type Case } from '../../launch/annotation';
import { isCall, type KernelStatement } from '../../launch/statements';
import { spell, tokenize, type Token } from '../../source/tokens';
import type { ProposedFor } from './cudaAxes';
import { roleOf } from './names';
import { INTEGER_TYPE, integerIn } from './program';

/** The parts of a launch that say how it is tuned, in the order in which they are written. */
export const shapeOf = ({
  templateArguments = [],
  grid,
  block,
  sharedBytes,
}: KernelStatement): Expression[] => [
  ...templateArguments,
  grid,
  block,
  ...(sharedBytes ? [sharedBytes] : []),
];

const sizesIn = (node: Expression): readonly Expression[] =>
  node.kind === 'call' && calledName(node) === 'dim3' ? node.args : [node];

/** The new texts for the tokens that divide by a size or its multiple, as in `cdiv(n, 256)` and `(n + 255) / 256`. */
function divisionsBy(size: number, name: string, { tokens }: Expression): [Token, string][] {
  const textsFrom = (start: number, end: number): string =>
    tokens
      .slice(start, end)
      .map(({ text }) => text)
      .join(' ');
  const at = tokens.findLastIndex(
    (token, i) =>
      (integerIn([token]) ?? NaN) % size === 0 &&
      /^(?:\/ \S+(?: \S+)?|, \S+ \))$/.test(textsFrom(i - 1, i + 2)),
  );
  const divisor = tokens[at];
  if (!divisor) return [];
  const value = integerIn([divisor]) ?? size;
  const text = value === size ? name : `(${value / size} * ${name})`;
  const texts: [Token, string][] = [[divisor, text]];
  const [whole, lessOne] = [tokens[at - 5], tokens[at - 3]];
  if (whole && textsFrom(at - 6, at) === `+ ${value} - 1 ) /`) texts.push([whole, text]);
  if (lessOne && textsFrom(at - 4, at) === `+ ${value - 1} ) /`) texts.push([lessOne, `${text} - 1`]);
  return texts;
}

/** The same case with variables in place of the literals. Undefined if none can be replaced. */
export function withVariablesForLiterals({
  kernel,
  part,
  program,
  case: target,
}: ProposedFor): Case | undefined {
  const { launch } = target;
  if (!launch || isCall(launch)) return undefined;
  const code = program.reach([part]);
  const variables = new Map<string, number>();
  const texts = new Map<Token, string>();
  const replace = ({ tokens: [token] }: Expression, name: string, value: number): void => {
    variables.set(name, value);
    if (token) texts.set(token, name);
  };
  const literalIn = ({ tokens }: Expression): number | undefined =>
    tokens.length === 1 ? integerIn(tokens) : undefined;

  for (const [i, node] of launch.templateArguments?.entries() ?? []) {
    const { name = '', tokens = [] } = kernel.templateParameters[i] ?? {};
    const value = literalIn(node);
    const isInteger = tokens.some(({ text }) => INTEGER_TYPE.test(text));
    if (
      value !== undefined &&
      isInteger &&
      name &&
      roleOf(name) !== 'problem' &&
      !target.definitions.has(name)
    )
      replace(node, name, value);
  }
  const parameters = [...variables];
  const blockSizes = sizesIn(launch.block);
  const given = (launch.templateArguments ?? [])
    .concat(launch.args)
    .flatMap(({ tokens }) => (tokens.length === 1 ? tokens : []));
  for (const [i, node] of blockSizes.entries()) {
    const size = literalIn(node);
    if (size === undefined || size === 1) continue;
    const [parameter, second] = parameters.filter(([, value]) => value === size);
    const own = blockSizes.length === 1 ? 'block' : `block_${'xyz'.charAt(i)}`;
    // A kernel that has the size as a number of its own may count on it.
    const isFree =
      code.names.has('blockDim') && ![...code.tokens, ...given].some((token) => integerIn([token]) === size);
    const name = parameter ? !second && parameter[0] : isFree && !target.definitions.has(own) && own;
    const inShared = launch.sharedBytes?.tokens.filter((token) => integerIn([token]) === size);
    if (name === false || (inShared && inShared.length !== 1)) continue;
    replace(node, name, size);
    for (const token of inShared ?? []) texts.set(token, name);
    const blocks = sizesIn(launch.grid)[i];
    for (const [token, text] of blocks ? divisionsBy(size, name, blocks) : []) texts.set(token, text);
  }
  if (variables.size === 0) return undefined;

  // The new tokens have the places of the old, where an error is shown and the winner is written.
  const placed = (text: string, { start, end }: Expression): Token[] =>
    tokenize(text).map((token) => ({ ...token, start, end }));
  const rewritten = (node: Expression): Expression => {
    const text = spell(node.tokens.map((token) => ({ ...token, text: texts.get(token) ?? token.text })));
    return text === spell(node.tokens) ? node : ExpressionParser.one(placed(text, node), node);
  };
  const added = [...variables].map(([name, value]) => {
    const { start, end } = launch.block;
    const assignment = parseOverride(`${name} = ${value}`);
    return [
      name,
      {
        ...assignment,
        nameSpan: { start, end },
        value: ExpressionParser.one(placed(String(value), launch.block), launch),
      },
    ] as const;
  });
  return {
    ...target,
    definitions: new Map([...added, ...target.definitions]),
    launch: {
      ...launch,
      templateArguments: launch.templateArguments?.map(rewritten),
      grid: rewritten(launch.grid),
      block: rewritten(launch.block),
      sharedBytes: launch.sharedBytes && rewritten(launch.sharedBytes),
    },
  };
}
