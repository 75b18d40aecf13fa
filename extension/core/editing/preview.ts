import { Questionnaire } from '../compile/questions';
import { type Case } from '../launch/annotation';
import { WORK_NAMES, isVariable } from '../launch/names';
import { AnnotationError, Pending } from '../expression/errors';
import { Evaluator, UnchosenAxis, type Point } from '../launch/evaluator';
import { toCount, toDim3 } from '../launch/functions';
import type { Dim3 } from '../launch/plan';
import { axesIn, firstPoint } from '../launch/points';
import type { Expression } from '../expression/syntax';
import { toVariable, type Value } from '../launch/values';
import type { Result, Variable } from '../result/result';
import { isCall } from '../launch/statements';
import type { Kernel } from '../source/kernels';
import { plainSizeOf, previewBuffers, type BufferPreview } from './bufferSizes';

/** A case's values, as far as they are certain. What is absent or undefined is not known. */
export interface Preview {
  readonly variables: readonly { name: string; value: Variable | undefined }[];
  readonly grid: Dim3 | undefined;
  readonly block: Dim3 | undefined;
  readonly sharedBytes: number | undefined;
  readonly buffers: readonly BufferPreview[];
  /** Whether the case has axes. The preview then shows its first point. */
  readonly isSwept: boolean;
  /** Whether a run would tell more. */
  readonly isPartial: boolean;
}

export type LastResult = Pick<Result, 'variables' | 'launch' | 'environment'>;

function ifKnown<Known>(evaluate: () => Known): Known | undefined {
  try {
    return evaluate();
  } catch (error) {
    if (error instanceof Pending || error instanceof AnnotationError || error instanceof UnchosenAxis)
      return undefined;
    throw error;
  }
}

/**
 * Evaluates a case without the compiler. `last` must be a result of exactly this code, and supplies the
 * values that only the compiler knows.
 */
export function previewOf(kernel: Kernel, target: Case, last?: LastResult): Preview {
  const context = { questionnaire: new Questionnaire(), limits: last?.environment.gpu };
  const point: Point = ifKnown(() => firstPoint(target, context)) ?? new Map();
  const evaluator = new Evaluator(target, context, point);
  const named = [...target.definitions.keys()]
    .filter(
      (name) =>
        isVariable(name) || /^(?:cluster$|global\.)/.test(name) || WORK_NAMES.some((work) => work === name),
    )
    .map((name) => ({ name, value: ifKnown(() => evaluator.variable(name)) }));
  const variables = named
    .filter(({ value }) => value?.kind !== 'pointer')
    .map(({ name, value }) => ({ name, value: value && certain(value) }));
  const differs = variables.some(
    ({ name, value }) => value !== undefined && (ranWith(last, name) ?? value) !== value,
  );
  // The last run used other values than the annotation has now, so it is ignored.
  if (differs) return previewOf(kernel, target);

  const { launch } = target;
  const dimensions = (node: Expression | undefined): Dim3 | undefined =>
    node && ifKnown(() => toDim3(evaluator.valueOf(node), ''));
  const shared = launch?.sharedBytes;
  const grid = dimensions(launch?.grid) ?? last?.launch?.grid;
  const block = dimensions(launch?.block) ?? last?.launch?.block;
  const sharedBytes = shared
    ? (ifKnown(() => toCount(evaluator.valueOf(shared), '', 0)) ?? last?.launch?.sharedBytes)
    : isCall(launch)
      ? last?.launch?.sharedBytes
      : 0;
  const args = (launch?.args ?? []).map((node) => ifKnown(() => evaluator.evaluate(node)));
  const types = (launch?.templateArguments ?? []).map((node) => ifKnown(() => evaluator.evaluate(node)));
  // A host function's parameters are known only from the last run.
  const called = isCall(launch) ? { ...kernel, parameters: [], hasConditionalParameters: true } : kernel;
  const buffers = previewBuffers(called, { args, types, named }, last?.launch);
  const filled = variables.map(({ name, value }) => ({ name, value: value ?? ranWith(last, name) }));
  const parts = [grid, block, sharedBytes, ...args, ...filled.map(({ value }) => value)];
  return {
    variables: filled,
    grid,
    block,
    sharedBytes,
    buffers,
    isSwept: [...target.definitions.values()].some(({ value }) => axesIn(value).length > 0) || point.size > 0,
    isPartial:
      !last &&
      launch !== undefined &&
      [...parts, ...buffers.map(({ sizeBytes }) => sizeBytes)].includes(undefined),
  };
}

function ranWith(last: LastResult | undefined, name: string): Variable | undefined {
  return last && Object.hasOwn(last.variables, name) ? last.variables[name] : undefined;
}

/** A name of the source has no value until the compiler gives it one, unless it is a type. */
function certain(value: Value): Variable | undefined {
  if (value.kind === 'symbol' && plainSizeOf(value.text) === undefined) return undefined;
  return value.kind === 'list' && value.items.some((item) => certain(item) === undefined)
    ? undefined
    : toVariable(value);
}
