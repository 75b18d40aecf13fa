// Compares a call's outputs with its reference's, on the device.
import { scalarBytes } from '../../core/compile/scalars';
import * as protocol from '../../core/protocol/runner';
import { absoluteTolerance, largeFrom, toleranceOf } from '../../core/reference/tolerance';
import type { Compared, Output, Warning } from '../../core/result/result';
import type { CallOptions, Child } from '../child';

export interface ComparisonRequest {
  readonly pairs: readonly protocol.Pair[];
  readonly given: Pick<protocol.Prepared, 'atol' | 'rtol'>;
  readonly usesTf32: boolean;
  readonly options: CallOptions;
}

async function comparePair(
  child: Child,
  index: number,
  pair: protocol.Pair,
  request: ComparisonRequest,
): Promise<Compared & { finiteCount: number }> {
  const { name, scalar, referenceScalar, count, otherShapes } = pair;
  // Neither side is more exact than its type.
  const isCoarser = scalarBytes(referenceScalar) < scalarBytes(scalar) && /^(?:b?f|e)/.test(scalar);
  const tolerance = toleranceOf(isCoarser ? referenceScalar : scalar, request.usesTf32, request.given);
  const { rtol } = tolerance;
  if (otherShapes) {
    const first = { index: 0, actual: otherShapes[0], expected: otherShapes[1] };
    return {
      name,
      scalar,
      count,
      mismatchCount: count,
      nonFiniteCount: 0,
      worstError: 0,
      first,
      atol: 0,
      rtol: 0,
      finiteCount: count,
    };
  }
  const within = (atol: number): Promise<protocol.Differences> =>
    child.call(
      protocol.compare,
      { index, limits: { atol, rtol, largeFrom: largeFrom(scalar) } },
      request.options,
    );
  // The first pass finds the reference's RMS.
  const strict = await within(tolerance.atol);
  const atol = absoluteTolerance(tolerance, strict);
  const { mismatchCount, nonFiniteCount, worstError, first } =
    strict.mismatchCount > 0 && atol > tolerance.atol ? await within(atol) : strict;
  return {
    name,
    scalar,
    count,
    mismatchCount,
    nonFiniteCount,
    worstError,
    first,
    atol,
    rtol,
    finiteCount: strict.ordinaryCount + strict.largeCount,
  };
}

export async function compareOutputs(
  child: Child,
  request: ComparisonRequest,
): Promise<{ output: Output; warnings: Warning[] }> {
  const unchecked = (message: string, remedy: string): { output: Output; warnings: Warning[] } => ({
    output: { verdict: 'unchecked' },
    warnings: [{ kind: 'output-unchecked', message, remedy }],
  });
  if (request.pairs.length === 0)
    return unchecked(
      "None of the call's outputs can be paired with the reference's.",
      'Say which to compare, as in `output = result[0]` or `output = y`.',
    );
  const compared: Compared[] = [];
  let finiteCount = 0;
  for (const [index, pair] of request.pairs.entries()) {
    const { finiteCount: own, ...found } = await comparePair(child, index, pair, request);
    finiteCount += own;
    compared.push(found);
  }
  if (finiteCount === 0)
    return unchecked("The reference's output is all NaN or infinite.", 'Check the range of the inputs.');
  return {
    output: {
      verdict: compared.some(({ mismatchCount }) => mismatchCount > 0) ? 'mismatch' : 'match',
      compared,
    },
    warnings: [],
  };
}
