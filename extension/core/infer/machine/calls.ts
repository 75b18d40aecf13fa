import type { Entity } from '../parsing/module';
import { ASSEMBLY } from '../parsing/plainCode';
import { nameIn, withoutTemplate, type Syntax } from '../parsing/syntax';
import { assign, evaluate, evaluateAll, placeOf } from './expressions';
import { MAX_DEPTH, type Machine } from './machine';
import { lookUp } from './names';
import { construct, convert, read, type Place } from './objects';
import { Scope } from './scope';
import { execute } from './statements';
import { apply, literal } from './terms';
import {
  bindTemplate,
  declare,
  describe,
  FLOAT,
  INT,
  libraryType,
  parametersOf,
  templateArgumentsOf,
  templateParametersOf,
  typeOf,
} from './types';
import { ANY, asNumber, pointerTo, UNKNOWN, type Callable, type Type, type Value } from './values';

const MATH = /^(?:__|f|u|ll|ull)?(min|max|sqrt|ceil|floor|log2|pow)f?$/;
const PASSING =
  /^(?:forward|move|raw_pointer_cast|device_pointer_cast|as_const|__builtin_expect|__builtin_assume_aligned|__shfl_sync)$/;

/** Calls a library function that behaves the same on host and device. */
function callCommon(
  machine: Machine,
  { name, templateArguments = [] }: Callable,
  args: readonly Value[],
): Value | undefined {
  const [first = UNKNOWN] = args;
  const [type] = templateArguments;
  if (/^(?:static|reinterpret|const)_cast$/.test(name))
    return type?.kind === 'type' ? convert(machine, first, type) : first;
  if (PASSING.test(name)) return first;
  const made = /^__(?:float|int)2(?:half|bfloat16)/.test(name)
    ? FLOAT
    : libraryType(/^make_(\w+)$/.exec(name)?.[1] ?? '');
  if (made) return construct(machine, made, args);

  const op =
    MATH.exec(name)?.[1] ??
    (/^(?:ceil_?div|cdiv|div_?ceil|div_?up)$/i.test(name)
      ? 'cdiv'
      : /^__u?mul24$/.test(name)
        ? '*'
        : /^M(?:IN|AX)$/.test(name)
          ? name.toLowerCase()
          : undefined);
  if (op === undefined) return undefined;
  const terms = args.flatMap((arg) => asNumber(arg) ?? []);
  return (terms.length === args.length ? apply(op, ...terms) : undefined) ?? UNKNOWN;
}

function typeOfValue(value: Value | undefined): Type | undefined {
  if (value?.kind === 'number') return value.isFloat ? FLOAT : INT;
  if (value?.kind === 'pointer') return pointerTo(value.pointee);
  if (value?.kind === 'cells') return pointerTo(value.element);
  return value?.kind === 'struct' ? value.type : undefined;
}

/** The template's arguments: those given, and those that a plain `T` or `T*` parameter shows. */
export function deduce(
  syntax: Syntax,
  given: readonly Value[],
  args: readonly Value[],
): (Value | undefined)[] {
  const parameters = parametersOf(syntax);
  return templateParametersOf(syntax).map(({ name }, i) => {
    const deduced = parameters.map(({ fields: { type, declarator } }, k) => {
      const arg = args[k];
      if (arg?.kind === 'struct' && type?.text.endsWith(` ${name} >`)) return arg.type.constant;
      let found = type?.text === name ? typeOfValue(args[k]) : undefined;
      for (let stars = declarator?.text.match(/[*[]/g)?.length ?? 0; stars > 0; stars--) found = found?.inner;
      return found;
    });
    return given[i] ?? deduced.find((type) => type !== undefined && type !== ANY);
  });
}

/** The template arguments up to the last known one. The rest take their defaults. */
export function givenOf(templateArguments: readonly (Value | undefined)[]): Value[] {
  return templateArguments
    .slice(0, templateArguments.findLastIndex(Boolean) + 1)
    .map((value) => value ?? UNKNOWN);
}

/**
 * Chooses by the number of arguments, then by a specialization's template arguments, then by which arguments
 * are pointers and to what.
 */
export function chooseOverload(
  { overloads, templateArguments = [] }: Callable,
  args: readonly Value[],
): Entity | undefined {
  const scoreOf = ({ syntax }: Entity): number => {
    if (!syntax) return -Infinity;
    const parameters = parametersOf(syntax);
    const required = parameters.filter(({ type }) => type === 'parameter_declaration').length;
    const isOpenEnded = parameters.some(({ type }) => type.startsWith('variadic'));
    if (args.length > parameters.length && !isOpenEnded) return -Infinity;
    const own = /< ?(.*?) ?> ?\(/.exec(
      withoutTemplate(syntax).fields.declarator?.text.split('(')[0]?.concat('(') ?? '',
    )?.[1];
    if (
      own !== undefined &&
      own.replaceAll(' ', '') !== templateArguments.map(describe).join().replaceAll(' ', '')
    )
      return -Infinity;
    const fits = parameters.map(({ text }, i) => {
      const arg = args[i];
      if (arg?.kind === 'pointer') return /[*[]/.test(text) ? (text.includes(arg.pointee.name) ? 2 : 1) : 0;
      return arg?.kind === 'tensor'
        ? Number(text.includes('Tensor'))
        : Number(arg?.kind === 'number' && !text.includes('*'));
    });
    // Too few arguments only lower the score, since defaults may be in a declaration that was not read.
    return (
      fits.reduce((sum, fit) => sum + fit, own === undefined ? 0 : 100) - (args.length < required ? 1000 : 0)
    );
  };
  const scored = overloads
    .map((entity) => ({ entity, score: scoreOf(entity) }))
    .filter(({ score }) => score > -Infinity);
  return scored.sort((a, b) => b.score - a.score)[0]?.entity;
}

/** A default value may stand in a declaration before the definition. */
function defaultFor(entity: Entity | undefined, index: number, count: number): Syntax | undefined {
  return (entity?.module.named(entity.name) ?? [])
    .flatMap(({ syntax }) => (syntax ? [parametersOf(syntax)] : []))
    .find((parameters) => parameters.length === count && parameters[index]?.fields.default_value)?.[index]
    ?.fields.default_value;
}

/** A scope with the template's arguments and the parameters. `places` lets a reference share its argument's cell. */
export function bind(
  machine: Machine,
  { templateArguments = [], scope: outer, lambda }: Callable,
  entity: Entity | undefined,
  args: readonly Value[],
  places: readonly (Place | undefined)[] = [],
): Scope | undefined {
  const syntax = lambda ?? entity?.syntax;
  const home = outer ?? (entity && machine.homeOf(entity));
  if (!syntax || !home) return undefined;
  const scope = new Scope(entity?.module ?? home.module, home);
  bindTemplate(machine, syntax, deduce(syntax, templateArguments, args), scope);
  const parameters = parametersOf(syntax);
  for (const [i, node] of parameters.entries()) {
    const { name, type, isReference, isPack, initial } = declare(
      machine,
      node.fields.declarator,
      typeOf(machine, node, scope),
      node,
      scope,
    );
    const place = places[i];
    const given = args[i] ?? evaluate(machine, initial ?? defaultFor(entity, i, parameters.length), scope);
    if (isPack) scope.cells.set(name, { value: { kind: 'list', items: args.slice(i) }, type: ANY });
    else if (isReference && place && !('kind' in place) && place.type !== ANY) scope.cells.set(name, place);
    else {
      const cell = { value: UNKNOWN as Value, type, name };
      const value = isReference && given.kind === 'struct' ? given : convert(machine, given, type);
      // An expression that is passed on stays a formula. Only a plain number takes the parameter's name.
      cell.value =
        value.kind === 'number' && value.op !== 'literal' && !value.isNameless
          ? value
          : machine.named(cell, value, node, false);
      scope.cells.set(name, cell);
    }
  }
  return scope;
}

export function callFunction(
  machine: Machine,
  callee: Callable,
  args: readonly Value[],
  places?: readonly (Place | undefined)[],
): Value {
  const entity = callee.lambda ? undefined : chooseOverload(callee, args);
  const syntax = callee.lambda ?? entity?.syntax;
  const definition = syntax && withoutTemplate(syntax);
  const body = definition?.fields.body;
  if (!body || machine.depth >= MAX_DEPTH) return UNKNOWN;
  return machine.deeper(() =>
    machine.inCall(body, args, () => {
      const scope = bind(machine, callee, entity, args, places);
      if (!scope) return UNKNOWN;
      for (const {
        children: [name, list],
      } of definition.children.find(({ type }) => type === 'field_initializer_list')?.children ?? []) {
        const field = name && callee.scope?.cells.get(name.text);
        if (field && list)
          assign(
            machine,
            field,
            construct(machine, field.type, evaluateAll(machine, list.children, scope)),
            list,
          );
      }
      const jump = execute(machine, body, scope);
      if (typeof jump !== 'object') return UNKNOWN;
      return convert(
        machine,
        jump.returned,
        declare(machine, definition.fields.declarator, typeOf(machine, definition, scope), definition, scope)
          .returns,
      );
    }),
  );
}

export function evaluateCall(machine: Machine, node: Syntax, scope: Scope): Value {
  const { function: calleeNode, arguments: list } = node.fields;
  if (!calleeNode) return UNKNOWN;
  const nodes = list?.children ?? [];
  const found = evaluate(machine, calleeNode, scope);
  const { name, templateArguments } = nameIn(calleeNode.fields.field ?? calleeNode);

  const hasPack = nodes.some(({ type }) => type === 'parameter_pack_expansion');
  const outputs = name === ASSEMBLY ? Number(nodes[0]?.text) : 0;
  const places = hasPack ? [] : nodes.map((arg) => placeOf(machine, arg, scope));
  const args = hasPack
    ? evaluateAll(machine, nodes, scope)
    : places.map((place, i) =>
        i > 0 && i <= outputs ? assign(machine, place, UNKNOWN, node) : read(machine, place),
      );
  if (found.kind === 'type') return construct(machine, found, args);

  const callee: Callable =
    found.kind === 'function'
      ? found
      : {
          kind: 'function',
          name,
          overloads: [],
          templateArguments: templateArguments && templateArgumentsOf(machine, templateArguments, scope),
        };
  const configuration = node.children.find(({ type }) => type === 'kernel_call_syntax');
  if (configuration) {
    machine.launch?.(callee, evaluateAll(machine, configuration.children, scope), args, node);
    return literal(0);
  }
  // torch's dispatch macros run their lambda once for each element type.
  const lambda = args.at(-1);
  if (/DISPATCH/.test(name) && lambda?.kind === 'function' && lambda.lambda && lambda.scope) {
    const typed = lambda.scope.inner();
    const element =
      /INTEGRAL|INDEX/.test(name) && !name.includes('ALL')
        ? INT
        : /REDUCED|HALF_TYPES/.test(name)
          ? libraryType('__half')
          : FLOAT;
    for (const alias of ['scalar_t', 'index_t'])
      if (!lookUp(machine, alias, typed))
        typed.cells.set(alias, { value: alias === 'index_t' ? INT : (element ?? FLOAT), type: ANY });
    return callFunction(machine, { ...lambda, scope: typed }, []);
  }
  const returned =
    (callee.lambda ?? callee.overloads.length > 0)
      ? callFunction(machine, callee, args, places)
      : ((callee.self ? undefined : callCommon(machine, callee, args)) ??
        machine.callLibrary(callee, args, node));
  machine.noteCall?.(places, node);
  return returned;
}
