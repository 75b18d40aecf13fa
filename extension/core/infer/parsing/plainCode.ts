// Rewrites code that the tree-sitter grammar cannot parse, or cannot disambiguate without knowing the names.
import type { Placed } from '../../source/preprocessor';
import { findClosing, splitAtCommas } from '../../source/tokens';

/** Stands for `__shared__`. */
export const SHARED = 'thread_local';
/** `ASSEMBLY(count, operands...)`, where the first `count` operands are outputs. */
export const ASSEMBLY = 'kl_assembly';
/** Stands for a `<` that cannot open template arguments. */
export const LESS = '<=>';

const WITH_ARGUMENTS =
  /^(?:__(?:launch_bounds|attribute|align|cluster_dims|maxnreg)__|__declspec|alignas|_Pragma)$/;
const DROPPED =
  /^(?:__(?:global|device|host|forceinline|noinline|inline|restrict|constant|managed|grid_constant)__|__restrict|typename)$/;
const BUILT_IN = /^(?:void|bool|char|short|int|long|float|double|unsigned|signed|const|class|struct)$/;

function assembly(tokens: readonly Placed[], at: number): { pieces: Placed[]; end: number } | undefined {
  let open = at + 1;
  while (/^(?:__)?(?:volatile|inline|goto|const)(?:__)?$/.test(tokens[open]?.text ?? '')) open++;
  const [keyword, end] = [tokens[at], findClosing(tokens, open)];
  if (!keyword || end === undefined) return undefined;
  const piece = (text: string): Placed => ({ ...keyword, text, spaced: true });
  const operands: Placed[] = [];
  let outputs = 0;
  for (let i = open + 1; i < end; i++) {
    const close =
      tokens[i]?.kind === 'string' && tokens[i + 1]?.text === '(' ? findClosing(tokens, i + 1) : undefined;
    if (close === undefined) continue;
    if (/^"[=+]/.test(tokens[i]?.text ?? '')) outputs++;
    operands.push(piece(','), ...tokens.slice(i + 1, close + 1));
    i = close;
  }
  return { pieces: [piece(ASSEMBLY), piece('('), piece(String(outputs)), ...operands, piece(')')], end };
}

/** In `dim3 grid(n);` the grammar sees a function. Brackets around `n` make it a value. */
function isConstruction(tokens: readonly Placed[], open: number): boolean {
  const [type, name] = [tokens[open - 2], tokens[open - 1]];
  const close = findClosing(tokens, open) ?? open;
  const isDeclared = name?.kind === 'name' && (type?.kind === 'name' || /^[>,]$/.test(type?.text ?? ''));
  if (!isDeclared || !/^[;,]$/.test(tokens[close + 1]?.text ?? '')) return false;
  const first = splitAtCommas(tokens.slice(open + 1, close))[0] ?? [];
  return (
    first[0]?.kind === 'name' &&
    !BUILT_IN.test(first[0].text) &&
    !/^(?:return|else|new|throw|void|,)$/.test(type?.text ?? '') &&
    !/^(?:sizeof|while|decltype)$/.test(name.text) &&
    !first.some((token, i) => token.kind === 'name' && first[i - 1]?.kind === 'name')
  );
}

export function plainCode(tokens: readonly Placed[]): { code: string; starts: Map<number, Placed> } {
  const starts = new Map<number, Placed>();
  let code = '';
  let last: Placed | undefined;
  const write = (token: Placed, text = token.text): void => {
    // Only punctuation that was adjacent in the source is joined, so that it forms the same operators.
    if (token.spaced || token.kind !== 'mark' || last?.kind !== 'mark') code += ' ';
    starts.set(code.length, token);
    code += text;
    last = token;
  };
  const textAt = (i: number): string => tokens[i]?.text ?? '';
  const closeBefore = new Set<number>();
  let [launches, templateUntil] = [0, -1];
  for (let i = 0, token; (token = tokens[i]); i++) {
    const { text } = token;
    if (closeBefore.has(i)) code += ' )';
    const asm = /^(?:asm|__asm|__asm__)$/.test(text) ? assembly(tokens, i) : undefined;
    if (text === 'template' && textAt(i + 1) === '<') templateUntil = findClosing(tokens, i + 1) ?? -1;
    if (asm) {
      for (const piece of asm.pieces) write(piece);
      i = asm.end;
    } else if (WITH_ARGUMENTS.test(text) || (text === '[' && textAt(i + 1) === '[')) {
      i = findClosing(tokens, text === '[' ? i : i + 1) ?? i;
    } else if (text === 'extern' && tokens[i + 1]?.kind === 'string') {
      i++;
    } else if (text === '<<<' || (text === '<' && textAt(i + 1) === '<' && textAt(i + 2) === '<')) {
      write({ ...token, spaced: true }, '<<<');
      i += text === '<' ? 2 : 0;
      launches++;
    } else if (launches > 0 && [0, 1, 2].every((k) => textAt(i + k) === '>') && textAt(i + 3) === '(') {
      write({ ...token, spaced: true }, '>>>');
      i += 2;
      launches--;
    } else if (text === '<' && i > templateUntil) {
      const inside = tokens.slice(i, findClosing(tokens, i, Math.min(i + 200, tokens.length)) ?? i);
      write(token, inside.some((each) => /^(?:&&|\|\|)$/.test(each.text)) ? LESS : text);
    } else if (text === '(' && isConstruction(tokens, i)) {
      const [first = []] = splitAtCommas(tokens.slice(i + 1, findClosing(tokens, i)));
      write(token, '( (');
      closeBefore.add(i + 1 + first.length);
    } else if (!DROPPED.test(text) || i < templateUntil) {
      write(token, text === '__shared__' ? SHARED : text);
    }
  }
  return { code, starts };
}
