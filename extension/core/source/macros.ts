import { spell, tokenize, type Token } from './tokens';

export interface Macro {
  /** Absent for a macro without parentheses. */
  readonly parameters: readonly string[] | undefined;
  /** Whether the last parameter takes all further arguments. */
  readonly isVariadic: boolean;
  readonly body: readonly Token[];
}

export function tokenizeDirective(text: string): Token[] {
  return tokenize(text, 0, true).filter(({ kind }) => kind !== 'comment');
}

/** Reads what follows `#define`. */
export function readMacro([name, ...rest]: readonly Token[]): [string, Macro] | undefined {
  if (name?.kind !== 'name') return undefined;
  if (rest[0]?.text !== '(' || rest[0].spaced)
    return [name.text, { parameters: undefined, isVariadic: false, body: rest }];
  const close = rest.findIndex(({ text }) => text === ')');
  const list = spell(rest.slice(1, close));
  const parameters = list
    .split(',')
    .flatMap((part) => (part.trim() ? [/\w+/.exec(part)?.[0] ?? '__VA_ARGS__'] : []));
  return [name.text, { parameters, isVariadic: list.endsWith('...'), body: rest.slice(close + 1) }];
}

/**
 * The macro's body with the arguments put in, quoted or pasted. `spend` gets each piece's size, and may
 * throw.
 */
export function substitute(
  { parameters = [], isVariadic, body }: Macro,
  args: readonly (readonly Token[])[],
  expand: (tokens: readonly Token[]) => Token[],
  spend: (tokens: number, characters: number) => void,
): Token[] {
  spend(parameters.length + body.length, 0);
  const named = new Map(parameters.map((name, i) => [name, args[i] ?? []]));
  const argumentFor = (token: Token | undefined): readonly Token[] | undefined =>
    token && named.get(token.text);
  const expanded = new Map<readonly Token[], Token[]>();
  const output: Token[] = [];
  let isLeftEmpty = false;
  for (const [i, token] of body.entries()) {
    const [before, after] = [body[i - 1]?.text, body[i + 1]];
    if (token.text === '##' || (token.text === '#' && argumentFor(after))) continue;
    const argument = argumentFor(token);
    let piece: readonly Token[] = argument ?? [token];
    if (argument && before === '#') {
      piece = [{ ...token, kind: 'string', text: JSON.stringify(spell(argument)) }];
    } else if (argument && before !== '##' && after?.text !== '##') {
      expanded.set(argument, expanded.get(argument) ?? expand(argument));
      piece = expanded.get(argument) ?? [];
    }
    const [left, right] = [output.at(-1), piece[0]];
    const isPasted: boolean = before === '##' && !isLeftEmpty;
    if (isPasted && left?.text === ',' && isVariadic && token.text === parameters.at(-1)) {
      if (!right) output.pop();
    } else if (isPasted && left && right) {
      output.pop();
      piece = [...tokenize(left.text + right.text), ...piece.slice(1)];
    }
    if (argument || isPasted)
      spend(
        piece.length,
        piece.reduce((sum, { text }) => sum + text.length, 0),
      );
    isLeftEmpty = !right && !isPasted;
    for (const [k, each] of piece.entries())
      output.push(k === 0 && argument ? { ...each, spaced: true } : each);
  }
  return output;
}
