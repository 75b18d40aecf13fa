// Splits preprocessed C++ into its declarations, without knowing what any name means.
import { MAX_DEPTH, TooMuchCode } from './limits';
import { findClosing, type Token } from './tokens';

export interface Declaration<T extends Token = Token> {
  readonly kind: 'function' | 'type' | 'variable' | 'usingNamespace' | 'assertion' | 'unreadable';
  /** The declared names. A function `A::f` has `f`, then `A`. */
  readonly names: readonly string[];
  readonly namespaces: readonly string[];
  readonly tokens: readonly T[];
  /** The words before its body or initialiser, outside all brackets. */
  readonly specifiers: ReadonlySet<string>;
  /** The index in `tokens` of a function's initialisers or body, or of a class's brace. */
  readonly bodyAt: number | undefined;
}

const NOT_NAMES = /^(?:__\w+__|__declspec|_Pragma|alignas|decltype|noexcept|requires|throw|asm|sizeof)$/;
const CLASS_KEYS = ['struct', 'class', 'union', 'enum'];

/** For each token: the next `__global__`, and the last `;` or `}` before that one. */
const kernelsAhead = new WeakMap<readonly Token[], { next: Uint32Array; lastEnd: Uint32Array }>();

function kernelAhead(tokens: readonly Token[], from: number): { next: number; lastEnd: number } {
  let known = kernelsAhead.get(tokens);
  if (!known) {
    known = { next: new Uint32Array(tokens.length), lastEnd: new Uint32Array(tokens.length) };
    for (let i = tokens.length - 1, next = tokens.length, lastEnd = 0; i >= 0; i--) {
      const text = tokens[i]?.text;
      if (text === '__global__') [next, lastEnd] = [i, 0];
      else if (text === ';' || text === '}') lastEnd ||= i;
      known.next[i] = next;
      known.lastEnd[i] = lastEnd;
    }
    kernelsAhead.set(tokens, known);
  }
  return { next: known.next[from] ?? tokens.length, lastEnd: known.lastEnd[from] ?? 0 };
}

/**
 * Where a bracket closes. One that is left open ends before the next kernel, so half-typed code does not hide
 * it.
 */
function closingOf(tokens: readonly Token[], open: number): number {
  const { next, lastEnd } = kernelAhead(tokens, open);
  return findClosing(tokens, open, next) ?? (next < tokens.length ? Math.max(lastEnd, open) : next - 1);
}

/** Finds the end of a call of a macro from a missing header, which has no semicolon to end it. */
function strayCallEnd(tokens: readonly Token[], start: number): number | undefined {
  const name = tokens[start]?.text ?? '';
  // A macro for launch bounds stays with the kernel, since it changes the generated code.
  if (!/^[A-Z][A-Z\d_]{3,}$/.test(name) || name.includes('BOUND') || tokens[start + 1]?.text !== '(')
    return undefined;
  const close = closingOf(tokens, start + 1);
  return tokens[close + 1]?.kind === 'name' || tokens[close + 1]?.text === '}' ? close : undefined;
}

function enumeratorsIn(tokens: readonly Token[], open: number, close: number): string[] {
  return tokens
    .slice(open + 1, close)
    .filter(({ kind }, i) => kind === 'name' && /^[{,]$/.test(tokens[open + i]?.text ?? ''))
    .map(({ text }) => text);
}

function readDeclaration<T extends Token>(
  tokens: readonly T[],
  start: number,
  namespaces: readonly string[],
): Declaration<T> {
  const textAt = (i: number): string => tokens[i]?.text ?? '';
  const specifiers = new Set<string>();
  const hasClassKey = (): boolean => CLASS_KEYS.some((key) => specifiers.has(key));
  let names: string[] = [];
  let [isFunction, isInitialiser, isClass] = [false, false, false];
  let bodyAt: number | undefined;
  /** The last name, with its template arguments skipped. */
  let name: number | undefined;
  const finish = (last: number, kind?: Declaration['kind']): Declaration<T> => ({
    kind: kind ?? kindOf(specifiers, isFunction, isClass),
    names,
    namespaces,
    tokens: tokens.slice(start, Math.max(last, start) + 1),
    specifiers,
    bodyAt: bodyAt === undefined ? undefined : bodyAt - start,
  });
  const stray = strayCallEnd(tokens, start);
  if (stray !== undefined) return finish(stray, 'unreadable');

  for (let i = start, token; (token = tokens[i]); i++) {
    const { text } = token;
    const isHead = !isFunction && !isInitialiser;
    if (
      text === '}' ||
      (text === '__global__' && !isHead && !specifiers.has(text) && (isInitialiser || textAt(i - 1) !== ')'))
    )
      return finish(i - 1, 'unreadable');
    if (isHead && name !== undefined && /^[=,;[{:]$/.test(text) && textAt(i + 1) !== '[')
      names.push(textAt(name));
    if (text === ';') return finish(i);

    if (text === 'operator' && isHead) {
      name = i;
      i += textAt(i + 1) === '(' ? 2 : 1;
      while (tokens[i + 1] && !/^[(;]$/.test(textAt(i + 1))) i++;
    } else if (text === '<' && !isInitialiser) {
      i = findClosing(tokens, i, Math.min(i + 2000, tokens.length)) ?? i;
    } else if (text === '(' || text === '[') {
      const close = closingOf(tokens, i);
      const isPointer = text === '(' && /^[*&]$/.test(textAt(i + 1)) && /^[([]$/.test(textAt(close + 1));
      if (isHead && isPointer) names.push(textAt(close - 1));
      else if (isHead && text === '(' && name !== undefined && !NOT_NAMES.test(textAt(i - 1))) {
        isFunction = true;
        names.splice(0, names.length, textAt(name), ...ownerOf(tokens, start, name));
      }
      if (!NOT_NAMES.test(textAt(i - 1))) name = undefined;
      i = close;
    } else if (text === '{') {
      const close = closingOf(tokens, i);
      const isMemberInitialiser =
        bodyAt !== undefined && (tokens[i - 1]?.kind === 'name' || textAt(i - 1) === '>');
      if (isFunction && !isInitialiser && !isMemberInitialiser) {
        bodyAt ??= i;
        return finish(close);
      }
      if (isHead && !isClass && hasClassKey()) {
        [isClass, bodyAt] = [true, i];
        if (specifiers.has('enum')) names = names.concat(enumeratorsIn(tokens, i, close));
      }
      if (textAt(close) !== '}' || (isClass && tokens[close + 1]?.text === '__global__'))
        return finish(close, 'unreadable');
      [name, i] = [undefined, close];
    } else if (text === ':' && isFunction && !isInitialiser) {
      bodyAt ??= i;
    } else if (text === ':' && isHead && hasClassKey()) {
      // Skip a class's bases, which are not names that it declares.
      while (tokens[i + 1] && !/^[{;]$/.test(textAt(i + 1))) i++;
      name = undefined;
    } else if (text === '=' || text === ',') {
      isInitialiser = text === '=';
      name = undefined;
    } else if (token.kind === 'name' && !isInitialiser) {
      if (bodyAt === undefined) specifiers.add(text);
      if (!NOT_NAMES.test(text) && !CLASS_KEYS.includes(text) && text !== 'final') name = i;
    }
  }
  return finish(tokens.length - 1, 'unreadable');
}

/** The `A` of `A<T>::f` or `A::~A`. */
function ownerOf(tokens: readonly Token[], start: number, name: number): string[] {
  let at = name - (tokens[name - 1]?.text === '~' ? 2 : 1);
  if (tokens[at--]?.text !== '::') return [];
  for (let depth = 0; at > start && (depth > 0 || tokens[at]?.text === '>'); at--)
    depth += tokens[at]?.text === '>' ? 1 : tokens[at]?.text === '<' ? -1 : 0;
  return [tokens[at]?.text ?? ''];
}

function kindOf(specifiers: ReadonlySet<string>, isFunction: boolean, isClass: boolean): Declaration['kind'] {
  const has = (...words: string[]): boolean => words.some((word) => specifiers.has(word));
  if (has('static_assert')) return 'assertion';
  if (has('using') && has('namespace')) return 'usingNamespace';
  if (isClass || has('typedef', 'using', 'namespace', 'concept')) return 'type';
  if (isFunction) return 'function';
  const isForward =
    has('struct', 'class', 'union', 'enum') &&
    [...specifiers].filter((word) => word !== 'template').length <= 2;
  return isForward ? 'type' : 'variable';
}

/**
 * Splits out the declarations at namespace scope, or the members in a class's braces. A namespace's own
 * tokens belong to no declaration. Throws `TooMuchCode`.
 */
export function splitDeclarations<T extends Token>(tokens: readonly T[]): Declaration<T>[] {
  const declarations: Declaration<T>[] = [];
  // For each open brace, the namespaces that its contents are in.
  const scopes: (readonly string[])[] = [];
  for (let i = 0, token; (token = tokens[i]);) {
    let open = i + (token.text === 'inline' ? 1 : 0);
    const isNamespace = tokens[open]?.text === 'namespace';
    const first = ++open;
    if (isNamespace) while (tokens[open]?.kind === 'name' || tokens[open]?.text === '::') open++;
    else if (token.text === 'extern' && tokens[open]?.kind === 'string') open++;

    if (tokens[open]?.text === '{' && (isNamespace || (token.text === 'extern' && open > first))) {
      const own = tokens.slice(first, open).flatMap(({ kind, text }) => (kind === 'name' ? [text] : []));
      const namespaces = [...(scopes.at(-1) ?? []), ...own];
      if (namespaces.length > MAX_DEPTH) throw new TooMuchCode();
      scopes.push(namespaces);
      i = open + 1;
    } else if (token.text === ';' || (token.text === '}' && scopes.pop())) {
      i++;
    } else if (/^(?:public|protected|private)$/.test(token.text) && tokens[i + 1]?.text === ':') {
      i += 2;
    } else {
      const declaration = readDeclaration(tokens, i, scopes.at(-1) ?? []);
      declarations.push(declaration);
      i += declaration.tokens.length;
    }
  }
  return declarations;
}

export function membersOf<T extends Token>({
  kind,
  tokens,
  bodyAt,
  specifiers,
}: Declaration<T>): Declaration<T>[] {
  if (kind !== 'type' || bodyAt === undefined || specifiers.has('enum')) return [];
  return splitDeclarations(tokens.slice(bodyAt + 1, closingOf(tokens, bodyAt)));
}

/** Also accepts a library's macro for `__device__`, which stays unexpanded if its header is not read. */
export function isForDevice({ specifiers }: Declaration): boolean {
  return [...specifiers].some((word) =>
    /^__(?:global|device|constant|shared|managed)__$|^[A-Z\d_]*_(?:DEVICE|HOSTDEVICE|HD)\w*$/.test(word),
  );
}
