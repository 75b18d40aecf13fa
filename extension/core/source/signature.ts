import { findClosing, splitAtCommas, type Token } from './tokens';

/** Indices of the tokens that follow `__global__` in a definition. */
export interface Head {
  readonly name: number;
  /** The tokens that name the kernel, end excluded: `k`, `k<float>` or `PREFIXED(k)`. */
  readonly declared: readonly [first: number, end: number];
  readonly open: number;
  readonly close: number;
  readonly body: number;
}

type Candidate = Omit<Head, 'body'>;

const ATTRIBUTES = /^(?:__\w+__|__declspec|alignas)$/;
const NOT_NAMES = /^(?:decltype|noexcept|requires|throw|void)$/;
const SPECIFIERS = /^(?:extern|"C"|static|inline|void|__\w+__)$/;
const OTHER_DECLARATIONS = /^(?:template|namespace|struct|class|using|typedef|__device__|__host__)$/;
const TYPE_WORDS = /^(?:auto|bool|char|short|int|long|float|double|void)$/;
const MACRO_STYLE = /^[A-Z_][A-Z\d_]+$/;

/** Finds the name and parameters of a definition. Undefined for a declaration or a half-typed signature. */
export function findHead(code: readonly Token[], keyword: number, limit: number): Head | undefined {
  const candidates: Candidate[] = [];
  let named: Pick<Head, 'name' | 'declared'> | undefined;
  let hasReturnType = code[keyword - 1]?.text === 'void';
  let isTrailing = false;
  for (let i = keyword + 1; i < limit; i++) {
    const token = code[i];
    if (!token || token.text === ';' || token.text === '}') break;
    const { kind, text } = token;
    if (text === '{') {
      const best = likeliest(code, candidates);
      return best && { ...best, body: i };
    }
    if (text === '(') {
      const close = findClosing(code, i, limit);
      if (close === undefined) break;
      const previous = code[i - 1]?.text ?? '';
      if (code[close + 1]?.text === '(' && (named || previous === 'void')) {
        // The name is in brackets, or a macro makes it.
        const name = code.slice(i, close).findIndex((inner) => inner.kind === 'name');
        const declared = named ? ([named.name, close + 1] as const) : ([i + 1, close] as const);
        named = name < 0 ? undefined : { name: i + name, declared };
      } else if (!ATTRIBUTES.test(previous)) {
        if (named && !isTrailing) candidates.push({ ...named, open: i, close });
        named = undefined;
      }
      i = close;
    } else if (text === '<' || text === '[') {
      i = findClosing(code, i, limit) ?? i;
      if (named && text === '<') named = { ...named, declared: [named.name, i + 1] };
    } else if (text === '->' || text === 'requires') {
      isTrailing = true;
    } else if (!isTrailing) {
      if (OTHER_DECLARATIONS.test(text) || (hasReturnType && TYPE_WORDS.test(text))) break;
      if (ATTRIBUTES.test(text)) continue;
      hasReturnType ||= text === 'void';
      named = kind === 'name' && !NOT_NAMES.test(text) ? { name: i, declared: [i, i + 1] } : undefined;
    }
  }
  return undefined;
}

/**
 * Picks the likeliest `name(parameters)`, since macros with arguments may stand on both sides and look alike.
 */
function likeliest(code: readonly Token[], candidates: readonly Candidate[]): Candidate | undefined {
  if (candidates.length < 2) return candidates[0];
  const scores = candidates.map(({ name, open, close }) => {
    const items = splitAtCommas(code.slice(open + 1, close));
    if (items.some(([first]) => first?.kind === 'number' || first?.kind === 'string')) return 0;
    const declares = items.some(
      ([first, second]) =>
        TYPE_WORDS.test(first?.text ?? '') || (first?.kind === 'name' && second?.kind === 'name'),
    );
    return 1 + (declares ? 2 : 0) + (MACRO_STYLE.test(code[name]?.text ?? '') ? 0 : 1);
  });
  return candidates[scores.lastIndexOf(scores.reduce((a, b) => Math.max(a, b)))];
}

/**
 * Where the trailing run of specifiers and attributes begins. An unknown macro counts only if it shares a
 * line with what follows, because on a line of its own it could also open a namespace.
 */
export function findFirstSpecifier(before: readonly Token[], endsLine: (token: Token) => boolean): number {
  let first = 0;
  for (let i = 0; i < before.length; i++) {
    const text = before[i]?.text ?? '';
    const isMacro = MACRO_STYLE.test(text);
    const isAttribute = text === '[' || ATTRIBUTES.test(text);
    if (text === '[') i = findClosing(before, i) ?? i;
    else if ((isMacro || isAttribute) && before[i + 1]?.text === '(') i = findClosing(before, i + 1) ?? i;
    const last = before[i];
    if (!isAttribute && !SPECIFIERS.test(text) && !(isMacro && last && !endsLine(last))) first = i + 1;
  }
  return first;
}
