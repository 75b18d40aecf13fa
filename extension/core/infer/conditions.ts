// Writes `where` lines, which reject values for which the host code would make a different launch.
import { Formulas } from './formulas';
import type { Decision } from './host/choices';
import { apply, choicesIn, combine, literal, type Term } from './machine/terms';

/** A longer condition is replaced by the values for which it is known to hold. */
const MAX_CONDITION_TERMS = 18;
const OPPOSITES: Record<string, string> = {
  '<': '>=',
  '<=': '>',
  '>': '<=',
  '>=': '<',
  '==': '!=',
  '!=': '==',
};

function holding(condition: Term, holds: boolean): Term | undefined {
  if (holds) return condition;
  const opposite = OPPOSITES[condition.op];
  return opposite
    ? apply(opposite, ...condition.args)
    : condition.op === '!'
      ? condition.args[0]
      : apply('!', condition);
}

const sizeOfFormula = ({ op, args }: Term): number =>
  op === 'variable' ? 1 : args.reduce((sum, arg) => sum + sizeOfFormula(arg), 1);
const textOf = (term: Term): string => new Formulas([]).write(term);
const pinOf = (each: Term): Term => combine('==', each, literal(each.value, each.isFloat));
const isPin = ({ op, args: [left, right] }: Term): boolean =>
  op === '==' && left?.choice !== undefined && right?.op === 'literal';

export function conditionsOn(
  variables: ReadonlySet<Term>,
  decisions: readonly Decision[],
  pinned: ReadonlySet<Term>,
): Term[] {
  return [...decisions, ...[...pinned].map((each) => ({ condition: pinOf(each), holds: true }))]
    .filter(
      ({ condition }) =>
        choicesIn(condition).length > 0 && choicesIn(condition).every((each) => variables.has(each)),
    )
    .flatMap(({ condition, holds }) => holding(condition, holds) ?? [])
    .flatMap((condition) =>
      sizeOfFormula(condition) > MAX_CONDITION_TERMS ? choicesIn(condition).map(pinOf) : [condition],
    )
    .filter(
      (condition, _, all) =>
        isPin(condition) ||
        !choicesIn(condition).every((each) => all.some((other) => isPin(other) && other.args[0] === each)),
    )
    .filter((condition, i, all) => all.findIndex((other) => textOf(other) === textOf(condition)) === i);
}
