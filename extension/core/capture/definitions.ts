// Records the structs that a capture's bytes depend on, because sizes alone do not show that a field has
// moved.
import { membersOf, splitDeclarations, type Declaration } from '../source/declarations';
import type { Token } from '../source/tokens';
import type { CaptureRecord } from './capture';
import { changeAmong, outdated, QUALIFIERS } from './signature';

export type Definitions = NonNullable<CaptureRecord['definitions']>;
type Field = Definitions[string][number];

const spelled = (tokens: readonly Token[]): string =>
  tokens.flatMap(({ text }) => (QUALIFIERS.test(text) ? [] : text)).join(' ');

/** One field for each name, without a default value. */
function fieldsOf({ names, tokens }: Declaration): Field[] {
  const equals = tokens.findIndex(({ text }) => text === '=');
  const declared = equals < 0 || names.length > 1 ? tokens.slice(0, -1) : tokens.slice(0, equals);
  // A bit-field's or an array's name is followed by its size.
  const type = spelled(declared.filter(({ text }) => !names.includes(text) && text !== ','));
  return names.map((name) => ({ name, type }));
}

/** What decides the layout: a struct's bases and data members, and all of an alias, an enum or a constant. */
function describe(declaration: Declaration): Field[] {
  const { kind, tokens, bodyAt, specifiers } = declaration;
  if (kind === 'variable' && !specifiers.has('constexpr') && !specifiers.has('const'))
    return fieldsOf(declaration);
  if (kind !== 'type' || bodyAt === undefined || specifiers.has('enum')) return [{ type: spelled(tokens) }];
  const members = membersOf(declaration).filter(
    (member) => member.kind === 'variable' || member.kind === 'type',
  );
  const isData = (member: Declaration): boolean =>
    member.kind === 'variable'
      ? !member.specifiers.has('static')
      : member.bodyAt !== undefined && !member.specifiers.has('enum');
  const data = members
    .filter(isData)
    .flatMap((member) => (member.kind === 'type' ? describe(member) : fieldsOf(member)));
  const words = new Set(data.flatMap(({ type }) => type.split(' ')));
  // An alias or a constant inside it counts only if a field's type names it.
  const named = members.filter((member) => !isData(member) && member.names.some((name) => words.has(name)));
  return [
    { type: spelled(tokens.slice(0, bodyAt)) },
    ...data,
    ...named.map((member) => ({ type: spelled(member.tokens) })),
  ];
}

/**
 * The definitions of the types and variables that `roots` name, directly or indirectly. Throws `TooMuchCode`.
 */
export function definitionsOf(tokens: readonly Token[], roots: readonly string[]): Definitions {
  const declarations = splitDeclarations(tokens).filter(
    ({ kind, bodyAt, specifiers }) =>
      kind === 'variable' ||
      (kind === 'type' && (bodyAt !== undefined || specifiers.has('typedef') || specifiers.has('using'))),
  );
  const definitions = new Map<string, Field[]>();
  const names = new Set(roots);
  for (const name of names) {
    const fields = declarations.filter((declaration) => declaration.names.includes(name)).flatMap(describe);
    if (fields.length > 0) definitions.set(name, fields);
    for (const word of fields.flatMap(({ type }) => type.split(' '))) names.add(word);
  }
  return Object.fromEntries(definitions);
}

/**
 * Throws if a definition has changed since the capture. Renaming a field is allowed, as renaming a parameter
 * is.
 */
export function requireSameDefinitions(captured: Definitions, tokens: readonly Token[]): void {
  const now = new Map(Object.entries(definitionsOf(tokens, Object.keys(captured))));
  for (const [name, fields] of Object.entries(captured)) {
    const own = now.get(name);
    // A definition that was removed is ignored, since code that still used it would not compile.
    if (own && (own.length !== fields.length || changeAmong(fields, own)))
      throw outdated(`\`${name}\` is defined otherwise than it was captured with.`);
  }
}
