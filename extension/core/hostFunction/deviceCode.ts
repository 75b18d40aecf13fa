// Separates the code that only the GPU runs from the rest, so that an edit to it needs no new host build.
import { groupBy } from '../aggregation';
import { isForDevice, membersOf, splitDeclarations, type Declaration } from '../source/declarations';
import { MAX_CLASS_DEPTH } from '../source/limits';
import { scan, type Expansion, type File, type Placed, type Reading } from '../source/preprocessor';
import { findClosing, tokenize, type Span, type Token } from '../source/tokens';
import { functionName } from '../trace/kernelNames';

export interface SplitCode {
  readonly declarations: readonly Declaration<Placed>[];
  /** The paths of the files that were read. */
  readonly paths: ReadonlySet<string>;
  /** Everything that the host's behaviour may depend on, without comments and layout. */
  readonly host: string;
  /** By name, the bodies of the device functions, and the values of the macros that only those use. */
  readonly device: ReadonlyMap<string, string>;
}

type Body = Span & { readonly name: string };

const DEFINITION = /^#\s*define\s+(\w+)/;
/** These directives do not depend on a macro's value. */
const TESTS_DEFINITION = /^#\s*(?:ifdef|ifndef|undef)\b/;
/** These directives act on the code below them too. */
const OUTLASTS_BODY = /^#\s*(?:define|undef|include|pragma\s+(?:pack|p\w+_macro))\b/;
/** A library's header that was not read may use these. */
const LIBRARY_MACRO = /^(?:_|NDEBUG$|(?:CUB|THRUST|CUTLASS|CUTE|CUDA|CCCL|TORCH|C10)_)/;
/** Other libraries have macros like these that also stand for `__host__`. */
const LIBRARY_DEVICE = /^(?:CUB|THRUST|CUTLASS|CUTE|_CCCL|C10)_DEVICE$/;
const EVALUATED = /^(?:__host__|constexpr|consteval|auto)$|HOST_?DEVICE/;

const namesIn = (text: string): string[] => text.match(/[\p{L}_$][\p{L}\p{N}_$]*/gu) ?? [];

/** `a++ + b` and `a + ++b` have the same tokens, and differ only in their spaces. */
const textOf = ({ text, spaced }: Token, before: Token | undefined): string =>
  (text === '+' || text === '-') && before?.text === text && !spaced ? text + text : text;

/** The words that stand for `__device__` in every pass of the compiler, whichever `#if` holds. */
function deviceWordTest(files: readonly File[]): (word: string) => boolean {
  const definitions = groupBy(
    files.flatMap((file) => scan(file).tokens.filter(({ kind }) => kind === 'directive')),
    ({ text }) => DEFINITION.exec(text)?.[1],
  );
  return (word) =>
    word === '__device__' ||
    (definitions.get(word)?.every(({ text }) => /\b__device__\b/.test(text) && !/host/i.test(text)) ??
      LIBRARY_DEVICE.test(word));
}

/** The body of a function that the host cannot run or evaluate, if it is written out in one file. */
function deviceBodyOf(
  { kind, names, tokens, bodyAt, specifiers }: Declaration<Placed>,
  isDeviceWord: (word: string) => boolean,
): Body | undefined {
  const [first, open, close] = [tokens[0], tokens[bodyAt ?? -1], tokens.at(-1)];
  if (kind !== 'function' || !first || !open || close?.reading !== first.reading) return undefined;
  const { text } = first.reading.file;
  const isWhole = open.reading === first.reading && text[open.start] === '{' && text[close.end - 1] === '}';
  if (!isWhole) return undefined;
  const body = { name: names[0] ?? '', start: open.start, end: close.end };
  if (specifiers.has('__global__')) return body;
  if ([...specifiers].some((word) => EVALUATED.test(word))) return undefined;
  if (![...specifiers].some((word) => word === '__device__' || LIBRARY_DEVICE.test(word))) return undefined;
  // The written words count, because the host's pass may expand a macro or take an `#if` differently.
  const head = tokenize(text.slice(first.start, open.start));
  const isConditional = head.some((token) => token.kind === 'directive');
  return !isConditional && head.some((token) => isDeviceWord(token.text)) ? body : undefined;
}

function filesOf({ file, includes }: Reading): File[] {
  return [file, ...includes.flatMap(({ header }) => (typeof header === 'object' ? filesOf(header) : []))];
}

/** `isUsedUnread` says whether one of the program's headers that the expansion left out has this name. */
export function splitDeviceCode(expansion: Expansion, isUsedUnread: (name: string) => boolean): SplitCode {
  const declarations = splitDeclarations(expansion.tokens);
  const bodies = new Map<string, Map<number, Body>>();
  const omitted = new Set<Placed>();
  const files = new Map(filesOf(expansion.root).map((file) => [file.path, file]));
  const isDeviceWord = deviceWordTest([...files.values()]);
  const device = new Map<string, string>();
  const addToDevice = (name: string, text: string): void =>
    void device.set(name, `${device.get(name) ?? ''} ${text}`);
  const visit = (declaration: Declaration<Placed>, depth: number): void => {
    const body = deviceBodyOf(declaration, isDeviceWord);
    const path = declaration.tokens[0]?.reading.file.path ?? '';
    if (body) {
      bodies.set(path, (bodies.get(path) ?? new Map<number, Body>()).set(body.start, body));
      const tokens = declaration.tokens.slice(declaration.bodyAt);
      for (const token of tokens) omitted.add(token);
      // Only the expansion shows the value of a macro whose name is pasted together.
      addToDevice(body.name, tokens.map(({ text }) => text).join(' '));
    }
    if (depth < MAX_CLASS_DEPTH) for (const member of membersOf(declaration)) visit(member, depth + 1);
  };
  for (const declaration of declarations) visit(declaration, 1);

  // The written text counts too, since the compiler may take a branch that the expansion did not.
  const rest: Token[] = [];
  for (const file of files.values()) {
    let body: Body | undefined;
    const { tokens } = scan(file);
    for (const [i, token] of tokens.entries()) {
      body = bodies.get(file.path)?.get(token.start) ?? (body && token.start < body.end ? body : undefined);
      if (token.kind === 'comment') continue;
      if (body) addToDevice(body.name, textOf(token, tokens[i - 1]));
      if (!body || (token.kind === 'directive' && OUTLASTS_BODY.test(token.text))) rest.push(token);
    }
  }

  const isDeviceMacro = deviceMacroTest(rest, new Set(namesIn([...device.values()].join(' '))), isUsedUnread);
  const written = rest.map((token, i) => {
    const text = textOf(token, rest[i - 1]);
    const [head, name] = DEFINITION.exec(text) ?? [];
    if (head === undefined || name === undefined || !isDeviceMacro(name)) return text;
    addToDevice(name, text);
    return head;
  });
  const expanded = expansion.tokens.flatMap((token) => (omitted.has(token) ? [] : token.text));
  return { declarations, paths: new Set(files.keys()), host: written.concat(expanded).join(' '), device };
}

function closureOf(roots: Iterable<string>, usesOf: (name: string) => Iterable<string>): Set<string> {
  const reached = new Set(roots);
  for (const name of reached) for (const used of usesOf(name)) reached.add(used);
  return reached;
}

/** A macro that nothing seems to use may be meant for a library, and so counts as host code. */
function deviceMacroTest(
  rest: readonly Token[],
  inBodies: ReadonlySet<string>,
  isUsedUnread: (name: string) => boolean,
): (name: string) => boolean {
  const definitions = new Map<string, string[]>();
  const direct = new Set<string>();
  for (const { kind, text } of rest) {
    const name = kind === 'directive' ? DEFINITION.exec(text)?.[1] : undefined;
    if (name !== undefined) definitions.set(name, [...(definitions.get(name) ?? []), ...namesIn(text)]);
    else if (kind === 'name') direct.add(text);
    else if (kind === 'directive' && !TESTS_DEFINITION.test(text))
      for (const used of namesIn(text)) direct.add(used);
  }
  const usesOf = (name: string): string[] => definitions.get(name) ?? [];
  const onDevice = closureOf(inBodies, usesOf);
  const forLibraries = [...definitions.keys()].filter(
    (name) => !direct.has(name) && (!onDevice.has(name) || LIBRARY_MACRO.test(name) || isUsedUnread(name)),
  );
  const onHost = closureOf([...direct, ...forLibraries], usesOf);
  return (name) => !onHost.has(name);
}

const namesAmong = (tokens: readonly Token[]): string[] =>
  tokens.flatMap(({ kind, text }) => (kind === 'name' ? text : []));

/** The lambdas and local methods that a host function defines for the device. */
function deviceCodeWithin({ tokens, bodyAt = tokens.length }: Declaration): Token[] {
  return tokens.flatMap(({ kind, text }, at) => {
    if (at < bodyAt || kind !== 'name' || !/^__device__$|_(?:DEVICE|LAMBDA)$/.test(text)) return [];
    const open = tokens.findIndex((token, i) => i > at && token.text === '{');
    return tokens.slice(at, findClosing(tokens, open));
  });
}

/**
 * The names whose built code may run, given the demangled signatures of the kernels that are not swapped.
 * Operators are reached without being named. A device variable may point to a function, which the host can
 * hand to a swapped kernel too.
 */
export function namesReachedBy(
  signatures: readonly string[],
  { declarations, device }: SplitCode,
): Set<string> {
  const uses = new Map<string, string[]>();
  const named = new Set(signatures.flatMap(namesIn));
  const roots = signatures.length > 0 ? ['operator', ...named] : [];
  const declared = (wanted: Declaration['kind']): Set<string> =>
    new Set(declarations.flatMap(({ kind, names }) => (kind === wanted ? names : [])));
  // A library's kernel finds the overloads and traits for the program's types, in code that was not read.
  const [functions, types] = [declared('function'), declared('type')];
  const ofLibraries = signatures.filter((each) => !functions.has(functionName(each).replace(/.*::/, '')));
  const lent = new Set(ofLibraries.flatMap(namesIn).filter((name) => types.has(name)));
  for (const declaration of declarations) {
    const { kind, names, tokens, bodyAt, specifiers } = declaration;
    const isHostFunction =
      kind === 'function' && ![...specifiers].some((word) => /device|global|constexpr/i.test(word));
    const used = namesAmong(isHostFunction ? deviceCodeWithin(declaration) : tokens);
    for (const name of names) uses.set(name, (uses.get(name) ?? []).concat(used));
    if (kind === 'variable' && (signatures.length > 0 || isForDevice(declaration))) roots.push(...names);
    if (!specifiers.has('__global__') && tokens.slice(0, bodyAt).some(({ text }) => lent.has(text)))
      roots.push(...names);
  }
  return closureOf(roots, (name) => [...(uses.get(name) ?? []), ...namesIn(device.get(name) ?? '')]);
}

/** The variables that nothing can change. A pointer to constant data is not one of them. */
export function constantsOf({ declarations }: SplitCode): Set<string> {
  const variables = declarations.filter(({ kind }) => kind === 'variable');
  const isConstant = ({ tokens, specifiers }: Declaration): boolean => {
    const end = tokens.findIndex(({ text }) => /^[=;[{]$/.test(text));
    const last = tokens.slice(0, end).findLast(({ text }) => text === 'const' || text === '*');
    return specifiers.has('constexpr') || (specifiers.has('const') && last?.text === 'const');
  };
  const changeable = new Set(variables.flatMap((each) => (isConstant(each) ? [] : each.names)));
  return new Set(variables.flatMap(({ names }) => names).filter((name) => !changeable.has(name)));
}

/** The qualified name of each definition of a kernel with this name, in any namespace and any file. */
export const kernelsNamed = (name: string, { declarations }: SplitCode): string[] =>
  declarations.flatMap(({ names, namespaces, specifiers, bodyAt }) =>
    names[0] === name && specifiers.has('__global__') && bodyAt !== undefined
      ? [...namespaces, ...names.toReversed()].join('::')
      : [],
  );
