// A C preprocessor that remembers where each token came from, and goes on past a missing header.
import { isConditionTrue } from './conditions';
import { lineDirective } from './directives';
import { MAX_CONDITION_TOKENS, MAX_DEPTH, MAX_MACRO_DEPTH, MAX_TOKENS, TooMuchCode } from './limits';
import { readMacro, substitute, tokenizeDirective, type Macro } from './macros';
import { LineIndex } from './positions';
import { findClosing, spell, tokenize, type Span, type Token } from './tokens';

export { TooMuchCode };

export interface File {
  readonly path: string;
  readonly text: string;
}

export interface Include extends Span {
  readonly name: string;
  readonly isActive: boolean;
  /** `external` means not found or not to be read. `repeated` means already read, with `#pragma once`. */
  readonly header: Reading | 'external' | 'repeated';
  /** The `#line` directive that restores the line numbers after the include. */
  readonly resume: string;
}

/** One pass through a file. */
export interface Reading {
  readonly file: File;
  readonly includes: Include[];
}

/** A token that a macro made has the span of the outermost call. */
export interface Placed extends Token {
  readonly reading: Reading;
}

export interface Expansion {
  readonly root: Reading;
  readonly tokens: readonly Placed[];
  /** The macros that are defined at the end. */
  readonly macros: ReadonlyMap<string, Macro>;
  /** The names that a condition tested while they were not defined. */
  readonly undefinedNames: ReadonlySet<string>;
  /** The name of a macro whose arguments ran on to the end of the program. */
  readonly unclosedCall: Placed | undefined;
}

export type OpenHeader = (name: string, quoted: boolean, from: File) => File | undefined;

/** Long tokens count as one for each of this many characters, since pasting and quoting can double them. */
const CHARACTERS_PER_TOKEN = 16;

const scanned = new WeakMap<File, { tokens: Token[]; lines: LineIndex }>();

export function scan(file: File): { tokens: Token[]; lines: LineIndex } {
  const known = scanned.get(file) ?? { tokens: tokenize(file.text), lines: new LineIndex(file.text) };
  scanned.set(file, known);
  return known;
}

interface Cursor {
  readonly reading: Reading;
  readonly tokens: readonly Token[];
  at: number;
  readonly branches: { isOn: boolean; isSettled: boolean }[];
  /** The path that the last `#line` gave. */
  path: string;
  lineShift: number;
}

/** A painted token is a name that was met inside its own macro, and so is never expanded. */
type Painted = Token & { readonly isPainted?: true };
/** The tokens left to expand. A string marks the end of the expansion of the macro of that name. */
type Queue = (Painted | string)[];

class Preprocessor {
  readonly macros = new Map<string, Macro>();
  readonly undefinedNames = new Set<string>();
  unclosedCall: Placed | undefined;
  private readonly cursors: Cursor[] = [];
  private readonly once = new Set<string>();
  private readonly active = new Set<string>();
  private work = 0;
  /** What directives and substitutions have cost, which may be far more than the tokens that they leave. */
  private spent = 0;
  private depth = 0;
  /** The span of source that the current tokens come from. */
  private place!: Span & { reading: Reading };

  constructor(private readonly open: OpenHeader) {}

  run(file: File): { root: Reading; tokens: Placed[] } {
    const root = this.enter(file);
    const tokens: Placed[] = [];
    const queue: Queue = [];
    for (let first; (first = this.read());) {
      const { reading } = this.place;
      const made = this.expandFrom([first], queue, true);
      // All files can be at their end here only if a macro call was still looking for its `)`.
      if (this.cursors.length === 0) this.unclosedCall = { ...first, reading };
      const end = this.place.reading === reading ? this.place.end : first.end;
      for (const { kind, text, spaced } of made)
        tokens.push({ kind, text, spaced, start: first.start, end, reading });
    }
    return { root, tokens };
  }

  private enter(file: File): Reading {
    if (this.cursors.length > MAX_DEPTH) throw new TooMuchCode();
    const reading = { file, includes: [] };
    this.cursors.push({
      reading,
      tokens: scan(file).tokens,
      at: 0,
      branches: [],
      path: file.path,
      lineShift: 0,
    });
    return reading;
  }

  /** The next token of code, with the directives before it obeyed. */
  private read(): Token | undefined {
    for (let cursor; (cursor = this.cursors.at(-1));) {
      if (++this.work > MAX_TOKENS) throw new TooMuchCode();
      const token = cursor.tokens[cursor.at++];
      if (!token) this.cursors.pop();
      else if (token.kind === 'directive') this.obey(token, cursor);
      else if (token.kind !== 'comment' && cursor.branches.at(-1)?.isOn !== false) {
        this.place = { start: token.start, end: token.end, reading: cursor.reading };
        return token;
      }
    }
    return undefined;
  }

  private fileContinuesWithParenthesis(): boolean {
    const { tokens = [], at = 0 } = this.cursors.at(-1) ?? {};
    let next = at;
    while (tokens[next]?.kind === 'comment') next++;
    return tokens[next]?.text === '(';
  }

  private readonly spend = (tokens: number, characters: number): void => {
    if ((this.spent += tokens + characters / CHARACTERS_PER_TOKEN) > 2 * MAX_TOKENS) throw new TooMuchCode();
  };

  private readonly expand = (tokens: readonly Token[]): Token[] => {
    if (++this.depth > MAX_DEPTH) throw new TooMuchCode();
    const made = this.expandFrom(tokens, [], false);
    this.depth--;
    return made;
  };

  /** With `mayRead`, a call's arguments may come from the file. */
  private expandFrom(tokens: readonly Token[], queue: Queue, mayRead: boolean): Token[] {
    const { active, macros } = this;
    const output: Token[] = [];
    const push = (all: readonly Token[]): void => {
      if ((this.work += all.length) > MAX_TOKENS) throw new TooMuchCode();
      for (const token of all.toReversed()) queue.push(token);
    };
    const take = (): Painted | undefined => {
      for (let next; (next = queue.pop());) {
        if (typeof next !== 'string') return active.has(next.text) ? { ...next, isPainted: true } : next;
        active.delete(next);
      }
      return undefined;
    };
    push(tokens);
    for (let token; (token = take());) {
      const macro = token.kind === 'name' && !token.isPainted ? macros.get(token.text) : undefined;
      const next = macro?.parameters && queue.findLast((item) => typeof item !== 'string');
      const isCall =
        typeof next === 'object'
          ? next.text === '('
          : macro && mayRead && this.fileContinuesWithParenthesis();
      if (!macro || (macro.parameters && !isCall)) {
        output.push(token);
        continue;
      }
      const args = macro.parameters
        ? readArguments(macro, () => take() ?? (mayRead ? this.read() : undefined))
        : [];
      const [first, ...rest] = substitute(macro, args, this.expand, this.spend);
      if (active.add(token.text).size > MAX_MACRO_DEPTH) throw new TooMuchCode();
      queue.push(token.text);
      push(first ? [{ ...first, spaced: true }, ...rest] : []);
    }
    return output;
  }

  private obey(directive: Token, cursor: Cursor): void {
    const { branches } = cursor;
    this.spend(0, directive.text.length);
    const [, keyword = '', text = ''] = /^#\s*(\w*)([\s\S]*)/.exec(directive.text) ?? [];
    const isOn = branches.at(-1)?.isOn !== false;
    if (keyword.startsWith('if')) branches.push({ isOn: false, isSettled: !isOn });
    const branch = branches.at(-1);
    if (keyword === 'endif') {
      branches.pop();
    } else if (branch && /^(?:if|el)/.test(keyword)) {
      branch.isOn = !branch.isSettled && this.holds(keyword, tokenizeDirective(text), cursor);
      branch.isSettled ||= branch.isOn;
    } else if (keyword === 'include') {
      this.include(directive, text, isOn, cursor);
    } else if (isOn && keyword === 'define') {
      const macro = readMacro(tokenizeDirective(text));
      if (macro) this.macros.set(...macro);
    } else if (isOn && keyword === 'undef') {
      this.macros.delete(/\w+/.exec(text)?.[0] ?? '');
    } else if (isOn && keyword === 'pragma' && /^\s*once\b/.test(text)) {
      this.once.add(cursor.reading.file.path);
    } else if (isOn && keyword === 'line') {
      const [, line, path] = /(\d+)(?:\s+"(.*)")?/.exec(text) ?? [];
      if (line) cursor.lineShift = Number(line) - scan(cursor.reading.file).lines.lineOf(directive.end) - 1;
      cursor.path = path?.replace(/\\(.)/g, '$1') ?? cursor.path;
    }
  }

  private holds(keyword: string, tokens: readonly Token[], { reading }: Cursor): boolean {
    if (keyword === 'else') return true;
    for (const { kind, text } of [...tokens, ...this.expand(tokens)])
      if (kind === 'name' && !this.macros.has(text)) this.undefinedNames.add(text);
    if (keyword.endsWith('def')) return this.macros.has(tokens[0]?.text ?? '') !== keyword.endsWith('ndef');
    const answered: Token[] = [];
    for (let i = 0, token; (token = tokens[i]); i++) {
      if (token.text !== 'defined' && token.text !== '__has_include') {
        answered.push(token);
        continue;
      }
      const close = tokens[i + 1]?.text === '(' ? findClosing(tokens, i + 1) : undefined;
      const operand = spell(close === undefined ? tokens.slice(i + 1, i + 2) : tokens.slice(i + 2, close));
      const name = operand.slice(1, -1);
      const isTrue =
        token.text === 'defined'
          ? this.macros.has(operand)
          : /^cuda|^\w+$/.test(name) || this.open(name, operand.startsWith('"'), reading.file) !== undefined;
      answered.push({ ...token, kind: 'number', text: isTrue ? '1' : '0' });
      i = close ?? i + 1;
    }
    const condition = this.expand(answered);
    if (condition.length > MAX_CONDITION_TOKENS) throw new TooMuchCode();
    return isConditionTrue(condition);
  }

  private include({ start, end }: Span, text: string, isActive: boolean, cursor: Cursor): void {
    const { reading, path, lineShift } = cursor;
    const named = /^\s*(?:"([^"]+)"|<([^>]+)>)/;
    const [, quoted, angled] =
      named.exec(text) ?? named.exec(spell(this.expand(tokenizeDirective(text)))) ?? [];
    const name = quoted ?? angled;
    if (name === undefined) return;
    const file = this.open(name, quoted !== undefined, reading.file);
    // Code may ask whether one of the toolkit's headers has been included.
    if (!file && isActive && /^cuda_\w+\.h$/.test(name))
      this.macros.set(`__${name.slice(0, -2).toUpperCase()}_H__`, {
        parameters: undefined,
        isVariadic: false,
        body: [],
      });
    const header = !file ? 'external' : !isActive || this.once.has(file.path) ? 'repeated' : this.enter(file);
    const resume = lineDirective(scan(reading.file).lines.lineOf(end) + lineShift, path);
    reading.includes.push({ start, end, name, isActive, header, resume });
  }
}

function readArguments({ parameters = [], isVariadic }: Macro, next: () => Token | undefined): Token[][] {
  const args: Token[][] = [[]];
  next();
  for (let depth = 1, token; (token = next());) {
    depth += token.text === '(' ? 1 : token.text === ')' ? -1 : 0;
    if (depth === 0) break;
    if (depth === 1 && token.text === ',' && !(isVariadic && args.length === parameters.length))
      args.push([]);
    else args.at(-1)?.push(token);
  }
  return args;
}

/** What nvcc on Linux defines for host code, and NVRTC does not. */
export const HOST_MACROS = { __linux__: '1', __unix__: '1', __GNUC__: '12', __x86_64__: '1', __NVCC__: '1' };

/** The macros that a file starts with. Host code is read without an architecture. */
function predefined(arch: string | undefined): string {
  const number = /\d+/.exec(arch ?? '')?.[0];
  const macros = {
    ...HOST_MACROS,
    __cplusplus: '201703L',
    __CUDACC__: '1',
    __CUDACC_VER_MAJOR__: '13',
    __CUDACC_VER_MINOR__: '0',
    ...(number && { __CUDA_ARCH__: `${number}0` }),
    ...(number &&
      arch?.endsWith('a') && {
        [`__CUDA_ARCH_FEAT_SM${number}_ALL`]: '1',
        __CUDA_ARCH_SPECIFIC__: `${number}0`,
      }),
    ...(number && /[af]$/.test(arch ?? '') && { __CUDA_ARCH_FAMILY_SPECIFIC__: `${number}0` }),
    // From cuda_runtime.h, which nvcc includes in every file.
    __CUDA_RUNTIME_H__: '',
    __CUDA_RUNTIME_API_H__: '',
    __DRIVER_TYPES_H__: '',
    __VECTOR_TYPES_H__: '',
    CUDART_VERSION: '13000',
    CUDA_VERSION: '13000',
  };
  return Object.entries(macros)
    .map(([name, value]) => `#define ${name} ${value}\n`)
    .join('');
}

/** `defines` is text to read first. Throws `TooMuchCode`. */
export function preprocess(file: File, open: OpenHeader, arch: string | undefined, defines = ''): Expansion {
  const preprocessor = new Preprocessor(open);
  const before = preprocessor.run({ path: file.path, text: predefined(arch) + defines });
  const { root, tokens } = preprocessor.run(file);
  return {
    root,
    tokens: [...before.tokens, ...tokens],
    macros: preprocessor.macros,
    undefinedNames: preprocessor.undefinedNames,
    unclosedCall: preprocessor.unclosedCall,
  };
}
