// Which of a program's declarations its device code needs.
import { PROBE_NAMESPACE } from '../compile/probe';
import { isForDevice, membersOf, splitDeclarations, type Declaration } from '../source/declarations';
import { MAX_CLASS_DEPTH, TooMuchCode } from '../source/limits';
import type { Placed } from '../source/preprocessor';
import { strandedTokens } from './balance';

export interface Reach {
  /** The replacement text for each token that is removed. */
  readonly replaced: ReadonlyMap<Placed, string>;
  /** The names in the code that is kept. */
  readonly used: ReadonlySet<string>;
  readonly declared: ReadonlySet<string>;
  /** The names that only removed declarations declare. */
  readonly dropped: ReadonlySet<string>;
}

type PlacedDeclaration = Declaration<Placed>;

/**
 * Whether device code could use a declaration. Host functions and variables are excluded, even if a kernel
 * has a local variable of the same name.
 */
function mayServeDevice(declaration: PlacedDeclaration): boolean {
  const { kind, specifiers, bodyAt } = declaration;
  if (
    kind === 'type' ||
    isForDevice(declaration) ||
    specifiers.has('constexpr') ||
    specifiers.has('consteval')
  )
    return true;
  // `const dim3 block(16, 16);` reads as a function.
  return specifiers.has('const') && (kind === 'variable' || (kind === 'function' && bodyAt === undefined));
}

/** Removes a class's host methods. Those that its layout or its copying depend on lose only their bodies. */
function trimMembers(declaration: PlacedDeclaration, replaced: Map<Placed, string>, depth = 1): void {
  if (depth > MAX_CLASS_DEPTH) throw new TooMuchCode();
  for (const member of membersOf(declaration)) {
    const { kind, names, tokens, bodyAt, specifiers } = member;
    if (kind === 'type') trimMembers(member, replaced, depth + 1);
    if (kind !== 'function' || isForDevice(member) || specifiers.has('constexpr')) continue;
    const isSpecial =
      declaration.names.includes(names[0] ?? '') ||
      names[0] === 'operator' ||
      specifiers.has('virtual') ||
      specifiers.has('override');
    const from = isSpecial ? (bodyAt ?? tokens.length) : 0;
    for (const [i, token] of tokens.slice(from).entries())
      replaced.set(token, isSpecial && i === 0 ? ';' : '');
  }
}

/** Whether a declaration such as `using a::operator<<;` names this other declaration of an operator. */
function isNamedBy(using: PlacedDeclaration, other: PlacedDeclaration): boolean {
  const read = ({ tokens }: PlacedDeclaration): { owner: string; symbol: string | undefined } => {
    const at = tokens.findIndex(({ text }) => text === 'operator');
    const following = tokens.slice(at + 1, at + 5).map(({ text }) => text);
    return { owner: tokens[at - 2]?.text ?? '', symbol: /^[^(;]*/.exec(following.join(''))?.[0] };
  };
  const { owner, symbol } = read(using);
  return other.kind === 'function' && other.namespaces.includes(owner) && read(other).symbol === symbol;
}

/**
 * Follows names from the roots, so that every overload and specialization comes along.
 * `hasNamespace` says whether a library will supply a namespace that the program does not declare.
 */
export function findReach(
  tokens: readonly Placed[],
  isRoot: (declaration: PlacedDeclaration) => boolean,
  hasNamespace: (name: string) => boolean,
): Reach {
  const declarations = splitDeclarations(tokens);
  const byName = new Map<string, PlacedDeclaration[]>();
  for (const declaration of declarations) {
    if (declaration.kind === 'usingNamespace' || declaration.kind === 'assertion') continue;
    for (const name of declaration.names) {
      const sameNamed = byName.get(name) ?? [];
      byName.set(name, sameNamed);
      sameNamed.push(declaration);
    }
  }
  const replaced = new Map<Placed, string>();
  const kept = new Set<PlacedDeclaration>();
  const used = new Set<string>();
  const pending: string[] = [];
  const keep = (declaration: PlacedDeclaration): void => {
    if (kept.has(declaration)) return;
    kept.add(declaration);
    trimMembers(declaration, replaced);
    for (const token of declaration.tokens) {
      if (token.kind !== 'name' || used.has(token.text) || replaced.has(token)) continue;
      used.add(token.text);
      pending.push(token.text);
    }
  };
  const follow = (): void => {
    for (let name; (name = pending.pop()) !== undefined;) {
      if (name === 'operator') continue;
      for (const declaration of byName.get(name) ?? []) if (mayServeDevice(declaration)) keep(declaration);
    }
  };
  const namesIn = (own: readonly Placed[]): string[] =>
    own.flatMap(({ kind, text }) => (kind === 'name' ? [text] : []));

  const namespaces = new Set(declarations.flatMap((declaration) => declaration.namespaces));
  for (const declaration of declarations) {
    const [, , first = ''] = namesIn(declaration.tokens.slice(0, 4));
    const isUsable = namespaces.has(first) || byName.has(first) || hasNamespace(first);
    if (isRoot(declaration) || (declaration.kind === 'usingNamespace' && isUsable)) keep(declaration);
  }
  follow();
  // An operator is never called by name. It is kept once all the program's types among its operands are kept.
  const operators = (byName.get('operator') ?? []).filter(mayServeDevice);
  const isKnown = (name: string): boolean =>
    used.has(name) ||
    !byName
      .get(name)
      ?.some(({ kind, tokens: own }) => kind === 'type' && own.some(({ text }) => text === '{'));
  // `using a::operator<<;` is an error once every such operator of `a` has been removed.
  const hasTarget = (using: PlacedDeclaration): boolean => {
    if (!using.specifiers.has('using')) return true;
    const targets = (byName.get('operator') ?? []).filter((other) => isNamedBy(using, other));
    return targets.length === 0 || targets.some((target) => kept.has(target));
  };
  for (let before = -1; kept.size > before;) {
    before = kept.size;
    for (const operator of operators)
      if (namesIn(operator.tokens.slice(0, operator.bodyAt)).every(isKnown) && hasTarget(operator))
        keep(operator);
    follow();
  }
  // Assertions about the kernel's constants are kept, so that they check a redefinition of those constants.
  for (const declaration of declarations) {
    const names = namesIn(declaration.tokens).filter((name) => !/^(?:static_assert|sizeof)$/.test(name));
    if (declaration.kind === 'assertion' && names.every((name) => used.has(name))) keep(declaration);
  }

  for (const declaration of declarations)
    if (!kept.has(declaration)) for (const token of declaration.tokens) replaced.set(token, '');
  for (const token of strandedTokens(tokens, declarations, kept, PROBE_NAMESPACE)) replaced.delete(token);
  const isKept = (name: string): boolean =>
    byName.get(name)?.some((declaration) => kept.has(declaration)) ?? false;
  const names = [...byName.keys()];
  return {
    replaced,
    used,
    declared: new Set(names),
    dropped: new Set(names.filter((name) => !isKept(name))),
  };
}
