import { dropDisabled } from './directives';
import { MAX_DEPTH } from './limits';
import { findFirstSpecifier, findHead } from './signature';
import { expandSignatureMacros, type CodeToken } from './signatureMacros';
import { findClosing, spanOf, spell, splitAtCommas, tokenize, type Span, type Token } from './tokens';

export interface Parameter {
  readonly name: string | undefined;
  readonly tokens: readonly Token[];
  readonly defaultValue: readonly Token[] | undefined;
}

/** A kernel's definition, from its `template` or first specifier to its closing brace. */
export interface Kernel extends Span {
  readonly name: string;
  /** The name with its enclosing namespaces. */
  readonly qualifiedName: string;
  /** The name as the definition writes it: `ns::k` out of line, and `k<float>` in a specialization. */
  readonly declaredName: string;
  readonly nameSpan: Span;
  readonly templateParameters: readonly Parameter[];
  readonly parameters: readonly Parameter[];
  /** Between the parentheses. */
  readonly parameterSpan: Span;
  /** Whether a directive stands among the parameters, so that the compiler may see fewer. */
  readonly hasConditionalParameters: boolean;
  /** The comments between the previous declaration and this kernel's name. */
  readonly comments: readonly Token[];
}

export interface SourceIndex {
  readonly kernels: readonly Kernel[];
  readonly comments: readonly Token[];
}

const MAX_TEMPLATE_HEADER_TOKENS = 4000;
const TYPE_WORDS = /^(?:bool|char|short|int|long|float|double|signed|unsigned|void|class|typename)$/;
const QUALIFIERS = /^(?:const|volatile|struct|enum|union|__restrict|__\w+__)$/;

/** Finds kernels by tokens, since grammars often fail on the attributes and macros around them. */
export function indexSource(text: string): SourceIndex {
  const tokens = dropDisabled(tokenize(text));
  const comments = tokens.filter((token) => token.kind === 'comment');
  const code = expandSignatureMacros(tokens);
  const kernels: Kernel[] = [];
  // For each open brace, the namespaces that its contents are in.
  const scopes: (readonly string[])[] = [];
  let statementStart = 0;
  let nextComment = 0;
  for (let i = 0; i < code.length; i++) {
    const word = code[i]?.text;
    if (word === '__global__') {
      const definition = readDefinition(text, code, statementStart, i, scopes.at(-1) ?? []);
      if (!definition) continue;
      const previousEnd = placeOf(code[statementStart - 1]).end;
      const first = nextComment;
      while ((comments[nextComment]?.start ?? Infinity) < definition.nameSpan.start) nextComment++;
      const own = comments.slice(first, nextComment).filter(({ start }) => start >= previousEnd);
      const { start, end } = definition.parameterSpan;
      const hasConditionalParameters = /^[^\S\r\n]*#/m.test(text.slice(start, end));
      kernels.push({ ...definition, hasConditionalParameters, comments: own });
    } else if (word === 'template') {
      i = skipTemplateHeader(code, i);
    } else if (isBoundary(word)) {
      if (word === '{') {
        const [outer, own] = [scopes.at(-1) ?? [], namespacesOpenedBy(code.slice(statementStart, i))];
        scopes.push(own.length === 0 ? outer : [...outer, ...own].slice(0, MAX_DEPTH));
      }
      if (word === '}') scopes.pop();
      statementStart = i + 1;
    }
  }
  return { kernels, comments };
}

function isBoundary(word: string | undefined): boolean {
  return word === '{' || word === '}' || word === ';';
}

/** A token's place in the code. For a token from a macro, that is where the macro is used. */
function placeOf(token: CodeToken | undefined): Span {
  const { start, end } = token?.use ?? token ?? { start: 0, end: 0 };
  return { start, end };
}

/** Skips a template header, so that its braces, as in `int N = Shape{}.n`, do not end a statement. */
function skipTemplateHeader(code: readonly Token[], keyword: number): number {
  const limit = keyword + MAX_TEMPLATE_HEADER_TOKENS;
  const close = code[keyword + 1]?.text === '<' ? findClosing(code, keyword + 1, limit) : undefined;
  const isWhole =
    close !== undefined && code.slice(keyword, close).every(({ text }) => text !== '__global__');
  return isWhole ? close : keyword;
}

function namespacesOpenedBy(head: readonly Token[]): string[] {
  const keyword = head.findLastIndex((token) => token.text === 'namespace');
  if (keyword < 0) return [];
  const names: string[] = [];
  for (let i = keyword + 1; i < head.length; i++) {
    const { kind, text = '' } = head[i] ?? {};
    if (text === '[' || text === '(') i = findClosing(head, i) ?? i;
    else if (kind !== 'name' || text === 'inline' || head[i + 1]?.text === '(') continue;
    else if (names.length === 0 || /^(?:::|inline)$/.test(head[i - 1]?.text ?? '')) names.push(text);
  }
  return names;
}

function readDefinition(
  text: string,
  code: readonly CodeToken[],
  statementStart: number,
  keyword: number,
  namespaces: readonly string[],
): Omit<Kernel, 'comments' | 'hasConditionalParameters'> | undefined {
  // Stop at the next kernel, so that half-typed code does not hide it.
  let limit = keyword + 1;
  while (limit < code.length && code[limit]?.text !== '__global__') limit++;
  const head = findHead(code, keyword, limit);
  const nameToken = code[head?.name ?? -1];
  if (!head || !nameToken) return undefined;

  const [declared, declaredEnd] = head.declared;
  let qualified = declared;
  while (code[qualified - 1]?.text === '::' && code[qualified - 2]?.text !== 'void') qualified -= 2;
  const before = ownTokensBefore(text, code.slice(statementStart, keyword), placeOf(code[keyword]).start);
  const template = before.findLastIndex((token, i) => token.text === 'template' && isOutermost(before, i));
  const header = template < 0 ? [] : before.slice(template + 2, findClosing(before, template + 1));
  const endsLine = (token: Token): boolean => {
    const { end } = placeOf(token);
    return /^[ \t]*(?:[\r\n]|\/\/)/.test(text.slice(end, end + 200));
  };
  const first = before[template < 0 ? findFirstSpecifier(before, endsLine) : template] ?? code[keyword];
  let last = findClosing(code, head.body, limit);
  if (last === undefined) for (last = limit - 1; !isBoundary(code[last]?.text);) last--;
  const parameters = code.slice(head.open + 1, head.close);
  return {
    name: nameToken.text,
    qualifiedName: [...namespaces, spell(code.slice(qualified, declared)) + nameToken.text].join('::'),
    declaredName: spell(code.slice(qualified, declaredEnd)),
    nameSpan: placeOf(nameToken),
    start: placeOf(first).start,
    end: placeOf(code[last]).end,
    templateParameters: splitAtCommas(header).map(readParameter),
    parameters: spell(parameters) === 'void' ? [] : splitAtCommas(parameters).map(readParameter),
    parameterSpan:
      code[head.open]?.use && parameters.length > 0
        ? spanOf(parameters)
        : { start: code[head.open]?.end ?? 0, end: code[head.close]?.start ?? 0 },
  };
}

/**
 * The tokens before `__global__` that belong to this kernel. A half-typed signature above is left out. A
 * signature in another branch of an `#if` is kept, since the two share a template header.
 */
function ownTokensBefore(text: string, before: readonly CodeToken[], end: number): readonly CodeToken[] {
  const other = before.findLastIndex((token) => token.text === '__global__');
  const isBranch = other >= 0 && /^[^\S\r\n]*#\s*el/m.test(text.slice(placeOf(before[other]).end, end));
  return isBranch ? before : before.slice(other + 1);
}

/** False for the `template` of a template template parameter, or of `T::template X<N>`. */
function isOutermost(tokens: readonly Token[], index: number): boolean {
  const previous = tokens[index - 1]?.text;
  if (previous !== ',') return previous !== '<' && previous !== '::';
  // After a comma, `template` may also be a new declaration that follows half-typed parameters.
  const after = tokens[(findClosing(tokens, index + 1) ?? Infinity) + 1]?.text;
  return after !== 'class' && after !== 'typename';
}

export function readParameter(all: readonly Token[]): Parameter {
  const equals = all.findIndex((token) => token.text === '=');
  const tokens = equals < 0 ? all : all.slice(0, equals);
  const words: string[] = [];
  for (let i = 0; i < tokens.length; i++) {
    const { kind, text } = tokens[i] ?? {};
    if (text === '<' || text === '[') i = findClosing(tokens, i) ?? i;
    else if (text === '::') words.pop();
    else if (kind === 'name' && text && !QUALIFIERS.test(text)) words.push(text);
  }
  const last = words.at(-1) ?? '';
  return {
    name: words.length > 1 && !TYPE_WORDS.test(last) ? last : undefined,
    tokens,
    defaultValue: equals < 0 ? undefined : all.slice(equals + 1),
  };
}

/** Whether a launch must give template arguments. */
export function needsTemplateArguments(kernel: Kernel): boolean {
  return kernel.templateParameters.some(
    ({ defaultValue, tokens }) => !defaultValue && !tokens.some((token) => token.text === '...'),
  );
}
