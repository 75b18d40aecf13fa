// Compares a Python call's output with its baseline's, which the runner keeps from the first turn.
import { arithmeticOf } from '../../core/call/report';
import type { CallOutcome, Prepared } from '../../core/protocol/runner';
import type { Output } from '../../core/result/result';
import type { CallOptions, Child } from '../child';
import { compareOutputs } from '../python/comparing';
import type { Alternation } from './comparing';

export interface Turn {
  readonly outcome: CallOutcome;
  /** Against the first turn's. */
  readonly output: Output;
}

export async function compareWithFirst(
  child: Child,
  first: CallOutcome,
  { outcome, prepared, options }: { outcome: CallOutcome; prepared: Prepared; options: CallOptions },
): Promise<Output> {
  const usesTf32 = [first, outcome].some(({ observation }) => arithmeticOf(observation)?.includes('tf32'));
  // Both are second calls, so state counts alike.
  const request = { outcome: { ...outcome, hasState: false }, given: prepared, usesTf32, options };
  return (await compareOutputs(child, request)).output;
}

/** `rerun` is the baseline's second turn. A difference is reported only if it is the code's doing. */
export function judgeOutputs(newer: Turn, rerun: Turn): Pick<Alternation, 'output' | 'notes'> {
  const { output, outcome } = newer;
  const uncompared = (why: string): Pick<Alternation, 'notes'> => ({
    notes: [`${why}, so the outputs were not compared.`],
  });
  if (output.verdict === 'match')
    return { output, notes: outcome.unpaired.length > 0 ? ['Not every output was compared.'] : [] };
  if (output.verdict === 'unchecked')
    return outcome.outputs.length + rerun.outcome.outputs.length === 0
      ? {}
      : uncompared('No finite output has a counterpart');
  if (rerun.output.verdict !== 'match') return uncompared("The baseline's output differs from its own rerun");
  // Also under one annotation, since what a kernel leaves of an `empty` tensor may be anything.
  if (outcome.inputsDigest !== rerun.outcome.inputsDigest)
    return uncompared('Their inputs hold other values');
  return { output };
}
