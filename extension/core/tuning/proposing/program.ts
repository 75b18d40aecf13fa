// The macros and constants of a translation unit, and which code reaches them. It follows names as they are
// written, since the preprocessor's tokens no longer have the macros' names.
import { groupBy } from '../../aggregation';
import { initialiserAt, redefineConstants } from '../../source/constants';
import { isForDevice, splitDeclarations, type Declaration } from '../../source/declarations';
import type { Expansion, File, Placed } from '../../source/preprocessor';
import { findClosing, tokenize, type Span, type Token } from '../../source/tokens';

/** A macro without parameters, or a `const` or `constexpr` variable. */
export interface Constant {
  readonly name: string;
  /** The tokens of its value. */
  readonly value: readonly Token[];
  /** The file that those tokens are in. It is absent for a macro. */
  readonly file: string | undefined;
}

/** A top-level declaration as it is written, with the tokens of its directives. */
export interface Part {
  readonly declaration: Declaration<Placed>;
  readonly file: File;
  readonly tokens: readonly Token[];
  readonly constants: readonly Constant[];
  /** The names that it uses and does not declare as integers of its own. */
  readonly uses: ReadonlySet<string>;
}

export interface Reached {
  /** The written tokens of the declarations, and the bodies of the macros. */
  readonly tokens: readonly Token[];
  readonly parts: ReadonlySet<Part>;
  readonly names: ReadonlySet<string>;
  /** The constants by name. A name that stands for several is left out. */
  readonly constants: ReadonlyMap<string, Constant>;
  readonly allConstants: readonly Constant[];
}

export const INTEGER_TYPE = /^(?:u?int(?:\d+_t)?|unsigned|long|short|size_t|auto)$/;

export const isKernel = ({ specifiers, bodyAt }: Declaration): boolean =>
  specifiers.has('__global__') && bodyAt !== undefined;

export const namesIn = (tokens: readonly Token[]): string[] =>
  tokens.flatMap(({ kind, text }, i) => (kind === 'name' && tokens[i - 1]?.text !== '.' ? text : []));

/** The only token of a value, inside any brackets. */
export function soleToken(tokens: readonly Token[]): Token | undefined {
  const inner = tokens.filter(({ text }) => text !== '(' && text !== ')');
  return inner.length === 1 ? inner[0] : undefined;
}

/** The value of a decimal integer literal. */
export function integerIn(tokens: readonly Token[]): number | undefined {
  const digits = /^(0|[1-9]\d{0,8})[ul]*$/i.exec(soleToken(tokens)?.text ?? '')?.[1];
  return digits === undefined ? undefined : Number(digits);
}

function partOf(declaration: Declaration<Placed>): Part {
  const [first] = declaration.tokens;
  const file = first?.reading.file ?? { path: '', text: '' };
  const last = declaration.tokens.findLast(({ reading }) => reading === first?.reading);
  const written = tokenize(file.text.slice(first?.start, last?.end), first?.start);
  const code = written.filter(({ kind }) => kind !== 'comment' && kind !== 'directive');
  const tokens = written
    .flatMap((token) => (token.kind === 'directive' ? tokenize(token.text, token.start, true) : token))
    .filter(({ kind }) => kind !== 'comment');
  const constants = code.flatMap(({ kind, text: name }, at) => {
    const value = kind === 'name' ? initialiserAt(code, at) : undefined;
    return value ? [{ name, value, file: file.path }] : [];
  });
  const own = new Set(
    code.filter((_, i) => INTEGER_TYPE.test(code[i - 1]?.text ?? '')).map(({ text }) => text),
  );
  return {
    declaration,
    file,
    tokens,
    constants,
    uses: new Set(namesIn(tokens).filter((name) => !own.has(name))),
  };
}

export class Program {
  private readonly declarations: readonly Declaration<Placed>[];
  private readonly byName: Map<string, { declaration: Declaration<Placed> }[]>;
  private readonly parts = new Map<Declaration<Placed>, Part>();

  constructor(private readonly expansion: Expansion) {
    this.declarations = splitDeclarations(expansion.tokens);
    const named = this.declarations.flatMap((declaration) =>
      declaration.names.map((name) => ({ name, declaration })),
    );
    this.byName = groupBy(named, ({ name }) => name);
  }

  kernels(): Part[] {
    return this.declarations.filter(isKernel).map((each) => this.partOf(each));
  }

  /** The last declaration that overlaps a span of a file. */
  partAt(file: string, { start, end }: Span): Part | undefined {
    const found = this.declarations.findLast(({ tokens }) => {
      const own = tokens.filter(({ reading }) => reading.file.path === file);
      return (own[0]?.start ?? Infinity) < end && start < (own.at(-1)?.end ?? 0);
    });
    return found && this.partOf(found);
  }

  /** The host functions that name a kernel, as one that launches it does. */
  launchersOf(kernelName: string): Part[] {
    const isLauncher = (each: Declaration): boolean =>
      each.bodyAt !== undefined && !isKernel(each) && each.tokens.some(({ text }) => text === kernelName);
    return this.declarations.filter(isLauncher).map((each) => this.partOf(each));
  }

  /**
   * Follows names from some declarations and names. `follows` chooses the functions to enter. By default those
   * are the ones that device code or a constant can call.
   */
  reach(
    roots: readonly (Part | string)[],
    follows = (each: Declaration): boolean =>
      !isKernel(each) && (isForDevice(each) || each.specifiers.has('constexpr')),
  ): Reached {
    const parts = new Set<Part>();
    const names = new Set<string>();
    const constants: Constant[] = [];
    const bodies: (readonly Token[])[] = [];
    const enter = (part: Part): void => {
      if (parts.has(part)) return;
      parts.add(part);
      constants.push(...part.constants);
      for (const name of part.uses) names.add(name);
    };
    for (const root of roots)
      if (typeof root === 'string') names.add(root);
      else enter(root);
    for (const name of names) {
      const macro = this.expansion.macros.get(name);
      if (macro && !macro.parameters) constants.push({ name, value: macro.body, file: undefined });
      if (macro) bodies.push(macro.body);
      for (const used of namesIn(macro?.body ?? [])) if (!macro?.parameters?.includes(used)) names.add(used);
      for (const { declaration } of this.byName.get(name) ?? []) {
        if (declaration.kind === 'function' && declaration.bodyAt !== undefined && !follows(declaration))
          continue;
        const part = this.partOf(declaration);
        // One declaration may have several constants, of which only this one is reached.
        const named =
          declaration.kind === 'variable' ? part.constants.filter((each) => each.name === name) : [];
        if (named.length === 0) enter(part);
        constants.push(...named);
        for (const used of named.flatMap(({ value }) => namesIn(value))) names.add(used);
      }
    }
    const all = groupBy(new Set(constants), ({ name }) => name);
    return {
      tokens: [...[...parts].map(({ tokens }) => tokens), ...bodies].flat(),
      parts,
      names,
      allConstants: constants,
      constants: new Map(
        [...all].flatMap(([name, [only, second]]) => (only && !second ? [[name, only]] : [])),
      ),
    };
  }

  /** Whether `define.NAME` gives a constant its value, for a kernel in this file. */
  isOverridable({ name, file }: Constant, { path, text }: File): boolean {
    if (file === undefined) return !new RegExp(`#\\s*undef\\s+${name}\\b`).test(text);
    if (file === path) return true;
    const isOuter =
      this.byName.get(name)?.some(({ declaration }) => declaration.kind === 'variable') ?? false;
    const isHidden = redefineConstants(text, new Map([[name, '']])).found.size > 0;
    return isOuter && !isHidden && file !== this.expansion.root.file.path;
  }

  private partOf(declaration: Declaration<Placed>): Part {
    const part = this.parts.get(declaration) ?? partOf(declaration);
    this.parts.set(declaration, part);
    return part;
  }
}

/** The tokens inside the bracket that opens at `open`. */
export const tokensInside = (tokens: readonly Token[], open: number): Token[] =>
  tokens.slice(open + 1, findClosing(tokens, open) ?? open);
