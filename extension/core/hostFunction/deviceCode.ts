// Separates the code that only the GPU runs from the rest, so that an edit to it needs no new host build.
import { membersOf, splitDeclarations, type Declaration } from '../source/declarations';
import { MAX_CLASS_DEPTH } from '../source/limits';
import { scan, type Expansion, type File, type Placed, type Reading } from '../source/preprocessor';
import type { Span, Token } from '../source/tokens';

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

const namesIn = (text: string): string[] => text.match(/[\p{L}_$][\p{L}\p{N}_$]*/gu) ?? [];

/** The body of a function that the host cannot run or evaluate, if it is written out in one file. */
function deviceBodyOf({ kind, names, tokens, bodyAt, specifiers }: Declaration<Placed>): Body | undefined {
  const [first, open, close] = [tokens[0], tokens[bodyAt ?? -1], tokens.at(-1)];
  if (kind !== 'function' || !first || !open || close?.reading !== first.reading) return undefined;
  const { text } = first.reading.file;
  // The written words count, because a macro may stand for `__device__` in the device's pass alone.
  const written = text.slice(first.start, open.start);
  const isForDevice = /\b(?:__global__|__device__|\w+_DEVICE)\b/.test(written) && !/host/i.test(written);
  const isEvaluated = ['__host__', 'constexpr', 'consteval', 'auto'].some((word) => specifiers.has(word));
  const isKernel = specifiers.has('__global__');
  const isWhole = text[open.start] === '{' && text[close.end - 1] === '}';
  return isWhole && (isKernel || (isForDevice && !isEvaluated))
    ? { name: names[0] ?? '', start: open.start, end: close.end }
    : undefined;
}

function filesOf({ file, includes }: Reading): File[] {
  return [file, ...includes.flatMap(({ header }) => (typeof header === 'object' ? filesOf(header) : []))];
}

/** `isUsedUnread` says whether one of the program's headers that the expansion left out has this name. */
export function splitDeviceCode(expansion: Expansion, isUsedUnread: (name: string) => boolean): SplitCode {
  const declarations = splitDeclarations(expansion.tokens);
  const bodies = new Map<string, Map<number, Body>>();
  const omitted = new Set<Placed>();
  const visit = (declaration: Declaration<Placed>, depth: number): void => {
    const body = deviceBodyOf(declaration);
    const path = declaration.tokens[0]?.reading.file.path ?? '';
    if (body) {
      bodies.set(path, (bodies.get(path) ?? new Map<number, Body>()).set(body.start, body));
      for (const token of declaration.tokens.slice(declaration.bodyAt)) omitted.add(token);
    }
    if (depth < MAX_CLASS_DEPTH) for (const member of membersOf(declaration)) visit(member, depth + 1);
  };
  for (const declaration of declarations) visit(declaration, 1);

  // The written text counts too, since the compiler may take a branch that the expansion did not.
  const files = new Map(filesOf(expansion.root).map((file) => [file.path, file]));
  const device = new Map<string, string>();
  const addToDevice = (name: string, text: string): void =>
    void device.set(name, `${device.get(name) ?? ''} ${text}`);
  const rest: Token[] = [];
  for (const file of files.values()) {
    let body: Body | undefined;
    for (const token of scan(file).tokens) {
      body = bodies.get(file.path)?.get(token.start) ?? (body && token.start < body.end ? body : undefined);
      if (token.kind === 'comment') continue;
      if (body) addToDevice(body.name, token.text);
      if (!body || (token.kind === 'directive' && OUTLASTS_BODY.test(token.text))) rest.push(token);
    }
  }

  const isDeviceMacro = deviceMacroTest(rest, new Set(namesIn([...device.values()].join(' '))), isUsedUnread);
  const written = rest.map(({ text }) => {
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

/**
 * The names that these kernels may use, given their demangled signatures. Operators and device variables are
 * reached without being named.
 */
export function namesReachedBy(
  signatures: readonly string[],
  { declarations, device }: SplitCode,
): Set<string> {
  if (signatures.length === 0) return new Set();
  const uses = new Map<string, string[]>();
  const roots = ['operator', ...signatures.flatMap(namesIn)];
  for (const { kind, names, tokens, specifiers } of declarations) {
    const isHostFunction =
      kind === 'function' && ![...specifiers].some((word) => /device|global|constexpr/i.test(word));
    if (isHostFunction) continue;
    const used = tokens.flatMap((token) => (token.kind === 'name' ? token.text : []));
    for (const name of names) uses.set(name, (uses.get(name) ?? []).concat(used));
    if (kind === 'variable') roots.push(...names);
  }
  return closureOf(roots, (name) => [...(uses.get(name) ?? []), ...namesIn(device.get(name) ?? '')]);
}
