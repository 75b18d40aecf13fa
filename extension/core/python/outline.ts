// What a Python file imports and defines, and which names each of its parts uses.
import { readLines, type Line } from './lines';

/** A top-level function, a method, an assignment, or any other top-level statement. */
export interface Part {
  /** The top-level name that it defines or belongs to. */
  readonly name: string | undefined;
  readonly method: string | undefined;
  readonly isFunction: boolean;
  readonly decorators: string;
  /** The names that it reads, each with its attributes, as in `torch.nn.Linear`. */
  readonly uses: Set<string>;
}

export interface Import {
  /** The name that it binds, or `*`. */
  readonly alias: string;
  /** What that name stands for, with the leading dots of a relative import. */
  readonly dotted: string;
}

export interface Outline {
  readonly imports: readonly Import[];
  readonly parts: readonly Part[];
}

/** A part that the following lines may still belong to, and its first line. */
interface Open {
  readonly line: Line;
  readonly part: Part;
}

const withoutSpacedDots = (code: string): string => code.replaceAll(/ ?\. ?/g, '.');

function importsIn(code: string): Import[] | undefined {
  const [, from, names] = /^(?:from ?(\S*?) ?)?import (.*)/.exec(code) ?? [];
  if (names === undefined) return undefined;
  return Array.from(names.matchAll(/([\w.]+|\*)(?: as (\w+))?/g), ([, name = '', alias]) => {
    if (from !== undefined) return { alias: alias ?? name, dotted: from.replace(/(?<=\w)$/, '.') + name };
    const [root = ''] = name.split('.');
    return alias === undefined ? { alias: root, dotted: root } : { alias, dotted: name };
  });
}

/** A name that is defined, assigned or a keyword argument is not read. `f().a` gives `.a`. */
function usesIn(code: string): string[] {
  const names = code.matchAll(/(?<![\w.]|def |class )(\.?[A-Za-z_][\w.]*)( = )?/g);
  return Array.from(names).flatMap(([, name = '', isAssigned]) => (isAssigned ? [] : name));
}

export function outlineOf(text: string): Outline {
  const imports: Import[] = [];
  const parts: Part[] = [];
  let decorators: string[] = [];
  let owner: Open | undefined;
  let member: Open | undefined;
  const begin = (line: Line, name: string | undefined, isFunction: boolean, method?: string): Open => {
    const part = { name, method, isFunction, decorators: decorators.join('\n'), uses: new Set<string>() };
    parts.push(part);
    return { line, part };
  };

  for (const line of readLines(text).lines) {
    const code = withoutSpacedDots(line.code);
    if (owner && line.indent <= owner.line.indent) owner = undefined;
    if (member && line.indent <= member.line.indent) member = undefined;
    const imported = importsIn(code);
    if (imported) imports.push(...imported);
    else if (code.startsWith('@')) decorators.push(code);
    else {
      const [, keyword, name] = /^(?:async )?(def|class) (\w+)/.exec(code) ?? [];
      if (keyword && !owner) owner = begin(line, name, keyword === 'def');
      else if (keyword === 'def' && owner && !owner.part.isFunction && !member)
        member = begin(line, owner.part.name, true, name);
      const { part } = member ?? owner ?? begin(line, /^(\w+) = /.exec(code)?.[1], false);
      for (const use of [...decorators, code].flatMap(usesIn)) part.uses.add(use);
      decorators = [];
    }
  }
  return { imports, parts };
}
