// Decides what "Benchmark this" opens for a row of the table of operators.
import { Failure } from '../../../result/failure';
import { argumentsOf, type Trace } from '../../model';
import type { Group } from '../calls';
import { GENERATED_KERNEL } from '../formulas/inductor';
import { Unknown, type NoWork } from '../operatorCall';
import type { OperatorRow } from '../table';
import { NO_LIMIT } from '../wording';
import { benchmarkFile } from './file';

export type BenchmarkPlan =
  | { readonly kind: 'file'; readonly text: string }
  /** The path is as the trace has it. `findGeneratedSource` checks it. */
  | { readonly kind: 'generated'; readonly recordedPath: string }
  | { readonly kind: 'none'; readonly reason: NoWork };

export function planOf(trace: Trace, { operator, cost }: Group, row: OperatorRow): BenchmarkPlan {
  const recordedPath = argumentsOf(trace, operator).kernelFile;
  if (recordedPath) return { kind: 'generated', recordedPath };
  if (GENERATED_KERNEL.test(row.name)) return { kind: 'none', reason: 'no-shapes' };
  if (!cost.call) return { kind: 'none', reason: cost.noWork ?? 'no-formula' };
  try {
    return { kind: 'file', text: benchmarkFile(cost.call, row) };
  } catch (error) {
    if (error instanceof Unknown) return { kind: 'none', reason: error.reason };
    throw error;
  }
}

const REMEDIES: Partial<Record<NoWork, string>> = {
  'no-shapes': 'Record the trace with `record_shapes=True`.',
  'no-values': 'Record the trace with a newer PyTorch.',
};

export function noBenchmark(reason: NoWork): Failure {
  return new Failure(
    'input',
    `No benchmark can be written for this operator. ${NO_LIMIT[reason][1]}`,
    REMEDIES[reason] ?? 'Write a `# @bench` comment above a function that calls it.',
  );
}
