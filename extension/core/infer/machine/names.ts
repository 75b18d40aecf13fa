// What a name means. Globals and class members are evaluated when they are first asked for.
import type { Entity } from '../parsing/module';
import { childrenIn, nameIn, withoutTemplate, type Syntax } from '../parsing/syntax';
import { MAX_DEPTH, type Machine } from './machine';
import { Scope } from './scope';
import { execute } from './statements';
import { literal } from './terms';
import { bindTemplate, classType, libraryType, templateArgumentsOf, typeOf } from './types';
import { ANY, UNKNOWN, type Cell, type Value } from './values';

const CONSTANTS = new Map<string, Value>([
  ...Object.entries({
    NULL: 0,
    nullptr: 0,
    EXIT_SUCCESS: 0,
    warpSize: 32,
    INT_MAX: 2 ** 31 - 1,
    RAND_MAX: 2 ** 31 - 1,
  }).map(([name, value]) => [name, literal(value)] as const),
  ['M_PI', literal(Math.PI, true)],
]);

const holding = (value: Value): Cell => ({ value, type: ANY });

/** A module's own definition, or else that of another module, as the linker would find it. */
function entitiesNamed(machine: Machine, name: string, scope: Scope): readonly Entity[] {
  const isDefinition = (entity: Entity): boolean => {
    const { kind, specifiers, tokens } = entity.declaration;
    // `dim3 block(256);` looks like a function to `splitDeclarations`.
    if (kind === 'function')
      return entity.isDefinedFunction || entity.syntax?.fields.declarator?.type === 'init_declarator';
    return !specifiers.has('extern') || tokens.some(({ text }) => text === '=');
  };
  const own = scope.module.named(name);
  if (own.length === 0 || own.some(isDefinition)) return own.filter(isDefinition);
  return (
    machine.modules
      .map((module) => module.named(name).filter(isDefinition))
      .find(({ length }) => length > 0) ?? []
  );
}

/**
 * Chooses among entities of one name: those in the qualifier's namespace, or else in the nearest one. Returns
 * none if the choice is ambiguous.
 */
function visibleFrom(
  entities: readonly Entity[],
  { namespaces, module }: Scope,
  qualifier: string | undefined,
): readonly Entity[] {
  const pathOf = ({ declaration }: Entity): readonly string[] => declaration.namespaces;
  if (new Set(entities.map((entity) => pathOf(entity).join())).size < 2) return entities;
  const nearness = (entity: Entity): number => {
    const path = pathOf(entity);
    if (qualifier !== undefined) return (path.at(-1) ?? '') === qualifier ? 0 : -1;
    return path.every((name, i) => name === namespaces[i])
      ? path.length
      : module.openNamespaces.has(path.at(-1) ?? '')
        ? 0
        : -1;
  };
  const best = Math.max(0, ...entities.map(nearness));
  return entities.filter((entity) => nearness(entity) === best);
}

function instantiate(
  machine: Machine,
  entities: readonly Entity[],
  name: string,
  args: readonly Value[] | undefined,
  home: Scope,
): Cell | undefined {
  const overloads = entities.filter(({ isDefinedFunction }) => isDefinedFunction);
  const entity =
    entities.find(({ declaration }) => declaration.kind === 'type' && declaration.bodyAt !== undefined) ??
    (overloads.length > 0 ? undefined : entities[0]);
  if (!entity)
    return overloads.length > 0
      ? holding({ kind: 'function', name, overloads, templateArguments: args, scope: home.owner && home })
      : undefined;

  const outer = home.owner ? home : machine.homeOf(entity);
  const { syntax, declaration } = entity;
  const known = args ? undefined : outer.cells.get(name);
  if (known || !syntax || machine.depth >= MAX_DEPTH) return known;
  const scope = args ? new Scope(entity.module, outer) : outer;
  // The placeholder stops the recursion of a definition that names itself.
  scope.cells.set(name, holding(UNKNOWN));
  if (
    declaration.kind === 'type' &&
    declaration.bodyAt !== undefined &&
    !declaration.specifiers.has('enum')
  ) {
    const ownName = declaration.specifiers.has('typedef') ? name : entity.name;
    const type = machine.deeper(() => classType(machine, entity, ownName, args ?? [], outer));
    const isVariable =
      !declaration.specifiers.has('typedef') &&
      childrenIn(syntax, 'declarator').some(({ text }) => text === name);
    scope.cells.set(
      name,
      isVariable ? { value: { kind: 'struct', type, fields: new Map() }, type } : holding(type),
    );
    return scope.cells.get(name);
  }
  bindTemplate(machine, syntax, args ?? [], scope);
  machine.deeper(() => execute(machine, withoutTemplate(syntax), scope));
  for (const each of declaration.kind === 'variable' ? declaration.names : []) {
    const cell = scope.cells.get(each);
    if (cell) cell.value = machine.initial(entity, cell);
  }
  return scope.cells.get(name);
}

/** Looks a name up in this scope alone, without its parents. */
export function memberOf(
  machine: Machine,
  name: string,
  scope: Scope,
  args?: readonly Value[],
): Cell | undefined {
  const cell = scope.cells.get(name);
  if (cell || !scope.owner) return cell;
  const { members, name: className } = scope.owner;
  const isField = ({ declaration: { kind, specifiers } }: Entity): boolean =>
    kind === 'variable' && !specifiers.has('static');
  const inside = members.filter((member) => member.declaration.names.includes(name) && !isField(member));
  const outside = machine.modules
    .flatMap((module) => module.named(name))
    .filter(({ declaration }) => declaration.names[1] === className);
  return instantiate(
    machine,
    [
      ...inside.filter((member) => member.isDefinedFunction || member.declaration.kind !== 'function'),
      ...outside,
    ],
    name,
    args,
    scope,
  );
}

export function lookUp(
  machine: Machine,
  name: string,
  from: Scope,
  args?: readonly Value[],
  qualifier?: string,
): Cell | undefined {
  let scope = from;
  for (; scope.parent; scope = scope.parent) {
    const cell = memberOf(machine, name, scope, args);
    if (cell && !(args && cell.value.kind === 'type')) return cell;
  }
  const known =
    machine.builtIns.get(name) ?? (args || qualifier !== undefined ? undefined : scope.cells.get(name));
  if (known) return known;
  // A program's typedef of a library's type name is taken to be that type. But a function that the program
  // defines replaces the library's.
  const library = libraryType(name, args);
  const own =
    library && library.form !== 'tensor' && library.form !== 'vector'
      ? undefined
      : instantiate(
          machine,
          visibleFrom(entitiesNamed(machine, name, scope), scope, qualifier),
          name,
          args,
          scope,
        );
  const value = own
    ? undefined
    : (library ?? CONSTANTS.get(name) ?? (/Success$|SUCCESS$/.test(name) ? literal(0) : undefined));
  return own ?? (value && holding(value));
}

/** A name with its qualifiers and template arguments. A qualifier counts if it is a class. */
export function lookUpQualified(machine: Machine, node: Syntax, scope: Scope): Cell | undefined {
  const { name, templateArguments } = nameIn(node);
  const args = templateArguments && templateArgumentsOf(machine, templateArguments, scope);
  let qualifier: Syntax | undefined;
  for (let part: Syntax | undefined = node; part?.type === 'qualified_identifier'; part = part.fields.name)
    qualifier = part.fields.scope;
  if (node.type !== 'qualified_identifier') return lookUp(machine, name, scope, args);
  const owner = qualifier && typeOf(machine, qualifier, scope);
  if (owner?.scope) return memberOf(machine, name, owner.scope, args);
  if (!/^(?:std|torch|at|c10|thrust|cub)\b/.test(node.text))
    return lookUp(machine, name, machine.globalsOf(scope.module), args, qualifier?.text ?? '');
  const type = libraryType(name, args);
  return type && holding(type);
}
