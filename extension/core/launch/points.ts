import { Questionnaire } from '../compile/questions';
import type { Limits } from '../gpu/gpu';
import { MAX_POINTS } from '../sweep/sweep';
import type { Case } from './annotation';
import { AnnotationError, Pending } from '../expression/errors';
import { Evaluator, UnchosenAxis, type Point, type EvaluationContext } from './evaluator';
import { MAX_AXES } from './limits';
import { macrosOf } from './macros';
import { calledName, childrenOf, type Expression } from '../expression/syntax';

export const MAX_COMBINATIONS = 100_000;
/** The most combinations that may wait for the answers of one compile. */
const MAX_PENDING = 256;

/** Thrown for a point that a `where` drops. */
export class Dropped extends Error {}

export function axesIn(node: Expression): Expression[] {
  const axes: Expression[] = [];
  // Without recursion, since a long sum is as deep as it has terms.
  for (let next, rest = [node]; (next = rest.pop());) {
    if (calledName(next) === 'sweep') axes.push(next);
    else rest.push(...childrenOf(next).toReversed());
  }
  return axes;
}

/** The settings whose values are C++ or names of the kernel's parameters, and so are not evaluated. */
const NOT_EVALUATED = ['reference', 'output'];

/** Returns a function that finds the next axis to choose. An axis comes before those that depend on it. */
function axisFinder(target: Case): (evaluator: Evaluator) => UnchosenAxis | undefined {
  const { launch } = target;
  const definitions = [...target.definitions.values()].filter(({ name }) => !NOT_EVALUATED.includes(name));
  const named = definitions.filter(({ value }) => axesIn(value).length > 0);
  // An override may hide an axis, yet still refer to it.
  const overrides = definitions.filter(({ replaces }) => replaces);
  const inline = [
    launch?.templateArguments,
    launch?.grid,
    launch?.block,
    launch?.sharedBytes,
    launch?.args,
    target.conditions,
  ]
    .flatMap((part) => part ?? [])
    .flatMap(axesIn);
  const extra = [...named.flatMap(({ value }) => axesIn(value)), ...inline][MAX_AXES];
  if (extra) throw new AnnotationError(`A case may have ${MAX_AXES} axes at most.`, extra);

  return (evaluator) => {
    const steps = [
      ...[...named, ...overrides].map(
        ({ name }) =>
          () =>
            evaluator.variable(name),
      ),
      ...inline.map((axis) => () => evaluator.evaluate(axis)),
    ];
    for (const [i, step] of steps.entries()) {
      try {
        step();
      } catch (error) {
        if (error instanceof UnchosenAxis) return error;
        // A name without an axis of its own may fail at a point that `where` drops.
        const holdsAxis = i < named.length || i >= steps.length - inline.length;
        if (!(error instanceof Pending || error instanceof AnnotationError) || holdsAxis) throw error;
      }
    }
    return undefined;
  };
}

/** Every combination of the axes, with the first axis changing slowest. */
function* combinations(target: Case, context: EvaluationContext): Generator<Point> {
  const nextAxis = axisFinder(target);
  function* extend(point: Point): Generator<Point> {
    const next = nextAxis(new Evaluator(target, context, point));
    if (!next) yield point;
    else for (const value of next.values) yield* extend(new Map(point).set(next.axis, value));
  }
  yield* extend(new Map());
}

function allDropped(target: Case, tried: number): AnnotationError {
  const dropped = tried === MAX_COMBINATIONS ? `the first ${tried} combinations` : 'every combination';
  return new AnnotationError(`\`where\` drops ${dropped}.`, target.conditions[0] ?? { start: 0, end: 0 });
}

/**
 * The first combination that every `where` keeps. `onPassed` is called for each skipped one, and may throw.
 */
export function firstPoint(target: Case, context: EvaluationContext, onPassed?: () => void): Point {
  let tried = 0;
  let pending = 0;
  for (const point of combinations(target, context)) {
    const evaluator = new Evaluator(target, context, point);
    try {
      if (target.conditions.every((condition) => evaluator.isTrue(condition))) {
        if (pending === 0) return point;
        break;
      }
    } catch (error) {
      if (!(error instanceof Pending)) throw error;
      if (++pending === MAX_PENDING) break;
    }
    if (++tried === MAX_COMBINATIONS) break;
    onPassed?.();
  }
  if (pending > 0) throw new Pending();
  throw allDropped(target, tried);
}

/** A `where` that needs the compiler, or has an error, is left to the point's own lowering. */
function isSurelyDropped(target: Case, limits: Limits | undefined, point: Point): boolean {
  const evaluator = new Evaluator(target, { questionnaire: new Questionnaire(), limits }, point);
  return target.conditions.some((condition) => {
    try {
      return !evaluator.isTrue(condition);
    } catch (error) {
      if (error instanceof Pending || error instanceof AnnotationError) return false;
      throw error;
    }
  });
}

/** Compiles, for axes that use the source's constants. */
type Answer = (questionnaire: Questionnaire, macros: ReadonlyMap<string, string>) => Promise<unknown>;

interface Choice {
  readonly evaluator: Evaluator;
  /** Undefined once every axis has its value. */
  readonly next: UnchosenAxis | undefined;
  /** Gives the questionnaire to go on with. Each value of a macro needs its own, since the answers depend on it. */
  readonly onward: () => Questionnaire;
}

/** Gives a function that finds a point's next axis. A constant may depend on a swept macro, which then comes first. */
function choiceFinder(
  target: Case,
  limits: Limits | undefined,
  answer: Answer,
): (point: Point, questionnaire: Questionnaire) => Promise<Choice> {
  const nextAxis = axisFinder(target);
  return async (point, questionnaire) => {
    for (;;) {
      const evaluator = new Evaluator(target, { questionnaire, limits }, point);
      try {
        return { evaluator, next: nextAxis(evaluator), onward: () => questionnaire };
      } catch (error) {
        if (!(error instanceof Pending)) throw error;
        const macros = knownMacros(target, evaluator);
        if (macros instanceof UnchosenAxis)
          return { evaluator, next: macros, onward: () => new Questionnaire() };
        await answer(questionnaire, macros);
      }
    }
  };
}

/** The combinations to run, each with an evaluator that knows its axes. */
export async function listPoints(
  target: Case,
  limits: Limits | undefined,
  answer: Answer,
): Promise<{ point: Point; evaluator: Evaluator }[]> {
  const choiceAt = choiceFinder(target, limits, answer);
  const points: { point: Point; evaluator: Evaluator }[] = [];
  let tried = 0;

  const extend = async (point: Point, questionnaire: Questionnaire): Promise<void> => {
    const { evaluator, next, onward } = await choiceAt(point, questionnaire);
    if (next) {
      for (const value of next.values) await extend(new Map(point).set(next.axis, value), onward());
      return;
    }
    if (!isSurelyDropped(target, limits, point)) points.push({ point, evaluator });
    if (points.length > MAX_POINTS || ++tried > MAX_COMBINATIONS) {
      const limit = points.length > MAX_POINTS ? `${MAX_POINTS} points` : `${MAX_COMBINATIONS} combinations`;
      throw new AnnotationError(
        `A sweep may have ${limit} at most. Use fewer values.`,
        [...point.keys()][0] ?? { start: 0, end: 0 },
      );
    }
  };
  await extend(new Map(), new Questionnaire());
  if (points.length === 0) throw allDropped(target, tried);
  return points;
}

/** Gives a function that finds the point at an index into each axis, in the order in which they are chosen. */
export function pointFinder(
  target: Case,
  limits: Limits | undefined,
  answer: Answer,
): (
  indices: readonly number[],
) => Promise<{ point: Point; evaluator: Evaluator; counts: number[]; isKept: boolean }> {
  const choiceAt = choiceFinder(target, limits, answer);
  return async (indices) => {
    const counts: number[] = [];
    for (let [point, questionnaire]: [Point, Questionnaire] = [new Map(), new Questionnaire()]; ;) {
      const { evaluator, next, onward } = await choiceAt(point, questionnaire);
      const value = next?.values[Math.min(indices[counts.length] ?? 0, next.values.length - 1)];
      if (!next || !value) {
        const fits = counts.every((count, axis) => (indices[axis] ?? 0) < count);
        return { point, evaluator, counts, isKept: fits && !isSurelyDropped(target, limits, point) };
      }
      counts.push(next.values.length);
      [point, questionnaire] = [new Map(point).set(next.axis, value), onward()];
    }
  };
}

function knownMacros(target: Case, evaluator: Evaluator): ReadonlyMap<string, string> | UnchosenAxis {
  try {
    return macrosOf(target, evaluator);
  } catch (error) {
    if (error instanceof UnchosenAxis) return error;
    // A macro's own value needs the compiler, which must answer without it.
    if (error instanceof Pending) return new Map();
    throw error;
  }
}
