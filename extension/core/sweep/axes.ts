// What a sweep's axes are called, and which of them change the problem.
import { groupBy } from '../aggregation';
import type { Case } from '../launch/annotation';
import type { Evaluator, Point } from '../launch/evaluator';
import { axesIn } from '../launch/points';
import { calledName, type Expression } from '../expression/syntax';
import { toVariable, type Value } from '../launch/values';
import type { Result, Variable } from '../result/result';
import { isCall } from '../launch/statements';
import type { Kernel } from '../source/kernels';
import { kernelKey } from './points';
import { isOneProblem, tasksOf } from './problems';
import type { Axis } from './sweep';

interface AxisName {
  readonly name: string;
  /** Whether the axis is named after a variable, whose value it then shows. */
  readonly isVariable: boolean;
}

/** An axis is named for its variable, or else for its place in the launch. */
export function nameAxes(
  kernel: Kernel,
  { definitions, launch, conditions }: Case,
): Map<Expression, AxisName> {
  const names = new Map<Expression, AxisName>();
  const taken = new Set<string>();
  const add = (place: string, node: Expression | undefined, isDefinition = false): void => {
    const axes = node ? axesIn(node) : [];
    for (const [i, axis] of axes.entries()) {
      const dimension =
        node?.kind === 'call' && calledName(node) === 'dim3' ? 'xyz'[node.args.indexOf(axis)] : undefined;
      const isVariable = isDefinition && axes.length === 1 && dimension === undefined;
      const wanted = dimension ? `${place}.${dimension}` : axes.length > 1 ? `${place} ${i + 1}` : place;
      let name = wanted;
      for (let n = 2; taken.has(name) || (!isVariable && definitions.has(name)); n++)
        name = `${wanted} (${n})`;
      taken.add(name);
      names.set(axis, { name, isVariable });
    }
  };
  for (const { name, value } of definitions.values()) add(name, value, true);
  for (const { name, replaces } of definitions.values()) add(name, replaces?.value, !taken.has(name));
  // A host function's parameters are not the kernel's.
  const own = isCall(launch) ? undefined : kernel;
  launch?.templateArguments?.forEach((node, i) =>
    add(own?.templateParameters[i]?.name ?? `template ${i + 1}`, node),
  );
  add('grid', launch?.grid);
  add('block', launch?.block);
  add('shared', launch?.sharedBytes);
  launch?.args.forEach((node, i) => add(own?.parameters[i]?.name ?? `argument ${i + 1}`, node));
  for (const condition of conditions) add('where', condition);
  return names;
}

export function placeOf(
  names: ReadonlyMap<Expression, AxisName>,
  point: Point,
  evaluator: Evaluator,
): Record<string, Variable> {
  const shown = (value: Value, { name, isVariable }: AxisName): Value => {
    try {
      const own = isVariable ? evaluator.variable(name) : undefined;
      return own && own.kind !== 'pointer' ? own : value;
    } catch {
      // The point's own lowering will report the error, or get the compiler's answer that is missing here.
      return value;
    }
  };
  return Object.fromEntries(
    [...point].map(([axis, value], i) => {
      const named = names.get(axis) ?? { name: `axis ${i + 1}`, isVariable: false };
      return [named.name, toVariable(shown(value, named))];
    }),
  );
}

/**
 * The axes that change the problem. An axis counts as tuning only if the others suffice to tell the problems
 * apart.
 */
function problemAxesOf(results: readonly Result[], names: readonly string[]): string[] {
  const known = [...tasksOf(results)];
  let needed = names;
  for (const name of names.toReversed()) {
    const others = needed.filter((other) => other !== name);
    const groups = groupBy(known, ([result]) =>
      JSON.stringify(others.map((other) => result.point?.at[other])),
    );
    if ([...groups.values()].every((group) => isOneProblem(group.map(([, task]) => task)))) needed = others;
  }
  return [...needed];
}

/** `results` has the results of all points, compiled or not. */
export function axesOf(results: readonly Result[]): Axis[] {
  const values = new Map<string, Set<Variable>>();
  for (const { point } of results) {
    for (const [name, value] of Object.entries(point?.at ?? {}))
      values.set(name, (values.get(name) ?? new Set()).add(value));
  }
  const names = [...values.keys()];
  const setting = new Set(
    [...groupBy(results, kernelKey).values()].flatMap((own) => problemAxesOf(own, names)),
  );
  return [...values].map(([name, found]) => ({ name, values: [...found], setsProblem: setting.has(name) }));
}
