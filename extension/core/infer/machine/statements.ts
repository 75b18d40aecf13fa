import { SHARED } from '../parsing/plainCode';
import { childrenIn, wordsOf, type Syntax } from '../parsing/syntax';
import { binary, evaluate, evaluateAll, placeOf } from './expressions';
import { runLoop } from './loops';
import { Exit, type Jump, type Machine } from './machine';
import { construct, convert, read, target } from './objects';
import type { Scope } from './scope';
import { literal } from './terms';
import { declare, INT, typeOf } from './types';
import { ANY, UNKNOWN, type Cell, type Value } from './values';

function declareEnumerators(machine: Machine, node: Syntax | undefined, scope: Scope): void {
  if (node?.type !== 'enum_specifier' || !node.fields.body) return;
  const { name, body } = node.fields;
  if (name) scope.cells.set(name.text, { value: typeOf(machine, node, scope), type: ANY });
  let value: Value = literal(-1);
  for (const { fields } of body.children) {
    value = fields.value ? evaluate(machine, fields.value, scope) : binary(machine, '+', value, literal(1));
    scope.cells.set(fields.name?.text ?? '', { value, type: INT });
  }
}

function declareVariables(machine: Machine, node: Syntax, scope: Scope): Value {
  const base = typeOf(machine, node, scope);
  // A loop's counter counts as a constant, because the program's input cannot replace it.
  const isConstant =
    node.field === 'initializer' ||
    node.children.some(({ text }) => text === 'const' || text === 'constexpr');
  const isShared = node.children.some(({ text }) => text === SHARED);
  let last: Value = UNKNOWN;
  for (const declarator of childrenIn(node, 'declarator')) {
    const { name, type, isReference, initial } = declare(machine, declarator, base, node, scope);
    const place = isReference ? placeOf(machine, initial, scope) : undefined;
    if (place && !('kind' in place)) {
      scope.cells.set(name, place);
      continue;
    }
    const cell: Cell = { value: UNKNOWN, type, name };
    let value: Value;
    if (initial && initial.type !== 'argument_list')
      value = convert(machine, place ? read(machine, place) : evaluate(machine, initial, scope), type);
    else value = construct(machine, type, evaluateAll(machine, initial?.children ?? [], scope));
    if (isShared) machine.noteCooperation?.();
    last = cell.value =
      isShared && value.kind === 'cells'
        ? { ...value, isShared }
        : machine.named(cell, value, declarator, isConstant);
    scope.cells.set(name, cell);
  }
  return last;
}

function conditionOf(machine: Machine, clause: Syntax | undefined, scope: Scope): Value {
  if (clause?.type !== 'condition_clause') return evaluate(machine, clause, scope);
  const { initializer, value } = clause.fields;
  execute(machine, initializer?.children[0], scope);
  return value?.type === 'declaration'
    ? declareVariables(machine, value, scope)
    : evaluate(machine, value, scope);
}

function executeAll(machine: Machine, nodes: readonly Syntax[], scope: Scope): Jump {
  for (const node of nodes) {
    const jump = execute(machine, node, scope);
    if (jump) return jump;
  }
  return undefined;
}

function executeSwitch(machine: Machine, node: Syntax, scope: Scope): Jump {
  const { fields } = node;
  const value = conditionOf(machine, fields.condition, scope);
  const cases = fields.body?.children.filter(({ type }) => type === 'case_statement') ?? [];
  const bodies = cases.map(({ children }) => children.filter(({ field }) => field !== 'value'));
  const labels = cases.map((label, i) => {
    const last = cases.findIndex(
      (each, k) => k >= i && ['break', 'return', 'throw'].some((word) => wordsOf(each).has(word)),
    );
    return {
      value: label.fields.value && evaluate(machine, label.fields.value, scope),
      nodes: bodies.slice(i, last < 0 ? undefined : last + 1).flat(),
    };
  });
  const start = machine.select(value, labels, node);
  const jump = start === undefined ? undefined : executeAll(machine, bodies.slice(start).flat(), scope);
  return jump === 'break' ? undefined : jump;
}

function executeRange(machine: Machine, node: Syntax, scope: Scope): Jump {
  const { name, type } = declare(machine, node.fields.declarator, typeOf(machine, node, scope), node, scope);
  const range = evaluate(machine, node.fields.right, scope);
  const places =
    range.kind === 'cells'
      ? [...range.cells.values()]
      : range.kind === 'list'
        ? range.items.map((value) => ({ value, type }))
        : [target(machine, range)];
  for (const place of places) {
    const cell: Cell = { value: UNKNOWN, type, name };
    cell.value = machine.named(cell, convert(machine, read(machine, place), type), node, true);
    scope.cells.set(name, cell);
    const [jump, written] = machine.watching(() => execute(machine, node.fields.body, scope));
    if (place && 'kind' in place && written.has(cell)) machine.store(place, cell.value);
    if (jump && jump !== 'continue') return jump === 'break' ? undefined : jump;
  }
  return undefined;
}

export function execute(machine: Machine, node: Syntax | undefined, scope: Scope): Jump {
  if (!node) return undefined;
  machine.step();
  const { fields, children } = node;
  switch (node.type) {
    case 'compound_statement':
      return executeAll(machine, children, scope.inner());
    case 'declaration':
      declareEnumerators(machine, fields.type, scope);
      declareVariables(machine, node, scope);
      return undefined;
    case 'enum_specifier':
      declareEnumerators(machine, node, scope);
      return undefined;
    case 'type_definition':
      declareEnumerators(machine, fields.type, scope);
      for (const declarator of childrenIn(node, 'declarator')) {
        const { name, type } = declare(machine, declarator, typeOf(machine, node, scope), node, scope);
        scope.cells.set(name, {
          value: fields.type?.type === 'enum_specifier' ? { ...type, name } : type,
          type: ANY,
        });
      }
      return undefined;
    case 'alias_declaration':
      scope.cells.set(fields.name?.text ?? '', { value: typeOf(machine, fields.type, scope), type: ANY });
      return undefined;
    case 'if_statement': {
      const inner = scope.inner();
      const [whenTrue, whenFalse] = [fields.consequence, fields.alternative?.children[0]];
      return machine.branch(
        conditionOf(machine, fields.condition, inner),
        { node: whenTrue, run: () => execute(machine, whenTrue, inner) },
        { node: whenFalse, run: () => execute(machine, whenFalse, inner) },
        node,
      );
    }
    case 'switch_statement':
      return executeSwitch(machine, node, scope.inner());
    case 'for_statement':
    case 'while_statement':
    case 'do_statement': {
      const inner = scope.inner();
      execute(machine, fields.initializer, inner);
      const iteration = (): Jump => {
        const jump = execute(machine, fields.body, inner);
        if (!jump || jump === 'continue') evaluate(machine, fields.update, inner);
        return jump;
      };
      return runLoop(
        machine,
        node,
        () => (fields.condition ? conditionOf(machine, fields.condition, inner) : literal(1)),
        iteration,
      );
    }
    case 'for_range_loop':
      return executeRange(machine, node, scope.inner());
    case 'return_statement':
      return { returned: evaluate(machine, children[0], scope) };
    case 'break_statement':
      return 'break';
    case 'continue_statement':
      return 'continue';
    case 'throw_statement':
      throw new Exit();
    case 'try_statement':
      return execute(machine, fields.body, scope);
    case 'expression_statement':
    case 'labeled_statement':
    case 'ERROR':
      return executeAll(machine, children, scope);
    default:
      evaluate(machine, node, scope);
      return undefined;
  }
}
