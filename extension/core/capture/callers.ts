// Finds the host functions that may lead to a kernel, by the names in files that are not preprocessed.
import { membersOf, splitDeclarations, type Declaration } from '../source/declarations';
import { dropDisabled } from '../source/directives';
import { TooMuchCode } from '../source/limits';
import type { File } from '../source/preprocessor';
import { tokenize } from '../source/tokens';

const MAX_DEPTH = 8;
const MAX_NAMES_AT_ONE_DEPTH = 24;
const MAX_READ_FILES = 120;

/** A host function, or a macro, which has no declaration. */
export interface Caller {
  readonly name: string;
  readonly file: string;
  readonly declaration: Declaration | undefined;
  readonly isMember: boolean;
  /** The names in its body. */
  readonly words: ReadonlySet<string>;
}

interface Outline {
  readonly declarations: readonly Declaration[];
  readonly callers: readonly Caller[];
}

const outlines = new WeakMap<File, Outline>();

function readOutline({ path: file, text }: File): Outline {
  const tokens = dropDisabled(tokenize(text));
  const macros = tokens.flatMap(({ kind, text: line }): Caller[] => {
    const [, name, body = ''] = (kind === 'directive' && /^#\s*define\s+(\w+)(.*)/s.exec(line)) || [];
    const words = new Set(body.match(/\w+/g));
    return name === undefined ? [] : [{ name, file, declaration: undefined, isMember: false, words }];
  });
  const declarations = splitDeclarations(
    tokens.filter(({ kind }) => kind !== 'comment' && kind !== 'directive'),
  );
  const functions = declarations.flatMap((outer) =>
    [outer, ...membersOf(outer)].flatMap((declaration): Caller[] => {
      const { kind, names, specifiers, bodyAt } = declaration;
      const isHost = !specifiers.has('__global__') && !specifiers.has('__device__');
      if (kind !== 'function' || bodyAt === undefined || !isHost) return [];
      const words = new Set(declaration.tokens.slice(bodyAt).map((token) => token.text));
      const isMember = declaration !== outer || names.length > 1;
      return [{ name: names[0] ?? '', file, declaration, isMember, words }];
    }),
  );
  return { declarations, callers: [...functions, ...macros] };
}

export function outlineOf(file: File): Outline {
  let outline = outlines.get(file);
  try {
    outline ??= readOutline(file);
  } catch (error) {
    if (!(error instanceof TooMuchCode)) throw error;
    outline = { declarations: [], callers: [] };
  }
  outlines.set(file, outline);
  return outline;
}

/** The callers of a kernel and their callers, nearest first. `files` are searched in their order. */
export function callersOf(kernel: { name: string; file: string }, files: readonly File[]): Caller[] {
  const found = new Set<Caller>();
  const read = new Set<File>();
  let callees: readonly Pick<Caller, 'name' | 'file'>[] = [kernel];
  for (let depth = 0; depth < MAX_DEPTH && callees.length > 0; depth++) {
    const next: Caller[] = [];
    for (const file of files) {
      const named = callees.filter(({ name }) => file.text.includes(name));
      if (named.length === 0 || (!read.has(file) && read.size === MAX_READ_FILES)) continue;
      read.add(file);
      const { declarations, callers } = outlineOf(file);
      // A file that defines a function of the same name means its own.
      const isHidden = ({ name, file: home }: Pick<Caller, 'name' | 'file'>): boolean =>
        home !== file.path &&
        declarations.some(({ kind, names, bodyAt }) => kind === 'function' && names[0] === name && bodyAt);
      const visible = named.filter((callee) => !isHidden(callee));
      for (const caller of callers) {
        if (found.has(caller) || !visible.some(({ name }) => caller.words.has(name))) continue;
        found.add(caller);
        next.push(caller);
      }
    }
    callees = next
      .filter(({ name }) => name !== 'main' && name !== 'operator')
      .slice(0, MAX_NAMES_AT_ONE_DEPTH);
  }
  return [...found];
}
